import io
import itertools
import os
import pickle
import struct
import zipfile

import cv2
import made
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

import flowscore as fs
from flowscore import errors

FLOW = made.pair()[1]
SPARSE = made.without(FLOW, made.flags(0))
FORMATS = ["flo", "png", "pfm", "npy", "npz", "flo5"]


def refusal(path, data=None):
    if data is not None:
        made.put(path, data)
    with pytest.raises(errors.FormatError) as caught:
        fs.read(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)
    return str(caught.value)


def saved(array, save=np.save, **options):
    file = io.BytesIO()
    save(file, *([] if array is None else [array]), **options)
    return file.getvalue()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (1, 7), (7, 1), (20, 30), (131, 257), (3, 20000)])
def test_round_trip_keeps_unknown_pixels(tmp_path, format, size):
    flow = made.without(made.pair(1, *size)[1], made.flags(1, 0.3, *size))
    assert fs.write(tmp_path / f"a.{format}", flow) == 0
    assert_array_equal(fs.read(tmp_path / f"a.{format}"), flow, strict=True)
    assert os.listdir(tmp_path) == [f"a.{format}"]


@pytest.mark.parametrize("format", FORMATS)
def test_any_array_is_written_as_its_float32_values(tmp_path, format):
    for flow in (FLOW.astype(np.float16), FLOW.astype(float) / 3, FLOW.transpose(2, 0, 1)[None], FLOW[::-1, 1:]):
        plain = np.moveaxis(flow[0], 0, -1) if flow.ndim == 4 else flow
        fs.write(tmp_path / f"a.{format}", flow)
        fs.write(tmp_path / f"b.{format}", np.ascontiguousarray(plain, np.float32))
        assert (tmp_path / f"a.{format}").read_bytes() == (tmp_path / f"b.{format}").read_bytes()


def test_opencv_reads_our_files_and_we_read_its(tmp_path):
    cv2.writeOpticalFlow(str(tmp_path / "theirs.flo"), FLOW)
    assert_array_equal(fs.read(tmp_path / "theirs.flo"), FLOW)
    assert_array_equal(fs.read(made.kitti(tmp_path / "theirs.png", SPARSE)), SPARSE)
    assert_array_equal(
        fs.read(made.image(tmp_path / "theirs.pfm", np.dstack([FLOW, 0 * FLOW[..., 0]])[..., ::-1].copy())), FLOW
    )
    for format in ("flo", "png", "pfm"):
        fs.write(tmp_path / f"ours.{format}", SPARSE)
    assert_array_equal(cv2.readOpticalFlow(str(tmp_path / "ours.flo")), np.nan_to_num(SPARSE, nan=1e10))
    assert_array_equal(cv2.imread(str(tmp_path / "ours.png"), -1)[..., ::-1], made.kitti_levels(SPARSE))
    assert_array_equal(cv2.imread(str(tmp_path / "ours.pfm"), -1)[..., :0:-1], SPARSE)


def test_a_png_is_the_same_on_any_number_of_threads(tmp_path):
    flow = made.without(made.pair(0, 431, 1021)[0], made.flags(0, 0.3, 431, 1021))
    for threads in (1, 5):
        fs.write(tmp_path / f"{threads}.png", flow, threads=threads)
    assert (tmp_path / "1.png").read_bytes() == (tmp_path / "5.png").read_bytes()
    assert_array_equal(cv2.imread(str(tmp_path / "5.png"), -1)[..., ::-1], made.kitti_levels(flow))


def test_numpy_reads_our_files(tmp_path):
    fs.write(tmp_path / "a.npy", SPARSE)
    fs.write(tmp_path / "a.npz", SPARSE)
    assert_array_equal(np.load(tmp_path / "a.npy"), SPARSE, strict=True)
    assert_array_equal(np.load(tmp_path / "a.npz")["flow"], SPARSE, strict=True)


@pytest.mark.parametrize("size", [(1, 5), (200, 300)])
def test_one_bad_component_voids_both(tmp_path, size):
    flow = np.ones((*size, 2), np.float32)
    flow[0, :5, 0] = 1666666752.0, np.inf, np.nan, -1.1e9, 1e9
    assert_array_equal(fs.read(made.flo(tmp_path / "a.flo", flow))[0, :5], [[np.nan] * 2] * 4 + [[1e9, 1]])


FLO = made.flo_bytes(FLOW)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FLO[:-8], "cut short: it has 4804 bytes, and 30x20 pixels need 4812"),
        (FLO + b"\n", "longer than its header says: it has 4813 bytes, and 30x20 pixels need 4812"),
        (FLO[:12] + FLOW.astype(float).tobytes(), "float64"),
        (FLO[:12] + FLOW.astype(np.float16).tobytes(), "float16"),
        (FLO[:7], "cut short"),
        (b"", "empty"),
        (b"HEIP" + FLO[4:], "big-endian"),
        (b"junk" + FLO[4:], 'starts with "junk"'),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PIEH" + struct.pack("<ii", -3, 4), "impossible size"),
        (b"PIEH" + struct.pack("<ii", 2**31 - 1, 2**31 - 1), "over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_flo(tmp_path, data, message):
    assert message in refusal(tmp_path / "a.flo", data)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.flo"):
        fs.read(tmp_path / "nowhere.flo")
    with pytest.raises(errors.NotFoundError, match="nowhere"):
        fs.write(tmp_path / "nowhere/a.flo", FLOW)
    assert "folder" in refusal(tmp_path)
    with pytest.raises(errors.FormatError, match="must end in one of"):
        fs.write(tmp_path / "a.jpg", FLOW)
    with pytest.raises(errors.ShapeError, match="one frame"):
        fs.write(tmp_path / "a.flo", np.stack([FLOW] * 3))
    assert os.listdir(tmp_path) == []


@given(st.integers(1, 70), st.integers(1, 9), st.lists(st.integers(0, 4), min_size=1), st.integers(0, 99))
def test_every_png_filter_at_every_width(tmp_path, each_instruction_set, width, height, kinds, seed):
    random = np.random.default_rng(seed)
    levels = random.integers(2, 2**16, (height, width, 3), dtype=np.uint16)
    rows = made.filtered(levels.astype(">u2").view(np.uint8).reshape(height, -1), 6, kinds)
    made.put(tmp_path / "gt/training/flow/alley_1/frame_0001.png", made.png_bytes(width, height, 16, 2, rows))
    # Runs, as masks have them.
    grey = np.uint8(random.choice([0, 7, 255], (height, width)).take(np.arange(width) // (1 + seed % 20), axis=1))
    made.put(
        tmp_path / "gt/training/occlusions/alley_1/frame_0001.png",
        made.png_bytes(width, height, 8, 0, made.filtered(grey, 1, kinds)),
    )
    flow = (levels[..., :2].astype(np.float32) - 32768) / 64
    made.flo(tmp_path / "pred/alley_1/frame_0001.flo", flow + np.float32([1, 0]) * (grey != 0)[..., None])
    for _ in each_instruction_set():
        assert_array_equal(fs.read(tmp_path / "gt/training/flow/alley_1/frame_0001.png"), flow)
        metrics = fs.evaluate(tmp_path / "pred", tmp_path / "gt").metrics
        assert metrics["aee_matched"] in (0, None)
        assert metrics["aee_unmatched"] in (1, None)


def test_interlaced_png_with_other_chunks(tmp_path):
    levels = made.kitti_levels(SPARSE).astype(">u2")
    steps = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    passes = [levels[y::down, x::across].copy() for y, x, down, across in steps]
    rows = b"".join(made.filtered(part.view(np.uint8).reshape(len(part), -1), 6, range(5)) for part in passes)
    extra = made.png_chunk(b"gAMA", struct.pack(">I", 45455)) + made.png_chunk(b"tRNS", bytes(6))
    assert_array_equal(fs.read(made.put(tmp_path / "a.png", made.png_bytes(30, 20, 16, 2, rows, True, extra))), SPARSE)


def test_pngs_that_are_not_flow(tmp_path):
    levels = made.kitti_levels(FLOW)
    assert "a picture, or flow saved in 8 bits" in refusal(made.picture(tmp_path / "a.png"))
    assert "channel order" in refusal(made.image(tmp_path / "a.png", levels))
    assert "grey" in refusal(made.image(tmp_path / "a.png", levels[..., 0]))
    assert "alpha" in refusal(made.image(tmp_path / "a.png", np.dstack([levels, levels[..., 2]])))
    assert "cut short" in refusal(tmp_path / "a.png", made.png_bytes(11000, 11000, 16, 2, b"\0"))


def test_a_valid_zero_is_valid_and_an_empty_png_is_unknown(tmp_path):
    assert_array_equal(fs.read(made.kitti(tmp_path / "a.png", 0 * FLOW)), 0 * FLOW)
    assert np.isnan(fs.read(made.image(tmp_path / "a.png", np.zeros((4, 4, 3), np.uint16)))).all()


def test_png_rounds_to_nearest(tmp_path):
    values = np.float32([0.01, -0.01, 0.999, 0.0078124, 0.0078126, 511.99, -512.007, 0.007])
    fs.write(tmp_path / "a.png", values.reshape(1, 4, 2))
    assert_array_equal(fs.read(tmp_path / "a.png").ravel() * 64, [1, -1, 64, 0, 1, 32767, -32768, 0])


def test_png_refuses_or_clamps_large_flow_and_keeps_the_old_file(tmp_path):
    path, flow = made.put(tmp_path / "a.png", b"old"), np.float32([[[600, 1], [2, -600], [3, 4]]])
    with pytest.raises(errors.FormatError, match=r"a\.png: 2 pixel.*clamp"):
        fs.write(path, flow)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["a.png"])
    assert fs.write(path, flow, clamp=True) == 2
    assert_array_equal(fs.read(path), [[[511.984375, 1], [2, -512], [3, 4]]])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_writing_keeps_links_and_modes(tmp_path):
    target = made.put(tmp_path / "target.flo", b"old")
    target.chmod(0o640)
    (tmp_path / "link.flo").symlink_to(target)
    fs.write(tmp_path / "link.flo", FLOW)
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (FLO, 0o640)


def test_writing_through_odd_links_and_to_odd_places(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/second.flo").symlink_to("../new.flo")
    (tmp_path / "first.flo").symlink_to("deep/second.flo")
    (tmp_path / "loop.flo").symlink_to("loop.flo")
    (tmp_path / "folder.flo").mkdir()
    monkeypatch.chdir(tmp_path)
    fs.write("first.flo", FLOW)
    assert (tmp_path / "new.flo").read_bytes() == FLO
    assert (tmp_path / "new.flo").stat().st_mode == made.put(tmp_path / "deep/plain", b"").stat().st_mode
    for path, kind in [
        ("loop.flo", errors.FileError),
        ("folder.flo", errors.FileError),
        ("no/a.flo", FileNotFoundError),
    ]:
        with pytest.raises(kind, match=f"^{path}: "):
            fs.write(path, FLOW)
    assert sorted(os.listdir()) == ["deep", "first.flo", "folder.flo", "loop.flo", "new.flo"]


def test_dsec_encoding(tmp_path):
    flow = SPARSE / 2
    assert_array_equal(fs.read(made.kitti(tmp_path / "a.png", flow, scale=128), encoding="dsec"), flow)
    fs.write(tmp_path / "b.png", flow, encoding="dsec")
    assert_array_equal(cv2.imread(str(tmp_path / "b.png"), -1)[..., ::-1], made.kitti_levels(flow, 128))


def test_virtual_kitti_encoding(tmp_path):
    levels = np.random.default_rng(0).integers(0, 2**16, (20, 30, 3), dtype=np.uint16)
    levels[..., 2] = made.flags(0)
    flow = fs.read(made.image(tmp_path / "a.png", levels[..., ::-1]), encoding="vkitti2")
    np.testing.assert_allclose(
        flow, made.without((2.0 * levels[..., :2] / 65535 - 1) * [29, 19], ~made.flags(0)), rtol=1e-6
    )
    fs.write(tmp_path / "b.png", flow, encoding="vkitti2")
    assert_array_equal(cv2.imread(str(tmp_path / "b.png"), -1)[made.flags(0)][:, ::-1], levels[made.flags(0)])


@pytest.mark.parametrize("size", [(20, 30), (150, 333)])
@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("PF\n{} {}\n-1\n", "<"),
        ("PF\r\n{} {}\r\n-1.000000\r\n", "<"),
        ("PF\n# note\n{}\n{}\n1.0\n", ">"),
        ("PF {}  {} 2.5 \n", ">"),
    ],
)
def test_pfm_headers_and_byte_orders(tmp_path, size, header, order):
    flow = made.pair(0, *size)[1]
    flow[-1, 0, 0] = np.frombuffer(b"\n \r\n", f"{order}f4")[0]  # The first value looks like white space.
    values = np.dstack([flow, np.ones(size)])[::-1].astype(f"{order}f4")
    assert_array_equal(
        fs.read(made.put(tmp_path / "a.pfm", header.format(*size[::-1]).encode() + values.tobytes())), flow
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Pf\n1 1\n-1\n\0\0\0\0", "disparity"),
        (b"PF\n1 1\n-1\n\0", "cut short"),
        (b"PF\nx 1\n-1\n", "header"),
        (b"PF\n1 1\n0\n", "byte order"),
    ],
)
def test_bad_pfm(tmp_path, data, message):
    assert message in refusal(tmp_path / "a.pfm", data)


EXACT = made.pair(0, 100, 120)[1].astype(np.float16).astype(np.float32)
PLANES = EXACT.transpose(2, 0, 1).copy()


@pytest.mark.parametrize(
    "data",
    [
        saved(EXACT),
        saved(PLANES),
        saved(PLANES[None].astype(np.float16)),
        saved(np.asfortranarray(EXACT[None])),
        saved(np.asfortranarray(PLANES).astype(">f8")),
        saved(EXACT.astype(float)),
        saved(np.dstack([EXACT, 5 + EXACT[..., 0]])),
        saved(EXACT, np.lib.format.write_array, version=(2, 0)),
        saved(PLANES, np.savez),
        saved(None, np.savez_compressed, flow=EXACT, other=PLANES),
        saved(None, np.savez, flow_bwd=-PLANES[None], flow_fwd=PLANES[None], fov_mask_fwd=PLANES[0] > 0),
        saved(None, np.savez_compressed, u=PLANES[0].astype(np.float16), v=PLANES[1].astype(np.float16)),
        saved(None, np.savez, u=PLANES[0].astype(">f4"), v=PLANES[1]),
    ],
    ids=range(13),
)
def test_numpy_files_score_as_flo(tmp_path, data):
    path = made.put(tmp_path / ("a.npz" if data.startswith(b"PK") else "a.npy"), data)
    assert_array_equal(fs.read(path), EXACT, strict=True)
    gt = made.flo(tmp_path / "gt.flo", EXACT + 0.3)
    made.assert_same_bits(fs.evaluate(path, gt), fs.evaluate(made.flo(tmp_path / "a.flo", EXACT), gt))


@pytest.mark.parametrize("size", [(1, 40_001), (40_001, 1), (131, 397)], ids=str)
@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8"])
def test_npy_files_that_are_read_in_bands(tmp_path, size, dtype):
    flow = made.pair(0, *size)[0].astype(dtype)
    flow[-1, -1, 1] = np.inf
    expected = made.without(flow.astype(np.float32), np.isinf(flow[..., 1]))
    for axes, order in itertools.product([(0, 1, 2), (2, 0, 1)], "CF"):
        np.save(path := tmp_path / "a.npy", flow.transpose(axes).copy(order))
        assert_array_equal(fs.read(path), expected)
        assert fs.evaluate(path, made.flo(tmp_path / "gt.flo", expected)).metrics["aee"] == 0


def test_npz_with_a_valid_mask(tmp_path):
    assert_array_equal(
        fs.read(made.put(tmp_path / "a.npz", saved(None, np.savez, flow=FLOW, valid=~made.flags(0)))), SPARSE
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved(np.stack([FLOW] * 3)), "stack of 3 frames"),
        (saved(FLOW[..., 0]), "shape (20, 30)"),
        (saved(FLOW.astype(complex)), "float16, float32, float64 or whole numbers"),
        (saved(np.dstack([FLOW, made.flags(0)])), "validity"),
        (saved(FLOW)[:-1], "cut short"),
        (saved(np.zeros(3, [("u", "f4")])), "header"),
        (saved(None, np.savez, a=FLOW, b=FLOW), "it holds a (20, 30, 2), b (20, 30, 2); pass `array="),
        (saved(None, np.savez, u=FLOW[..., 0], v=FLOW[1:, :, 0]), "differ"),
    ],
    ids=range(8),
)
def test_bad_numpy_files(tmp_path, data, message):
    assert message in refusal(tmp_path / "a.npy", data)


def test_pickles_are_never_unpickled(tmp_path):
    class Telltale:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    assert "never unpickled" in refusal(tmp_path / "a.npy", saved(np.array([Telltale()])))
    assert "never unpickled" in refusal(tmp_path / "a.npz", saved(np.array([Telltale()]), np.savez))
    assert "never unpickled" in refusal(tmp_path / "a.pt", pickle.dumps(Telltale(), 2))
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(Telltale()))
    assert "never unpickled" in refusal(tmp_path / "a.pt")
    with pytest.raises(errors.FormatError, match="never unpickled"):
        fs.evaluate(tmp_path / "a.pt", made.flo(tmp_path / "gt.flo", FLOW))
    assert not (tmp_path / "unpickled").exists()


def mask_files(flags):
    grey, (height, width) = flags.astype(np.uint8), flags.shape
    colour = np.dstack([0 * grey, 0 * grey, grey])
    palette = made.png_chunk(b"PLTE", bytes([0, 0, 0, 0, 128, 0]))
    return {
        "1-bit": made.png_bytes(width, height, 1, 0, made.filtered(np.packbits(grey, axis=1), 1, [0])),
        "8-bit ones": cv2.imencode(".png", grey)[1],
        "16-bit low": cv2.imencode(".png", grey.astype(np.uint16))[1],
        "16-bit high": cv2.imencode(".png", grey.astype(np.uint16) * 256)[1],
        "palette": made.png_bytes(width, height, 8, 3, made.filtered(grey, 1, [1]), extra=palette),
        "rgb": cv2.imencode(".png", colour)[1],
        "rgb 16-bit": cv2.imencode(".png", colour[..., ::-1].astype(np.uint16))[1],
        "rgba": cv2.imencode(".png", np.dstack([colour, 255 + 0 * grey]))[1],
    }


@pytest.mark.parametrize("kind", mask_files(made.flags(0)))
def test_masks_of_every_kind(tmp_path, kind):
    ((name, frame),) = made.sintel_tree(tmp_path, made.SINTEL_IDS[:1]).items()
    expected = fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    made.put(tmp_path / f"gt/training/occlusions/{name}.png", bytes(mask_files(frame[3])[kind]))
    made.assert_same_bits(fs.evaluate(tmp_path / "pred", tmp_path / "gt"), expected)
