"""Building uploads for the benchmarks' servers."""

import os
import re
import shlex
import zipfile
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from flowscore import datasets
from flowscore._util.text import in_part, some
from flowscore.datasets import Dataset
from flowscore.datasets.base import Submission
from flowscore.datasets.naming import Namer
from flowscore.errors import InputError, OptionError, PairingError
from flowscore.files.conversion import Decoded, transcode
from flowscore.files.gate import Gate
from flowscore.files.io import write_through
from flowscore.files.tree import Tree, extension, stem
from flowscore.options import Encoding, Holes, Path, check_choice, documented, thread_count
from flowscore.scoring.pairing import Listing, nothing_paired, pair
from flowscore.settings import Decoding
from flowscore.submissions.checking import check, frame_faults


class Packed(NamedTuple):
    path: str
    files: int
    clamped: int
    """The pixels that were clamped to a PNG's range."""
    command: str | None
    """If the benchmark's own program must make the upload from `path`: how to call it."""


@documented
def pack(
    pred: Path,
    dataset: str,
    output: Path,
    *,
    pattern: str | None = None,
    pred_encoding: Encoding | None = None,
    pred_array: str | None = None,
    holes: Holes | None = None,
    clamp: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Packed:
    """Builds a benchmark's upload from predictions in any format and naming. What it makes passes `check`.

    Args:
        output: The zip to write. For Sintel and Spring, whose own programs make the upload, the folder that they take.
    """
    benchmark, rules = datasets.server(dataset)
    output, cores = os.path.normpath(output), thread_count(threads)
    if rules.bundler and stem(output) != output:
        raise OptionError(
            f"only {benchmark.title}'s own program can make its upload, so `output` must name a folder, not {output}"
        )
    encoding = cast(Encoding, benchmark.encoding)
    pred_encoding = pred_encoding or encoding
    check_choice("holes", holes or "error", ("error", "fill") if rules.fills else ("error",))
    tree, gate, inside = Tree(pred, spool=True), Gate(overwrite, [pred]), Gate(overwrite=False, reads=())
    places = _upload_paths(tree, benchmark, rules, pattern, bool(pred_array), cores)
    paths = sorted(path for _, path in places.values())
    for target in [os.path.join(output, path) for path in paths] if rules.bundler else [output]:
        gate.check(target)
    with gate.scratch(output) as scratch:

        def save(file: Decoded) -> int:
            (frame, path), (height, width, _) = places[file.name], file.flow.shape
            known = width * height - (np.count_nonzero(np.isnan(file.flow[..., 0])) if np.isnan(file.flow.min()) else 0)
            flagged = rules.fills and (holes == "fill" or (holes is None and file.format == "png"))
            if faults := "; ".join(frame_faults(frame, (width, height), int(known), flagged, rules)):
                fillable = rules.fills and not flagged and 0 < int(known) < width * height
                raise InputError(f"{path}: {faults}" + " (`holes='fill'` leaves them to the server)" * fillable)
            target = os.path.join(scratch, path)
            if rules.fills and (file.format, pred_encoding) == ("png", "kitti"):
                inside.make_folder(os.path.dirname(target))
                inside.write(target, file.source.read_bytes(tree.root + file.name, 1 << 30))
                return 0
            return write_through(inside, target, file.flow, encoding=encoding, clamp=clamp, threads=file.threads)

        decoding = Decoding("prediction", pred_encoding, "pred_encoding", None, pred_array, "pred_array")
        clamped, errors = transcode(tree, places, save, decoding, cores, progress)
        if problems := [str(error).replace(scratch + os.sep, "") for error in errors]:
            raise InputError(f"{tree.path}: nothing was packed: {some(problems, 3)}")
        if rules.bundler:
            for path in paths:
                gate.make_folder(os.path.dirname(os.path.join(output, path)))
                gate.move(os.path.join(scratch, path), os.path.join(output, path))
        else:
            gate.move(_zipped(inside, scratch, paths), output)
    if rules.bundler and (problems := check(output, dataset, threads=cores) if _has_more(output, len(paths)) else []):
        raise InputError(f"{output}: files that were there before spoil the submission: {some(problems, 3)}")
    return Packed(output, len(paths), clamped, command_line(rules.bundler, os.path.abspath(output)) or None)


def command_line(arguments: tuple[str, ...], folder: str, windows: bool = os.name == "nt") -> str:
    """As the system's shell takes it. Sintel's bundler wants forward slashes on Windows too."""
    if not windows:
        return shlex.join(argument.format(folder=folder) for argument in arguments)
    filled = (argument.format(folder=folder.replace("\\", "/")) for argument in arguments)
    return " ".join(one if re.fullmatch(r"[\w:/.-]+", one) else f'"{one}"' for one in filled)


def _has_more(folder: str, files: int) -> bool:
    return sum(len(names) for _, _, names in os.walk(folder)) > files


def _upload_paths(
    tree: Tree, dataset: Dataset, rules: Submission, pattern: str | None, by_array: bool, threads: int
) -> dict[str, tuple[str, str]]:
    """For each prediction, its frame and its path in the upload."""
    known = {*rules.ids, *rules.optional}
    listing = Listing(tree.path, tree.context, tree.names or [], partial(tree.non_flow, threads=threads))
    pairing = pair(listing, Namer(dataset, known, rules.ids, pattern), known, by_array)
    if not pairing.parts:
        raise nothing_paired(listing, pairing, pattern or rules.path.format(part=rules.parts[0], id=rules.ids[0]))
    if missing := [
        in_part(part, frame) for part in rules.parts for frame in rules.ids if frame not in pairing.parts.get(part, ())
    ]:
        raise PairingError(
            f"{tree.path}: the server needs every test frame, and {len(missing)} have no prediction: {some(missing)}"
        )
    return {
        name: (frame, rules.path.format(part=part, id=frame))
        for part in rules.parts
        for frame, name in pairing.parts[part].items()
    }


def _zipped(gate: Gate, folder: str, paths: list[str]) -> str:
    with (
        gate.pending(target := os.path.join(folder, "upload.zip")) as pending,
        zipfile.ZipFile(pending.path, "w") as archive,
    ):
        for path in paths:
            # `ZipFile.write` would copy 8 KiB at a time.
            with open(os.path.join(folder, path), "rb") as file:
                entry = zipfile.ZipInfo.from_file(file.name, path, strict_timestamps=False)
                archive.writestr(
                    entry, file.read(), zipfile.ZIP_STORED if extension(path) == "png" else zipfile.ZIP_DEFLATED
                )
    return target
