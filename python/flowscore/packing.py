"""Building uploads for the benchmarks' servers."""

from __future__ import annotations

import math
import os
import shlex
import tempfile
import zipfile
from functools import partial
from typing import NamedTuple

from flowscore._atomic import check_free, make_folder, replacing, write_bytes
from flowscore._naming import Namer
from flowscore._pairing import Listing, nothing_paired, pair
from flowscore._text import in_part, some
from flowscore._tree import Tree, extension, stem
from flowscore.conversion import Decoded, transcode
from flowscore.datasets import Dataset
from flowscore.datasets.base import Submission
from flowscore.errors import InputError, OptionError, PairingError, file_errors
from flowscore.io import write
from flowscore.options import Encoding, Path, thread_count
from flowscore.submission import check, frame_faults, server


class Packed(NamedTuple):
    path: str
    files: int
    clamped: int
    """The pixels that were clamped to a PNG's range."""
    command: str | None
    """If the benchmark's own program must make the upload from `path`: how to call it."""


def pack(
    pred: Path,
    dataset: str,
    output: Path,
    *,
    pattern: str | None = None,
    pred_encoding: Encoding = "kitti",
    clamp: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Packed:
    """Builds a benchmark's upload from predictions in any format and naming. What it makes passes `check`.

    Args:
        output: The zip to write. For Sintel and Spring, whose own programs make the upload, the folder that they take.
        pattern, pred_encoding: As in `evaluate`.
        clamp: Clamp flow beyond KITTI's ±512 px, instead of failing.
    """
    benchmark, rules = server(dataset)
    output, cores = os.path.normpath(output), thread_count(threads)
    if rules.bundler and stem(output) != output:
        raise OptionError(
            f"only {benchmark.title}'s own program can make its upload, so -o must name a folder for it, not {output}"
        )
    tree = Tree(pred, spool=True)
    paths = _upload_paths(tree, benchmark, rules, pattern, cores)
    for target in [os.path.join(output, path) for path in paths.values()] if rules.bundler else [output]:
        check_free(target, overwrite)
    make_folder(parent := os.path.dirname(os.path.abspath(output)))
    with file_errors(output), tempfile.TemporaryDirectory(prefix=".flowscore-", dir=parent) as draft:

        def save(file: Decoded) -> int:
            path, (height, width, _) = paths[file.name], file.flow.shape
            to_png = extension(path) == "png"
            if faults := "; ".join(frame_faults(width, height, not to_png and math.isnan(file.flow.min()), rules)):
                raise InputError(f"{path}: {faults}")
            make_folder(os.path.dirname(target := os.path.join(draft, path)))
            if to_png and (file.format, pred_encoding) == ("png", "kitti"):
                write_bytes(target, tree.source.read_bytes(tree.root + file.name))
                return 0
            return write(target, file.flow, clamp=clamp, threads=file.threads)

        clamped, errors = transcode(tree, paths, save, pred_encoding, cores, progress, predicted=True)
        if problems := [str(error).replace(draft + os.sep, "") for error in errors]:
            raise InputError(f"{tree.path}: nothing was packed: {some(problems, 3)}")
        (_move if rules.bundler else _zip)(draft, sorted(paths.values()), output)
    if rules.bundler and (problems := check(output, dataset, threads=cores) if _has_more(output, len(paths)) else []):
        raise InputError(f"{output}: files that were there before spoil the submission: {some(problems, 3)}")
    return Packed(
        output, len(paths), clamped, rules.bundler.format(folder=shlex.quote(os.path.abspath(output))) or None
    )


def _has_more(folder: str, files: int) -> bool:
    return sum(len(names) for _, _, names in os.walk(folder)) > files


def _upload_paths(tree: Tree, dataset: Dataset, rules: Submission, pattern: str | None, threads: int) -> dict[str, str]:
    """For each prediction, its path in the upload."""
    known = {*rules.ids, *rules.optional}
    listing = Listing(tree.path, tree.context, tree.names or [], partial(tree.pictures, threads=threads))
    pairing = pair(listing, Namer(dataset, known, rules.ids, pattern), known)
    if not pairing.parts:
        raise nothing_paired(listing, pairing, pattern or rules.path.format(part=rules.parts[0], id=rules.ids[0]))
    if missing := [
        in_part(part, frame) for part in rules.parts for frame in rules.ids if frame not in pairing.parts.get(part, ())
    ]:
        raise PairingError(
            f"{tree.path}: the server needs every test frame, and {len(missing)} have no prediction: {some(missing)}"
        )
    return {
        name: rules.path.format(part=part, id=frame)
        for part in rules.parts
        for frame, name in pairing.parts[part].items()
    }


def _move(draft: str, paths: list[str], output: str) -> None:
    for path in paths:
        make_folder(os.path.dirname(os.path.join(output, path)))
        os.replace(os.path.join(draft, path), os.path.join(output, path))


def _zip(draft: str, paths: list[str], output: str) -> None:
    with replacing(output) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for path in paths:
            # `ZipFile.write` would copy 8 KiB at a time.
            with open(os.path.join(draft, path), "rb") as file:
                entry = zipfile.ZipInfo.from_file(file.name, path, strict_timestamps=False)
                archive.writestr(
                    entry, file.read(), zipfile.ZIP_STORED if extension(path) == "png" else zipfile.ZIP_DEFLATED
                )
