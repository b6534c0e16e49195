"""Scoring arrays and tensors."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from flowscore import _native
from flowscore._util.arrays import Array, as_flow, optional_mask
from flowscore.options import Layout, Numbers, Rule


class _Figures(NamedTuple):
    aee: float
    """The mean end-point error in pixels. NaN if the prediction has a hole."""
    fl_all: float
    """The percentage of outliers."""
    pixels: int
    outliers: int
    bad_1px: float
    """The percentage of pixels with an error above 1."""
    bad_3px: float
    bad_5px: float


class Score(_Figures):
    """The figures of one pass, pooled over all scored pixels. The floats are NaN if no pixel is scored."""

    bad: Mapping[float, float] = MappingProxyType({})
    """For each of the `thresholds` that were asked for, the percentage of pixels with an error above it."""

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bad={self.bad})" if self.bad else super().__repr__()


def score(
    pred: Any,
    gt: Any,
    valid: Any = None,
    *,
    rule: Rule = "paper",
    thresholds: Numbers | None = None,
    layout: Layout = None,
    threads: int | None = None,
) -> Score:
    """AEE, Fl-all and the shares of bad pixels, from one pass that copies nothing.

    Args:
        pred: Predicted flow, `(..., 2)` or `(..., 2, H, W)`: a NumPy array, a PyTorch tensor or a DLPack array.
            A scored pixel that is NaN, infinite or beyond 1e9 makes the AEE NaN and exceeds every threshold.
        gt: The ground truth, of the same shape in either layout. Pixels that are NaN or beyond 1e9 are not scored.
        valid: Nonzero where a pixel is to be scored. It has the flow's shape, with the channel axis absent or 1.
        rule: `"paper"`: an inlier has e < 3 or e < 0.05 |gt|. `"devkit"`: KITTI's program, which differs on ties.
        thresholds: Further limits in pixels. `Score.bad` gives the percentage of errors above each.
        layout: `"hwc"`, `"chw"`, or a pair for `pred` and `gt`. By default channels are last if that axis is 2 long.
        threads: The most threads to use. By default all cores, for inputs that are large enough.
    """
    arrays = as_flow(pred, "pred"), as_flow(gt, "gt"), optional_mask(valid, "valid")
    if thresholds is None:
        return Score(*_native.score(*arrays, rule, layout, threads))
    from flowscore.settings import checked_thresholds

    limits = checked_thresholds("thresholds", thresholds)
    figures, above = _native.score_with(*arrays, rule, limits, layout, threads)
    result = Score(*figures)
    result.bad = dict(zip(limits, above, strict=True))
    return result


def aee(pred: Any, gt: Any, valid: Any = None, *, layout: Layout = None, threads: int | None = None) -> float:
    """The average end-point error in pixels. The arguments are those of `score`."""
    return score(pred, gt, valid, layout=layout, threads=threads).aee


def fl_all(
    pred: Any, gt: Any, valid: Any = None, *, rule: Rule = "paper", layout: Layout = None, threads: int | None = None
) -> float:
    """The percentage of outliers. The arguments are those of `score`."""
    return score(pred, gt, valid, rule=rule, layout=layout, threads=threads).fl_all


def epe_map(pred: Any, gt: Any, valid: Any = None, *, layout: Layout = None, threads: int | None = None) -> Array:
    """Each pixel's end-point error: NaN where it is not scored, and at holes. The arguments are those of `score`.

    The result has the shape of `pred` without its channel axis. It is float64 if an input is, and float32 otherwise.
    """
    return _native.epe_map(as_flow(pred, "pred"), as_flow(gt, "gt"), optional_mask(valid, "valid"), layout, threads)
