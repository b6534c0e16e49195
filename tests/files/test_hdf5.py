"""`.flo5` files as h5py writes and reads them."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors

SIZE = 140, 150


@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8", ">f4"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "gzip", "chunks": (33, 64, 2)},
        {"compression": "gzip", "chunks": (7, 150, 1)},
        {"compression": "gzip", "chunks": (200, 200, 2), "maxshape": (None, None, 2)},
        {"compression": "gzip", "shuffle": True, "chunks": (33, 64, 2)},
        {"compression": "gzip", "shuffle": True, "chunks": (7, 149, 1)},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
        {"chunks": None},
    ],
)
def test_reading_flo5(tmp_path, dtype, options):
    flow = made.without(made.pair(0, *SIZE)[1], made.flags(0, 0.1, *SIZE)).astype(dtype)
    np.testing.assert_array_equal(
        fs.read(made.flo5(tmp_path / "a.flo5", flow, **options)), flow.astype(np.float32), strict=True
    )


@pytest.mark.parametrize("kind", ["user block", "soft link", "unlimited axis", "NaN fill", "no chunk_iter"])
def test_other_valid_hdf5(tmp_path, kind, monkeypatch):
    flow, path = made.pair(0, *SIZE)[1], tmp_path / "a.flo5"
    options = {"compression": "gzip", "chunks": (32, 50, 1)}
    with h5py.File(path, "w", libver="latest", userblock_size=4096 if kind == "user block" else 0) as file:
        if kind == "soft link":
            file.create_dataset("all/forward", data=flow, **options)
            file["all/latest"], file["group"], file["flow"] = map(h5py.SoftLink, ("forward", "/all", "group/latest"))
        elif kind == "NaN fill":
            flow[64:] = np.nan
            file.create_dataset("flow", flow.shape, "f4", fillvalue=np.nan, **options)[:64] = flow[:64]
        else:
            file.create_dataset("flow", data=flow, maxshape=(140, None, 2) if "axis" in kind else None, **options)
    if kind == "no chunk_iter":  # A compiled class keeps its methods, so the question is answered for it.
        lacking = lambda thing, name: name != "chunk_iter" and hasattr(thing, name)  # noqa: E731
        monkeypatch.setattr("flowscore.files.hdf5.hasattr", lacking, raising=False)
    np.testing.assert_array_equal(fs.read(path), flow)


@pytest.mark.parametrize("target", ["flow", "outside/flow"])
def test_a_soft_link_that_loops_or_leaves_the_file(tmp_path, target):
    with h5py.File(tmp_path / "a.flo5", "w") as file:
        file["outside"] = h5py.ExternalLink(made.flo5(tmp_path / "b.flo5", made.pair()[0]), "/")
        file["flow"] = h5py.SoftLink(target)
    with pytest.raises(errors.FormatError, match="no dataset 'flow'"):
        fs.read(tmp_path / "a.flo5")


@pytest.mark.parametrize("chunks", [(16384, 16384, 2), (1, 1, 1 << 20)])
def test_oversized_chunks_are_refused(tmp_path, chunks):
    with h5py.File(tmp_path / "a.flo5", "w") as file:
        file.create_dataset("flow", (144, 256, 2), "f4", chunks=chunks, maxshape=(None,) * 3, fillvalue=np.nan)
    with pytest.raises(errors.FormatError, match="over the limit"):
        fs.read(tmp_path / "a.flo5")


def test_a_mask_beside_the_flow_of_a_flo5_is_not_passed_over(tmp_path):
    with h5py.File(made.flo5(tmp_path / "a.flo5", made.pair()[0]), "a") as file:
        file["valid"] = made.flags(0)
    with pytest.raises(errors.FormatError, match="`valid='none'`"):
        fs.read(tmp_path / "a.flo5")
    np.testing.assert_array_equal(fs.read(tmp_path / "a.flo5", valid="none"), made.pair()[0])


@pytest.mark.parametrize("bug", [TypeError, AttributeError, ImportError])
@pytest.mark.parametrize("where", ["files.hdf5._chunks", "scoring.planning.Planner.number_of"])
def test_our_own_bug_is_not_blamed_on_the_file(tmp_path, monkeypatch, where, bug):
    def broken(*_):
        raise bug("ours")

    for side in ("pred", "gt"):
        made.flo5(tmp_path / side / "a.flo5", made.pair()[0])
    monkeypatch.setattr(f"flowscore.{where}", broken)
    with pytest.raises(bug, match=r"^ours$") as caught:
        fs.evaluate(shutil.make_archive(tmp_path / "pred", "gztar", tmp_path / "pred"), tmp_path / "gt")
    assert not isinstance(caught.value, fs.FlowscoreError)


def test_h5py_reads_our_flo5(tmp_path):
    flow = made.without(made.pair(0, 70, 1100)[1], made.flags(0, 0.1, 70, 1100))
    fs.write(tmp_path / "a.flo5", flow)
    with h5py.File(tmp_path / "a.flo5") as file:
        assert (list(file), file["flow"].compression, file["flow"].shuffle) == (["flow"], "gzip", False)
        np.testing.assert_array_equal(file["flow"], flow, strict=True)


def test_bad_flo5(tmp_path):
    path, flow = tmp_path / "a.flo5", made.pair()[1]
    elsewhere = h5py.VirtualLayout(flow.shape, "f4")
    elsewhere[:] = h5py.VirtualSource(made.flo5(tmp_path / "other.h5", flow), "flow", flow.shape)
    for make, message in (
        (lambda file: file.create_dataset("disparity", data=flow[..., 0]), "no dataset 'flow', only ..disparity"),
        (lambda file: file.create_dataset("flow", data=flow[..., 0]), r"shape \(20, 30\)"),
        (lambda file: file.create_dataset("flow", data=flow.astype(int)), "holds int"),
        (lambda file: file.create_dataset("flow", (10**6, 10**6, 2), "f4", compression="gzip"), "never written"),
        (
            lambda file: file.create_dataset("flow", (9, 9, 2), "f4", chunks=(3, 3, 1)).__setitem__(0, 1),
            "never written",
        ),
        (lambda file: file.create_dataset("flow", (9, 9, 2), "f4"), "never written"),
        (
            lambda file: file.create_dataset("flow", (2, 2, 2), "f4", external=[(str(path), 0, 32)]),
            "not an array that is stored",
        ),
        (lambda file: file.__setitem__("flow", h5py.ExternalLink("other.h5", "flow")), "no dataset"),
        (lambda file: file.__setitem__("flow", h5py.SoftLink("/other")), "no dataset"),
        (lambda file: file.create_virtual_dataset("flow", elsewhere), "not an array"),
        (lambda file: file.create_group("flow"), "not an array"),
        (lambda file: file.create_dataset("flow", data=1.0), "not an array"),
        (lambda file: file.create_dataset("flow", dtype="f4"), "not an array"),
    ):
        with h5py.File(path, "w") as file:
            make(file)
        with pytest.raises(errors.FormatError, match=rf"a\.flo5: .*{message}"):
            fs.read(path)
    made.put(path, made.flo5(path, flow).read_bytes()[:-50])
    with pytest.raises(errors.FormatError, match="cut short"):
        fs.read(path)


def test_without_h5py_the_error_names_the_install_command(tmp_path):
    path = made.flo5(tmp_path / "a.flo5", made.pair()[1])
    script = "import sys; sys.modules['h5py'] = None; from flowscore.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, "score", path, "--gt", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[hdf5]"' in done.stderr


def test_ctrl_c_inside_the_hdf5_library_is_not_a_failed_run(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    fs.write(tmp_path / "a.flo5", made.pair()[0])
    monkeypatch.setattr("flowscore.files.hdf5.describe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fs.evaluate(tmp_path / "a.flo5", tmp_path / "a.flo5")


@pytest.mark.parametrize("size", [(1, 1), (70, 1100), (129, 2049)])
def test_converted_flo5_is_shuffled_and_lossless(tmp_path, size):
    flow = made.without(made.pair(0, *size)[1], made.flags(1, 0.1, *size))
    flow[0, 0] = -0.0, 1e-42
    fs.convert(made.flo(tmp_path / "in/a.flo", flow).parent, tmp_path / "out", to="flo5")
    with h5py.File(tmp_path / "out/a.flo5") as file:
        assert (file["flow"].compression, file["flow"].shuffle) == ("gzip", True)
        assert file["flow"][()].tobytes() == fs.read(tmp_path / "out/a.flo5").tobytes() == flow.tobytes()


def test_shuffled_chunks_are_inflated_outside_the_hdf5_library(tmp_path, monkeypatch):
    flow = made.pair(0, *SIZE)[1]
    monkeypatch.delattr("flowscore.files.hdf5.read")
    np.testing.assert_array_equal(fs.read(made.flo5(tmp_path / "a.flo5", flow, compression="gzip", shuffle=True)), flow)


def test_a_real_network_repacked_is_smaller_than_its_zip(data, tmp_path):
    folder = data / "predictions/kitti2012/flownet2-css"
    archive = Path(shutil.make_archive(tmp_path / "pred", "zip", folder))
    fs.convert(archive, tmp_path / "out", to="flo5")
    path = tmp_path / "out/000045_10.flo5"
    assert path.stat().st_size <= 0.8 * archive.stat().st_size
    with h5py.File(path) as file:
        assert file["flow"][()].tobytes() == fs.read(path).tobytes() == (folder / "000045_10.flo").read_bytes()[12:]


def test_many_threads_write_and_read_flo5(tmp_path):
    made.generic_tree(tmp_path, frames=200)
    fs.convert(tmp_path / "pred", tmp_path / "out", to="flo5", threads=8)
    made.assert_same_bits(*(fs.evaluate(tmp_path / run, tmp_path / "gt", threads=8) for run in ("out", "pred")))
