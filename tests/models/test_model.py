import json
import pickle
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors
from flowscore.models.estimating import Runner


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


@pytest.mark.parametrize("way", ["itself", "view", "base", "mapping", "none"])
def test_flow_is_copied_only_if_the_estimator_could_still_change_it(way):
    kept, addresses = [], []

    def network(first, second):
        flow = np.zeros((4, 6, 2), np.float32)
        kept.append({"view": flow[0], "none": None}.get(way, flow))
        addresses.append(flow.ctypes.data)
        return {"base": flow[:], "mapping": {"flow": flow}}.get(way, flow)

    item = SimpleNamespace(images=lambda: [np.zeros((4, 6, 3), np.uint8)] * 2)
    _, flow, _ = Runner(network, "center", "flow", 1).once(item)
    assert (flow.ctypes.data == addresses[0]) == (way == "none")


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
    with pytest.raises(errors.ShapeError, match=r"estimator's flow for clean/alley_1/frame_0001: .*`unpad`"):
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


class Counting:
    """An estimator that fails at its call number `fails`, and whose flow is `offset` from that of `estimate`."""

    __name__ = "counting"

    def __init__(self, fails=None, offset=0):
        self.calls, self._fails, self._offset = 0, fails, offset

    def __call__(self, first, second):
        self.calls += 1
        if self.calls == self._fails:
            raise RuntimeError("out of memory")
        return estimate(first, second) + np.float32(self._offset)


class Remembering(Counting):
    """Its flow depends on how many pairs it has seen since `reset`."""

    def reset(self):
        self._offset = 0

    def __call__(self, first, second):
        self._offset += 1
        return super().__call__(first, second)


def saved_files():
    return {path: path.read_bytes() for path in Path("saved").rglob("*.flo")}


def test_a_crash_loses_nothing_and_resuming_gives_the_same_bits(here, sintel):
    options = {"save": "saved", "resume": True, "output": "results", "transform": "swap", "scale": 2}
    with pytest.raises(RuntimeError):
        fs.evaluate_model(Counting(fails=8), sintel, **options)
    assert len(saved_files()) == 7
    resumed = fs.evaluate_model(second := Counting(), sintel, **options)
    assert second.calls == 5 + 1  # One saved frame is estimated again, to see that the estimator is the same.
    made.assert_same_bits(resumed, fs.evaluate_model(estimate, sintel, transform="swap", scale=2))
    assert fs.evaluate("saved", sintel).tallies == resumed.tallies
    again = fs.evaluate_model(third := Counting(), sintel, **options)
    assert (third.calls, again, fs.Result.load("results/counting.sintel.json")) == (1, resumed, resumed)
    assert "data:image" in fs.report("results").html


def test_two_models_are_never_mixed(here, sintel):
    with pytest.raises(RuntimeError):
        fs.evaluate_model(Counting(fails=9), sintel, save="saved")
    before = saved_files()
    for estimator, options, cause in (
        (Counting(offset=0.01), {"resume": True}, "gives other flow for final/alley_1/frame_0002"),
        (Counting(), {"resume": True, "scale": 2}, "other options"),
        (Counting(), {}, "`resume=True` goes on from it"),
    ):
        with pytest.raises(errors.ExistsError, match=cause):
            fs.evaluate_model(estimator, sintel, save="saved", **options)
    with pytest.raises(RuntimeError):
        fs.evaluate_model(Counting(fails=1, offset=1), sintel, save="saved", overwrite=True)
    assert saved_files() == before
    with pytest.raises(RuntimeError):
        fs.evaluate_model(Counting(fails=4, offset=1), sintel, save="saved", overwrite=True, resume=True)
    assert len(saved_files()) == 2
    result = fs.evaluate_model(Counting(offset=1), sintel, save="saved", resume=True)
    made.assert_same_bits(result, fs.evaluate_model(Counting(offset=1), sintel))
    with pytest.raises(errors.ExistsError, match="no record beside it"):
        fs.evaluate_model(estimate, sintel, save="pred", resume=True)
    with pytest.raises(errors.OptionError, match="needs `save`"):
        fs.evaluate_model(estimate, sintel, output="results", resume=True)


def test_an_estimator_with_a_memory_gets_whole_scenes_in_order(here, sintel):
    whole = fs.evaluate_model(Remembering(), sintel, save="whole")
    for number in (1, 2, 3):
        plain = estimate(rgb(10 + number), rgb(11 + number))[0].transpose(1, 2, 0)
        np.testing.assert_array_equal(fs.read(f"whole/final/ambush_2/frame_000{number}.flo"), plain + number)
    with pytest.raises(RuntimeError):
        fs.evaluate_model(Remembering(fails=6), sintel, save="saved")
    made.assert_same_bits(fs.evaluate_model(second := Remembering(), sintel, save="saved", resume=True), whole)
    assert second.calls == 9 + 1


def test_unpadded_numbers_come_in_their_order(here):
    made.tree("gt", names=["9", "10", "11"])
    for number in range(9, 13):
        made.image(f"gt/{number}.png", np.full((20, 30, 3), number, np.uint8))
    assert [pair.images[0].max() for pair in fs.pairs("gt", images="{frame},{frame+1}")] == [9, 10, 11]


def test_the_other_options_of_evaluate(here, sintel):
    whole = fs.evaluate_model(estimate, sintel, per_frame="frames.csv")
    assert len(Path("frames.csv").read_text().splitlines()) == 13
    for shard in ("1/2", "2/2"):
        fs.evaluate_model(estimate, sintel, shard=shard, output="shards", save="saved")
    made.assert_same_bits(fs.merge("shards"), whole)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        made.assert_same_bits(fs.evaluate_model(estimate, sintel, executor=pool, save="remote"), whole)
    named = fs.evaluate_model(
        lambda *pair: {"a": estimate(*pair)}, sintel, pred_array="a", pattern="{scene}-{frame}.npy", save="named"
    )
    assert named.tallies == fs.evaluate("named", sintel, pattern="{scene}-{frame}").tallies == whole.tallies


def test_a_scale_of_20_gets_its_hint(here, sintel):
    answers = (pair.flow / 20 for pair in fs.pairs(sintel))
    (hint,) = fs.evaluate_model(lambda *_: next(answers), sintel).hints
    assert hint.startswith("--scale 20 would give an AEE of about 0.000")


@pytest.mark.parametrize("packed", [False, True])
def test_pairs_give_an_accumulator_what_evaluate_reads(here, sintel, packed):
    gt = shutil.make_archive("gt", "zip", sintel) if packed else sintel
    pairs, accumulator = pickle.loads(pickle.dumps(fs.pairs(gt, exclude_invalid=True))), fs.Accumulator("sintel")
    for pair in pairs:
        accumulator.update(estimate(*pair.images), pair.flow, ids=pair.id, regions=pair.regions)
    assert accumulator.result().tallies == fs.evaluate_model(estimate, gt, exclude_invalid=True).tallies
    assert (len(pairs), pairs[-1].id, pairs[-1].scene, len(pairs[2:4])) == (
        12,
        "final/ambush_2/frame_0003",
        "ambush_2",
        2,
    )


def test_run_on_several_datasets(here, sintel, cli):
    made.kitti_tree(Path("kitti"))
    for number in range(6):
        made.image(f"kitti/gt/training/image_2/{number // 2:06d}_{10 + number % 2}.png", rgb(number))
    Path("factory.py").write_text(
        "def build() -> NotImported:\n    print('loading')\n    return lambda a, b: a[..., :2] / 9\n"
    )
    both = "--gt", sintel, "--gt", "kitti/gt"
    status, out, _ = cli("run", "factory.py:build", *both, "-o", "results", "--save", "saved", "--per-frame", "a.csv")
    assert (status, out.startswith(fs.table("results")), "loading" in out) == (0, True, False)
    assert fs.evaluate("saved/kitti2015", "kitti/gt").metrics == fs.Result.load("results/build.kitti2015.json").metrics
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 12 + 3
    assert [run["dataset"] for run in json.loads(cli("run", "test_model:estimate", *both, "--json")[1])] == [
        "sintel",
        "kitti2015",
    ]
    for arguments, message in (
        (("factory.py:biuld", *both), "factory.py defines no 'biuld'"),
        (("factory.py", *both), "FILE.py:NAME or MODULE:NAME"),
        (("factory:build", *both, "--gt", "kiti"), "kiti: No such file"),
        (("factry:build", *both), "there is no module factry"),
        (("factory:build", *both, "--split", "test", "--save", "t"), "no images of a test split"),
    ):
        status, out, error = cli("run", *arguments)
        assert (bool(status), out, message in error, "loading" in error) == (True, "", True, False), error
