"""Reading and writing single flow files."""

from __future__ import annotations

import os
from typing import Any

from flowscore import _native
from flowscore._arrays import Array, as_flow
from flowscore._atomic import write_bytes
from flowscore._tree import FILES, FORMATS, Tree, extension, split_archive
from flowscore.errors import FormatError
from flowscore.options import Encoding, Order, Path, thread_count


def read(path: Path, *, encoding: Encoding = "kitti", threads: int | None = None) -> Array:
    """Reads a flow file as `(H, W, 2)` float32, with NaN in both components where the flow is unknown.

    Args:
        path: A `.flo`, 16-bit PNG, PFM, `.npy`, `.npz` or `.flo5` file, which may lie inside an archive
            (`preds.zip/a.flo`). The format is told from the content.
        encoding: How a PNG packs flow: `"kitti"`, `"dsec"` or `"vkitti2"`. The file does not say.
        threads: The most threads to use. By default all cores, for a file that is large enough.
    """
    source, member = FILES, os.fspath(path)
    if not os.path.exists(member):
        source, member = Tree(path, spool=False).source, split_archive(path)[1]
    return source.read(member, encoding, False, threads)[0]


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
    format, array, cores = format_of(path), as_flow(flow, "flow"), thread_count(threads)
    if format != "flo5":
        return _native.write(path, array, layout, format, encoding, clamp, cores)
    from flowscore import _hdf5

    write_bytes(path, _hdf5.encode(_native.to_pairs(array, None, layout, cores), cores))
    return 0


def format_of(path: Path) -> str:
    format = extension(os.path.basename(path))
    if format not in FORMATS:
        raise FormatError(f"{path}: the name must end in one of .{', .'.join(FORMATS)}")
    return format
