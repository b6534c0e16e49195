"""What a failed pairing proposes."""

import re
import shlex

import made
import numpy as np
import pytest
from hypothesis import event, given, settings, strategies as st

import flowscore as fs
from flowscore import errors
from flowscore.cli.printing import with_flags


def proposals(pred, gt, **options):
    with pytest.raises(errors.PairingError) as caught:
        fs.evaluate(pred, gt, **options)
    offers = map(shlex.split, re.findall(r"under (--.*?) \(which", with_flags(caught.value)))
    flags = [
        {flag[2:].replace("-", "_"): text for flag, text in zip(one[::2], one[1::2], strict=True)} for one in offers
    ]
    assert flags == [eval(f"dict({one})") for one in re.findall(r"under `(.*?)` \(which", str(caught.value))]
    return flags


def write(root, form, frames):
    """Each frame's flow is its own, so a wrong pairing has an error."""
    for scene, number in frames:
        flow = np.full((2, 3, 2), [sum(scene.encode()), number], np.float32)
        made.flo(root / f"{form.format(s=scene, n=number, m=number + 1)}.flo", flow)


FRAMES = [(scene, number) for scene in ("dock", "pier_2") for number in (8, 9, 10)]


@pytest.mark.parametrize(
    ("gt", "pred"),
    [
        ("{s}/flow/{n}", "{s}/{n}"),
        ("{s}_{n:05d}_flow", "{s}_{n:05d}_out"),
        ("{s}/frameGT_{n:04d}", "{s}/frame_{n:04d}"),
        ("{s}/{n:06d}_{m:06d}_flow", "run/{s}/{n:06d}"),
        ("{s}/{n:04d}", "{s}-{n}"),
        ("flow/{s}/{s}_{n:03d}", "{s}/raft's {{x}}/{n:03d}_{m:03d}"),
        ("{s}_{n:03d}", "v2/{s}/flow_{n:03d}"),
    ],
)
def test_layouts_that_people_have(tmp_path, gt, pred):
    write(tmp_path / "gt", gt, FRAMES)
    write(tmp_path / "pred", pred, FRAMES)
    (options,) = proposals(tmp_path / "pred", tmp_path / "gt")
    metrics = fs.evaluate(tmp_path / "pred", tmp_path / "gt", **options).metrics
    assert (metrics["aee"], metrics["frames"]) == (0, len(FRAMES))


def test_benchmarks_and_both_passes(here):
    for frame, (clean, final, *_) in made.sintel_tree(here).items():
        for part, flow in (("clean", clean), ("final", final)):
            made.flo(f"odd/{part}/{frame.replace('/frame_', '-')}_est.flo", flow)
            made.flo(f"whole/{part}/{frame}_pred.flo", flow)
    plain = fs.evaluate("pred", "gt")
    assert proposals("odd", "gt") == [{"pattern": "{scene}-{frame}_est"}]
    assert fs.evaluate("odd", "gt", pattern="{scene}-{frame}_est").tallies == plain.tallies
    for pattern in ("{scene}/{frame}_pred", "{scene}/frame_{frame}_pred"):
        assert fs.evaluate("whole", "gt", pattern=pattern).tallies == plain.tallies


def test_two_kinds_of_file_are_both_offered(tmp_path):
    write(tmp_path / "gt", "{s}/{n}", FRAMES)
    for kind in ("bw", "fw"):
        write(tmp_path / "pred", f"{{s}}/{{n}}_{kind}", FRAMES)
    assert proposals(tmp_path / "pred", tmp_path / "gt") == [
        {"pattern": f"{{scene}}/{{frame}}_{kind}"} for kind in ("bw", "fw")
    ]


FORMS = [
    "{s}/flow/{n:03d}",
    "{s}/{n}_gt",
    "{s}_{n:02d}_x",
    "{n}_{s}_p",
    "v1/{s}/o{n}",
    "{s}/it2_{n:04d}",
    "{s}/{n}_{m}_y",
]


@settings(max_examples=300)
@given(data=st.data())
def test_no_proposal_pairs_a_frame_with_another_frames_prediction(tmp_path_factory, data):
    root, draw = tmp_path_factory.mktemp("random"), data.draw
    scenes = st.lists(st.sampled_from(["a", "a_4", "1", "2", "3", "ab"]), min_size=1, max_size=3, unique=True)
    ours, first, length = draw(scenes), draw(st.integers(0, 9)), draw(st.integers(1, 3))
    frames = [(scene, number) for scene in ours for number in range(first, first + length)]
    # The predictions may also be of other scenes, or numbered one off.
    theirs, shift = draw(st.one_of(st.just(ours), scenes)), draw(st.sampled_from([0, 0, 1]))
    gt, pred = draw(st.lists(st.sampled_from(FORMS), min_size=2, max_size=2, unique=True))
    # The name of an only scene cannot be told from any other text in a file's name.
    theirs = ours if len(ours) == 1 and not ("{s}/" in gt and "{s}/" in pred) else theirs
    write(root / "gt", gt, frames)
    write(root / "pred", pred, [(scene, number + shift) for scene in theirs for number in range(first, first + length)])
    offers = proposals(root / "pred", root / "gt")
    event(f"{len(offers)} offers")
    for options in offers:
        assert fs.evaluate(root / "pred", root / "gt", **options).metrics["aee"] == 0


def test_an_only_scene_is_not_paired_with_another(tmp_path):
    write(tmp_path / "gt", "{s}/flow/{n}", FRAMES[:3])
    write(tmp_path / "other", "{s}/{n}_out", FRAMES[3:])
    write(tmp_path / "flat", "{n}_out", FRAMES[:3])
    assert proposals(tmp_path / "other", tmp_path / "gt") == []
    assert proposals(tmp_path / "flat", tmp_path / "gt") == [
        {"gt_pattern": "dock/flow/{frame}.flo", "pattern": "{frame}_out"}
    ]
