"""Mixed-up conventions: scored as given, explained by a hint, and changed only on request."""

import cv2
import made
import numpy as np
import pytest
import reference
from hypothesis import given, strategies as st

import flowscore as fs
from flowscore import errors

PRED, GT = made.pair(0, 44, 60)


def scored(tmp_path, pred, gt=GT, **options):
    return fs.evaluate(made.flo(tmp_path / "pred.flo", pred), made.flo(tmp_path / "gt.flo", gt), **options)


@pytest.mark.parametrize(
    ("pred", "options"),
    [
        (PRED / 20, {"scale": 20}),
        (PRED * 20, {"scale": 0.05}),
        (PRED[..., ::-1], {"transform": "swap"}),
        (-PRED, {"transform": "negate"}),
        (PRED * [-1, 1], {"transform": "negate-u"}),
        (PRED * [1, -1], {"transform": "negate-v"}),
        (PRED[::-1], {"transform": "flip"}),
        (PRED / [60, 44], {"transform": "denormalize"}),
        (PRED / [30, 22], {"transform": "denormalize", "scale": 0.5}),
        ((PRED * [1, -1])[::-1, :, ::-1] / 4, {"transform": "flip,swap,negate-v", "scale": 4}),
    ],
    ids=str,
)
def test_the_hint_names_the_fix_that_works(tmp_path, pred, options):
    result, good = scored(tmp_path, pred), fs.aee(PRED, GT)
    assert result.metrics["aee"] == fs.aee(np.float32(pred), GT)
    arguments = " ".join(f"--{name} {value}" for name, value in options.items())
    assert result.hints[0].startswith(f"{arguments} would give an AEE of about {good:.3f} ")
    fixed = scored(tmp_path, pred, **options)
    assert (fixed.metrics["aee"], fixed.hints) == (pytest.approx(good, rel=1e-5), [])
    assert all(f"|{name}:" in fixed.signature for name in options)


def test_a_hint_builds_on_the_options_given(tmp_path):
    assert scored(tmp_path, PRED[..., ::-1] / 20, scale=20).hints[0].startswith("--transform swap --scale 20 would")
    assert scored(tmp_path, PRED, scale=20).hints[0].startswith("--scale 1 would")


@pytest.mark.parametrize("pred", [0 * GT, 30 * made.pair(1, 44, 60)[1]])
def test_no_better_than_zero_flow(tmp_path, pred):
    (hint,) = scored(tmp_path, pred).hints
    assert "no better than predicting zero flow" in hint


@pytest.mark.parametrize(
    ("size", "unpad", "padding"),
    [
        ((436, 1024), "center", ((2, 2), (0, 0))),
        ((375, 1242), "center", ((0, 1), (3, 3))),
        ((370, 1226), "kitti", ((0, 6), (3, 3))),
        ((375, 1242), "end", ((0, 9), (0, 38))),
        ((45, 61), "center", ((1, 2), (1, 2))),
    ],
)
def test_padding(tmp_path, size, unpad, padding):
    pred, gt = made.pair(0, *size)
    padded = np.pad(pred, (*padding, (0, 0)), constant_values=np.nan)
    with pytest.raises(errors.ShapeError, match="looks padded; `unpad`"):
        scored(tmp_path, padded, gt)
    result = scored(tmp_path, padded, gt, unpad=unpad)
    assert result.metrics["aee"] == fs.aee(pred, gt)
    assert f"|unpad:{unpad}|" in result.signature


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ((22, 30), "0.500 of the width and 0.500"),
        ((11, 15), "0.250 of the width"),
        ((60, 44), "exchanged"),
        ((88, 120), "2.000 of the width"),
    ],
)
def test_resizing(tmp_path, size, message):
    pred = made.pair(1, *size)[0]
    with pytest.raises(errors.ShapeError, match=f"{message}.*`resize=True`"):
        scored(tmp_path, pred)
    expected = cv2.resize(pred, (60, 44)) * np.float32([60 / size[1], 44 / size[0]])
    result = scored(tmp_path, pred, expected, resize=True)
    assert result.metrics["aee"] < 1e-4
    assert "|resize:yes|" in result.signature


def save_pfm(path, flow):
    rows = np.dstack([flow, 0 * flow[..., 0]])[::-1]
    return made.put(path.with_suffix(".pfm"), b"PF\n%d %d\n-1\n" % flow.shape[1::-1] + rows.tobytes())


def save_array(arrange):
    return lambda path, flow: np.save(path.with_suffix(".npy"), arrange(flow)) or path.with_suffix(".npy")


SAVERS = {
    "flo": made.flo,
    "png": lambda path, flow: made.kitti(path.with_suffix(".png"), flow),
    "pfm": save_pfm,
    "channels first": save_array(lambda flow: flow.transpose(2, 0, 1).copy()),
    "channels first, float64": save_array(lambda flow: flow.transpose(2, 0, 1).astype(float, order="C")),
    "Fortran order": save_array(np.asfortranarray),
}


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("size", [(131, 397), (3, 40_001), (20_011, 3)], ids=str)
def test_changes_hold_across_bands_in_every_layout(tmp_path, kind, size):
    gt = made.flo(tmp_path / "gt.flo", made.pair(0, *size)[1])
    padded = made.pair(1, size[0] + 5, size[1] + 3)[0]
    cropped = padded[2:-3, 1:-2]
    changed = cropped[::-1, :, ::-1] * np.float32([1, -1]) * np.float32(size[::-1]) * np.float32(0.003)
    path = SAVERS[kind](tmp_path / "pred.flo", padded)
    np.testing.assert_array_equal(fs.read(path), padded)
    for options, expected in [
        ({}, cropped),
        ({"transform": "flip"}, cropped[::-1]),
        ({"transform": "flip,negate,flip"}, -cropped),
        ({"transform": "swap,flip,negate-v,denormalize", "scale": 0.003}, changed),
    ]:
        plain = fs.evaluate(made.flo(tmp_path / "plain.flo", expected), gt)
        assert fs.evaluate(path, gt, unpad="center", **options).tallies == plain.tallies


@pytest.mark.parametrize("size", [(70, 90), (333, 1001), (2, 20_000)], ids=str)
def test_resizing_holds_across_bands(tmp_path, size):
    y, x = np.mgrid[: size[0], : size[1]] / np.reshape(size, (2, 1, 1))
    pred = np.float32(np.dstack([np.sin(40 * x + y), np.cos(9 * y - 30 * x)]) * np.divide(size[::-1], 100))
    expected = cv2.resize(pred[::-1, :, ::-1].copy(), (397, 131)) * np.float32([397 / size[1], 131 / size[0]])
    result = scored(tmp_path, pred, expected, resize=True, transform="swap,flip")
    assert result.metrics["aee"] < 1e-4 * np.abs(expected).max()


@given(st.integers(1, 9), st.integers(1, 40), st.sampled_from([0.1, 0.6, 0.97]), st.integers(0, 99))
def test_filling_equals_its_twin(tmp_path, height, width, share, seed):
    pred, gt = made.pair(seed, height, width)
    holes = made.without(pred, made.flags(seed, share, height, width))
    assert scored(tmp_path, holes, gt, holes="fill").metrics["aee"] == fs.aee(reference.fill(holes), gt)


@pytest.mark.parametrize(
    ("height", "width", "advice"),
    [
        (384, 1024, "looks cropped"),
        (432, 1024, "looks cropped"),
        (384, 960, "looks cropped"),
        (384, 512, "looks cropped"),
        (384, 1280, "other proportions"),
        (218, 512, "`resize=True`"),
        (224, 512, "`resize=True`"),
        (55, 128, "`resize=True`"),
        (872, 2048, "`resize=True`"),
    ],
)
def test_resizing_is_offered_only_where_both_axes_shrink_alike(here, height, width, advice):
    with pytest.raises(errors.ShapeError, match=advice) as caught:
        fs.evaluate(made.flo("pred.flo", np.ones((height, width, 2))), made.flo("gt.flo", np.ones((436, 1024, 2))))
    assert ("`resize=True`" in str(caught.value)) == (advice == "`resize=True`")


def waves():
    y, x = np.mgrid[:200, :600]
    return np.float32(np.dstack([9 + 4 * np.sin(x / 40), 6 * np.cos(y / 15)]))


@pytest.mark.parametrize(
    ("unit", "fix"), [((600, 200), "u by the width"), ((300, 100), "u by half the width"), (600, "it by 6")]
)
def test_a_hint_blames_ground_truth_in_normalised_units(here, unit, fix):
    (hint,) = fs.evaluate(made.flo("pred.flo", waves() + 0.05), made.flo("gt.flo", waves() / unit)).hints
    assert hint.startswith("the ground truth looks wrong")
    assert (f"multiplying {fix}" in hint, "--scale" in hint) == (True, False)


def test_a_hint_blames_a_prediction_that_is_20_times_too_large_on_slow_flow(here):
    (hint,) = fs.evaluate(made.flo("pred.flo", waves() * 2), made.flo("gt.flo", waves() / 10)).hints
    assert (hint.startswith("--scale 0.05 would give"), "so the prediction looks" in hint) == (True, True)


def test_no_hint_leads_to_an_absurd_score(here):
    gt = waves() * [0, 50] - [500, 0]
    (hint,) = fs.evaluate(made.flo("pred.flo", np.full_like(gt, [5, 0])), made.flo("gt.flo", gt)).hints
    assert "would give" not in hint
