"""Looking for the mix-up of conventions that would explain a bad score. Nothing here changes a score."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore._util.text import argument, count
from flowscore.metrics import aee
from flowscore.settings import Settings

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


class Sample(NamedTuple):
    """Some pixels of a frame."""

    pred: Array
    """The sampled rows, then those that a flip would put in their place."""
    gt: Array
    known: Array
    size: tuple[int, int]


def explain(
    pairs: Iterable[Sequence[Array]], run_aee: float, zero_aee: float, settings: Settings, truth_is_right: bool
) -> list[str]:
    """Hints for a run, from a few of its (prediction, ground truth) pairs, its AEE, and that of zero flow."""
    samples = [sample for sample in itertools.starmap(_sample, pairs) if len(sample.gt)]
    if samples:
        pred, gt = _transformed(samples, ()), np.concatenate([sample.gt for sample in samples])
        best, now = min(_fixes(samples, gt), key=lambda fix: fix.merit), aee(pred, gt)
        size = np.concatenate(
            [np.broadcast_to(np.array(sample.size, np.float32), sample.gt.shape) for sample in samples]
        )
        sampled = f"on {count(len(samples), 'sampled frame')}"
        if not truth_is_right and np.abs(gt).max() <= 2 and (hint := _units(pred, gt, size, best, settings)):
            return [f"the ground truth looks wrong, not the prediction: {hint} ({sampled})"]
        if _is_plausible(best.aee, gt, size) and best.aee <= WORTH_TELLING * now and best.aee < now:
            gain = f"would give an AEE of about {best.aee:.3f} instead of {now:.3f} ({sampled})"
            given = _arguments(best, settings)
            # Programs read the flags at the start of a hint.
            flags = " ".join(f"--{name} {value}" for name, value in given.items())
            verdict = "so the prediction looks to have another convention"
            return [f"{flags} {gain}, {verdict}; in Python, pass {argument(**given)}"]
    if run_aee < 0.95 * zero_aee:
        return []
    tried = ", and no change of scale, sign, order or direction of rows fits" if samples else ""
    return [f"this is no better than predicting zero flow (pooled AEE {run_aee:.3f} against {zero_aee:.3f}){tried}"]


def _is_plausible(value: float, gt: Array, size: Array) -> bool:
    """Shrinking any wild prediction toward zero helps too, so a fix must also beat zero flow clearly."""
    most = max(PLAUSIBLE_AEE, PLAUSIBLE_SHARE * float(size[:, 0].max()))
    return value <= min(most, WORTH_TELLING * aee(np.zeros_like(gt), gt))


def _units(pred: Array, gt: Array, size: Array, best: Fix, settings: Settings) -> str | None:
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
    u, v = factors[name][0] * (settings.gt_scale or 1)
    option = f", as `gt_scale=({u:.4g}, {v:.4g})` does," if (factors[name] == factors[name][0]).all() else ""
    gain = f"would give an AEE of about {values[name]:.3f}"
    return f"it seems to be in normalised units, and multiplying {name}{option} {gain}"


def _sample(pred: Array, gt: Array) -> Sample:
    height, width, _ = pred.shape
    step = max(1, math.isqrt(height * width // SAMPLED_PIXELS))
    rows = np.arange(0, height, step)
    pred, gt = pred[np.r_[rows, height - 1 - rows[::-1]], ::step], gt[::step, ::step]
    known = ~np.isnan(gt + pred[: len(rows)] + pred[: len(rows) - 1 : -1]).any(axis=-1)
    return Sample(pred, gt[known], known, (width, height))


def _transformed(samples: list[Sample], steps: Sequence[str]) -> Array:
    steps = Settings.of({"transform": steps}).transform
    return np.concatenate(
        [_native.transformed(one.pred, steps, *one.size)[: len(one.known)][one.known] for one in samples]
    )


def _fixes(samples: list[Sample], gt: Array) -> Iterator[Fix]:
    true_speed = np.hypot(*gt.T)
    for flip, swap, denormalize in itertools.product(("", "flip"), ("", "swap"), ("", "denormalize")):
        scales: set[float] = set()
        for negation in ("", "negate", "negate-u", "negate-v"):
            pred = _transformed(samples, steps := tuple(filter(None, (flip, swap, negation, denormalize))))
            scales = scales or {1.0, *_fitted_scales(np.hypot(*pred.T), true_speed)}
            for scale in scales:
                value = aee(pred * np.float32(scale), gt)
                yield Fix(math.inf if math.isnan(value) else value, steps, scale)


def _fitted_scales(speed: Array, true_speed: Array) -> list[float]:
    """The typical ratio of the speeds where there is motion, and the usual scale nearest to it, unless it is near 1."""
    moving = (true_speed >= np.median(true_speed)) & (true_speed > 0) & (speed > 0)
    scale = float(np.median(true_speed[moving].astype(float) / speed[moving])) if moving.any() else 1.0
    if 0.7 < scale < 1 / 0.7 or not 1e-9 < scale < 1e9:
        return []
    return [float(f"{scale:.3g}"), min(USUAL_SCALES, key=lambda usual: abs(math.log(scale / usual)))]


def _arguments(fix: Fix, settings: Settings) -> dict[str, str | float]:
    """The options that apply `fix` on top of those given."""
    transforms, scale = [*settings.transform, *fix.transforms], (settings.scale or 1) * fix.scale
    given: dict[str, str | float] = {"transform": ",".join(transforms)} if transforms else {}
    rounded = float(f"{scale:g}")
    return given | (
        {"scale": int(rounded) if rounded.is_integer() else rounded} if scale != 1 or settings.scale else {}
    )
