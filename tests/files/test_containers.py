"""Named arrays in .npz, HDF5 and MATLAB files, whole numbers, and images of every kind."""

import json
import shutil
import sys
from pathlib import Path

import h5py
import made
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import loadmat, savemat

import flowscore as fs
from flowscore import errors

PRED, FLOW = made.pair()


def npz(path, arrays):
    np.savez(f"{path}.npz", **arrays)
    return f"{path}.npz"


def hdf5(path, arrays, **options):
    with h5py.File(f"{path}.h5", "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name.replace(".", "/"), data=array, **options if np.ndim(array) else {})
    return f"{path}.h5"


def gzipped(path, arrays):
    return hdf5(path, arrays, compression="gzip", shuffle=True)


def mat5(path, arrays):
    nested = {}
    for name, array in arrays.items():
        struct, _, field = name.rpartition(".")
        (nested.setdefault(struct, {}) if struct else nested)[field] = array
    savemat(f"{path}.mat", nested, do_compression=True)
    return f"{path}.mat"


def mat73(path, arrays):
    """As MATLAB's documentation describes it: HDF5 with reversed axes, behind a header of 512 bytes."""
    with h5py.File(f"{path}.mat", "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name.replace(".", "/")] = np.atleast_2d(array).T
    with open(f"{path}.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(124) + b"\0\2IM")
    return f"{path}.mat"


every_kind = pytest.mark.parametrize("save", [npz, hdf5, gzipped, mat5, mat73])


@every_kind
def test_named_arrays_and_planes(here, save):
    planes = {"result.dx": np.float64(FLOW[..., 0]), "result.dy": np.float64(FLOW[..., 1])}
    path = save("a", {"forward": FLOW, "backward": PRED.transpose(2, 0, 1), "dt": 0.1, **planes})
    assert_array_equal(fs.read(path, array="forward"), FLOW)
    assert_array_equal(fs.read(path, array="backward"), PRED)
    for names in ("result.dx,result.dy", "/result/dx, /result/dy"):
        assert_array_equal(fs.read(path, array=names), FLOW)
    for array in (None, "forwrad"):
        with pytest.raises(
            errors.FormatError, match=r"it holds .*forward \(20, 30, 2\).*result\.dx \(20, 30\).*array='NAME'"
        ):
            fs.read(path, array=array)
    result = fs.evaluate(path, path, gt_array="forward", pred_array="backward")
    assert result.metrics["aee"] == fs.aee(PRED, FLOW)
    assert "|gt_array:forward|pred_array:backward|" in result.signature


@every_kind
def test_one_candidate_needs_no_name_and_its_mask_is_not_passed_over(here, save):
    valid, planes = made.flags(0), {"piv.u": FLOW[..., 0], "piv.v": FLOW[..., 1], "piv.x": FLOW[..., 0]}
    assert_array_equal(fs.read(save("a", {"motion": FLOW, "dt": 1})), FLOW)
    assert_array_equal(fs.read(save("b", planes | {"piv.valid": np.uint8(valid)})), made.without(FLOW, ~valid))
    with pytest.raises(errors.FormatError, match=r"`valid='piv\.mask'`"):
        fs.read(path := save("c", planes | {"piv.mask": np.uint8(valid)}))
    assert_array_equal(fs.read(path, valid="piv.mask"), made.without(FLOW, ~valid))


@every_kind
def test_trees_and_archives_of_them(here, save, cli):
    for folder, flow in (("gt", FLOW), ("pred", PRED)):
        Path(folder).mkdir()
        for number in range(3):
            save(f"{folder}/{number}", {"a": flow, "b": 0 * flow})
    assert "pass --gt-array NAME" in cli("score", "pred", "--gt", "gt")[2]
    assert "pass --pred-array NAME" in cli("score", "pred", "--gt", "gt", "--gt-array", "a")[2]
    for pred in ("pred", shutil.make_archive("pred", "gztar", "pred")):
        out = cli(
            "score",
            pred,
            "--gt",
            shutil.make_archive("gt", "zip", "gt"),
            "--gt-array",
            "a",
            "--pred-array",
            "a",
            "--json",
        )[1]
        assert json.loads(out)[0]["metrics"]["aee"] == pytest.approx(fs.aee(PRED, FLOW))
    assert fs.convert("gt", "flo", to="flo", array="a").files == 3


@pytest.mark.parametrize("save", [hdf5, mat5, mat73])
def test_a_file_that_is_cut_short(here, save):
    data = Path(path := save("a", {"flow": FLOW})).read_bytes()
    for length in (3, 100, 130, 600, len(data) - 9):
        with pytest.raises(errors.FormatError, match=path):
            fs.read(made.put(path, data[:length]))


@pytest.mark.parametrize("kind", ["<f2", ">f4", "<f8", ">f8", "<i2", ">i4"])
@pytest.mark.parametrize("options", [{}, {"userblock_size": 512}, {"libver": "latest"}])
def test_hdf5_that_is_read_in_place_equals_what_h5py_reads(here, kind, options):
    values = FLOW.astype(kind)
    with h5py.File("a.h5", "w", **options) as file:
        file["text"], file["whole"], file["first"] = [b"a", b"b"], values, values.transpose(2, 0, 1)
        file["x"], file["y"] = values[..., 0], values[..., 1]
        file.create_dataset("unwritten", values.shape, kind)
    for array in ("whole", "first", "x,y"):
        assert_array_equal(fs.read("a.h5", array=array), values.astype(np.float32))
    with pytest.raises(errors.FormatError, match="never written"):
        fs.read("a.h5", array="unwritten")


def test_checkpoints_and_calibrations_beside_flow_are_no_frames(here):
    made.tree("gt")
    made.tree("pred", 1)
    mat5("gt/calibration", {"K": np.eye(3)})
    hdf5("pred/a/0001", {"events": np.arange(9)})
    assert fs.evaluate("pred", "gt").metrics["aee"] == 1
    with pytest.raises(errors.FormatError, match=r"this is a \.flo, and only"):
        fs.evaluate("pred", "gt", gt_pattern="{scene}/{frame}.flo", gt_array="flow")


def test_a_missing_extra_names_its_install_command(here, monkeypatch):
    path = mat5("a", {"flow": FLOW})
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[mat\]"'):
        fs.read(path)


@pytest.mark.parametrize("kind", ["i1", "i2", ">i2", "u2", "i4", "u4", "i8", ">u8"])
def test_whole_numbers(here, kind):
    whole = np.clip(FLOW, 0 if "u" in kind else -100, 100).astype(kind)
    for array in (whole, np.asfortranarray(whole), whole.transpose(2, 0, 1)):
        np.save("a.npy", array)
        assert_array_equal(fs.read("a.npy"), whole)
    assert_array_equal(fs.read(npz("a", {"u": whole[..., 0], "v": whole[..., 1]})), whole)
    assert fs.info(".")["pictures"] == 0


def test_bytes_and_three_channels_of_whole_numbers_are_no_flow(here):
    for array, message in ((np.zeros((4, 5, 2), "u1"), "saved as a picture"), (np.ones((4, 5, 3), "u2"), "shape")):
        np.save("a.npy", array)
        with pytest.raises(errors.FormatError, match=message):
            fs.read("a.npy")


def test_a_real_blender_export_and_a_real_piv_result(data):
    blender, piv = data / "formats/npz/vision_blender_0001.npz", data / "formats/mat/piv_farneback.mat"
    with pytest.raises(errors.FormatError, match=r"normal_map \(480, 640, 3\), optical_flow \(480, 640, 2\)"):
        fs.read(blender)
    assert_array_equal(fs.read(blender, array="optical_flow"), np.load(blender)["optical_flow"].astype("f4"))
    velocities = loadmat(piv, simplify_cells=True)["velocities"]
    for array in (None, "velocities.u,velocities.v"):
        assert_array_equal(fs.read(piv, array=array), np.dstack([velocities["u"], velocities["v"]]))


@pytest.mark.parametrize("extension", ["png", "ppm", "JPG", "jpeg", "tif", "tiff", "webp", "bmp"])
def test_images_of_every_kind(here, extension):
    made.flo("gt/7.flo", FLOW)
    y, x = np.mgrid[: made.HEIGHT, : made.WIDTH]
    for number in (7, 8):
        Image.fromarray(np.uint8(np.dstack([5 * x, 9 * y, 0 * x + 20 * number]))).save(
            f"gt/{number}.{extension}", lossless=True
        )
    seen = []
    fs.evaluate_model(lambda *images: seen.extend(images) or PRED, "gt", images="{frame},{frame+1}")
    for number, image in zip((7, 8), seen, strict=True):
        difference = np.abs(np.int16(Image.open(f"gt/{number}.{extension}")) - image)
        assert difference.max() <= (4 if extension.lower().startswith("j") else 0)
