"""Scoring archives in place, and a zip after repacking."""

import gzip
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Race, race
from peers import Array, F, dense, evaluated, flo, threaded_sum
from samples import Samples, place

import flowscore as fs


def make_zip(samples: Samples, work: Path) -> list[str]:
    names = samples.flo_tree(work, 40)
    with zipfile.ZipFile(work / "pred.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.write(work / "pred" / name, name)
    return names


def make_tar(samples: Samples, work: Path, suffix: str, compress: Callable[[bytes], bytes]) -> Path:
    samples.flo_tree(work, 40)
    with tarfile.open(work / "pred.tar", "w") as archive:
        archive.add(work / "pred", "pred")
    return place(compress((work / "pred.tar").read_bytes()), work / f"pred.tar.{suffix}")


@race("a zip of 40 `.flo`", "`zipfile` and Numba on threads", 1.7)
def flo_zip(samples: Samples, work: Path) -> Race:
    names = make_zip(samples, work)

    def peer() -> Array:
        def job(name: str) -> tuple[float, float]:
            return dense(np.frombuffer(archive.read(name), F, offset=12), flo(work / "gt" / name))

        with zipfile.ZipFile(work / "pred.zip") as archive:
            return threaded_sum(job, names) / len(names)

    return evaluated(work / "pred.zip", work / "gt"), peer


@race("that zip after `convert --to flo5`", "the same script on the zip", 3.5)
def repacked(samples: Samples, work: Path) -> Race:
    peer = flo_zip(samples, work)[1]
    fs.convert(work / "pred.zip", work / "repacked", to="flo5")
    return evaluated(work / "repacked", work / "gt"), peer


@race("a `.tar.gz` of 40 `.flo`", "`tarfile` and Numba", 1.6)
def flo_tar_gz(samples: Samples, work: Path) -> Race:
    path = make_tar(samples, work, "gz", lambda data: gzip.compress(data, 6))

    def peer() -> Array:
        with tarfile.open(path) as archive:
            members = ((archive.extractfile(m).read(), work / "gt" / Path(m.name).name) for m in archive if m.isfile())
            return np.mean([dense(np.frombuffer(p, F, offset=12), flo(g)) for p, g in members], axis=0)

    return evaluated(path, work / "gt"), peer
