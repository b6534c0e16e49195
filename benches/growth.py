"""Jobs whose time could grow with the square of their size, and a file that asks for far more memory than it needs."""

import gc
import io
import subprocess
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from harness import Call, limit, seconds
from samples import Samples, flo_bytes, place
from scale import MEASURED

import flowscore as fs

FRAMES = [f"scene/{number}.flo" for number in range(4)]
GT, PRED = (flo_bytes(np.full((8, 8, 2), speed)) for speed in (10, 11))
LINEAR = 1.5


def growth(prepare: Callable[[int], Call], size: int) -> float:
    """The time for each item at ten times `size`, over that at `size`."""
    small, large = prepare(size), prepare(10 * size)
    # Beside the objects of the peers' libraries, only the large job would make Python collect all garbage.
    gc.freeze()
    gc.collect()
    return sorted(seconds(large) / (10 * seconds(small)) for _ in range(3))[1]


def sweep(work: Path, runs: int, suffix: str) -> Path:
    for name in FRAMES:
        place(GT, work / "gt" / name)
    names = [f"run_a_{run:04d}/{name}" for run in range(runs) for name in FRAMES]
    if suffix == "zip":
        with zipfile.ZipFile(path := work / f"{runs}.zip", "w") as archive:
            for name in names:
                archive.writestr(name, PRED)
        return path
    with tarfile.open(path := work / f"{runs}.{suffix}", "w:gz") as archive:
        for name in names:
            (entry := tarfile.TarInfo(name)).size = len(PRED)
            archive.addfile(entry, io.BytesIO(PRED))
    return path


def one_by_one(work: Path, suffix: str, middle: str, **options: object) -> float:
    def prepare(runs: int) -> Call:
        archive = sweep(work, runs, suffix)
        preds = [f"{archive}/run_{middle}_{run:04d}" for run in range(runs)]
        saving = {"output": work / f"out{runs}", **options} if options else {}
        if any(result.metrics["frames"] != len(FRAMES) for result in fs.evaluate_many(preds, work / "gt", **saving)):
            raise SystemExit("a run is not whole")
        return lambda: fs.evaluate_many(preds, work / "gt", **saving)

    return growth(prepare, 400)


@limit("time for each of 4,000 folders of one `.tgz`, named one by one, over that at 400", LINEAR, "times")
def named_in_stream(samples: Samples, work: Path) -> float:
    return one_by_one(work, "tgz", "a")


@limit("the same for globs into a zip", LINEAR, "times")
def globs_in_zip(samples: Samples, work: Path) -> float:
    return one_by_one(work, "zip", "*")


@limit("the same for globs into a `.tgz`, with `--resume` and nothing to do", LINEAR, "times")
def resumed_globs(samples: Samples, work: Path) -> float:
    return one_by_one(work, "tgz", "*", resume=True)


@limit("time for each of 100,000 quoted rows in a table, over that at 10,000", LINEAR, "times")
def quoted_rows(samples: Samples, work: Path) -> float:
    def prepare(rows: int) -> Call:
        lines = "".join(f"m{row},sintel,test,final/aee,{1 + row / 1000}\n" for row in range(rows))
        place(f"method,dataset,split,metric,value\n{lines}".encode(), path := work / f"{rows}.csv")
        return lambda: fs.table(quoted=path)

    return growth(prepare, 10_000)


def refusal(work: Path) -> tuple[float, float]:
    """The command's seconds and megabytes on a `.flo5` of 256×144 whose one chunk inflates to 2 GB."""
    packer = zlib.compressobj(1)
    packed = b"".join([*(packer.compress(bytes(1 << 24)) for _ in range(128)), packer.flush()])
    with h5py.File(work / "a.flo5", "w") as file:
        options = {"chunks": (16384, 16384, 2), "maxshape": (None, None, 2), "compression": "gzip"}
        file.create_dataset("flow", (144, 256, 2), "f4", **options).id.write_direct_chunk((0, 0, 0), packed)
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURED, "info", work / "a.flo5"], capture_output=True, text=True)
    if "over the limit" not in done.stderr:
        raise SystemExit(f"the file was not refused: {done.stderr}")
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6


@limit("refusing a small `.flo5` with a chunk of 2 GB", 1, "s")
def huge_chunk_time(samples: Samples, work: Path) -> float:
    return refusal(work)[0]


@limit("peak memory for that", 100, "MB")
def huge_chunk_memory(samples: Samples, work: Path) -> float:
    return refusal(work)[1]
