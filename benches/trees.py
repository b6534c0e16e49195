"""Scoring folders, through Python and through the command line."""

import itertools
import operator
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import Call, Race, race
from peers import (
    PNG_SCRIPT,
    SCRIPT,
    dense,
    evaluated,
    flo,
    kitti_kernel,
    png,
    threaded_sum,
)
from samples import Samples, place, png_bytes

import flowscore as fs


def folder_script(work: Path, names: list[str], run: str = "pred") -> Call:
    return lambda: threaded_sum(lambda name: dense(flo(work / run / name), flo(work / "gt" / name)), names) / len(names)


@race("300 Sintel-size `.flo` pairs", SCRIPT, 1)
def flo_folders(samples: Samples, work: Path) -> Race:
    return evaluated(work / "pred", work / "gt"), folder_script(work, samples.flo_tree(work, 300))


@race("100,000 `.flo` pairs of 16×16", SCRIPT, 2)
def small_folders(samples: Samples, work: Path) -> Race:
    return evaluated(work / "pred", work / "gt"), folder_script(work, samples.small_tree(work, 100_000))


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


@race("the whole `flowscore score` command on one pair", '`python -c "import numpy"`', 1)
def cli_start(samples: Samples, work: Path) -> Race:
    (name,) = samples.flo_tree(work, 1)
    program = Path(sys.executable).with_name("flowscore")

    def run(*command: str | Path) -> int:
        return subprocess.run(command, check=True, capture_output=True).returncode

    return lambda: run(program, "score", work / "pred" / name, "--gt", work / "gt" / name), lambda: run(
        sys.executable, "-c", "import numpy"
    )
