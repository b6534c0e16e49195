"""The best scripts that a user could assemble from NumPy, Numba, OpenCV and threads."""

import math
import operator
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numba
import numpy as np
from harness import Call

import flowscore
from flowscore import _native

CORES = _native.cores()
F = np.float32
Array = np.ndarray
jit = numba.njit(fastmath=True, nogil=True, error_model="numpy")
SCRIPT = "NumPy and Numba on threads"
PNG_SCRIPT = "OpenCV and Numba on threads"


@jit
def dense(p: Array, g: Array) -> tuple[float, float]:
    total, outliers = 0.0, 0
    for i in range(p.size // 2):
        du, dv = p[2 * i] - g[2 * i], p[2 * i + 1] - g[2 * i + 1]
        e = math.sqrt(du * du + dv * dv)
        m = math.sqrt(g[2 * i] * g[2 * i] + g[2 * i + 1] * g[2 * i + 1])
        total += e
        outliers += (e >= F(3)) & (e >= F(0.05) * m)
    return total / (p.size // 2), 100 * outliers / (p.size // 2)


@jit
def sintel_kernel(p: Array, g: Array, occluded: Array) -> tuple[float, ...]:
    total = hidden = slow = fast = 0.0
    outliers = n_hidden = n_slow = n_fast = 0
    for i in range(occluded.size):
        du, dv = p[2 * i] - g[2 * i], p[2 * i + 1] - g[2 * i + 1]
        e = math.sqrt(du * du + dv * dv)
        m = math.sqrt(g[2 * i] * g[2 * i] + g[2 * i + 1] * g[2 * i + 1])
        total += e
        hidden += e if occluded[i] else F(0)
        slow += e if m < F(10) else F(0)
        fast += e if m >= F(40) else F(0)
        outliers += (e >= F(3)) & (e >= F(0.05) * m)
        n_hidden += occluded[i] > 0
        n_slow += m < F(10)
        n_fast += m >= F(40)
    return total, 100 * outliers, hidden, slow, fast, occluded.size, occluded.size, n_hidden, n_slow, n_fast


@jit
def kitti_kernel(p: Array, g: Array) -> tuple[float, float]:
    total, outliers, count = 0.0, 0, 0
    for i in range(g.size // 3):
        known = g[3 * i] > 0
        gu, gv = F(g[3 * i + 2]) - F(32768), F(g[3 * i + 1]) - F(32768)
        du, dv = F(p[3 * i + 2]) - F(g[3 * i + 2]), F(p[3 * i + 1]) - F(g[3 * i + 1])
        e, m = math.sqrt(du * du + dv * dv), math.sqrt(gu * gu + gv * gv)
        total += e if known else F(0)
        outliers += known & (e > F(192)) & (e > F(0.05) * m)
        count += known
    return total / 64 / count, 100 * outliers / count


def recipe(p: Array, g: Array) -> tuple[float, float]:
    """AEE and Fl-all as most papers' NumPy code computes them."""
    aee = np.mean(np.sqrt(np.sum((p - g) ** 2, axis=-1)))
    e = np.sqrt(np.sum((p - g) ** 2, axis=-1))
    return aee, 100 * (1 - np.mean((e < 3) | (e < 0.05 * np.linalg.norm(g, axis=-1))))


def flo(path: Path) -> Array:
    return np.fromfile(path, F, offset=12)


def png(path: Path) -> Array:
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED).ravel()


def threaded_sum(job: Callable[[Any], Any], items: Iterable[Any], threads: int = CORES) -> Array:
    with ThreadPoolExecutor(threads) as pool:
        return np.sum(list(pool.map(job, items)), axis=0)


def scored(p: Any, g: Any, valid: Any = None) -> Call:
    return lambda: flowscore.score(p, g, valid)[:2]


def evaluated(pred: Path, gt: Path, keys: Iterable[str] = ("aee", "fl_all"), **options: Any) -> Call:
    return lambda: operator.itemgetter(*keys)(flowscore.evaluate(pred, gt, **options).metrics)
