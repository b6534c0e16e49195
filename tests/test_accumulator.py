import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import made
import numpy as np
import pytest
import reference
from hypothesis import given, settings, strategies as st

import flowscore as fs
from flowscore import errors


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """For each dataset: what evaluate says, and each frame as (id, pred, gt, regions)."""
    root = tmp_path_factory.mktemp("trees")
    frames = {
        "generic": [(name, *pair, {}) for name, pair in made.generic_tree(root / "generic", 7).items()],
        "sintel": [
            (f"data/training/{part}/{name}.png", frame[side], frame[2], {"occluded": frame[3]})
            for name, frame in made.sintel_tree(root / "sintel").items()
            for side, part in enumerate(("clean", "final"))
        ],
        "kitti2015": [
            (int(name[:6]), pred, occ, {"occluded": np.isnan(noc[..., 0]), "foreground": front})
            for name, (pred, occ, noc, front) in made.kitti_tree(root / "kitti2015", 2015, 7).items()
        ],
        "middlebury": [(name, *made.pair(seed), {}) for seed, name in enumerate(["Venus", "Urban2", "Grove3"])],
    }
    for name, pred, gt, _ in frames["middlebury"]:
        made.flo(root / f"middlebury/pred/{name}.flo", pred)
        made.flo(root / f"middlebury/gt/other-gt-flow/{name}/flow10.flo", gt)
    return {name: (fs.evaluate(root / name / "pred", root / name / "gt"), frames[name]) for name in frames}


def update(accumulator, batch):
    ids, pred, gt, regions = zip(*batch, strict=True)
    gt = np.stack(gt).transpose(0, 3, 1, 2)
    stacked = {name: np.stack([one[name] for one in regions]) for name in regions[0]}
    accumulator.update(
        np.stack(pred), np.nan_to_num(gt), valid=np.float32(~np.isnan(gt[:, :1])), ids=ids, regions=stacked
    )


@settings(max_examples=60)
@given(
    st.sampled_from(["generic", "sintel", "kitti2015", "middlebury"]),
    st.sampled_from([1, 2, 7]),
    st.integers(1, 3),
    st.randoms(),
)
def test_bits_equal_evaluate_for_any_batches_order_and_ranks(cases, dataset, batch, ranks, random):
    expected, frames = cases[dataset]
    frames = random.sample(frames, len(frames))
    frames += frames[: -len(frames) % ranks]  # as a distributed sampler does
    accumulators = [fs.Accumulator(dataset) for _ in range(ranks)]
    for rank, accumulator in enumerate(accumulators):
        mine = frames[rank::ranks]
        for start in range(0, len(mine), batch):
            update(accumulator, mine[start : start + batch])
    result = accumulators[0].merge(pickle.loads(pickle.dumps(accumulators))).result()
    made.assert_same_bits(result, expected)
    assert (result.partial, result.notes) == (expected.partial, [])


def test_kitti_2012_gives_the_keys_that_its_inputs_allow(tmp_path):
    accumulator = fs.Accumulator("kitti2012")
    for name, (pred, occ, *_) in made.kitti_tree(tmp_path, 2012).items():
        accumulator.update(pred, occ, ids=f"image_0/{name}.png")
    metrics, expected = accumulator.result().metrics, fs.evaluate(tmp_path / "pred", tmp_path / "gt").metrics
    assert metrics == {key: value for key, value in expected.items() if "noc" not in key and "occluded" not in key}


def test_frames_without_ids_all_count_and_merge_once(cases):
    expected, frames = cases["generic"]
    first = fs.Accumulator()
    second = pickle.loads(pickle.dumps(first))
    for index, (_, pred, gt, _) in enumerate(reversed(frames)):
        (first, second)[index % 2].update(pred, gt)
    assert first.merge(first, [second, second]).result().metrics == expected.metrics


def test_own_regions(tmp_path):
    (pred, gt), left = made.pair(), made.flags(0)
    accumulator = fs.Accumulator()
    accumulator.update(pred, gt, regions={"left": left, "nothing": 0 * left})
    accumulator.result().save(tmp_path / "a.json")
    result, score = fs.Result.load(tmp_path / "a.json"), fs.score(pred, gt, left)
    assert [result.metrics[f"{key}_left"] for key in ("aee", "fl_all", "bad_1px")] == [
        score.aee,
        score.fl_all,
        score.bad_1px,
    ]
    assert result.frames[0]["aee_nothing"] is None
    with pytest.raises(errors.MismatchError, match="earlier frames had"):
        accumulator.update(pred, gt)
    with pytest.raises(errors.OptionError, match="cannot be named 'pooled'"):
        fs.Accumulator().update(pred, gt, regions={"pooled": left})
    with pytest.raises(errors.ShapeError, match="left has shape"):
        fs.Accumulator().update(pred, gt, regions={"left": left.T})


def test_float64_keeps_its_precision_and_the_fingerprint():
    (pred, gt), results = made.pair(), []
    for flow in (pred, pred.astype(float) + 1e-9):
        accumulator = fs.Accumulator()
        accumulator.update(flow, gt)
        results.append(accumulator.result())
        assert results[-1].metrics["aee"] == fs.aee(flow, gt)
    assert results[0].signature == results[1].signature


def test_holes_make_the_aee_nan():
    pred, gt = made.pair()
    pred[0, 0] = np.nan
    accumulator = fs.Accumulator("middlebury")
    accumulator.update(pred, gt, ids="Venus")
    metrics = accumulator.result().metrics
    assert all(math.isnan(metrics[key]) for key in ("aee", "aae", "a95"))
    assert metrics["r2_0"] == reference.percent(~(reference.errors(pred, gt)[0] <= 2))


def test_ids():
    pred, gt = made.pair()
    accumulator = fs.Accumulator("kitti2015")
    with pytest.raises(errors.OptionError, match="needs ids"):
        accumulator.update(pred, gt)
    with pytest.raises(errors.InputError, match="ids names 2 frames, but the batch has 1"):
        accumulator.update(pred, gt, ids=["a", "b"])
    with pytest.raises(errors.InputError, match="two frames with different ground truth"):
        accumulator.update(np.stack([pred, pred]), np.stack([gt, -gt]), ids=np.array([3, 3]))
    with pytest.raises(errors.InputError, match="no frames"):
        accumulator.result()
    for flow, frame in ((pred, "mine"), (pred, np.int64(3)), (pred, b"000003_10")):
        accumulator.update(flow, gt, ids=frame)
    result = accumulator.result()
    assert (result.metrics["frames"], result.metrics["aee"]) == (2, fs.aee(pred, gt))
    assert "1 frame not in KITTI 2015" in result.notes[0]
    with pytest.raises(errors.MismatchError, match="different options"):
        accumulator.merge(fs.Accumulator("kitti2015", rule="paper"))
    accumulator.reset()
    accumulator.update(gt, gt, ids=[3])
    assert (accumulator.result().metrics["aee"], accumulator.result().notes) == (0, [])


def test_threads_and_size():
    accumulator, (pred, gt) = fs.Accumulator(), made.pair(0, 200, 200)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: accumulator.update(pred, gt, ids=number % 300), range(600)))
    assert accumulator.result().metrics["pixels"] == 300 * 200 * 200
    assert len(pickle.dumps(accumulator)) < 300 * 200


@pytest.mark.parametrize(
    ("dataset", "frame", "advice"), [("kitti2015", 0, "reset"), ("sintel", "wall/frame_0001", "final/")]
)
def test_another_epoch_or_pass_under_the_same_id_is_refused(dataset, frame, advice):
    accumulator, (_, gt) = fs.Accumulator(dataset), made.pair()
    accumulator.update(made.off(gt, 8), gt, ids=frame)
    with pytest.raises(errors.MismatchError, match=advice):
        accumulator.update(made.off(gt, 4), gt, ids=frame)
    assert accumulator.result().metrics["aee"] == 8
    accumulator.reset()
    accumulator.update(made.off(gt, 4), gt, ids=frame)
    assert accumulator.result().metrics["aee"] == 4


def test_merging_takes_a_samplers_repeat_but_not_another_epoch():
    def rank(error, frames):
        accumulator = fs.Accumulator("kitti2015")
        for frame in frames:
            accumulator.update(made.off(made.pair(frame)[1], error), made.pair(frame)[1], ids=frame)
        return accumulator

    result = rank(1, [0, 2]).merge(rank(4, [1, 0])).result()
    assert (result.metrics["frames"], result.metrics["aee"]) == (3, 2)
    assert "came again with another prediction; the first counts: 000000_10" in result.notes[0]
    with pytest.raises(errors.MismatchError, match="reset"):
        rank(8, [0, 1, 2]).merge(rank(4, [0, 1, 2]))


@pytest.mark.parametrize(
    ("dataset", "given", "frame"),
    [
        ("kitti2015", "000001_11", "000001_10"),
        ("kitti2015", "/data/image_2/000001_11.png", "000001_10"),
        ("kitti2015", "000011", "000011_10"),
        ("chairs", "data/00006_img2.ppm", "00006"),
        ("chairs", "1_8", "1_8"),
        ("chairs", "-6", "-6"),
    ],
)
def test_an_id_is_never_read_as_another_frame(dataset, given, frame):
    accumulator = fs.Accumulator(dataset)
    accumulator.update(*made.pair(), ids=given)
    assert accumulator.result().tallies[""].ids == [frame]


def test_an_id_of_the_other_pass_is_refused():
    with pytest.raises(errors.PairingError, match="of the pass clean, but sintel_pass is final"):
        fs.Accumulator("sintel", sintel_pass="final").update(*made.pair(), ids="clean/alley_1/frame_0001.png")


def test_a_whole_split_is_not_diluted_by_other_frames():
    accumulator, (_, gt) = fs.Accumulator("middlebury"), made.pair()
    for name in (*fs.datasets.get("middlebury").official(), "Mine"):
        accumulator.update(made.off(gt, 10 if name == "Mine" else 1), gt, ids=name)
    result = accumulator.result()
    assert (result.metrics["aee"], result.metrics["frames"], result.partial) == (1, 8, False)
    assert "1 frame left out as not in Middlebury" in result.notes[0]


def test_ids_that_are_paths_lose_the_folder_that_they_share():
    accumulator = fs.Accumulator()
    for path in ("/home/someone/data/a/1.flo", "/home/someone/data/b/1.flo"):
        accumulator.update(*made.pair(), ids=path)
    assert accumulator.result().tallies[""].ids == ["a/1", "b/1"]
