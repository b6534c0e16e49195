import json
import os
import shutil

import made
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import flowscore as fs
from flowscore import errors

SPARSE = made.without(made.pair()[1], made.flags(0))


def test_converting_a_file(tmp_path, cli):
    source = made.kitti(tmp_path / "a é [1].png", SPARSE)
    for name in ("b.flo", "c.pfm", "d.npy", "e.npz", "f.flo5", "g.png"):
        assert cli("convert", source, tmp_path / name)[0] == 0
        assert_array_equal(fs.read(source := tmp_path / name), SPARSE)
    status, _, err = cli("convert", made.flo(tmp_path / "h.flo", 0 * SPARSE), source)
    assert (status, "--overwrite" in err) == (1, True)
    assert_array_equal(fs.read(source), SPARSE)
    assert cli("convert", tmp_path / "h.flo", source, "--overwrite")[0] == 0
    assert_array_equal(fs.read(source), 0 * SPARSE)


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_converting_a_tree(tmp_path, archive):
    made.kitti_tree(tmp_path)
    source = shutil.make_archive(tmp_path / "gt", archive, tmp_path / "gt") if archive else tmp_path / "gt"
    done = fs.convert(source, tmp_path / "out", to="flo")
    assert (done.files, "3 files skipped as pictures" in done.notes[0], "kitti encoding" in done.notes[1]) == (
        6,
        True,
        True,
    )
    shutil.copytree(tmp_path / "gt/training/obj_map", tmp_path / "out/training/obj_map")
    made.assert_same_bits(
        fs.evaluate(tmp_path / "pred", tmp_path / "out"), fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    )
    (tmp_path / "out/training/flow_noc/000000_10.flo").unlink()
    with pytest.raises(FileExistsError):
        fs.convert(source, tmp_path / "out", to="flo")
    assert not (tmp_path / "out/training/flow_noc/000000_10.flo").exists()


def test_conversions_that_fail(tmp_path):
    made.flo(tmp_path / "in/a.flo", SPARSE)
    made.flo(tmp_path / "in/b.flo", np.full((2, 3, 2), 600))
    with pytest.raises(errors.OptionError, match="`to` must name the format"):
        fs.convert(tmp_path / "in", tmp_path / "out")
    with pytest.raises(errors.FormatError, match=r"b\.png: 6 pixel.*1 of 2 files failed"):
        fs.convert(tmp_path / "in", tmp_path / "out", to="png")
    assert os.listdir(tmp_path / "out") == ["a.png"]
    assert fs.convert(tmp_path / "in", tmp_path / "out", to="png", clamp=True, overwrite=True).clamped == 6
    made.kitti(tmp_path / "in/a.png", SPARSE)
    with pytest.raises(errors.InputError, match="would both become"):
        fs.convert(tmp_path / "in", tmp_path / "other", to="npy")


def test_converting_dsec(tmp_path):
    source = made.kitti(tmp_path / "a.png", np.ones((480, 640, 2)), scale=128)
    with pytest.raises(errors.FormatError, match="`src_encoding="):
        fs.convert(source, tmp_path / "b.png")
    fs.convert(source, tmp_path / "b.png", src_encoding="dsec")
    assert (fs.read(tmp_path / "b.png", encoding="kitti") == 1).all()


def test_info_on_a_file(tmp_path, cli):
    path = made.kitti(tmp_path / "a.png", np.float32([[[3, -4], [np.nan, 0], [0, 1], [-6, 8]]]))
    expected = {
        "format": "png",
        "encoding": "kitti",
        "width": 4,
        "height": 1,
        "known": 75,
        "u": [-6, 3],
        "v": [-4, 8],
        "speed": [1, 10],
    }
    assert json.loads(cli("info", path, "--json")[1]) == [{"path": str(path), **expected, "mean_speed": 16 / 3}]
    empty = made.flo(tmp_path / "b.flo", np.full((1, 1, 2), np.nan))
    status, out, err = cli("info", path, made.picture(tmp_path / "c.png"), empty, "--encoding", "dsec")
    assert (status, "8 bits" in err) == (1, True)
    assert all(
        text in out for text in ("read with the dsec encoding", "4x1", "75.00 %", "-3.000 to 1.500 px", "0.00 %")
    )


@pytest.mark.parametrize("format", ["flo", "pfm", "png"])
def test_info_equals_numpy_on_every_instruction_set(tmp_path, format, each_instruction_set):
    flow = made.without(made.pair(0, 431, 1021)[0] + np.float32([0, 100]), made.flags(0, 0.3, 431, 1021))
    fs.write(path := tmp_path / f"a.{format}", flow)
    known = flow[~np.isnan(flow[..., 0])]
    parts = {"u": known[:, 0], "v": known[:, 1], "speed": np.linalg.norm(known, axis=1)}
    first, *others = (fs.info(path) for _ in each_instruction_set())
    assert all(facts == first for facts in others)
    assert {key: first[key] for key in parts} == {key: [part.min(), part.max()] for key, part in parts.items()}
    assert first["known"] == 100 * len(known) / (431 * 1021)
    assert first["mean_speed"] == pytest.approx(parts["speed"].mean(dtype=float), rel=1e-6)


def test_info_on_trees(tmp_path, cli):
    made.sintel_tree(tmp_path)
    gt = fs.info(shutil.make_archive(tmp_path / "gt", "gztar", tmp_path / "gt"))
    assert [gt[key] for key in ("dataset", "frames", "files", "pictures")] == ["sintel", 6, {"flo": 6}, 12]
    assert "predictions for sintel" in cli("info", tmp_path / "pred")[1]
    made.kitti(tmp_path / "kitti/flow_occ/000000_10.png", SPARSE)
    assert "does not tell KITTI 2012 from KITTI 2015" in cli("info", tmp_path / "kitti")[1]
    (tmp_path / "empty").mkdir()
    assert "none" in cli("info", tmp_path / "empty")[1]
