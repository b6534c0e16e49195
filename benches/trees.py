"""Scoring folders, through Python and through the command line."""

from __future__ import annotations

import itertools
import operator
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from harness import Call, Race, only, race
from peers import (
    CORES,
    PNG_SCRIPT,
    SCRIPT,
    Array,
    dense,
    evaluated,
    flo,
    kitti_kernel,
    png,
    sintel_kernel,
    threaded_sum,
)
from samples import Samples, flo_bytes, place, png_bytes, stretched

import flowscore as fs

COLD = "only reading them on threads (the floor)"


def folder_script(work: Path, names: list[str], run: str = "pred") -> Call:
    return lambda: threaded_sum(lambda name: dense(flo(work / run / name), flo(work / "gt" / name)), names) / len(names)


@race("300 Sintel-size `.flo` pairs", SCRIPT, 1)
def flo_folders(samples: Samples, work: Path) -> Race:
    return evaluated(work / "pred", work / "gt"), folder_script(work, samples.flo_tree(work, 300))


def from_cold(work: Path) -> Race:
    paths = [path for side in ("pred", "gt") for path in sorted((work / side).iterdir())]

    def forget() -> None:
        for path in paths:
            with open(path) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read(path: Path) -> int:
        block = bytearray(1 << 20)
        with open(path, "rb", buffering=0) as file:
            return sum(iter(lambda: file.readinto(block), 0))

    return evaluated(work / "pred", work / "gt"), only(lambda: threaded_sum(read, paths)), forget


@race("100 of them, from a cold cache", COLD, 0.9)
def flo_cold(samples: Samples, work: Path) -> Race:
    samples.flo_tree(work, 100)
    return from_cold(work)


@race("the same against PFM, whose rows start at the bottom", COLD, 0.9)
def pfm_cold(samples: Samples, work: Path) -> Race:
    for name in samples.flo_tree(work, 100):
        fs.write((work / "gt" / name).with_suffix(".pfm"), fs.read(work / "gt" / name))
        (work / "gt" / name).unlink()
    return from_cold(work)


@race("`evaluate`, one Sintel-size `.flo` pair", "NumPy and Numba", 1)
def flo_pair(samples: Samples, work: Path) -> Race:
    (name,) = samples.flo_tree(work, 1)
    pred, gt = work / "pred" / name, work / "gt" / name
    return evaluated(pred, gt), lambda: dense(flo(pred), flo(gt))


@race("`score` of `read`, one pair of 16×16", "NumPy and Numba", 1)
def small_pair(samples: Samples, work: Path) -> Race:
    (name,) = samples.small_tree(work, 1)
    pred, gt = work / "pred" / name, work / "gt" / name
    return lambda: fs.score(fs.read(pred), fs.read(gt))[:2], lambda: dense(flo(pred), flo(gt))


@race("100,000 `.flo` pairs of 16×16", SCRIPT, 2)
def small_folders(samples: Samples, work: Path) -> Race:
    return evaluated(work / "pred", work / "gt"), folder_script(work, samples.small_tree(work, 100_000))


@race("20,000 of them on two threads", "the same on one", 1.8)
def small_threads(samples: Samples, work: Path) -> Race:
    samples.small_tree(work, 20_000)
    return tuple(evaluated(work / "pred", work / "gt", threads=threads) for threads in (2, 1))


def pair_8k(samples: Samples, work: Path) -> list[Path]:
    flows = samples.dense[0].pred(), samples.dense[0].gt
    return [place(flo_bytes(stretched(flow, 4320, 7680)), work / f"{side}.flo") for side, flow in enumerate(flows)]


@race("one 8K `.flo` pair", SCRIPT, 2)
def flo_8k(samples: Samples, work: Path) -> Race:
    paths = pair_8k(samples, work)

    def share(index: int) -> tuple[float, float]:
        count = 2 * 4320 * 7680 // CORES // 2 * 2
        return dense(*(np.fromfile(path, np.float32, count, offset=12 + 4 * count * index) for path in paths))

    return evaluated(*paths), lambda: threaded_sum(share, range(CORES)) / CORES


def against_mapping(paths: list[Path]) -> Race:
    def peer() -> Array:
        sides = (np.array_split(np.asarray(np.memmap(path, np.float32, "r", 12)), CORES) for path in paths)
        return threaded_sum(lambda part: dense(*part), zip(*sides, strict=True)) / CORES

    return evaluated(*paths), peer


@race("the same", "`np.memmap` and Numba on threads", 1)
def flo_8k_mapped(samples: Samples, work: Path) -> Race:
    return against_mapping(pair_8k(samples, work))


@race("the same, just saved by OpenCV", "`np.memmap` and Numba on threads", 1)
def flo_8k_opencv(samples: Samples, work: Path) -> Race:
    paths = pair_8k(samples, work)
    for path in paths:
        cv2.writeOpticalFlow(str(path), fs.read(path))
    return against_mapping(paths)


@race("500 runs of 10 frames of 128×128", SCRIPT, 1)
def many_runs(samples: Samples, work: Path) -> Race:
    names, runs = [f"{index}.flo" for index in range(10)], [f"run{index}" for index in range(500)]
    pred, gt = (flo_bytes(flow[:128, :128]) for flow in (samples.dense[0].pred(), samples.dense[0].gt))
    for folder, name in itertools.product(["gt", *runs], names):
        place(gt if folder == "gt" else pred, work / folder / name)

    def job(name: str) -> list[tuple[float, float]]:
        truth = flo(work / "gt" / name)
        return [dense(flo(work / run / name), truth) for run in runs]

    def ours() -> list[tuple[float, float]]:
        results = fs.evaluate_many([work / run for run in runs], work / "gt")
        return [(result.metrics["aee"], result.metrics["fl_all"]) for result in results]

    return ours, lambda: threaded_sum(job, names) / len(names)


@race("Sintel, 196 frames, both passes with breakdowns", PNG_SCRIPT, 2)
def sintel(samples: Samples, work: Path) -> Race:
    """The peer reads each ground truth and mask once."""
    frames, root = [], work / "gt/training"
    ids = itertools.product(("alley_1", "bamboo_1", "cave_2", "market_2"), range(1, 50))
    files = [(*map(flo_bytes, (one.pred(), one.pred(0.2), one.gt)), one.occlusions) for one in samples.dense]
    for (scene, number), (clean, final, gt, mask) in zip(ids, itertools.cycle(files), strict=False):
        stem = f"{scene}/frame_{number:04d}"
        passes = place(clean, work / f"pred/clean/{stem}.flo"), place(final, work / f"pred/final/{stem}.flo")
        frames.append((passes, place(gt, root / f"flow/{stem}.flo"), place(mask, root / f"occlusions/{stem}.png")))

    def job(item: tuple[tuple[Path, Path], Path, Path]) -> list[tuple[float, ...]]:
        gt, mask = flo(item[1]), png(item[2])
        return [sintel_kernel(flo(pred), gt, mask) for pred in item[0]]

    def peer() -> Array:
        sums, counts = np.hsplit(threaded_sum(job, frames), 2)
        return sums / counts

    names = ("aee", "fl_all", "aee_unmatched", "aee_s0_10", "aee_s40_plus")
    keys = [f"{part}/{key}" for part in ("clean", "final") for key in names]
    return evaluated(work / "pred", work / "gt", keys, dataset="sintel"), peer


def kitti_runs(samples: Samples, work: Path, count: int, runs: int) -> Race:
    """flow_occ and flow_noc; the peer decodes each ground truth once for all runs."""
    names, folders = [f"{index:06d}_10.png" for index in range(count)], [work / f"run{run}" for run in range(runs)]
    files = [(one, [png_bytes(one.pred + np.uint16([0, 0, 9 * run])) for run in range(runs)]) for one in samples.sparse]
    for name, (frame, predictions) in zip(names, itertools.cycle(files), strict=False):
        place(frame.occ, work / "gt/training/flow_occ" / name)
        place(frame.noc, work / "gt/training/flow_noc" / name)
        for folder, prediction in zip(folders, predictions, strict=True):
            place(prediction, folder / name)

    def job(name: str) -> list[tuple[float, ...]]:
        occ, noc = (png(work / "gt/training" / kind / name) for kind in ("flow_occ", "flow_noc"))
        return [kitti_kernel(pred, occ) + kitti_kernel(pred, noc) for pred in (png(run / name) for run in folders)]

    def ours() -> list[tuple[float, ...]]:
        figures = operator.itemgetter("aee", "fl_all_per_image", "aee_noc")
        return [figures(result.metrics) for result in fs.evaluate_many(folders, work / "gt", dataset="kitti2015")]

    return ours, lambda: threaded_sum(job, names)[:, :3] / count


@race("KITTI 2015, 100 frames", PNG_SCRIPT, 3)
def kitti(samples: Samples, work: Path) -> Race:
    return kitti_runs(samples, work, 100, 1)


@race("KITTI 2015, 8 runs of 30 frames", PNG_SCRIPT, 2.2)
def kitti_sweep(samples: Samples, work: Path) -> Race:
    return kitti_runs(samples, work, 30, 8)


@race("the KITTI job on two threads", "the same on one", 1.8)
def kitti_threads(samples: Samples, work: Path) -> Race:
    kitti_runs(samples, work, 60, 1)
    return tuple(evaluated(work / "run0", work / "gt", dataset="kitti2015", threads=threads) for threads in (2, 1))


@race("Middlebury, 8 frames with angles and percentiles", "NumPy on threads", 2)
def middlebury(samples: Samples, work: Path) -> Race:
    names = [f"Scene{index}/flow10.flo" for index in range(8)]
    for name, frame in zip(names, itertools.cycle(samples.dense), strict=False):
        place(flo_bytes(stretched(frame.pred(), 480, 640)), work / "pred" / name)
        place(flo_bytes(stretched(frame.gt, 480, 640)), work / "other-gt-flow" / name)

    def job(name: str) -> list[float]:
        p, g = (flo(work / side / name).view(np.complex64) for side in ("pred", "other-gt-flow"))
        e, product = np.abs(p - g), p * g.conj()
        angle = np.degrees(np.arctan2(np.hypot(e, product.imag), product.real + 1))
        return [
            e.mean(),
            angle.mean(),
            e.std(),
            100 * np.mean(e > 0.5),
            *np.percentile(e, [50, 75, 95], method="inverted_cdf"),
        ]

    keys = "aee", "aae", "ee_sd", "r0_5", "a50", "a75", "a95"
    return evaluated(work / "pred", work / "other-gt-flow", keys), lambda: threaded_sum(job, names) / len(names)


@race("the whole `flowscore score` command on one pair", '`python -c "import numpy"`', 1)
def cli_start(samples: Samples, work: Path) -> Race:
    (name,) = samples.flo_tree(work, 1)
    program = Path(sys.executable).with_name("flowscore")

    def run(*command: str | Path) -> int:
        return subprocess.run(command, check=True, capture_output=True).returncode

    return lambda: run(program, "score", work / "pred" / name, "--gt", work / "gt" / name), lambda: run(
        sys.executable, "-c", "import numpy"
    )
