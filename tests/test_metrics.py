import math
import subprocess
import sys

import made
import numpy as np
import pytest
import reference
from hypothesis import given, settings, strategies as st

import flowscore as fs
from flowscore import errors

# Each gives the same values in another arrangement of memory.
MEMORY = {
    "contiguous": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "planar": lambda a: np.moveaxis(np.moveaxis(a, -1, -3).copy(), -3, -1),
    "cropped": lambda a: np.pad(a, [(0, 0)] * (a.ndim - 3) + [(1, 2), (3, 1), (0, 0)])[..., 1:-2, 3:-1, :],
    "three channels": lambda a: np.concatenate([a, a[..., :1]], axis=-1)[..., :2],
    "every other": lambda a: np.repeat(a, 2, axis=-2)[..., ::2, :],
    "mirrored": lambda a: a[..., ::-1, :].copy()[..., ::-1, :],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "transposed": lambda a: a.swapaxes(-2, -3).copy().swapaxes(-2, -3),
    "misaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
}
TIES = [(100, 105), (80, 84), (60, 63), (10, 13), (0, 3), (0, 1), (0, 5), (-200, -210)]


@st.composite
def cases(draw):
    batch = draw(st.sampled_from([(), (), (1,), (3,), (2, 2)]))
    shape = (*batch, draw(st.sampled_from([1, 3, 17, 70])), draw(st.sampled_from([1, 3, 16, 37, 256, 531])))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    gt = random.normal(size=(*shape, 2)) * random.choice([0, 1, 70], size=(*shape, 1))
    pred = gt + random.normal(size=gt.shape) * random.choice([0, 0.5, 3], size=(*shape, 1))
    for true, predicted in TIES:
        where = random.random(shape) < 0.02
        gt[where], pred[where] = (true, 0), (predicted, 0)
    for flow, shares in ((gt, [0, 0, 0.001, 0.5]), (pred, [0, 0, 0, 0.001])):
        where = random.random(flow.shape) < draw(st.sampled_from(shares))
        flow[where] = random.choice([np.nan, np.inf, -1e10, 1.1e9, 1e9], size=where.sum())
    with np.errstate(over="ignore"):
        pred, gt = (flow.astype(draw(st.sampled_from("efffd"))) for flow in (pred, gt))
    valid = random.random(shape) < draw(st.sampled_from([0.5, 0.999]))
    valid = (valid * 255).astype(draw(st.sampled_from("?BHiqefd"))) if draw(st.booleans()) else None
    return pred, gt, valid, draw(st.sampled_from(["paper", "devkit", "spring"]))


def arranged(data, flow):
    flow = MEMORY[data.draw(st.sampled_from(list(MEMORY)))](flow)
    return np.moveaxis(flow, -1, -3) if data.draw(st.booleans()) else flow


@settings(max_examples=400)
@given(cases(), st.data())
def test_scores_equal_the_definition(case, data):
    pred, gt, valid, rule = case
    e, m, scored = reference.errors(pred, gt, valid)
    shown_valid = (
        valid if valid is None else MEMORY[data.draw(st.sampled_from(list(MEMORY)))](np.stack([valid] * 2, -1))[..., 0]
    )
    arguments = arranged(data, pred), arranged(data, gt), shown_valid
    score = fs.score(*arguments, rule=rule)
    assert (score.pixels, score.outliers) == (len(e), reference.outliers(e, m, rule).sum())
    if len(e):
        assert score.aee == pytest.approx(reference.mean(e), rel=1e-6, nan_ok=True)
        assert score.fl_all == reference.percent(reference.outliers(e, m, rule))
        assert [score.bad_1px, score.bad_3px, score.bad_5px] == [
            reference.percent(~(e <= limit)) for limit in (1, 3, 5)
        ]
    assert repr(score) == repr(fs.score(pred, gt, valid, rule=rule)), "the bits depend on the layout"
    expected = np.full(scored.shape, np.nan, e.dtype)
    expected[scored] = e
    np.testing.assert_array_equal(fs.epe_map(*arguments), expected, strict=True)


@settings(max_examples=100)
@given(cases())
def test_bits_are_the_same_for_every_instruction_set(each_instruction_set, case):
    *arrays, rule = case
    outcomes = set()
    for _ in each_instruction_set():
        accumulator = fs.Accumulator("middlebury", rule=rule)
        frames = math.prod(arrays[0].shape[:-3])
        accumulator.update(*arrays, ids=range(frames), regions={"right": arrays[1][..., 0] > 0})
        outcomes.add(repr((fs.score(*arrays, rule=rule), accumulator.result().metrics)))
    assert len(outcomes) == 1


@pytest.mark.parametrize("shape", [(1100, 1001), (9, 301, 427), (1, 1_200_001), (2100, 3, 3)])
def test_bits_are_the_same_for_any_number_of_threads(shape):
    pred, gt = np.random.default_rng(1).normal(0, 20, (2, *shape, 2)).astype(np.float32)
    assert len({fs.score(pred, gt, threads=threads) for threads in (1, 2, 7)}) == 1
    assert len({fs.epe_map(pred, gt, threads=threads).tobytes() for threads in (1, 2, 7)}) == 1
    assert fs.aee(pred, gt) == pytest.approx(reference.mean(reference.errors(pred, gt)[0]), rel=1e-6)


def test_sums_do_not_drift_on_constant_errors():
    pred = np.broadcast_to(np.float32([0.1, 0]), (3000, 7000, 2))
    assert fs.aee(pred, np.broadcast_to(np.float32(0), pred.shape)) == pytest.approx(np.float32(0.1), rel=1e-6)


@pytest.mark.parametrize("step", [1, 2])
def test_every_float16_is_widened_exactly(each_instruction_set, step):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(128, 256, 2)
    expected = made.without(values.astype(np.float32), ~np.isfinite(values).all(axis=-1))
    for _ in each_instruction_set():
        view = np.repeat(values, step, axis=1)[:, ::step]
        np.testing.assert_array_equal(fs.epe_map(view, expected), np.where(reference.known(expected), 0, np.nan))


def test_a_leading_axis_of_one_is_ignored():
    pred = np.broadcast_to(np.float32([3, 4])[:, None, None], (1, 2, 5, 7))
    assert fs.aee(pred, np.zeros((2, 5, 7), np.float32)) == 5
    assert fs.epe_map(pred, np.zeros((5, 7, 2))).shape == (1, 5, 7)


def test_float16_does_not_overflow():
    assert fs.aee(np.full((4, 4, 2), 300, np.float16), np.zeros((4, 4, 2), np.float16)) == pytest.approx(
        424.264, abs=1e-3
    )


@pytest.mark.parametrize("hole", [np.nan, np.inf, 1e10])
@pytest.mark.parametrize("rule", ["paper", "devkit"])
def test_holes_never_flatter(hole, rule):
    pred, gt = made.pair()
    nothing = fs.score(np.full_like(pred, hole), gt, rule=rule)
    assert math.isnan(nothing.aee)
    assert (nothing.fl_all, nothing.bad_5px) == (100, 100)
    before, worst = fs.score(pred, gt, rule=rule), fs.epe_map(pred, gt) > 4
    pred[worst] = hole
    after = fs.score(pred, gt, rule=rule)
    assert math.isnan(after.aee)
    assert all(new >= old for new, old in zip(after[1:], before[1:], strict=True))
    assert fs.aee(pred, gt, ~worst) < before.aee


@pytest.mark.parametrize(("value", "pixels"), [(1e10, 599), (np.nan, 599), (-np.inf, 599), (1e9, 600)])
def test_unknown_ground_truth_is_left_out(value, pixels):
    pred, gt = made.pair()
    gt[3, 4, 1] = value
    assert fs.score(pred, gt).pixels == pixels


@pytest.mark.parametrize(
    ("true", "predicted", "paper", "devkit"),
    [
        (100, 104, 0, 0),
        (10, 14, 1, 1),
        (100, 105, 1, 1),
        (80, 84, 1, 1),
        (60, 63, 1, 0),
        (10, 13, 1, 0),
        (0, 3, 1, 0),
        (0, 4, 1, 1),
    ],
)
def test_the_rules_and_their_ties(true, predicted, paper, devkit):
    pred, gt = np.float32([predicted, 0]), np.float32([true, 0])
    assert (fs.fl_all(pred, gt), fs.fl_all(pred, gt, rule="devkit")) == (100 * paper, 100 * devkit)


def test_a_mask_may_have_a_channel_axis_of_one():
    (pred, gt), valid = made.pair(), made.flags(0)
    expected = fs.score(pred, gt, valid)
    for shaped in (valid[None], valid[..., None], valid[None, None], valid.tolist()):
        assert fs.score(pred, gt, shaped) == expected
    batch = [np.stack([flow.transpose(2, 0, 1)] * 3) for flow in (pred, gt)]
    assert fs.aee(*batch, np.stack([valid[None]] * 3)) == expected.aee


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf])
@pytest.mark.parametrize("dtype", "efd")
def test_a_mask_is_not_weights(value, dtype):
    valid = np.ones((20, 30), dtype)
    valid[19, 29] = value
    with pytest.raises(ValueError, match=r"valid >= 0\.5"):
        fs.score(*made.pair(), valid)


def test_layout_settles_a_width_of_two():
    pred, gt = made.pair(width=2, height=5)
    first = pred.transpose(2, 0, 1)
    assert (
        fs.score(first, gt, layout=("chw", "hwc"))
        == fs.score(first, gt.transpose(2, 0, 1), layout="chw")
        == fs.score(pred, gt)
    )


def test_odd_inputs_are_converted(tmp_path):
    assert fs.aee([[3, 4], [6, 8]], np.zeros((2, 2), np.int8)) == 7.5
    assert fs.aee(np.uint8([[0, 0]]), np.uint8([[3, 4]])) == 5
    pred, gt = made.pair()
    hidden = made.flags(0)
    assert fs.score(pred, np.ma.array(gt, mask=np.stack([hidden] * 2, -1))) == fs.score(pred, gt, ~hidden)
    np.save(tmp_path / "pred.npy", pred)
    assert fs.score(np.load(tmp_path / "pred.npy", mmap_mode="r"), gt) == fs.score(pred, gt)


@pytest.mark.parametrize("shape", [(0, 2), (0, 4, 5, 2), (4, 0, 2)])
def test_no_pixels_give_nan(shape):
    score = fs.score(np.zeros(shape), np.zeros(shape))
    assert score.pixels == 0
    assert math.isnan(score.aee)
    assert fs.epe_map(np.zeros(shape), np.zeros(shape)).shape == shape[:-1]


FLOW = np.zeros((4, 5, 2))


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "message"),
    [
        ((FLOW, FLOW[:1]), {}, ValueError, r"\(4, 5, 2\) and gt \(1, 5, 2\); nothing is broadcast"),
        ((np.stack([FLOW] * 3), FLOW), {}, ValueError, "nothing is broadcast"),
        ((FLOW, FLOW.transpose(1, 0, 2)), {}, ValueError, "nothing is broadcast"),
        ((np.zeros((4, 5, 3)),) * 2, {}, ValueError, r"pred has shape \(4, 5, 3\)"),
        ((1.0, 1.0), {}, ValueError, r"shape \(\)"),
        ((FLOW, FLOW, np.ones((5, 4))), {}, ValueError, "valid has shape"),
        ((FLOW, FLOW, FLOW), {}, ValueError, "channel axis absent or 1"),
        ((FLOW, FLOW), {"layout": "chw"}, ValueError, 'with layout "chw"'),
        ((FLOW, FLOW), {"layout": "nchw"}, errors.OptionError, "one of hwc, chw"),
        ((FLOW, FLOW), {"rule": "kitti"}, errors.OptionError, "one of paper, devkit"),
        ((FLOW, FLOW), {"threads": 0}, errors.OptionError, "threads must be"),
        ((FLOW.astype(complex), FLOW), {}, TypeError, "real numbers"),
        ((None, FLOW), {}, TypeError, "NoneType"),
        (("a.flo", "b.flo"), {}, TypeError, "flowscore.read"),
        (([[1, 2], [3]], FLOW), {}, ValueError, "not a regular array"),
    ],
)
def test_bad_arguments(arguments, options, kind, message):
    with pytest.raises(kind, match=message) as caught:
        fs.score(*arguments, **options)
    assert isinstance(caught.value, fs.FlowscoreError)


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory as Linux reports it")
def test_two_arrays_of_a_gigabyte_are_not_copied():
    script = """
import resource, numpy as np, flowscore as fs
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
pred, gt = np.ones((2, 64, 1024, 2048, 2), np.float32)
valid = np.ones(pred.shape[:-1], bool)
before = peak()
fs.score(pred, gt)
fs.score(pred[:, 1:, ::-1], gt.view(np.float16)[:, 1:, :, :2], valid[:, 1:])
fs.score(pred.view(np.float64).reshape(64, 2, 1024, 1024), gt[:, :, :1024])
print(pred.nbytes, peak() - before)
"""
    size, growth = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert int(size) == 2**30
    assert float(growth) < 16


def test_an_array_that_refuses_to_convert_itself_goes_by_dlpack():
    pred, gt = made.pair()

    class Elsewhere:
        __dlpack_device__ = pred.__dlpack_device__

        def __dlpack__(self, **options):
            return pred.__dlpack__(**options)

        def __array__(self, *_, **__):
            raise TypeError("implicit conversion is not allowed")

    assert fs.score(Elsewhere(), gt) == fs.score(pred, gt)


def test_a_list_of_masked_arrays_keeps_their_masks():
    (pred, gt), hidden = made.pair(), made.flags(0)
    assert fs.score([pred], [np.ma.array(gt, mask=np.dstack([hidden, hidden]))]) == fs.score(pred, gt, ~hidden)
