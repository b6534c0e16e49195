"""`like` and `extra`, against the code bases' own figures and against plain NumPy."""

import json
import re
from pathlib import Path

import made
import numpy as np
import pytest
import reference
from reference import mean

import flowscore as fs
from flowscore import errors
from flowscore.datasets.presets import PRESETS, TITLES

# What FlowMetrics of ptlflow 0.4.2 and eval_metrics of mmflow 0.5.2 gave for DIS on the real frames.
PRINTED = json.loads((Path(__file__).parent / "fixtures/printed.json").read_text())
F = np.float32


@pytest.mark.parametrize("case", PRINTED)
def test_the_code_bases_own_figures(data, case):
    like, dataset = case.split()
    options = {"sintel": {"sintel_pass": "final"}, "chairs": {"split": "all"}}.get(dataset, {})
    result = fs.evaluate(data / "predictions" / dataset / "dis", data / dataset, like=like, **options)
    figures = {key.removeprefix("final/"): value for key, value in result.metrics.items()}
    assert {result.definitions[key].label for key in result.printed} == PRINTED[case].keys()
    made.assert_figures(figures, PRINTED[case], rel=2e-6)


def frames_with_ties():
    """pred, gt and occluded. The first frame has no occluded pixel and no fast one."""
    frames = []
    for seed in range(3):
        pred, gt = made.pair(seed)
        pred, gt = (np.clip(flow, -20, 20) for flow in (pred, gt)) if seed == 0 else (pred, gt)
        ties = [(100, 105), (10, 13), (0, 1), (40, 45), (10, 10), (0, 3), (60, 63), (450, 450), (-512, -510)]
        for x, (true, predicted) in enumerate(ties if seed else ()):
            gt[0, x], pred[0, x] = (true, 0), (predicted, 0)
        frames.append((pred, gt, made.flags(seed, 0.3 * bool(seed))))
    return frames


def written(root, dataset):
    """Writes gt/ and pred/. Returns pred, gt with NaN where unknown, and occluded, for each frame."""
    frames = []
    for number, (pred, gt, occluded) in enumerate(frames_with_ties()):
        if dataset.startswith("kitti"):
            gt, name = (
                made.without(gt, made.flags(number + 5, 0.2 * number) & (np.arange(20) > 0)[:, None]),
                f"{number:06d}_10",
            )
            made.kitti(root / f"gt/flow_occ/{name}.png", gt)
            made.kitti(
                root / f"gt/flow_noc/{name}.png", made.without(gt / 2 if dataset == "kitti2012" else gt, occluded)
            )
        elif dataset == "sintel":
            made.flo(root / f"gt/flow/{(name := f'alley_1/frame_{number + 1:04d}')}.flo", gt)
            made.mask(root / f"gt/occlusions/{name}.png", occluded)
        elif dataset == "chairs":
            made.flo(root / f"gt/{(name := f'{(6, 18, 43)[number]:05d}_flow')}.flo", gt)
        elif dataset == "things":
            gt[1, 0] = 1000, 0
            made.flo(
                root / f"gt/{(name := f'TEST/A/0000/into_future/left/OpticalFlowIntoFuture_000{number + 6}_L')}.flo", gt
            )
        else:
            gt, name = (
                made.without(gt, made.flags(number + 5, 0.1 * number)),
                f"{('Venus', 'Urban2', 'Urban3')[number]}/flow10",
            )
            if dataset == "spring":
                big, name = np.full((40, 60, 2), 7, F), f"0001/flow_FW_left/flow_FW_left_000{number + 1}"
                big[::2, ::2] = gt
                made.flo5(root / f"gt/{name}.flo5", big)
            else:
                made.flo(root / f"gt/other-gt-flow/{name}.flo", gt)
        made.flo(root / f"pred/{name}.flo", pred)
        frames.append((pred, gt, occluded))
    return frames


def as_printed(like, dataset, frames):
    """Each code base's figures under its labels, as its conventions are described."""
    pred, gt, occluded = map(np.stack, zip(*frames, strict=True))
    gt = np.nan_to_num(gt) if like == "sea-raft" and dataset != "kitti2015" else gt
    with np.errstate(all="ignore"):
        e, m = np.sqrt(((pred - gt) ** 2).sum(-1)), np.sqrt((gt**2).sum(-1))
        out = 100.0 * ((e > 3) & ((e > F(0.05) * m) if like == "ptlflow" else (e / m > F(0.05))))
    valid = ~np.isnan(m)
    if like == "ptlflow":
        valid &= np.abs(gt).max(-1) < {"things": 1000, "kitti2012": 512, "kitti2015": 512}.get(dataset, 10000)
    elif dataset == "things":
        valid &= m < 400

    def pooled(values, where=True):
        return mean(values[valid & where])

    def each(values, where=True):
        return mean([mean(one[picked]) or 0 for one, picked in zip(values, valid & where, strict=True)])

    under, over = ({f"{limit}px": pooled(test(e, limit)) for limit in (1, 3, 5)} for test in (np.less, np.greater))
    if like == "ptlflow":
        wauc = 100 * sum((1 - i / 100) * (e <= (i + 1) / 20) for i in range(100)) / 50.5
        maps = {"epe": e, "px1": e < 1, "px3": e < 3, "px5": e < 5, "flall": out, "wauc": wauc}
        regions = {"": True} | ({"_occ": occluded, "_non_occ": ~occluded} if dataset == "sintel" else {})
        return {name + end: each(values, where) for end, where in regions.items() for name, values in maps.items()}
    if like == "torchvision":
        return {"epe": pooled(e), "f1": pooled(out), "per_image_epe": each(e), **under}
    if like == "mmflow":
        return {"EPE": each(e)} | ({"Fl": each(out)} if "kitti" in dataset else {})
    if like == "arflow":
        kitti = {"E_noc": each(e, ~occluded), "E_occ": each(e, occluded), "F1_all": each(out)}
        return {"EPE": each(e)} | (kitti if "kitti" in dataset else {})
    if like == "gmflow":
        speeds = {"s0_10": pooled(e, m < 10), "s10_40": pooled(e, (m >= 10) & (m <= 40)), "s40+": pooled(e, m > 40)}
        target = gt + np.dstack(np.meshgrid(np.arange(30, dtype=F), np.arange(20, dtype=F)))
        matched = ~occluded & ((target >= 0) & (target <= (29, 19))).all(-1)
        own = {"sintel": over | {"matched": pooled(e, matched), "unmatched": pooled(e, ~matched)}, "chairs": over}
        return {"EPE": pooled(e), **speeds, **(own | {"kitti2015": {"F1-all": pooled(out)}}).get(dataset, {})}
    if dataset in ("kitti2015", "middlebury"):
        return {"EPE": each(e), "F1": pooled(out)}
    if like == "sea-raft":
        return {"EPE": each(e), "1px": 100 * (1 - each(e < 1))}
    if dataset == "spring":
        bins = {"": True, "(s0~10)": m < 10, "(s10~40)": (m >= 10) & (m < 40), "(s40+)": m >= 40}
        return {"EPE": pooled(e)} | {f"1px{name}": pooled(e > 1, where) for name, where in bins.items()}
    return {"EPE": pooled(e)} | ({} if dataset == "chairs" else under)


MADE = ("sintel", "kitti2012", "kitti2015", "chairs", "things", "middlebury", "spring")


@pytest.mark.parametrize(
    ("like", "dataset"), [(one.like, name) for one in PRESETS for name in one.datasets.split() if name in MADE]
)
def test_against_numpy_with_ties_and_empty_regions(here, each_instruction_set, like, dataset):
    frames = written(here, dataset)
    options = {"like": like, "dataset": dataset} | (
        {"gt_sample": "top-left"} if (like, dataset) == ("ptlflow", "spring") else {}
    )
    expected, result = as_printed(like, dataset, frames), fs.evaluate("pred", "gt", **options)
    assert {result.definitions[key].label: result.metrics[key] for key in result.printed} == pytest.approx(
        expected, rel=1e-6
    )
    made.assert_figures(result.metrics, expected)
    assert f"|like:{like}|" in result.signature
    for _ in each_instruction_set():
        accumulator = fs.Accumulator(**options)
        for (pred, gt, occluded), frame in zip(
            frames, sorted(result.tallies[""].ids, key=lambda one: one != "Venus"), strict=True
        ):
            regions = {"occluded": occluded} if dataset in ("sintel", "kitti2012", "kitti2015") else {}
            accumulator.update(pred, gt, ids=frame, regions=regions)
        made.assert_same_bits(accumulator.result(), result)


def test_a_hole_never_improves_a_figure(here):
    (pred, gt), accumulators = made.pair(), [fs.Accumulator("kitti2015", like="torchvision") for _ in range(2)]
    for accumulator, flow in zip(accumulators, (pred, made.without(pred, made.flags(0))), strict=True):
        accumulator.update(flow, gt, ids=0)
    whole, holed = (one.result().metrics for one in accumulators)
    assert (np.isnan(holed["epe"]), holed["f1"] > whole["f1"], holed["1px"] < whole["1px"]) == (True, True, True)


def test_presets_have_columns_of_their_own_and_refuse_other_datasets(here, cli):
    written(here, "sintel")
    results = [fs.evaluate("pred", "gt", sintel_pass="final", like=like) for like in (None, "raft", "gmflow")]
    table = fs.table(results, format="markdown")
    assert all(f"Sintel final{like} train" in table for like in ("", ", like raft", ", like gmflow"))
    assert "**" not in table
    with pytest.raises(errors.MismatchError, match="like raft"):
        fs.compare(*results[:2])
    results[1].save("a.json")
    assert repr(fs.Result.load("a.json")) == repr(results[1])
    assert re.search(r"^1px +0\.\d{4} +fraction", cli("score", "pred", "--gt", "gt", "--like", "raft")[1], re.MULTILINE)
    status, _, error = cli("score", "pred/alley_1", "--gt", "gt/flow/alley_1", "--dataset", "generic", "--like", "raft")
    assert (status, "RAFT does not score generic ground truth, only sintel, chairs, kitti2015" in error) == (2, True)


def test_a_model_and_an_option_over_the_preset(here):
    frames = written(here, "kitti2015")
    for number in range(6):
        made.picture(f"gt/image_2/{number // 2:06d}_{10 + number % 2}.png")
    answers = (frame[0] for frame in frames)
    made.assert_same_bits(
        fs.evaluate_model(lambda *_: next(answers), "gt", like="arflow"), fs.evaluate("pred", "gt", like="arflow")
    )
    pooled = fs.evaluate("pred", "gt", like="mmflow", averaging="pooled").metrics
    assert pooled["EPE"] == pooled["aee"] == pooled["aee_pooled"] != pooled["aee_per_image"]


def test_extras_are_the_breakdowns_of_their_benchmarks(here):
    frames = written(here, "chairs")
    result = fs.evaluate("pred", "gt", extra="statistics,speeds,wauc")
    for dataset, keys in (
        ("sintel", ["aee_s0_10", "aee_s10_40", "aee_s40_plus"]),
        ("middlebury", ["aae", "ee_sd", "r0_5", "r2_0", "a50", "a95"]),
        ("spring", ["wauc"]),
    ):
        accumulator = fs.Accumulator(dataset)
        for number, (pred, gt, _) in enumerate(frames):
            accumulator.update(pred, gt.repeat(2, 0).repeat(2, 1) if dataset == "spring" else gt, ids=f"x{number}")
        assert {key: accumulator.result().metrics[key] for key in keys} == {key: result.metrics[key] for key in keys}
    made.assert_figures(result.metrics, reference.common([frame[:2] for frame in frames]))
    assert "|extra:speeds,wauc,statistics|" in result.signature


def defined(metric):
    what = {"error": "AEE", "outliers": "Fl", "wauc": "WAUC"}.get(metric.counted)
    if not what:
        kind, limit = re.fullmatch(r"(\w+)_(\d)px", metric.counted).groups()
        what = f"{metric.unit} with e {'<' if metric.complement else '>' if kind == 'bad' else '≥'} {limit}"
    return what


def test_the_table_in_the_docs_is_that_of_the_presets():
    rows = []
    for one in PRESETS:
        options = " ".join(
            f"--{name.replace('_', '-')} {value}".removesuffix(" True") for name, value in one.options.items()
        )
        whole = [f"`{metric.label}` ({defined(metric)})" for metric in one.figures if not metric.where]
        figures = [
            *(f"`{label}`" for label in one.labels if label),
            *whole,
            *(f"`{metric.label}`" for metric in one.figures if metric.where),
        ]
        rows.append(
            f"| {TITLES[one.like]} | {one.datasets.replace(' ', ', ')} | `{options}` | {', '.join(figures)} |\n"
        )
    page = (Path(__file__).parents[2] / "docs/presets.md").read_text(encoding="utf-8")
    assert "".join(rows) in page, "\n" + "".join(rows)
