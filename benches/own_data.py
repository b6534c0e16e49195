"""People's own data: a described dataset with masks, regions and thresholds, and flow in HDF5 files."""

import itertools
import math
from pathlib import Path

import cv2
import h5py
import numpy as np
from harness import Race, limit, race
from peers import PNG_SCRIPT, Array, F, dense, evaluated, flo, jit, png, threaded_sum
from samples import Samples, flo_bytes, libpng_bytes, place
from scale import whole

FRAMES = 200
DESCRIPTION = """
name = "lab"
gt_pattern = "{scene}/flow/{frame}.flo"
valid = "{scene}/valid/{frame}.png"
thresholds = [0.25, 0.5, 2]
regions = { hidden = "{scene}/hidden/{frame}.png", fast = "{scene}/fast/{frame}.png" }
"""
KEYS = [
    *("aee", "fl_all", "bad_0.25px", "bad_0.5px", "bad_2px"),
    *(f"{key}_{region}" for region in ("hidden", "fast") for key in ("aee", "fl_all", "bad_1px")),
]


@jit
def kernel(p: Array, g: Array, valid: Array, a: Array, b: Array) -> tuple[float, ...]:
    total = in_a = in_b = F(0)
    n = out = bad0 = bad1 = bad2 = n_a = out_a = bad_a = n_b = out_b = bad_b = np.int32(0)
    for i in range(valid.size):
        du, dv = p[2 * i] - g[2 * i], p[2 * i + 1] - g[2 * i + 1]
        known, is_a, is_b = valid[i] > 0, a[i] > 0, b[i] > 0
        e = math.sqrt(du * du + dv * dv) if known else F(0)
        m = math.sqrt(g[2 * i] * g[2 * i] + g[2 * i + 1] * g[2 * i + 1])
        outlier, bad = (e >= F(3)) & (e >= F(0.05) * m), e > F(1)
        total += e
        in_a += e if is_a else F(0)
        in_b += e if is_b else F(0)
        n, out = np.int32(n + known), np.int32(out + outlier)
        bad0, bad1, bad2 = np.int32(bad0 + (e > F(0.25))), np.int32(bad1 + (e > F(0.5))), np.int32(bad2 + (e > F(2)))
        n_a, out_a, bad_a = (
            np.int32(n_a + (known & is_a)),
            np.int32(out_a + (outlier & is_a)),
            np.int32(bad_a + (bad & is_a)),
        )
        n_b, out_b, bad_b = (
            np.int32(n_b + (known & is_b)),
            np.int32(out_b + (outlier & is_b)),
            np.int32(bad_b + (bad & is_b)),
        )
    return total, out, bad0, bad1, bad2, in_a, out_a, bad_a, in_b, out_b, bad_b, n, n_a, n_b


def lab(samples: Samples, work: Path) -> list[tuple[str, str]]:
    """Pixels are valid where their flow stays in the frame. The regions are the occluded and the faster pixels."""
    masks = []
    for frame in samples.dense:
        height, width, _ = frame.gt.shape
        target = frame.gt + np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
        inside, speed = ((target >= 0) & (target < (width, height))).all(axis=-1), cv2.magnitude(*cv2.split(frame.gt))
        valid, fast = (libpng_bytes(flags * np.uint8(255)) for flags in (inside, speed > np.median(speed)))
        masks.append({"valid": valid, "hidden": frame.occlusions, "fast": fast})
    names = [(f"scene{index // 50}", f"{index:04d}") for index in range(FRAMES)]
    for (scene, frame), (pred, gt), own in zip(names, samples.flo_pairs(), itertools.cycle(masks), strict=False):
        place(pred, work / f"pred/{scene}/{frame}.flo")
        place(gt, work / f"gt/{scene}/flow/{frame}.flo")
        for kind, data in own.items():
            place(data, work / f"gt/{scene}/{kind}/{frame}.png")
    (work / "gt/flowscore.toml").write_text(DESCRIPTION)
    return names


@race(f"{FRAMES} Sintel-size frames with a mask, two regions and three thresholds", PNG_SCRIPT, 2)
def described(samples: Samples, work: Path) -> Race:
    names = lab(samples, work)

    def job(name: tuple[str, str]) -> tuple[float, ...]:
        scene, frame = name
        masks = (png(work / f"gt/{scene}/{kind}/{frame}.png") for kind in ("valid", "hidden", "fast"))
        return kernel(flo(work / f"pred/{scene}/{frame}.flo"), flo(work / f"gt/{scene}/flow/{frame}.flo"), *masks)

    def peer() -> Array:
        sums = threaded_sum(job, names)
        return sums[:11] / np.repeat(sums[11:], (5, 3, 3)) * [1 if key.startswith("aee") else 100 for key in KEYS]

    return evaluated(work / "pred", work / "gt", KEYS), peer


@limit("peak memory, the race `described`", 150, "MB")
def described_memory(samples: Samples, work: Path) -> float:
    lab(samples, work)
    return whole(work)


@race("100 Sintel-size frames, with u and v in HDF5 files", "h5py and Numba on threads", 1)
def hdf5_planes(samples: Samples, work: Path) -> Race:
    (work / "gt").mkdir()
    for number, frame in zip(range(100), itertools.cycle(samples.dense), strict=False):
        place(flo_bytes(frame.pred()), work / f"pred/{number}.flo")
        with h5py.File(work / f"gt/{number}.h5", "w") as file:
            file["u"], file["v"] = frame.gt[..., 0], frame.gt[..., 1]

    def job(number: int) -> tuple[float, float]:
        with h5py.File(work / f"gt/{number}.h5") as file:
            planes = file["u"][()], file["v"][()]
        return dense(flo(work / f"pred/{number}.flo"), cv2.merge(planes).ravel())

    return evaluated(work / "pred", work / "gt", gt_array="u,v"), lambda: threaded_sum(job, range(100)) / 100
