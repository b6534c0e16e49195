"""Samples of the public datasets, with scores from a NumPy scorer and from the official KITTI program."""

import json
import shutil

import cv2
import made
import numpy as np
import pytest
import reference

import flowscore as fs
from flowscore import errors

CASES = range(15)


@pytest.fixture
def case(data, request, tmp_path):
    cases = json.loads((data / "expected.json").read_text())
    assert len(cases) == len(CASES)
    case = cases[request.param]
    case |= {"pred": data / case["pred"], "gt": data / case["gt"]}
    if "obj_map" in case:
        for source, folder in ((case["gt"] / "training" / name, name) for name in ("flow_occ", "flow_noc")):
            shutil.copytree(source, tmp_path / "training" / folder)
        shutil.copytree(data / case["obj_map"], tmp_path / "training/obj_map")
        case["gt"] = tmp_path
    return case


@pytest.mark.parametrize("case", CASES, indirect=True)
def test_expected_scores(cli, case):
    status, out, err = cli("score", case["pred"], "--gt", case["gt"], *case["args"], "--json")
    (run,) = json.loads(out)
    assert (status, run["dataset"], run["partial"]) == (0, case["dataset"], case["partial"])
    occluded = {"aee_occluded", "fl_all_occluded", "bad_1px_occluded"} if "kitti" in run["dataset"] else set()
    assert run["metrics"].keys() == case["metrics"].keys() | occluded
    for key, value in case["metrics"].items():
        tolerance = 0 if isinstance(value, int) else 1e-4 if key == "aae" else 1e-6
        assert run["metrics"][key] == pytest.approx(value, rel=tolerance, abs=tolerance), key
    for key, value in case.get("devkit", {}).items():
        assert run["metrics"][key] == pytest.approx(value, **({"rel": 1e-4} if "aee" in key else {"abs": 1e-4})), key
    assert "would give" not in err


def read_elsewhere(path):
    if path.suffix == ".flo":
        return cv2.readOpticalFlow(str(path))
    bgr = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return made.without((bgr[..., :0:-1].astype(np.float32) - 32768) / 64, bgr[..., 0] == 0)


RUNS = {
    "kitti2012": ("kitti2012/dis", "kitti2012/training/flow_occ", {}),
    "kitti2015": ("kitti2015/dis", "kitti2015/training/flow_occ", {}),
    "sintel": ("sintel/dis/final", "sintel/training/flow", {}),
    "middlebury": ("middlebury/dis", "middlebury/other-gt-flow", {}),
    "chairs": ("chairs/dis", "chairs/data", {"split": "all"}),
}


def flows(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".flo", ".png"))


@pytest.mark.parametrize("dataset", RUNS)
def test_the_paper_rule_is_the_plain_definition(data, dataset):
    pred, gt, options = RUNS[dataset]
    result = fs.evaluate(data / "predictions" / pred, data / gt, rule="paper", **options)
    pairs = [
        [*map(read_elsewhere, paths)]
        for paths in zip(flows(data / "predictions" / pred), flows(data / gt), strict=True)
    ]
    assert result.dataset == dataset
    made.assert_figures(
        {key.removeprefix("final/"): value for key, value in result.metrics.items()}, reference.common(pairs)
    )


def test_real_files_of_other_formats(data):
    path = data / "formats/npy/tartanair_000380_000381_flow.npy"
    np.testing.assert_array_equal(fs.read(path), np.load(path))
    np.testing.assert_array_equal(
        fs.read(data / "formats/flo/colorTest.flo"), read_elsewhere(data / "formats/flo/colorTest.flo")
    )
    assert np.isnan(fs.read(data / "middlebury/other-gt-flow/RubberWhale/flow10.flo")[..., 0]).sum() == 3622
    with pytest.raises(errors.FormatError, match="disparity"):
        fs.read(data / "formats/pfm/chairs2_occ_weights_crop.pfm")


def test_the_built_in_chairs_split_is_the_authors(data):
    marks = (data / "chairs/FlyingChairs_train_val.txt").read_text().split()
    from flowscore.datasets import get

    for split, mark in (("train", "1"), ("val", "2")):
        assert get("chairs", split).official() == [
            f"{number:05d}" for number, one in enumerate(marks, 1) if one == mark
        ]


def test_pngsuite_as_flow_and_as_masks(data, tmp_path):
    paths = sorted((data / "formats/pngsuite").glob("*.png"))
    assert len(paths) == 43
    for path in paths:
        depth, colour = path.read_bytes()[24:26]
        if (depth, colour) == (16, 2):
            np.testing.assert_array_equal(fs.read(path), read_elsewhere(path)[..., -2:], path.name)
        else:
            with pytest.raises(
                errors.FormatError, match=f"{depth}-bit" if depth < 16 else "alpha" if colour == 6 else "grey"
            ):
                fs.read(path)
        flags = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH).any(axis=-1)
        made.put(tmp_path / "gt/occlusions/alley_1/frame_0001.png", path.read_bytes())
        made.flo(tmp_path / "gt/flow/alley_1/frame_0001.flo", np.zeros((*flags.shape, 2)))
        made.flo(tmp_path / "pred/alley_1/frame_0001.flo", np.dstack([flags, 0 * flags]))
        metrics = fs.evaluate(tmp_path / "pred", tmp_path / "gt").metrics
        assert (metrics["aee_matched"] or 0, metrics["aee_unmatched"]) == (0, 1 if flags.any() else None), path.name


ALTERATIONS = {
    "--scale 20": lambda flow: flow / 20,
    "--scale 0.05": lambda flow: flow * 20,
    "--transform swap": lambda flow: flow[..., ::-1],
    "--transform negate": lambda flow: -flow,
    "--transform negate-u": lambda flow: flow * [-1, 1],
    "--transform negate-v": lambda flow: flow * [1, -1],
    "--transform flip": lambda flow: flow[::-1],
    "--transform denormalize": lambda flow: flow / flow.shape[1::-1],
}
GOOD = [
    *(f"kitti2012/{method}" for method in ("dis", "dis-sparse", "raft", "ef-raft", "flownet2-css", "farneback")),
    "kitti2015/dis", "kitti2015/dis-sparse", "middlebury/dis", "chairs/dis", "sintel/dis/clean",
]  # fmt: skip


@pytest.mark.parametrize("run", GOOD)
def test_altered_predictions_get_the_right_hint(data, tmp_path, run):
    folder, dataset = data / "predictions" / run, run.split("/")[0]
    options = {"partial": True, "holes": "fill", "split": "all" if dataset == "chairs" else None}
    for fix, alter in ALTERATIONS.items():
        for path in folder.rglob("*.*"):
            made.flo(tmp_path / path.relative_to(folder).with_suffix(".flo"), alter(fs.read(path)))
        hints = fs.evaluate(tmp_path, data / dataset, **options).hints
        assert [hint.partition(" would give")[0] for hint in hints] == [fix]


@pytest.mark.parametrize("run", ["kitti2012/lucas-kanade", "sintel/dis/final"])
def test_hopeless_predictions_are_called_so(data, run):
    (hint,) = fs.evaluate(data / "predictions" / run, data / run.split("/")[0], partial=True).hints
    assert "no better than predicting zero flow" in hint


def test_a_real_tartanair_png(data):
    path = data / "formats/tartanair2/000000_000001_flow.png"
    with pytest.raises(errors.FormatError, match="encoding='tartanair'"):
        fs.read(path)
    expected = (cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., :2].astype(np.float32) - 32768) / 64
    np.testing.assert_array_equal(fs.read(path, encoding="tartanair"), expected)


def test_the_masks_of_a_real_blender_export_are_not_taken_for_validity(data, tmp_path):
    arrays = np.load(data / "formats/npz/vision_blender_0001.npz")
    np.savez(tmp_path / "a.npz", flow=arrays["optical_flow"], segmentation_masks=arrays["segmentation_masks"])
    np.testing.assert_array_equal(fs.read(tmp_path / "a.npz"), np.float32(arrays["optical_flow"]))
