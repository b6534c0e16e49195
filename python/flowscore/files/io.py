"""Reading and writing single flow files."""

import os
from typing import Any

from flowscore import _native
from flowscore._util.arrays import Array, as_flow
from flowscore.errors import FormatError, file_errors
from flowscore.files.gate import Gate, fill
from flowscore.files.tree import FILES, WRITABLE, Tree, extension, split_archive
from flowscore.options import Encoding, Order, Path, thread_count
from flowscore.settings import Decoding

_WRITTEN_BY_CORE = {name for name, written, _ in _native.formats() if written}


def read(
    path: Path,
    *,
    encoding: Encoding | None = None,
    array: str | None = None,
    valid: str | None = None,
    threads: int | None = None,
) -> Array:
    """Reads a flow file as `(H, W, 2)` float32, with NaN in both components where the flow is unknown.

    Args:
        path: A `.flo`, 16-bit PNG, PFM, `.npy`, `.npz`, `.flo5`, HDF5 or MATLAB file, which may lie inside an archive
            (`preds.zip/a.flo`). The format is told from the content.
        encoding: How a PNG packs flow: `"kitti"`, `"dsec"`, `"vkitti2"` or `"tartanair"`. By default as KITTI does;
            it must be given if the file's size, folder or channels are those of another dataset.
        array: The array in an `.npz`, HDF5 or MATLAB file, or two planes as in `"result.u,result.v"`.
        valid: The array beside it that marks the valid pixels, or `"none"`. By default its name tells.
        threads: The most threads to use. By default all cores, for a file that is large enough.
    """
    return read_as(path, Decoding(encoding=encoding, valid=valid, array=array), threads)


def read_as(path: Path, decoding: Decoding, threads: int | None = None) -> Array:
    source, member = FILES, os.fspath(path)
    if not os.path.exists(member):
        source, member = Tree(path, spool=False).source, split_archive(path)[1]
    return source.read(member, decoding, threads)[0]


def write(
    path: Path,
    flow: Any,
    *,
    encoding: Encoding = "kitti",
    clamp: bool = False,
    layout: Order | None = None,
    threads: int | None = None,
) -> int:
    """Writes one frame, in the format that the extension of `path` names. The file appears whole or not at all.

    Args:
        path: Ends in `.flo`, `.png`, `.pfm`, `.npy`, `.npz` or `.flo5`. An existing file is replaced.
        flow: `(H, W, 2)` or `(2, H, W)`, written as its float32 values. Pixels that are NaN or beyond 1e9 stay unknown.
        encoding: How a PNG packs flow. Values are rounded to the nearest step.
        clamp: Clamp flow that a PNG cannot hold (±512 px for KITTI), instead of refusing it.
        layout: `"hwc"` or `"chw"`, where the shape does not tell.
        threads: The most threads to compress a PNG or a `.flo5` with. By default all cores.

    Returns:
        The number of pixels that were clamped.
    """
    format_of(path)
    array, cores, pending = as_flow(flow, "flow"), thread_count(threads), _native.PendingFile(path)
    try:
        with file_errors(path):
            clamped = _encode(pending, path, array, layout, encoding, clamp, False, cores)
        pending.replace()
    finally:
        pending.discard()
    return clamped


def write_through(
    gate: Gate,
    path: str,
    flow: Array,
    *,
    encoding: Encoding = "kitti",
    clamp: bool = False,
    shuffled: bool = False,
    threads: int = 1,
) -> int:
    """`write` for the files that a command names itself, with their folders. `shuffled` is for a `.flo5`."""
    gate.make_folder(os.path.dirname(path))
    with gate.pending(path) as pending:
        return _encode(pending, path, flow, "hwc", encoding, clamp, shuffled, threads)


def _encode(
    pending: _native.PendingFile,
    path: Path,
    flow: Array,
    layout: Order | None,
    encoding: Encoding,
    clamp: bool,
    shuffled: bool,
    threads: int,
) -> int:
    if (format := format_of(path)) in _WRITTEN_BY_CORE:
        return _native.write(pending, flow, layout, format, encoding, clamp, threads)
    from flowscore.files import hdf5

    fill(pending, hdf5.encode(_native.to_pairs(flow, None, layout, threads), shuffled, threads))
    return 0


def format_of(path: Path) -> str:
    format = extension(os.path.basename(path))
    if format not in WRITABLE:
        raise FormatError(f"{path}: the name must end in one of .{', .'.join(WRITABLE)}")
    return format
