"""Scoring with the options that change predictions."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness import Race, race
from peers import PNG_SCRIPT, SCRIPT, Array, F, dense, evaluated, flo, jit, threaded_sum
from samples import Samples, flo_bytes, place, stretched

HEIGHT, WIDTH, FRAMES = 431, 1021, 60


def changed(
    samples: Samples, work: Path, spoil: Callable[[Array], Array], mend: Callable[[Array], Array], **options: Any
) -> Race:
    """Predictions are saved as `spoil` leaves them. The peer applies `mend`, and flowscore `options`."""
    frames = [[stretched(flow, HEIGHT, WIDTH) for flow in (one.pred(), one.gt)] for one in samples.dense]
    files, shape = [(flo_bytes(spoil(pred)), flo_bytes(gt)) for pred, gt in frames], spoil(frames[0][0]).shape
    for index in range(FRAMES):
        for side, data in zip(("pred", "gt"), files[index % len(files)], strict=True):
            place(data, work / side / f"{index}.flo")

    def job(index: int) -> tuple[float, float]:
        return dense(mend(flo(work / f"pred/{index}.flo").reshape(shape)).ravel(), flo(work / f"gt/{index}.flo"))

    return evaluated(work / "pred", work / "gt", **options), lambda: threaded_sum(job, range(FRAMES)) / FRAMES


@race("60 `.flo` pairs of 1021×431, with `--scale`", SCRIPT, 1)
def scaled(samples: Samples, work: Path) -> Race:
    return changed(samples, work, lambda flow: flow / 20, lambda flow: np.multiply(flow, 20, out=flow), scale=20)


@race("the same with `--unpad`", SCRIPT, 1)
def unpadded(samples: Samples, work: Path) -> Race:
    padding = (0, 1), (1, 2), (0, 0)
    return changed(samples, work, lambda flow: np.pad(flow, padding), lambda flow: flow[:-1, 1:-2], unpad="center")


@race("the same with `--resize`, from half the size", PNG_SCRIPT, 1)
def resized(samples: Samples, work: Path) -> Race:
    factors = np.tile(F([WIDTH / 510, HEIGHT / 215]), (510, 1))

    def mend(flow: Array) -> Array:
        return stretched(np.multiply(flow, factors, out=flow), HEIGHT, WIDTH)

    return changed(samples, work, lambda flow: cv2.resize(flow, (510, 215)) / factors, mend, resize=True)


@jit
def fill_rows(flow: Array) -> Array:
    """For rows that each have a value, with 1e10 in their holes."""
    for row in flow:
        last = -1
        for x in range(len(row)):
            if row[x, 0] < 1e9:
                left = x if last < 0 else last
                for gap in range(last + 1, x):
                    row[gap, 0], row[gap, 1] = min(row[left, 0], row[x, 0]), min(row[left, 1], row[x, 1])
                last = x
        for gap in range(last + 1, len(row)):
            row[gap, 0], row[gap, 1] = row[last, 0], row[last, 1]
    return flow


@race("the same with `--holes fill`, and 30 % scattered holes", SCRIPT, 1)
def filled(samples: Samples, work: Path) -> Race:
    holes = np.random.default_rng(0).random((HEIGHT, WIDTH, 1)) < 0.3
    return changed(samples, work, lambda flow: np.where(holes, F(1e10), flow), fill_rows, holes="fill")
