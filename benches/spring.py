"""Full-size Spring frames, written as Spring's own tools write them."""

import math
import os
from pathlib import Path

import h5py
import numpy as np
from harness import Race, limit, race
from peers import Array, F, evaluated, jit, threaded_sum
from samples import Samples, stretched
from scale import peak_megabytes

KEYS = "aee", "bad_1px", "fl_all", "wauc"
FRAMES = 4


def tree(samples: Samples, work: Path) -> list[tuple[Path, Path]]:
    """Float16 ground truth and float32 predictions; two different frames, each twice."""
    pairs = []
    for index in range(FRAMES):
        pairs.append([work / f"{side}/0001/flow_FW_left/flow_FW_left_{index + 1:04d}.flo5" for side in ("pred", "gt")])
        frame = samples.dense[index % 2]
        flows = stretched(frame.pred(), 1080, 1920), stretched(frame.gt, 2160, 3840).astype(np.float16)
        for side, (path, flow) in enumerate(zip(pairs[-1], flows, strict=True)):
            path.parent.mkdir(parents=True, exist_ok=True)
            if index >= 2:
                os.link(pairs[index - 2][side], path)
                continue
            with h5py.File(path, "w") as file:
                file.create_dataset("flow", data=flow, compression="gzip", compression_opts=5)
    return pairs


def load(path: Path) -> Array:
    with h5py.File(path) as file:
        return file["flow"][()]


@jit
def with_numba(pred: Array, gt: Array, widened: Array) -> tuple[float, ...]:
    """Numba has no float16, so `gt` holds its bits and `widened` every value."""
    total, above, outliers, wauc = 0.0, 0, 0, 0.0
    for y in range(pred.shape[0]):
        for x in range(pred.shape[1]):
            nearest, longest = F(1e30), F(0)
            for corner in range(4):
                row, column = 2 * y + corner // 2, 2 * x + corner % 2
                u, v = widened[gt[row, column, 0]], widened[gt[row, column, 1]]
                du, dv = pred[y, x, 0] - u, pred[y, x, 1] - v
                nearest, longest = min(nearest, du * du + dv * dv), max(longest, u * u + v * v)
            e = math.sqrt(nearest)
            passed = 101 - min(max(math.ceil(20 * e), 1), 101)
            total, above, wauc = total + e, above + (e > 1), wauc + passed * (passed + 1) / 10100
            outliers += (e > 3) & (e > F(0.05) * math.sqrt(longest))
    return total, 100.0 * above, 100.0 * outliers, 100 * wauc, pred.size / 2


@race("Spring, 4 frames", "h5py and Numba on threads", 2)
def spring(samples: Samples, work: Path) -> Race:
    pairs, widened = tree(samples, work), np.arange(2**16, dtype=np.uint16).view(np.float16).astype(F)

    def peer() -> Array:
        sums = threaded_sum(lambda pair: with_numba(load(pair[0]), load(pair[1]).view(np.uint16), widened), pairs)
        return sums[:-1] / sums[-1]

    return evaluated(work / "pred", work / "gt", KEYS), peer


@limit("peak memory, Spring on two threads", 300, "MB")
def spring_memory(samples: Samples, work: Path) -> float:
    tree(samples, work)
    return peak_megabytes("score", work / "pred", "--gt", work / "gt", "--threads", 2)[0]
