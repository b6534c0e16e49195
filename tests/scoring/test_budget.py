import made
import numpy as np
import pytest
import reference
from hypothesis import given, strategies as st
from PIL import Image
from scipy import ndimage

import flowscore as fs

BAND = 16384


def classes(gt, occluded=None):
    height, width = gt.shape[:2]
    edges = np.zeros((height, width), bool)
    for first, second in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1])):
        differs = np.linalg.norm(gt[first] - gt[second], axis=-1) > 1
        edges[first] |= differs
        edges[second] |= differs
    y, x = np.mgrid[:height, :width].astype(np.float32) + gt.transpose(2, 0, 1)[::-1]
    found = {
        "leaving": (x < 0) | (x > width - 1) | (y < 0) | (y > height - 1),
        **({} if occluded is None else {"occluded": occluded}),
        "boundary": ndimage.binary_dilation(edges, np.ones((7, 7))),
        "fast": np.linalg.norm(gt, axis=-1) >= 40,
        "rest": np.ones_like(edges),
    }
    labels = np.argmax(list(found.values()), axis=0)
    return {name: labels == label for label, name in enumerate(found)}


def budget(frames, rule="paper"):
    """Of (pred, gt, occluded), where the ground truth is NaN unless it is scored."""
    sums, pixels = {}, 0
    for pred, gt, occluded in frames:
        known = reference.known(gt)
        errors, speeds = (np.linalg.norm(flow[known], axis=-1) for flow in (pred - gt, gt))
        pixels += known.sum()
        for name, inside in classes(gt, occluded).items():
            picked = inside[known]
            outliers = reference.outliers(errors[picked], speeds[picked], rule).sum()
            sums[name] = sums.get(name, 0) + np.array(
                [100 * picked.sum(), errors[picked].sum(dtype=float), 100 * outliers]
            )
    kinds = "share", "budget", "budget_fl"
    return {f"{kind}_{name}": one / pixels for name, row in sums.items() for kind, one in zip(kinds, row, strict=True)}


def assert_budget(metrics, expected, part=""):
    assert {key for key in metrics if key.startswith((f"{part}share_", f"{part}budget_"))} == {
        part + key for key in expected
    }
    made.assert_figures(metrics, {part + key: value for key, value in expected.items()})
    names = [key.removeprefix("share_") for key in expected if key.startswith("share_")]
    for kind, whole in (("budget", "aee_pooled"), ("budget_fl", "fl_all_pooled")):
        assert sum(metrics[f"{part}{kind}_{name}"] for name in names) == pytest.approx(metrics[part + whole], rel=1e-6)


@st.composite
def frames(draw):
    """Flat flow with a few odd pixels, most of them where bands, rows and the frame end."""
    width = draw(st.sampled_from([1, 2, 5, 16, 63, 64, 100, 256, 257, 1024, BAND + 3]))
    height = draw(st.sampled_from([1, 2, 8, BAND // width + 1, 2 * BAND // width + 5]))
    random, pixels = np.random.default_rng(draw(st.integers(0, 999))), width * height
    gt = np.tile(np.float32(draw(st.sampled_from([(0, 0), (40, 0), (-0.5, 0.25), (24, 32)]))), (pixels, 1))
    for _ in range(draw(st.integers(0, 8))):
        near = draw(st.sampled_from([0, BAND, 2 * BAND, pixels - 1, random.integers(height) * width]))
        place = (near + draw(st.integers(-4, 4)) * width + draw(st.integers(-4, 4))) % pixels
        gt[place] += np.float32(draw(st.sampled_from([(1, 0), (0, 1.0001), (0.6, 0.8), (-50, 0), (np.nan, np.nan)])))
    gt = gt.reshape(height, width, 2)
    gt[0, 0] = np.nan_to_num(gt[0, 0])
    pred = np.nan_to_num(gt) + random.normal(0, 2, gt.shape).astype(np.float32)
    valid = random.random((height, width)) < draw(st.sampled_from([0.4, 1]))
    valid[0, 0] = True
    return pred, gt, valid, random.random((height, width)) < 0.1 if draw(st.booleans()) else None


@given(frames())
def test_it_equals_numpy_and_scipy_from_arrays_and_from_files(tmp_path_factory, frame):
    (pred, gt, valid, occluded), root = frame, tmp_path_factory.mktemp("budget")
    scored = np.where(valid[..., None], gt, np.float32("nan"))
    accumulator = fs.Accumulator(budget=True)
    accumulator.update(pred, gt, valid, regions={} if occluded is None else {"occluded": occluded}, layout="hwc")
    assert_budget(accumulator.result().metrics, budget([(pred, scored, occluded)]))
    made.flo(root / "pred/a.flo", pred), made.flo(root / "gt/a.flo", gt), made.mask(root / "valid/a.png", valid)
    options = {"valid": str(root / "valid/{frame}.png"), "gt_pattern": "{frame}.flo"}
    if occluded is not None:
        made.mask(root / "occluded/a.png", occluded)
        options["regions"] = {"occluded": str(root / "occluded/{frame}.png")}
    assert fs.evaluate(root / "pred", root / "gt", budget=True, **options).metrics == accumulator.result().metrics


@pytest.mark.parametrize("like", [None, "raft", "gmflow"])
def test_real_sintel(data, like):
    pred, gt = data / "predictions/sintel/dis/final", data / "sintel/training"
    result = fs.evaluate(pred, gt.parent, partial=True, budget=True, like=like)
    found = [
        (
            fs.read(pred / f"{frame.partition('/')[0]}/frame{frame[-4:]}.flo"),
            fs.read(gt / f"flow/{frame}.flo"),
            np.asarray(Image.open(gt / f"occlusions/{frame}.png").convert("L")) > 0,
        )
        for frame in result.tallies["final"].ids
    ]
    assert_budget(result.metrics, budget(found, result.rule), "final/")


@pytest.mark.parametrize("year", ["kitti2012", "kitti2015"])
def test_real_sparse_kitti(data, year):
    pred, gt = data / f"predictions/{year}/dis", data / year / "training"
    result, found = fs.evaluate(pred, gt.parent, budget=True), []
    for path in sorted((gt / "flow_occ").iterdir()):
        noc = fs.read(gt / "flow_noc" / path.name)
        found.append((fs.read(next(pred.glob(f"{path.stem}.*"))), fs.read(path), np.isnan(noc[..., 0])))
    assert_budget(result.metrics, budget(found, result.rule))


def test_its_bits_depend_on_neither_threads_nor_instructions_nor_other_runs(data, each_instruction_set):
    pred, options = data / "predictions/sintel/dis", {"gt": data / "sintel", "partial": True, "budget": True}
    first = fs.evaluate(pred, threads=1, **options)
    for _ in each_instruction_set():
        assert fs.evaluate(pred, threads=7, **options).tallies == first.tallies
    assert all(one.tallies == first.tallies for one in fs.evaluate_many([pred, pred], name=["a", "b"], **options))


def test_springs_classes_come_from_the_top_left_vectors(tmp_path):
    gt = np.zeros((40, 60, 2), np.float32)
    gt[1::2], gt[20, 30] = (0, 90), (2, 0)
    made.flo5(tmp_path / "train/0001/flow_FW_left/flow_FW_left_0001.flo5", gt)
    made.flo5(tmp_path / "pred/0001/flow_FW_left/flow_FW_left_0001.flo5", np.zeros((20, 30, 2), np.float32))
    accumulator = fs.Accumulator("spring", budget=True)
    accumulator.update(np.zeros((20, 30, 2), np.float32), gt, ids="0001/flow_FW_left_0001")
    for result in (fs.evaluate(tmp_path / "pred", tmp_path / "train", budget=True), accumulator.result()):
        assert result.metrics["share_leaving"] == result.metrics["share_fast"] == 0
        assert result.metrics["share_boundary"] == pytest.approx(100 * (9 * 9 - 4) / 600)


def test_a_model_gets_the_budget_of_its_saved_predictions(data, tmp_path):
    def still(first, _):
        return np.zeros((*first.shape[:2], 2), np.float32)

    result = fs.evaluate_model(still, data / "kitti2015", budget=True, save=tmp_path / "run")
    assert result.classes == ["leaving", "occluded", "boundary", "fast", "rest"]
    assert result.metrics == fs.evaluate(tmp_path / "run", data / "kitti2015", budget=True).metrics


def test_score_prints_it_and_compare_splits_a_difference(cli, here):
    gt, occluded = np.zeros((10, 10, 2), np.float32), np.arange(100).reshape(10, 10) < 10
    made.flo(here / "gt/a.flo", gt), made.mask(here / "occluded/a.png", occluded)
    for name, errors in (("old", (4.5, 1)), ("new", (1, 1 - 0.06 / 0.9))):
        made.flo(here / name / "a.flo", gt + np.where(occluded, *errors)[..., None].astype("f") * np.float32([1, 0]))
    flags = (
        "--gt",
        "gt",
        "--gt-pattern",
        "{frame}.flo",
        "--region",
        f"occluded={here}/occluded/{{frame}}.png",
        "-o",
        "r",
    )
    rows = [line.split() for line in cli("score", "old", *flags, "--budget")[1].splitlines()]
    assert ["occluded", "10.00", "0.450", "10.00"] in rows
    assert ["all,", "pooled", "100.00", "1.350", "10.00"] in rows
    rows = [line.split() for line in cli("score", "old", "new", *flags[:-2], "--budget")[1].splitlines()]
    assert ["old", "0.000", "0.450", "0.000", "0.000", "0.900"] in rows
    compared = "compare", "r/old.generic.json", "r/new.generic.json"
    cli("score", "new", *flags)
    assert "px better" not in cli(*compared)[1]
    cli("score", "new", *flags, "--budget", "--overwrite")
    assert "new is 0.41 px better than old, 0.35 of it in occluded pixels." in cli(*compared)[1]
    assert fs.compare(*compared[1:]).summary()["budgets"][0]["classes"]["rest"] == pytest.approx(-0.06)
