import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors


def rgb(seed, size=(made.HEIGHT, made.WIDTH)):
    return np.random.default_rng(seed).integers(0, 256, (*size, 3), dtype=np.uint8)


def estimate(first, second):
    return (first[..., :2] / np.float32(9) - second[..., 1:] / np.float32(7)).transpose(2, 0, 1)[None]


@pytest.fixture
def sintel(tmp_path):
    made.sintel_tree(tmp_path)
    for seed, part in enumerate(("clean", "final")):
        for scene in ("alley_1", "ambush_2"):
            for number in range(1, 5):
                made.image(
                    tmp_path / f"gt/training/{part}/{scene}/frame_{number:04d}.png", rgb(10 * seed + number)[..., ::-1]
                )
    return tmp_path / "gt"


def test_it_equals_scoring_the_saved_predictions(tmp_path, sintel):
    buffer = np.empty((1, 2, made.HEIGHT, made.WIDTH), np.float32)

    def network(first, second):
        assert threading.current_thread() is threading.main_thread()
        time.sleep(0.002)
        buffer[:] = estimate(first, second)
        return buffer

    result = fs.evaluate_model(network, sintel, save=tmp_path / "saved", framework="NumPy")
    made.assert_same_bits(result, fs.evaluate(tmp_path / "saved", sintel))
    np.testing.assert_array_equal(
        fs.read(tmp_path / "saved/final/ambush_2/frame_0003.flo"), estimate(rgb(13), rgb(14))[0].transpose(1, 2, 0)
    )
    assert (result.name, result.framework, result.runtime >= 0.002) == ("network", "NumPy", True)
    assert "a pair (median) with NumPy" in repr(result)
    with pytest.raises(FileExistsError, match="overwrite"):
        fs.evaluate_model(network, sintel, save=tmp_path / "saved")
    from_zip = fs.evaluate_model(estimate, shutil.make_archive(sintel, "zip", sintel), sintel_pass="final")
    assert from_zip.tallies == {"final": result.tallies["final"]}
    assert "runtime" not in repr(from_zip)


@pytest.mark.parametrize(
    ("gt", "first", "second"),
    [
        ("training/flow_occ/000003_10", "training/image_2/000003_10.png", "training/image_2/000003_11.png"),
        ("training/flow_occ/000003_10", "training/colored_0/000003_10.png", "training/colored_0/000003_11.png"),
        ("other-gt-flow/Venus/flow10", "other-data/Venus/frame10.png", "other-data/Venus/frame11.png"),
        ("data/00006_flow", "data/00006_img1.ppm", "data/00006_img2.ppm"),
        (
            "0001/flow_BW_left/flow_BW_left_0002",
            "0001/frame_left/frame_left_0002.png",
            "0001/frame_left/frame_left_0001.png",
        ),
        (
            "optical_flow/TEST/B/0003/into_past/right/OpticalFlowIntoPast_0009_R",
            "frames_finalpass/TEST/B/0003/right/0009.png",
            "frames_finalpass/TEST/B/0003/right/0008.png",
        ),
        (
            "hd1k_flow_gt/flow_occ/000002_0011",
            "hd1k_input/image_2/000002_0011.png",
            "hd1k_input/image_2/000002_0012.png",
        ),
    ],
)
def test_every_dataset_finds_its_images(tmp_path, gt, first, second):
    flow = estimate(rgb(1), rgb(2))[0].transpose(1, 2, 0)
    made.flo(tmp_path / f"gt/{gt}.flo", flow.repeat(2, 0).repeat(2, 1) if "BW" in gt else flow)
    for seed, path in ((1, first), (2, second)):
        made.image(tmp_path / "gt" / path, rgb(seed)[..., ::-1])
    result = fs.evaluate_model(estimate, tmp_path / "gt", save=tmp_path / "saved")
    assert result.metrics["aee"] == 0
    made.assert_same_bits(result, fs.evaluate(tmp_path / "saved", tmp_path / "gt"))


def test_what_can_go_wrong(tmp_path, sintel):
    with pytest.raises(errors.ShapeError, match=r"estimator's flow for clean/alley_1/frame_0001: .*--unpad"):
        fs.evaluate_model(lambda first, second: np.zeros((24, 32, 2)), sintel)
    assert (
        fs.evaluate_model(lambda first, second: np.zeros((24, 32, 2)), sintel, unpad="center").metrics["final/frames"]
        == 6
    )
    with pytest.raises(errors.HoleError):
        fs.evaluate_model(lambda first, second: np.full((20, 30, 2), np.nan), sintel)
    with pytest.raises(ZeroDivisionError):
        fs.evaluate_model(lambda first, second: 1 / 0, sintel)
    (sintel / "training/clean/alley_1/frame_0004.png").unlink()
    with pytest.raises(errors.DatasetError, match="images are missing: clean/alley_1/frame_0004"):
        fs.evaluate_model(estimate, sintel)
    assert fs.evaluate_model(estimate, sintel, partial=True).metrics["clean/frames"] == 5
    made.kitti_tree(tmp_path / "kitti")
    with pytest.raises(errors.DatasetError, match="looked for image_2/000000_10"):
        fs.evaluate_model(estimate, tmp_path / "kitti/gt")


@pytest.mark.parametrize(
    ("dataset", "line", "figure"), [("kitti2012", "Avg-All", 8.643), ("middlebury", "Average EE", 0.355)]
)
def test_the_dis_example(data, dataset, line, figure):
    """The samples' own DIS predictions score these figures. Another OpenCV may differ a little."""
    printed = subprocess.check_output(
        [sys.executable, Path(__file__).parents[2] / "examples/opencv_dis.py", data / dataset], text=True
    )
    assert float(printed.split(f"\n{line} ")[1].split()[0]) == pytest.approx(figure, rel=0.05)
    assert "with OpenCV" in printed
