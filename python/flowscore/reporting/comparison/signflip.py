"""The paired sign-flip test, the confidence interval that inverts it, and Holm's correction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowscore._util.arrays import Array

LEVEL = 0.05
FEWEST_UNITS = 6
"""With five units, the smallest possible p-value is 2 / 32, which is above `LEVEL`."""
RESAMPLES = 20_000
_BLOCK = 1 << 20


class Outcome(NamedTuple):
    p_value: float
    low: float
    high: float


def sign_flip(differences: Sequence[float], weights: Sequence[float], seed: int, resamples: int = RESAMPLES) -> Outcome:
    """Tests whether `sum(differences) / sum(weights)` is zero, if each unit's difference could have had either sign.

    The test is two-sided. It is exact where `resamples` covers every choice of signs.

    The interval holds each shift d that the same test of `differences - d * weights` would not reject. A choice of
    signs is at least as extreme as the data just when d lies between the ratio of the flipped units and that of the
    others, so the interval's ends are order statistics of those ratios, and no search is needed.
    """
    units = np.column_stack([differences, weights])
    flipped = np.concatenate([flips @ units for flips in _flips(len(units), seed, resamples)])
    total = units.sum(axis=0)
    kept = total - flipped
    rounding = 1e-12 * np.abs(units[:, 0]).sum()
    p_value = np.mean(np.abs(kept[:, 0] - flipped[:, 0]) >= abs(total[0]) - rounding)
    # Flipping none or all is as extreme as the data for every shift. Weights are counts, so their sums are exact.
    mixed = (flipped[:, 1] > 0) & (kept[:, 1] > 0)
    ratios = [side[mixed, 0] / side[mixed, 1] for side in (flipped, kept)]
    rank = int(LEVEL * len(flipped)) - np.count_nonzero(~mixed)
    if rank < 0:
        return Outcome(float(p_value), -np.inf, np.inf)
    low, high = np.partition(np.minimum(*ratios), rank)[rank], -np.partition(-np.maximum(*ratios), rank)[rank]
    return Outcome(float(p_value), float(low), float(high))


def _flips(units: int, seed: int, resamples: int) -> Iterator[Array]:
    """Blocks of rows in which 1 flips a unit. The first row flips none."""
    if 2 ** (units - 1) <= resamples:
        # A choice and its opposite are equally extreme, so the last unit need never be flipped.
        yield (np.arange(2 ** (units - 1))[:, None] >> np.arange(units)) & 1
        return
    yield np.zeros((1, units))
    random = np.random.RandomState(seed)  # Its stream is frozen, unlike that of default_rng.
    step, width = max(1, _BLOCK // units), -(-units // 8)
    for done in range(1, resamples, step):
        packed = np.frombuffer(random.bytes(min(step, resamples - done) * width), np.uint8)
        yield np.unpackbits(packed.reshape(-1, width), axis=1, count=units).astype(np.float64)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values that may be held against `LEVEL` with at most that chance of any false winner among them all."""
    adjusted, floor = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
