import os
import shlex
import shutil
import zipfile

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import datasets, errors
from flowscore.submissions.packing import command_line


def smooth(height, width):
    y, x = np.mgrid[:height, :width]
    return np.float32(np.dstack([(x // 200) * 1.013, (y // 100) * -0.37]))


def linked(first, paths):
    """Many files for the disk space of one."""
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(first, path)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def png(tmp_path):
    return made.kitti(tmp_path / "one.png", smooth(375, 1242)).read_bytes()


def test_kitti_years_want_different_folders(tmp_path, png, cli):
    flat, nested = ({f"{folder}{number:06d}_10.png": png for number in range(200)} for folder in ("", "flow/"))
    assert cli("check", zipped(tmp_path / "a.zip", nested), "--dataset", "kitti2015")[0] == 0
    status, out, _ = cli("check", zipped(tmp_path / "a.zip", flat), "--dataset", "kitti2015")
    assert status == 1
    assert out.splitlines()[1:] == [
        "- 200 files with the wrong place or name: 000000_10.png belongs in flow/, as flow/000000_10.png"
    ]
    assert fs.check(zipped(tmp_path / "a.zip", dict(list(flat.items())[:195])), "kitti2012") == []
    (problem,) = fs.check(zipped(tmp_path / "a.zip", dict(list(nested.items())[:195])), "kitti2012")
    assert "195 files" in problem
    assert "belongs at the root" in problem


def test_check_lists_every_problem_at_once(tmp_path, png):
    members = {f"flow/{number:06d}_10.png": png for number in range(1, 201)}
    levels = made.kitti_levels(smooth(375, 1242))
    members |= {
        "inner.zip": b"PK",
        "flow/000001_10.png": made.picture(tmp_path / "a.png").read_bytes(),
        "flow/000002_10.png": made.image(tmp_path / "a.png", np.dstack([levels, levels[..., 2]])).read_bytes(),
        "flow/000003_10.png": made.kitti(tmp_path / "a.png", smooth(376, 1248)).read_bytes(),
        "flow/000004_10.png": png[:-30],
        "flow/000005_10.png": made.flo_bytes(smooth(375, 1242)),
    }
    problems = fs.check(zipped(tmp_path / "a.zip", members), "kitti2015")
    expected = [
        ("inner.zip", "archive inside"),
        ("000200_10", "numbered one off"),
        ("missing", "flow/000000_10.png"),
        ("000001_10", "8-bit"),
        ("000002_10", "RGBA"),
        ("000003_10", "1248x376"),
        ("000004_10", "cut short"),
        ("000005_10", "the content is flo"),
    ]
    assert [all(word in line for word in words) for line, words in zip(problems, expected, strict=True)] == [True] * 8


@pytest.mark.parametrize(("dataset", "frames"), [("kitti2012", 195), ("kitti2015", 200)])
def test_packing_kitti(tmp_path, cli, dataset, frames):
    flow = smooth(375, 1242)
    linked(made.flo(tmp_path / "one.flo", flow), [tmp_path / f"pred/net-{index:07d}.flo" for index in range(frames)])
    command = "pack", tmp_path / "pred", "--dataset", dataset, "-o", tmp_path / "up.zip", "--pattern", "net-{index}.flo"
    assert cli(*command)[0] == 0
    assert fs.check(tmp_path / "up.zip", dataset) == []
    made.flo(tmp_path / "gt/000007_10.flo", flow)
    assert 0 < fs.evaluate(tmp_path / "up.zip", tmp_path / "gt").metrics["aee"] <= 2**0.5 / 128
    assert "--overwrite" in cli(*command)[2]


def test_packing_copies_kitti_pngs_and_converts_others(tmp_path):
    names = [f"{index:06d}_10.png" for index in range(195)]
    flow = made.without(np.round(smooth(375, 1242)), np.eye(375, 1242, dtype=bool))
    linked(one := made.kitti(tmp_path / "one.png", flow), [tmp_path / "pred" / name for name in names])
    fs.pack(tmp_path / "pred", "kitti2012", tmp_path / "up.zip")
    with zipfile.ZipFile(tmp_path / "up.zip") as archive:
        assert (archive.namelist(), archive.read(names[7])) == (names, one.read_bytes())
    fs.pack(tmp_path / "pred", "kitti2012", tmp_path / "dsec.zip", pred_encoding="dsec")
    np.testing.assert_array_equal(fs.read(tmp_path / "dsec.zip" / names[7]), np.nan_to_num(flow) / 2)
    (tmp_path / "pred" / names[7]).unlink()
    made.kitti(tmp_path / "pred" / names[7], flow[:-9])
    with pytest.raises(errors.InputError, match=r"nothing was packed: 000007_10.png: the size is 1242x366"):
        fs.pack(tmp_path / "pred", "kitti2012", tmp_path / "small.zip")


def test_packing_middlebury(tmp_path):
    sizes = {"Grove": (480, 640), "Urban": (480, 640), "Yosemite": (252, 316)}
    for name in ("Army", "Mequon", "Schefflera", "Wooden", *sizes):
        fs.write(made.put(tmp_path / f"pred/{name}.npy", b""), smooth(*sizes.get(name, (388, 584))))
    with pytest.raises(errors.PairingError, match="1 have no prediction: Teddy"):
        fs.pack(tmp_path / "pred", "middlebury", tmp_path / "up.zip")
    made.flo(tmp_path / "pred/Teddy/frame10.flo", made.without(smooth(360, 420), made.flags(0, 0.01, 360, 420)))
    with pytest.raises(errors.InputError, match=r"nothing was packed: Teddy/flow10.flo: some pixels are NaN"):
        fs.pack(tmp_path / "pred", "middlebury", tmp_path / "up.zip")
    assert os.listdir(tmp_path) == ["pred"]
    made.flo(tmp_path / "pred/Teddy/frame10.flo", smooth(360, 420))
    assert fs.pack(tmp_path / "pred", "middlebury", tmp_path / "up.zip").files == 8
    assert fs.check(tmp_path / "up.zip", "middlebury") == []
    np.testing.assert_array_equal(fs.read(tmp_path / "up.zip/Army/flow10.flo"), smooth(388, 584))
    shutil.unpack_archive(tmp_path / "up.zip", tmp_path / "up")
    assert fs.check(shutil.make_archive(tmp_path / "up", "tar", tmp_path / "up"), "middlebury") == [
        "this is a tar archive, but the server takes a zip"
    ]
    for name in ("Army", "Teddy"):
        made.flo(tmp_path / f"up/{name}/flow10.flo", smooth(480, 640))
    assert fs.check(tmp_path / "up", "middlebury") == [
        "Army/flow10.flo: the size is 640x480, but the benchmark has only 584x388 there",
        "Teddy/flow10.flo: the size is 640x480, but the benchmark has only 420x360 there",
    ]


@pytest.mark.parametrize("share", [0.25, 1])
def test_holes_are_packed_only_as_they_are_scored(here, cli, share):
    flow = smooth(376, 1241)
    flow[: int(376 * share)] = np.nan
    names = [f"{number:06d}_10" for number in range(200)]
    linked(made.flo("one.flo", flow), [here / f"flo/{name}.flo" for name in names])
    linked(made.kitti("one.png", flow), [here / f"png/flow/{name}.png" for name in names])
    with pytest.raises(errors.InputError, match=r"nothing was packed.*NaN"):
        fs.pack("flo", "kitti2015", "a.zip")
    status, out, _ = cli("check", "png", "--dataset", "kitti2015")
    assert (status, f"density {100 - 100 * share:.2f} %" in out, "no pixel is valid" in out) == (
        share == 1,
        True,
        share == 1,
    )
    for folder, options in (("png", ()), ("flo", ("--holes", "fill"))):
        assert cli("pack", folder, "--dataset", "kitti2015", "-o", f"{folder}.zip", *options)[0] == (share == 1)
        assert share == 1 or fs.check(f"{folder}.zip", "kitti2015").density == 75


def test_checking_sintel(tmp_path):
    ids = datasets.get("sintel").submission().ids
    assert len(ids) == 552
    names = [f"{part}/{frame.replace('frame_', 'frame')}.flo" for part in ("clean", "final") for frame in ids]
    linked(made.flo(tmp_path / "one.flo", smooth(436, 1024)), [tmp_path / "pred" / name for name in names])
    assert fs.check(tmp_path / "pred", "sintel") == []
    made.picture(tmp_path / "pred/clean/wall/frame1.png")
    made.put(tmp_path / "pred/clean/wall/log.txt", b"")
    assert fs.check(tmp_path / "pred", "sintel") == []
    made.put(tmp_path / "pred/clean/wall/._frame0001.flo", b"")
    (tmp_path / "pred/final/tiger/frame0049.flo").unlink()
    for number in range(1, 50):
        (tmp_path / f"pred/final/wall/frame{number:04d}.flo").rename(tmp_path / f"pred/final/wall/frame{number}.flo")
    assert fs.check(tmp_path / "pred", "sintel") == [
        "clean/wall/._frame0001.flo: not a frame, and the bundler counts every .flo in a scene",
        "final/wall: the bundler would take the files in alphabetical order, which is not theirs; pad the numbers",
        "1 of 1104 files missing: final/tiger/frame_0049.flo",
    ]
    members = {"clean/wall/._frame0001.flo": b"", "clean/wall/frame0001.flo": b""}
    assert "._frame0001.flo: not a frame" in fs.check(zipped(tmp_path / "a.zip", members), "sintel")[0]


def test_the_bundlers_command_on_windows():
    bundler = datasets.get("sintel").submission().bundler
    assert command_line(bundler, r"C:\up", windows=True) == "bundler C:/up/clean C:/up/final C:/up.lzma"
    assert command_line(bundler, r"C:\R&D up", windows=True).startswith('bundler "C:/R&D up/clean" "C:/R&D up/final" ')


def test_packing_sintel(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("flowscore.datasets.sintel.TEST", {"tiger": 3, "wall": 2})  # The whole tree takes 4 GB.
    names = [
        f"{part}/{frame}.pfm"
        for part in ("clean", "final")
        for frame in ("tiger/frame0001", "tiger/frame0002", "wall/frame0001")
    ]
    fs.write(tmp_path / "one.pfm", smooth(436, 1024))
    linked(tmp_path / "one.pfm", [tmp_path / "pred" / name for name in names])
    status, out, _ = cli("pack", tmp_path / "pred", "--dataset", "sintel", "-o", tmp_path / "my upload")
    arguments = [f"{tmp_path}/my upload{end}" for end in ("/clean", "/final", ".lzma")]
    assert (status, shlex.split(out.splitlines()[-1])) == (0, ["bundler", *arguments])
    assert fs.check(tmp_path / "my upload", "sintel") == []
    np.testing.assert_array_equal(fs.read(tmp_path / "my upload/final/wall/frame_0001.flo"), smooth(436, 1024))
    assert cli("pack", tmp_path / "pred", "--dataset", "sintel", "-o", tmp_path / "up.zip")[0] == 2
    assert (
        "3 have no prediction: final/"
        in cli("pack", tmp_path / "pred/clean", "--dataset", "sintel", "-o", tmp_path / "b")[2]
    )


def test_checking_spring(tmp_path, monkeypatch):
    assert len(datasets.get("spring").submission().ids) == 3960
    monkeypatch.setattr("flowscore.datasets.spring.TEST", {3: 3})
    fs.write(tmp_path / "one.flo5", smooth(1080, 1920))
    views = [("FW_left", 1), ("FW_right", 1), ("BW_left", 2), ("BW_right", 2)]
    paths = [
        tmp_path / f"pred/0003/flow_{view}/flow_{view}_{first + step:04d}.flo5"
        for view, first in views
        for step in (0, 1)
    ]
    linked(tmp_path / "one.flo5", paths)
    assert fs.check(tmp_path / "pred", "spring") == []
    paths[-1].rename(paths[-1].with_name("flow_BW_right_0001.flo5"))
    fs.write(paths[0], smooth(540, 960))
    fs.write(paths[1], smooth(1080, 1920) * np.nan)
    problems = fs.check(tmp_path / "pred", "spring")
    assert [
        word in line for word, line in zip(("one off", "1 of 8 files missing", "960x540", "NaN"), problems, strict=True)
    ] == [True] * 4
