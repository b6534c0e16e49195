"""From the images of a test split to an upload."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import datasets, errors

MODEL = """
import os, signal
import numpy as np

calls = 0

def net(first, second):
    global calls
    calls += 1
    open("calls", "w").write(str(calls))
    if calls == int(os.environ["DIES_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return np.full((*first.shape[:2], 2), float(second.max()) - float(first.max()), np.float32)
"""


def images(names, size):
    """Even images are darker than odd ones."""
    files = [made.image(f"{level}.png", np.full((*size[::-1], 3), level, np.uint8)) for level in (10, 13)]
    for name in set(names):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        os.link(files[int(name[-1]) % 2], f"data/{name}.png")


def ids(dataset):
    return datasets.get(dataset).submission().ids


def kitti(folder="image_2", dataset="kitti2015", size=(1242, 375)):
    images([f"testing/{folder}/{frame[:-1]}{end}" for frame in ids(dataset) for end in "01"], size)


def sintel(size=(1024, 436)):
    names = [f"{frame[:-4]}{int(frame[-4:]) + step:04d}" for frame in ids("sintel") for step in (0, 1)]
    images([f"test/{part}/{name}" for part in ("clean", "final") for name in names], size)


@pytest.mark.skipif(os.name != "posix", reason="it takes SIGKILL")
@pytest.mark.parametrize(
    ("dataset", "make", "files", "upload"), [("kitti2015", kitti, 200, "up.zip"), ("sintel", sintel, 1104, "up")]
)
def test_run_kill_resume_pack_check(here, cli, dataset, make, files, upload):
    make()
    Path("model.py").write_text(MODEL)
    command = [
        sys.executable,
        "-m",
        "flowscore",
        "run",
        "model.py:net",
        "--gt",
        "data",
        "--split",
        "test",
        "--save",
        "preds",
    ]
    killed = subprocess.run(command, env=os.environ | {"DIES_AT": "90"})
    kept = len(list(Path("preds").rglob("[!.]*.flo")))
    assert (killed.returncode, kept in (88, 89)) == (-signal.SIGKILL, True)
    out = subprocess.check_output([*command, "--resume"], env=os.environ | {"DIES_AT": "0"}, text=True)
    assert int(Path("calls").read_text()) == files - kept + 1
    assert f"flowscore pack preds --dataset {dataset} -o " in out
    assert cli("pack", "preds", "--dataset", dataset, "-o", upload)[0] == 0
    assert fs.check(upload, dataset) == []
    last = "flow/000199_10.png" if dataset == "kitti2015" else "final/wall/frame_0048.flo"
    assert (fs.read(f"{upload}/{last}") == 3).all()
    for path in (*Path("preds").rglob("*.flo"), *Path("up").rglob("*.flo")):
        path.unlink()  # They take gigabytes.


def spring():
    images(
        [
            f"spring/test/{frame[:4]}/frame_{side}/frame_{side}_{frame[-4:]}"
            for frame in ids("spring")
            for side in ("left", "right")
        ],
        (8, 6),
    )


def middlebury():
    images([f"eval-data/{scene}/frame1{end}" for scene in ids("middlebury") for end in "01"], (8, 6))


def kitti2012():
    kitti("image_0", "kitti2012", (8, 6))
    images(["testing/image_2/000000_10"], (8, 6))


@pytest.mark.parametrize(
    ("dataset", "make"), [("spring", spring), ("middlebury", middlebury), ("kitti2012", kitti2012)]
)
def test_every_server_gets_its_frames(here, dataset, make):
    make()
    pairs = fs.pairs("data", split="test")
    assert (sorted(pair.id for pair in pairs), pairs[0].flow) == (sorted(ids(dataset)), None)
    done = fs.predict(lambda *_: np.ones((8, 8, 2)), "data", "preds", split="test", unpad="center", scale=2)
    assert (done.dataset, done.files) == (dataset, len(pairs))
    assert (fs.read(next(Path("preds").rglob("*.flo"))) == np.full((6, 8, 2), 2)).all()
    # Only their size keeps these from being packed.
    with pytest.raises(errors.InputError, match=r"nothing was packed: .* the size is 8x6"):
        fs.pack("preds", dataset, "up" if dataset == "spring" else "up.zip")


def test_frames_partial_and_the_two_splits_of_kitti(here):
    def estimator(first, second):
        return np.zeros((*first.shape[:2], 2))

    made.kitti_tree(here)
    os.rename("gt", "data")
    images([f"training/image_2/00000{frame}_1{end}" for frame in range(3) for end in "01"], (30, 20))
    with pytest.raises(errors.DatasetError, match="no images of a test split"):
        fs.predict(estimator, "data", "a", split="test")
    kitti(size=(8, 6))
    os.remove("data/testing/image_2/000007_11.png")
    with pytest.raises(errors.DatasetError, match="images are missing: image_2/000007_11"):
        fs.predict(estimator, "data", "a", split="test")
    assert fs.predict(estimator, "data", "a", split="test", partial=True).files == 199
    assert fs.predict(estimator, "data/testing", "b", split="test", frames=["000003_10", "4"]).files == 2
    assert fs.predict(estimator, "data", "c").files == 3
    with pytest.raises(errors.ExistsError):
        fs.predict(estimator, "data", "c", split="test", partial=True, resume=True)
    with pytest.raises(errors.OptionError, match="predict saves the flow"):
        fs.evaluate_model(estimator, "data", split="test", partial=True)
    with pytest.raises(errors.ShapeError, match="`unpad`"):
        fs.predict(lambda *_: np.zeros((8, 8, 2)), "data", "d", split="test", partial=True)
