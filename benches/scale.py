"""Memory and time on whole datasets and large jobs. These need Linux, and about 12 GB of disk."""

import gc
import gzip
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from unittest import mock

from archives import flo_zip
from harness import Call, limit, seconds
from peers import evaluated
from samples import Samples, flo_bytes, linked, png_bytes

import flowscore as fs
from flowscore import _native, datasets

# The peak that the system reports to a parent includes the parent's own memory at the time of the fork.
MEASURED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
from flowscore.cli import main
status = main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
sys.exit(status)
"""


def peak_megabytes(*arguments: object) -> tuple[float, list[dict]]:
    """The command's peak memory with at most 256 open files, and its JSON."""
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, arguments), "--json"], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return int(done.stderr.split()[-1]) * 1024 / 1e6, json.loads(done.stdout)


def whole(work: Path, *options: object) -> float:
    peak, runs = peak_megabytes("score", work / "pred", "--gt", work / "gt", *options)
    if runs[0]["partial"]:
        raise SystemExit(f"a whole tree is reported as partial: {runs[0]['signature']}")
    return peak


def sintel_tree(work: Path, pred: bytes, gt: bytes, mask: bytes) -> None:
    ids = datasets.get("sintel").official()
    linked(pred, (work / f"pred/{part}/{frame}.flo" for part in ("clean", "final") for frame in ids))
    linked(gt, (work / f"gt/flow/{frame}.flo" for frame in ids))
    linked(mask, (work / f"gt/occlusions/{frame}.png" for frame in ids))


def kitti_tree(samples: Samples, work: Path) -> None:
    frame, ids = samples.sparse[0], datasets.get("kitti2015").official()
    for data, folder in ((png_bytes(frame.pred), "pred"), (frame.occ, "gt/flow_occ"), (frame.noc, "gt/flow_noc")):
        linked(data, (work / folder / f"{name}.png" for name in ids))


@limit("peak memory, all of Sintel in both passes", 150, "MB")
def sintel_memory(samples: Samples, work: Path) -> float:
    sintel_tree(work, *next(samples.flo_pairs()), samples.dense[0].occlusions)
    return whole(work)


@limit("peak memory, all of KITTI 2015", 150, "MB")
def kitti_memory(samples: Samples, work: Path) -> float:
    kitti_tree(samples, work)
    return whole(work)


@limit("peak memory, all 22,872 FlyingChairs samples", 150, "MB")
def chairs_memory(samples: Samples, work: Path) -> float:
    frame, ids = samples.dense[0], datasets.get("chairs", "all").official()
    for flow, side in ((frame.pred(), "pred"), (frame.gt, "gt")):
        linked(flo_bytes(flow[:384, :512]), (work / side / f"{name}_flow.flo" for name in ids))
    return whole(work, "--split", "all")


@limit("peak memory, a `.tar.gz` of 10 GB", 200, "MB")
def archive_memory(samples: Samples, work: Path) -> float:
    """Gzip streams may be joined, so the frame is compressed only once."""
    pred, gt = next(samples.flo_pairs())
    packed = gzip.compress(pred + bytes(-len(pred) % 512), 1)
    names = [f"{index:05d}.flo" for index in range(10**10 // len(packed) + 1)]
    linked(gt, (work / "gt" / name for name in names))
    with open(work / "pred", "wb") as archive:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = len(pred)
            archive.write(gzip.compress(entry.tobuf()) + packed)
        archive.write(gzip.compress(bytes(1024)))
    return whole(work)


@limit("peak memory, 500 Sintel runs (tiny frames) with `-o` and 256 open files", 200, "MB")
def runs_memory(samples: Samples, work: Path) -> float:
    frame = samples.dense[0]
    sintel_tree(
        work, flo_bytes(frame.pred()[:8, :8]), flo_bytes(frame.gt[:8, :8]), png_bytes(frame.gt[:8, :8, 0].astype("u1"))
    )
    for index in range(500):
        (work / f"ckpt_{index}").symlink_to(work / "pred")
    peak, _ = peak_megabytes("score", work / "ckpt_*", "--gt", work / "gt", "-o", work / "out")
    if len(os.listdir(work / "out")) != 500:
        raise SystemExit("not every run was saved")
    return peak


def serial_share(call: Call) -> float:
    """The percentage of the CPU time that is spent outside the one call in which threads share out the frames."""
    shared = []

    class Timed:
        def __init__(self, *arguments: object, **options: object) -> None:
            self.job = job(*arguments, **options)

        def score_indexed(self, *arguments: object) -> object:
            start, rows = time.process_time(), self.job.score_indexed(*arguments)
            shared.append(time.process_time() - start)
            return rows

    def share() -> float:
        shared.clear()
        start = time.process_time()
        call()
        return 100 * (1 - sum(shared) / (time.process_time() - start))

    job = _native.Job
    # Collecting garbage would otherwise go through the objects of the peers' libraries.
    gc.freeze()
    with mock.patch.object(_native, "Job", Timed):
        return statistics.median(share() for _ in range(5))


@limit("CPU time that only one thread can spend, 6 runs of all of Sintel", 2, "%")
def serial_sweep(samples: Samples, work: Path) -> float:
    """Each file is one of 300, which is too many for the processor's caches."""
    ids, names = datasets.get("sintel").official(), samples.flo_tree(work / "files", 150)
    runs = [work / f"run{run}" for run in range(6)]
    for side, folders in (
        ("gt", [work / "gt/flow"]),
        ("pred", [run / part for run in runs for part in ("clean", "final")]),
    ):
        for folder, (number, frame) in itertools.product(folders, enumerate(ids)):
            name = names[number % len(names)]
            (folder / frame).parent.mkdir(parents=True, exist_ok=True)
            os.link(work / "files" / side / name, folder / f"{frame}.flo")
    linked(samples.dense[0].occlusions, (work / f"gt/occlusions/{frame}.png" for frame in ids))
    return serial_share(lambda: fs.evaluate_many(runs, work / "gt"))


@limit("the same for a zip of 40 `.flo`", 2, "%")
def serial_zip(samples: Samples, work: Path) -> float:
    return serial_share(flo_zip(samples, work)[0])


@limit("time for each file at 100,000 small files, over that at 10,000", 1.25, "times")
def linear_time(samples: Samples, work: Path) -> float:
    calls = {}
    for count in (10_000, 100_000):
        samples.small_tree(work / str(count), count)
        calls[count] = evaluated(work / str(count) / "pred", work / str(count) / "gt")
    os.sync()
    ratios = sorted(seconds(calls[100_000]) / sum(seconds(calls[10_000]) for _ in range(10)) for _ in range(3))
    return ratios[1]


@limit("from Ctrl-C to the end of a long run", 1, "s")
def interruption(samples: Samples, work: Path) -> float:
    kitti_tree(samples, work)
    command = [sys.executable, "-m", "flowscore", "score", *[work / "pred"] * 64, "--gt", work / "gt"]
    process = subprocess.Popen(
        command, stderr=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    time.sleep(1)
    start = time.perf_counter()
    process.send_signal(signal.SIGINT)
    if process.wait() != 130:
        raise SystemExit("the run was not interrupted")
    return time.perf_counter() - start
