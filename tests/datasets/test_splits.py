"""The held-out splits of papers."""

import os
from pathlib import Path

import made
import pytest

import flowscore as fs
from flowscore import datasets, errors


def linked(root, names):
    """Many copies of one small file."""
    first = made.flo(Path(root, f"{names[0]}.flo"), made.pair(0, 2, 3)[root == "gt"])
    for name in names[1:]:
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        os.link(first, Path(root, f"{name}.flo"))


@pytest.mark.parametrize(
    ("dataset", "split", "frames", "among"),
    [
        ("sintel", "val-irr", 133, "cave_4/frame_0025"),
        ("sintel", "val-arflow", 500, "shaman_3/frame_0001"),
        ("sintel", "val-ptlflow", 265, "market_2/frame_0049"),
        ("kitti2015", "val-irr", 40, "000199_10"),
        ("kitti2015", "val-ptlflow", 40, "000010_10"),
        ("kitti2012", "val-irr", 39, "000000_10"),
        ("kitti2012", "val-ptlflow", 39, "000190_10"),
        # Its list has 176 names, of which six are the last images of their sequences.
        ("hd1k", "val-ptlflow", 176 - 6, "000030_0079"),
    ],
)
def test_a_whole_split_is_not_partial(here, dataset, split, frames, among):
    every, folder = list(datasets.get(dataset).official()), "flow" if dataset == "sintel" else "flow_occ"
    linked("gt", [f"{folder}/{frame}" for frame in every])
    linked("pred", every)
    result = fs.evaluate("pred", "gt", dataset=dataset, split=split)
    assert (result.metrics["frames"], result.partial, among in result.tallies[""].ids) == (frames, False, True)
    assert f"|split:{split}|frames:{frames}/{frames}|" in result.signature
    accumulator = fs.Accumulator(dataset, split=split)
    for frame in every:
        accumulator.update(*made.pair(0, 2, 3), ids=frame)
    made.assert_same_bits(accumulator.result(), result)
    os.remove(f"gt/{folder}/{among}.flo")
    assert fs.evaluate("pred", "gt", dataset=dataset, split=split).partial


def test_gmflows_pairs_of_things(here):
    scenes = [f"{'ABC'[number // 150]}/{number % 150:04d}" for number in range(450) if number % 35]
    ids = [
        f"TEST/{scene}/into_{way}/left/OpticalFlowInto{way.title()}_{frame:04d}_L"
        for way, first in (("future", 6), ("past", 7))
        for scene in scenes
        for frame in range(first, first + 9)
    ]
    linked("gt", [*ids, "TEST/A/0001/into_future/left/OpticalFlowIntoFuture_0015_L"])
    linked("pred", chosen := ids[:7162:7])
    result = fs.evaluate("pred", "gt", split="val-gmflow", trained_on="things")
    assert (result.tallies[""].ids, len(chosen), result.partial) == (sorted(chosen), 1024, False)
    assert "parentheses" not in fs.table(result)
    linked("forward", [frame for frame in chosen if "future" in frame])
    with pytest.raises(errors.PairingError, match="462 of 1024"):
        fs.evaluate("forward", "gt", split="val-gmflow")
    os.remove(f"gt/{ids[1]}.flo")
    with pytest.raises(errors.DatasetError, match="needs them all; there are 7865"):
        fs.evaluate("pred", "gt", split="val-gmflow")


def test_springs_splits(here):
    ids = [f"{scene:04d}/flow_FW_left/flow_FW_left_{frame:04d}" for scene in (5, 41, 45, 47) for frame in (1, 2, 3)]
    for frame in ids:
        made.flo(f"gt/{frame}.flo", made.pair(0, 4, 6)[1])
    linked("pred", ids)
    for split, frames, partial in (("val-sea-raft", 6, False), ("val-memflow", 3, False), ("val-megaflow", 3, True)):
        result = fs.evaluate("pred", "gt", split=split)
        assert (result.metrics["frames"], result.partial) == (frames, partial)
    os.remove(f"gt/{ids[4]}.flo")
    assert fs.evaluate("pred", "gt", split="val-memflow").partial


@pytest.mark.parametrize(
    ("trained_on", "seen"),
    [
        ("none", [False, False, False]),
        ("sintel", [True, True, True]),
        ("sintel-without-val-irr", [True, False, True]),
        ("sintel-without-val-irr,sintel", [True, True, True]),
    ],
)
def test_parentheses_unless_the_split_was_held_out(here, trained_on, seen):
    made.sintel_tree(here, ["ambush_6/frame_0001", "ambush_2/frame_0001"])
    results = [
        fs.evaluate("pred/final", "gt", split=split, trained_on=trained_on)
        for split in ("train", "val-irr", "val-ptlflow")
    ]
    heading, _, row = fs.table(results, format="markdown").splitlines()[:3]
    assert [cell.split()[2] for cell in heading.split("|")[2:5]] == ["train", "val-irr", "val-ptlflow"]
    assert ["(" in cell for cell in row.split("|")[2:5]] == seen


def test_equal_lists_and_mistyped_names():
    assert not datasets.get("kitti2015", "val-irr").was_trained_on(["kitti2015-without-val-ptlflow"])
    with pytest.raises(errors.OptionError, match="only val-irr, val-arflow, val-ptlflow"):
        fs.Accumulator(trained_on="sintel-without-val-memflow")
    with pytest.raises(errors.OptionError, match="train, val-irr, val-ptlflow for KITTI 2015"):
        fs.Accumulator("kitti2015", split="val")
