"""Sintel with its breakdowns: on a local disk, and on storage where every request waits."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import CLEANUP, Call, Race, Unavailable, only, race
from peers import CORES, PNG_SCRIPT, Array, F, evaluated, flo, png, sintel_kernel, threaded_sum
from samples import Samples, flo_bytes, place

import flowscore as fs

SCENES = "alley_1", "bamboo_1", "cave_2", "market_2"
PASSES = "clean", "final"
KEYS = [f"{part}/{key}" for part in PASSES for key in ("aee", "fl_all", "aee_unmatched", "aee_s0_10", "aee_s40_plus")]
READING = "only reading the files (the floor)"
WAITING_THREADS = 32
WAITING_SCRIPT = f"OpenCV and Numba on {WAITING_THREADS} threads"


def tree(samples: Samples, work: Path, scenes: int) -> list[str]:
    ids = [f"{scene}/frame_{number:04d}" for scene in SCENES[:scenes] for number in range(1, 50)]
    files = [(*map(flo_bytes, (one.pred(), one.pred(0.2), one.gt)), one.occlusions) for one in samples.dense]
    places = "pred/clean/{}.flo", "pred/final/{}.flo", "gt/training/flow/{}.flo", "gt/training/occlusions/{}.png"
    for frame, contents in zip(ids, itertools.cycle(files), strict=False):
        for path, data in zip(places, contents, strict=True):
            place(data, work / path.format(frame))
    return ids


def script(gt: Path, ids: list[str], prediction: Callable[[str], Array], threads: int = CORES) -> Array:
    """It reads each ground truth and mask once."""

    def job(frame: str) -> list[tuple[float, ...]]:
        truth, mask = flo(gt / f"training/flow/{frame}.flo"), png(gt / f"training/occlusions/{frame}.png")
        return [sintel_kernel(prediction(f"{part}/{frame}.flo"), truth, mask) for part in PASSES]

    sums, counts = np.hsplit(threaded_sum(job, ids, threads), 2)
    return sums / counts


def _beside_the_plain_run(what: str, **options: str) -> None:
    def prepare(samples: Samples, work: Path) -> Race:
        tree(samples, work, 4)
        chosen, plain = (evaluated(work / "pred", work / "gt", ["final/aee"], **one) for one in (options, {}))
        return chosen, only(plain)

    prepare.__name__ = what.removeprefix("--").replace(" ", "_").replace("-", "_")
    race(f"Sintel, 196 frames, with `{what}`", "flowscore without it", 1 / 1.1)(prepare)


for like in ("raft", "gmflow", "ptlflow"):
    _beside_the_plain_run(f"--like {like}", like=like)
_beside_the_plain_run("--split val-ptlflow", split="val-ptlflow")


def reading(folder: Path) -> Call:
    paths = list(folder.rglob("*.flo"))

    def read(first: int) -> int:
        block = bytearray(1 << 17)
        for path in paths[first::CORES]:
            with open(path, "rb", buffering=0) as file:
                while file.readinto(block):
                    pass
        return 0

    return only(lambda: threaded_sum(read, range(CORES)))


@race("Sintel, 196 frames, both passes with breakdowns", PNG_SCRIPT, 2)
def sintel(samples: Samples, work: Path) -> Race:
    ids = tree(samples, work, 4)
    ours = evaluated(work / "pred", work / "gt", KEYS)
    return ours, lambda: script(work / "gt", ids, lambda name: flo(work / "pred" / name))


@race("Sintel, 6 runs of 98 frames in both passes", READING, 0.55)
def sintel_sweep(samples: Samples, work: Path) -> Race:
    tree(samples, work, 2)
    runs = [work / "pred", *(shutil.copytree(work / "pred", work / f"run{run}") for run in range(5))]
    return lambda: fs.evaluate_many(runs, work / "gt"), reading(work)


def slow_views(work: Path) -> Iterator[Path]:
    """Views of `work` that nothing has cached, in which each request waits 2 ms."""
    tools = Path(CLEANUP.enter_context(tempfile.TemporaryDirectory()))
    build = 'cc -O2 "$0" -o slowfs $(pkg-config --cflags --libs fuse3) && mkdir mount'
    if subprocess.run(["sh", "-c", build, Path(__file__).resolve().with_name("slowfs.c")], cwd=tools).returncode:
        raise Unavailable("it needs a C compiler and libfuse 3 with its headers")
    server = CLEANUP.enter_context(subprocess.Popen([tools / "slowfs", work, tools / "mount", "2000"]))
    CLEANUP.callback(server.terminate)
    while not os.path.ismount(tools / "mount"):
        if server.poll() is not None:
            raise Unavailable("FUSE cannot be mounted here")
        time.sleep(0.01)
    return (tools / "mount" / str(number) for number in itertools.count())


def from_afar(work: Path, ids: list[str], pred: str, load: Callable[[Path, str], Array]) -> Race:
    views = slow_views(work)

    def peer() -> Array:
        view = next(views)
        return script(view / "gt", ids, lambda name: load(view / pred, name), WAITING_THREADS)

    return lambda: evaluated((view := next(views)) / pred, view / "gt", KEYS)(), peer


@race("Sintel, 49 frames in both passes, at 2 ms a request", WAITING_SCRIPT, 1.5)
def network_folder(samples: Samples, work: Path) -> Race:
    return from_afar(work, tree(samples, work, 1), "pred", lambda folder, name: flo(folder / name))


@race("the same from a zip", WAITING_SCRIPT, 1.5)
def network_zip(samples: Samples, work: Path) -> Race:
    def member(path: Path, name: str) -> Array:
        # With one handle, the threads would take turns.
        with zipfile.ZipFile(path) as archive:
            return np.frombuffer(archive.read(name), F, offset=12)

    ids = tree(samples, work, 1)
    shutil.make_archive(str(work / "pred"), "zip", work / "pred")
    return from_afar(work, ids, "pred.zip", member)
