"""Arrays and tensors in memory."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np
from harness import Race, limit, race, time_both
from peers import CORES, Array, F, dense, jit, recipe, scored, threaded_sum, tuned_numpy
from samples import Samples, stretched

import flowscore as fs
from flowscore import _native

NUMBA = "a Numba kernel"


@jit
def strided(p: Array, g: Array) -> tuple[float, float]:
    """For any layout, in the order of the indices."""
    total, outliers = 0.0, 0
    for y in range(p.shape[0]):
        for x in range(p.shape[1]):
            du, dv = p[y, x, 0] - g[y, x, 0], p[y, x, 1] - g[y, x, 1]
            e, m = math.sqrt(du * du + dv * dv), math.sqrt(g[y, x, 0] * g[y, x, 0] + g[y, x, 1] * g[y, x, 1])
            total += e
            outliers += (e >= F(3)) & (e >= F(0.05) * m)
    return 2 * total / p.size, 200 * outliers / p.size


@jit
def masked(p: Array, g: Array, valid: Array) -> tuple[float, float]:
    total, outliers, count = 0.0, 0, 0
    for i in range(valid.size):
        du, dv = p[2 * i] - g[2 * i], p[2 * i + 1] - g[2 * i + 1]
        e, m = math.sqrt(du * du + dv * dv), math.sqrt(g[2 * i] * g[2 * i] + g[2 * i + 1] * g[2 * i + 1])
        total += e if valid[i] else F(0)
        outliers += valid[i] & (e >= F(3)) & (e >= F(0.05) * m)
        count += valid[i]
    return total / count, 100 * outliers / count


@jit
def lengths(p: Array, g: Array) -> Array:
    out = np.empty(p.size // 2, F)
    for i in range(out.size):
        du, dv = p[2 * i] - g[2 * i], p[2 * i + 1] - g[2 * i + 1]
        out[i] = math.sqrt(du * du + dv * dv)
    return out


def in_parts(p: Array, g: Array) -> Race:
    parts = [(a.ravel(), b.ravel()) for a, b in zip(np.array_split(p, CORES), np.array_split(g, CORES), strict=True)]
    return scored(p, g), lambda: threaded_sum(lambda part: dense(*part), parts) / CORES


@race("`score`, a Sintel frame", "the usual NumPy recipe", 100)
def recipe_frame(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    return scored(p, g), lambda: recipe(p, g)


@race("`score`, 64×64", "tuned NumPy", 2)
def array_small(samples: Samples, work: Path) -> Race:
    p, g = (a[:64, :64].copy() for a in samples.frame())
    return scored(p, g), lambda: tuned_numpy(p, g)


@race("`score`, a Sintel frame", NUMBA, 1.1)
def array_frame(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    return scored(p, g), lambda: dense(p.ravel(), g.ravel())


@race("the same, channels first and cropped out of its padding", f"{NUMBA} on a plain copy", 1.1)
def array_unpadded(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    view = np.pad(p.transpose(2, 0, 1), ((0, 0), (2, 2), (0, 0))).copy()[:, 2:-2]
    return scored(view, g.transpose(2, 0, 1).copy()), lambda: dense(p.ravel(), g.ravel())


@race("the same, held to AVX2", f"{NUMBA}, which keeps AVX-512", 1)
def array_avx2(samples: Samples, work: Path) -> Race:
    _native.use_simd("avx2")
    return array_frame(samples, work)


@race("the same, with a mask", NUMBA, 1)
def array_masked(samples: Samples, work: Path) -> Race:
    (p, g), valid = samples.frame(), np.random.default_rng(0).random((436, 1024)) < 0.3
    return scored(p, g, valid), lambda: masked(p.ravel(), g.ravel(), valid.ravel())


@race("the same, float16", f"widening with OpenCV, then {NUMBA}", 1)
def array_float16(samples: Samples, work: Path) -> Race:
    p, g = (a.astype(np.float16) for a in samples.frame())
    return scored(p, g), lambda: dense(*(cv2.add(a, 0, dtype=cv2.CV_32F).ravel() for a in (p, g)))


@race("the same, float64", NUMBA, 1)
def array_float64(samples: Samples, work: Path) -> Race:
    p, g = (a.astype(float) for a in samples.frame())
    return scored(p, g), lambda: dense(p.ravel(), g.ravel())


@race("`score`, a view 1019 wide", NUMBA, 1)
def array_odd_width(samples: Samples, work: Path) -> Race:
    p, g = (a[1:, 2:-3] for a in samples.frame())
    return scored(p, g), lambda: strided(p, g)


@race("`score`, a mirrored view", NUMBA, 1)
def array_mirrored(samples: Samples, work: Path) -> Race:
    p, g = (a[:, ::-1] for a in samples.frame())
    return scored(p, g), lambda: strided(p, g)


@race("`score`, a transposed view", NUMBA, 1)
def array_transposed(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    p = p.swapaxes(0, 1).copy().swapaxes(0, 1)
    return scored(p, g), lambda: strided(p, g)


@race("`score`, 64 Sintel frames", f"{NUMBA} on threads", 0.95)
def array_batch(samples: Samples, work: Path) -> Race:
    return in_parts(*(np.stack([a] * 64) for a in samples.frame()))


@race("`score`, one 8K frame", f"{NUMBA} on threads", 0.95)
def array_8k(samples: Samples, work: Path) -> Race:
    return in_parts(*(stretched(a, 4320, 7680) for a in samples.frame()))


@race("`epe_map`, a Sintel frame", NUMBA, 1)
def error_map(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    return lambda: fs.epe_map(p, g), lambda: lengths(p.ravel(), g.ravel())


@race("the same, held to AVX2", f"{NUMBA}, which keeps AVX-512", 1)
def error_map_avx2(samples: Samples, work: Path) -> Race:
    _native.use_simd("avx2")
    return error_map(samples, work)


def tensors(samples: Samples, batch: int) -> Race:
    import torch

    p, g = (torch.from_numpy(a).permute(2, 0, 1).repeat(batch, 1, 1, 1).contiguous() for a in samples.frame())

    def eager() -> tuple[float, float]:
        e, m = torch.sum((p - g) ** 2, dim=1).sqrt(), torch.sum(g**2, dim=1).sqrt()
        return e.mean().item(), 100 * ((e > 3.0) & (e / m > 0.05)).float().mean().item()

    return scored(p, g), eager


@race("`score`, a (1, 2, 436, 1024) tensor", "eager PyTorch", 6)
def tensor_frame(samples: Samples, work: Path) -> Race:
    return tensors(samples, 1)


@race("`score`, a (16, 2, 436, 1024) tensor", "eager PyTorch", 25)
def tensor_batch(samples: Samples, work: Path) -> Race:
    return tensors(samples, 16)


@limit("`Accumulator.update` of a 64×64 tensor with its id, over `score`", 3, "times")
def accumulator_update(samples: Samples, work: Path) -> float:
    import torch

    p, g = (torch.from_numpy(a[:64, :64]).permute(2, 0, 1)[None].contiguous() for a in samples.frame())
    accumulator, ids = fs.Accumulator("kitti2015"), ["000007_10.png"]
    ratios = time_both("accumulator_update", lambda: fs.score(p, g), lambda: accumulator.update(p, g, ids=ids))[2]
    return ratios[len(ratios) // 2]
