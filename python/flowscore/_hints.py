"""Looking for the mix-up of conventions that would explain a bad score. Nothing here changes a score."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowscore._arrays import Array
from flowscore._text import count
from flowscore.metrics import aee
from flowscore.options import Checked

# A fix is reported if it leaves at most this share of the AEE.
WORTH_TELLING = 0.7
# Each further step of a fix must leave at most this share, so that one which barely helps is not named.
WORTH_A_STEP = 0.9
# Nor is one that still leaves more than this many pixels, or this share of the width.
PLAUSIBLE_AEE, PLAUSIBLE_SHARE = 40, 0.04
SAMPLED_PIXELS = 4000
# Factors that networks and formats are known for. Any other one counts as a further step.
USUAL_SCALES = [factor**power for factor in (1, 2, 4, 8, 20, 64) for power in (1.0, -1.0)]


class Fix(NamedTuple):
    aee: float
    transforms: tuple[str, ...]
    scale: float

    @property
    def merit(self) -> float:
        return self.aee / WORTH_A_STEP ** (len(self.transforms) + (self.scale != 1) + (self.scale not in USUAL_SCALES))


def explain(pairs: Iterable[Sequence[Array]], run_aee: float, zero_aee: float, options: Checked) -> list[str]:
    """Hints for a run, from a few of its (prediction, ground truth) pairs, its AEE, and that of zero flow."""
    samples = [_sample(pred, gt) for pred, gt in pairs]
    upright, flipped, gt, size = np.concatenate([np.zeros((4, 0, 2), np.float32), *samples], axis=1)
    if len(gt):
        best, now = min(_fixes(upright, flipped, gt, size), key=lambda fix: fix.merit), aee(upright, gt)
        sampled = f"on {count(len(samples), 'sampled frame')}"
        # A benchmark's ground truth is in pixels. Other ground truth that hardly moves may not be.
        if options["dataset"] == "generic" and np.abs(gt).max() <= 2 and (hint := _units(upright, gt, size, best)):
            return [f"the ground truth looks wrong, not the prediction: {hint} ({sampled}); save it in pixels"]
        if _is_plausible(best.aee, gt, size) and best.aee <= WORTH_TELLING * now and best.aee < now:
            gain = f"an AEE of about {best.aee:.3f} instead of {now:.3f} ({sampled})"
            return [
                f"{_arguments(best, options)} would give {gain}, so the prediction looks to have another convention"
            ]
    if run_aee < 0.95 * zero_aee:
        return []
    tried = ", and no change of scale, sign, order or direction of rows fits" if len(gt) else ""
    return [f"this is no better than predicting zero flow (pooled AEE {run_aee:.3f} against {zero_aee:.3f}){tried}"]


def _is_plausible(value: float, gt: Array, size: Array) -> bool:
    """Shrinking any wild prediction toward zero helps too, so a fix must also beat zero flow clearly."""
    most = max(PLAUSIBLE_AEE, PLAUSIBLE_SHARE * float(size[:, 0].max()))
    return value <= min(most, WORTH_TELLING * aee(np.zeros_like(gt), gt))


def _units(pred: Array, gt: Array, size: Array, best: Fix) -> str | None:
    """What would bring the ground truth to the prediction's units, if it is far smaller."""
    factors = {"u by the width and v by the height": size, "u by half the width and v by half the height": size / 2}
    if best.scale < 1 / 8 and best.scale not in USUAL_SCALES:
        factors[f"it by {1 / best.scale:.3g}"] = np.full_like(size, 1 / best.scale)
    values = {name: aee(pred, gt * factor) for name, factor in factors.items()}
    name = min(values, key=lambda name: values[name] / (WORTH_A_STEP if name.startswith("it") else 1))
    fits = _is_plausible(values[name], gt * factors[name], size)
    # A factor that networks are known for, such as 20, speaks against the prediction if it fits better.
    network_fits = best.scale < 1 and best.scale in USUAL_SCALES and best.aee / best.scale < WORTH_A_STEP * values[name]
    if not fits or network_fits or values[name] > WORTH_TELLING * aee(pred, gt):
        return None
    return f"it seems to be in normalised units, and multiplying {name} would give an AEE of about {values[name]:.3f}"


def _sample(pred: Array, gt: Array) -> Array:
    """For some pixels that are known: the prediction, the same upside down, the ground truth, and the frame's size."""
    height, width, _ = pred.shape
    step = max(1, math.isqrt(height * width // SAMPLED_PIXELS))
    finer = gt.shape[0] // height
    fields = [pred[::step, ::step], pred[::-1][::step, ::step], gt[:: step * finer, :: step * finer]]
    sample = np.stack([*fields, np.broadcast_to(np.array((width, height), np.float32), fields[0].shape)]).reshape(
        4, -1, 2
    )
    return sample[:, ~np.isnan(sample).any(axis=(0, 2))]


def _fixes(upright: Array, flipped: Array, gt: Array, size: Array) -> Iterator[Fix]:
    true_speed = np.hypot(*gt.T)
    for flip, swap, denormalize in itertools.product((False, True), repeat=3):
        pred = (flipped if flip else upright)[:, :: -1 if swap else 1] * (size if denormalize else np.float32(1))
        scales = {1.0, *_fitted_scales(np.hypot(*pred.T), true_speed)}
        for scale, (negation, signs) in itertools.product(scales, _NEGATIONS.items()):
            steps = {"flip": flip, "swap": swap, negation: negation, "denormalize": denormalize}
            value = aee(pred * np.float32(scale) * np.array(signs, np.float32), gt)
            yield Fix(
                math.inf if math.isnan(value) else value, tuple(step for step, used in steps.items() if used), scale
            )


_NEGATIONS = {"": (1, 1), "negate": (-1, -1), "negate-u": (-1, 1), "negate-v": (1, -1)}


def _fitted_scales(speed: Array, true_speed: Array) -> list[float]:
    """The typical ratio of the speeds where there is motion, and the usual scale nearest to it, unless it is near 1."""
    moving = (true_speed >= np.median(true_speed)) & (true_speed > 0) & (speed > 0)
    scale = float(np.median(true_speed[moving].astype(float) / speed[moving])) if moving.any() else 1.0
    if 0.7 < scale < 1 / 0.7 or not 1e-9 < scale < 1e9:
        return []
    return [float(f"{scale:.3g}"), min(USUAL_SCALES, key=lambda usual: abs(math.log(scale / usual)))]


def _arguments(fix: Fix, options: Checked) -> str:
    """The options that apply `fix` on top of those given."""
    transforms, scale = [*options.get("transform", ()), *fix.transforms], options.get("scale", 1) * fix.scale
    arguments = [f"--transform {','.join(transforms)}"] if transforms else []
    return " ".join(arguments + ([f"--scale {scale:g}"] if scale != 1 or "scale" in options else []))
