"""Arrays and tensors in memory."""

from pathlib import Path

import numpy as np
from harness import Race, race
from peers import CORES, Array, dense, recipe, scored, threaded_sum
from samples import Samples

NUMBA = "a Numba kernel"


def in_parts(p: Array, g: Array) -> Race:
    parts = [(a.ravel(), b.ravel()) for a, b in zip(np.array_split(p, CORES), np.array_split(g, CORES), strict=True)]
    return scored(p, g), lambda: threaded_sum(lambda part: dense(*part), parts) / CORES


@race("`score`, a Sintel frame", "the usual NumPy recipe", 100)
def recipe_frame(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    return scored(p, g), lambda: recipe(p, g)


@race("`score`, a Sintel frame", NUMBA, 1.1)
def array_frame(samples: Samples, work: Path) -> Race:
    p, g = samples.frame()
    return scored(p, g), lambda: dense(p.ravel(), g.ravel())


@race("`score`, 64 Sintel frames", f"{NUMBA} on threads", 0.95)
def array_batch(samples: Samples, work: Path) -> Race:
    return in_parts(*(np.stack([a] * 64) for a in samples.frame()))


@race("`score`, a (1, 2, 436, 1024) tensor", "eager PyTorch", 6)
def tensor_frame(samples: Samples, work: Path) -> Race:
    import torch

    p, g = (torch.from_numpy(a).permute(2, 0, 1)[None].contiguous() for a in samples.frame())

    def eager() -> tuple[float, float]:
        e, m = torch.sum((p - g) ** 2, dim=1).sqrt(), torch.sum(g**2, dim=1).sqrt()
        return e.mean().item(), 100 * ((e > 3.0) & (e / m > 0.05)).float().mean().item()

    return scored(p, g), eager
