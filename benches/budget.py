"""What the error budget costs."""

import shutil
from pathlib import Path

import numpy as np
from harness import Race, only, race
from peers import Array, evaluated, flo, png, threaded_sum
from samples import Samples
from scipy import ndimage
from sintel import PASSES, tree

import flowscore as fs

CLASSES = "leaving", "occluded", "boundary", "fast", "rest"
KEYS = [f"{part}/{kind}_{name}" for part in PASSES for kind in ("budget", "budget_fl") for name in CLASSES]
SIZE = 436, 1024
PLAIN = "flowscore without it"


def length(flow: Array) -> Array:
    return np.sqrt(flow[..., 0] ** 2 + flow[..., 1] ** 2)


def script(work: Path, frame: str) -> Array:
    """The classes are worked out once for both passes."""
    gt, occluded = flo(work / f"gt/training/flow/{frame}.flo"), png(work / f"gt/training/occlusions/{frame}.png")
    height, width = SIZE
    gt, edges = gt.reshape(*SIZE, 2), np.zeros(SIZE, bool)
    across, down, speed = length(gt[:, 1:] - gt[:, :-1]) > 1, length(gt[1:] - gt[:-1]) > 1, length(gt)
    for side, differs in ((edges[:, 1:], across), (edges[:, :-1], across), (edges[1:], down), (edges[:-1], down)):
        side |= differs
    x, y = gt[..., 0] + np.arange(width, dtype="f"), gt[..., 1] + np.arange(height, dtype="f")[:, None]
    leaving = (x < 0) | (x > width - 1) | (y < 0) | (y > height - 1)
    masks = [leaving, occluded.reshape(SIZE) > 0, ndimage.maximum_filter(edges, 7), speed >= 40]
    labels, rows = np.select(masks, np.arange(4, dtype=np.uint8), 4).ravel(), []
    for part in PASSES:
        error = length(flo(work / f"pred/{part}/{frame}.flo").reshape(gt.shape) - gt)
        outliers = (error >= np.maximum(3, 0.05 * speed)).ravel()
        rows += [np.bincount(labels, error.ravel(), 5), 100 * np.bincount(labels[outliers], minlength=5)]
    return np.concatenate(rows) / labels.size


@race("Sintel, 196 frames, with `--budget`", PLAIN, 1 / 1.5)
def budget_cost(samples: Samples, work: Path) -> Race:
    tree(samples, work, 4)
    return evaluated(work / "pred", work / "gt", KEYS, budget=True), only(
        evaluated(work / "pred", work / "gt", ["final/aee"])
    )


@race("the same, 49 frames", "NumPy and SciPy on threads", 10)
def budget(samples: Samples, work: Path) -> Race:
    ids = tree(samples, work, 1)
    ours = evaluated(work / "pred", work / "gt", KEYS, budget=True)
    return ours, lambda: threaded_sum(lambda frame: script(work, frame), ids) / len(ids)


@race("the same, 6 runs of 98 frames", PLAIN, 1 / 1.25)
def budget_sweep(samples: Samples, work: Path) -> Race:
    tree(samples, work, 2)
    runs = [work / "pred", *(shutil.copytree(work / "pred", work / f"run{run}") for run in range(5))]
    return lambda: fs.evaluate_many(runs, work / "gt", budget=True), only(lambda: fs.evaluate_many(runs, work / "gt"))
