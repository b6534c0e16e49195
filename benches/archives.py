"""Scoring archives in place, against scripts and against only inflating them."""

from __future__ import annotations

import gzip
import struct
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import deflate
import numpy as np
import zstandard
from harness import FLOOR, Call, Race, only, race, seconds
from isal import isal_zlib
from peers import Array, F, dense, evaluated, flo, threaded_sum
from samples import Samples, place
from zlib_ng import zlib_ng

FASTEST = "only inflating, with the best of libdeflate, ISA-L and zlib-ng (the floor)"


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


def fastest(*calls: Callable[[], object]) -> Call:
    return only(min(calls, key=lambda call: min(seconds(call) for _ in range(3))))


@race("a zip of 40 `.flo`", "`zipfile` and Numba on threads", 1.6)
def flo_zip(samples: Samples, work: Path) -> Race:
    names = make_zip(samples, work)

    def peer() -> Array:
        def job(name: str) -> tuple[float, float]:
            return dense(np.frombuffer(archive.read(name), F, offset=12), flo(work / "gt" / name))

        with zipfile.ZipFile(work / "pred.zip") as archive:
            return threaded_sum(job, names) / len(names)

    return evaluated(work / "pred.zip", work / "gt"), peer


@race("the same", FASTEST, FLOOR)
def zip_floor(samples: Samples, work: Path) -> Race:
    make_zip(samples, work)
    data, members = (work / "pred.zip").read_bytes(), []
    with zipfile.ZipFile(work / "pred.zip") as archive:
        for entry in archive.infolist():
            start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
            members.append((data[start : start + entry.compress_size], entry.file_size))
    inflaters = [
        deflate.deflate_decompress,
        lambda packed, size: isal_zlib.decompress(packed, -15, size),
        lambda packed, size: zlib_ng.decompress(packed, -15, size),
    ]
    calls = (lambda one=one: threaded_sum(lambda member: len(one(*member)), members) for one in inflaters)
    return evaluated(work / "pred.zip", work / "gt"), fastest(*calls)


@race("a `.tar.gz` of 40 `.flo`", "`tarfile` and Numba", 1.6)
def flo_tar_gz(samples: Samples, work: Path) -> Race:
    path = make_tar(samples, work, "gz", lambda data: gzip.compress(data, 6))

    def peer() -> Array:
        with tarfile.open(path) as archive:
            members = ((archive.extractfile(m).read(), work / "gt" / Path(m.name).name) for m in archive if m.isfile())
            return np.mean([dense(np.frombuffer(p, F, offset=12), flo(g)) for p, g in members], axis=0)

    return evaluated(path, work / "gt"), peer


@race("the same", FASTEST, FLOOR)
def tar_gz_floor(samples: Samples, work: Path) -> Race:
    path = make_tar(samples, work, "gz", lambda data: gzip.compress(data, 6))
    data = memoryview(path.read_bytes())

    def streamed(library: object) -> None:
        inflater = library.decompressobj(31)
        for start in range(0, len(data), 1 << 18):
            inflater.decompress(data[start : start + (1 << 18)])

    peer = fastest(lambda: deflate.gzip_decompress(data), lambda: streamed(isal_zlib), lambda: streamed(zlib_ng))
    return evaluated(path, work / "gt"), peer


@race("the same as `.tar.zst`", "only decompressing, with zstd (the floor)", FLOOR)
def tar_zst_floor(samples: Samples, work: Path) -> Race:
    path = make_tar(samples, work, "zst", zstandard.ZstdCompressor(write_checksum=True).compress)
    block = bytearray(1 << 20)

    def peer() -> None:
        with zstandard.open(path) as stream:
            while stream.readinto(block):
                pass

    return evaluated(path, work / "gt"), peer


@race("the zip on two threads", "the same on one", 1.8)
def zip_threads(samples: Samples, work: Path) -> Race:
    make_zip(samples, work)
    return tuple(evaluated(work / "pred.zip", work / "gt", threads=threads) for threads in (2, 1))
