"""Converting a flow file, or a whole tree, to another format."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore._util.progress import progress_bar
from flowscore._util.text import count
from flowscore.errors import FlowscoreError, InputError, OptionError
from flowscore.files.gate import Gate
from flowscore.files.io import format_of, write_through
from flowscore.files.tree import WRITABLE, Tree, extension, is_flow_name, stem
from flowscore.options import Encoding, Path, check_choice, documented, thread_count
from flowscore.settings import Decoding


class Converted(NamedTuple):
    files: int
    clamped: int
    """The pixels that were clamped to a PNG's range."""
    notes: list[str]


class Decoded(NamedTuple):
    """One file of a tree, on its way to another format."""

    name: str
    source: _native.Source
    flow: Array
    format: str
    threads: int
    """Its share of the threads."""


@documented
def convert(
    src: Path,
    dst: Path,
    *,
    to: str | None = None,
    src_encoding: Encoding | None = None,
    dst_encoding: Encoding | None = None,
    array: str | None = None,
    valid: str | None = None,
    clamp: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Converted:
    """Converts a flow file, or all of them in a folder or an archive. Unknown pixels stay unknown.

    A `.flo5` gets HDF5's shuffle filter, which makes it smaller than a zip of `.flo`, and quick to score again.

    Args:
        dst: The new file; or, with `to`, a folder that gets the same relative paths with the new extension.
            Without `overwrite`, nothing is written if any target exists.

    Raises:
        FlowscoreError: Some files could not be converted. The others were.
    """
    tree, cores = Tree(src, spool=True), thread_count(threads)
    names, non_flow = tree.flows(cores, bool(array))
    targets = _targets(tree, names, os.fspath(dst), to)
    gate = Gate(overwrite, [src])
    for target in targets.values():
        gate.check(target)

    def save(file: Decoded) -> int:
        target, encoding = targets[file.name], dst_encoding or "kitti"
        return write_through(
            gate, target, file.flow, encoding=encoding, clamp=clamp, shuffled=True, threads=file.threads
        )

    decoding = Decoding("unknown", src_encoding, "src_encoding", valid, array)
    clamped, errors = transcode(tree, targets, save, decoding, cores, progress)
    if errors:
        others = f" ({len(errors)} of {count(len(targets), 'file')} failed; the others were converted)"
        errors[0].args = (f"{errors[0]}{others if len(targets) > 1 else ''}",)
        raise errors[0]
    notes = (
        [f"{count(len(non_flow), 'file')} skipped as pictures or masks, such as {min(non_flow)}"] if non_flow else []
    )
    for side, verb, paths, given in (
        ("src", "read", targets, src_encoding),
        ("dst", "written", targets.values(), dst_encoding),
    ):
        if given is None and "png" in map(extension, paths):
            notes.append(f"PNGs were {verb} with the kitti encoding; `{side}_encoding` names another")
    return Converted(len(targets), clamped, notes)


def _targets(tree: Tree, names: list[str], dst: str, to: str | None) -> dict[str, str]:
    if to is not None:
        check_choice("to", to := to.lstrip(".").lower(), WRITABLE)
    if tree.single and (to is None or is_flow_name(dst)):
        if to not in (None, format_of(dst)):
            raise OptionError(f"{dst} does not end in .{to}")
        return {names[0]: dst}
    if to is None:
        raise OptionError(f"{tree.path} is a tree, so `to` must name the format: {', '.join(WRITABLE)}")
    if not names:
        raise InputError(f"{tree.path}: there is no flow file here")
    sources: dict[str, str] = {}
    for name in names:
        if stem(name) in sources:
            raise InputError(f"{tree.path}: {sources[stem(name)]} and {name} would both become {stem(name)}.{to}")
        sources[stem(name)] = name
    return {name: os.path.join(dst, f"{base}.{to}") for base, name in sources.items()}


def transcode(
    tree: Tree,
    names: Collection[str],
    save: Callable[[Decoded], int],
    decoding: Decoding,
    threads: int,
    progress: bool,
) -> tuple[int, list[FlowscoreError]]:
    """Reads files side by side for `save`, which counts clamped pixels. Returns their sum, and what failed."""
    share = max(1, threads // len(names))

    listed = list(names)

    def one(index: int, source: _native.Source) -> int | FlowscoreError:
        try:
            return save(Decoded(listed[index], source, *source.read(tree.root + listed[index], decoding, share), share))
        except FlowscoreError as error:
            return error

    with progress_bar(progress, len(names), f"writing {count(len(names), 'file')}") as tick:
        outcomes = tree.source.each([tree.root + name for name in listed], one, threads, tick)
    errors = [outcome for outcome in outcomes if isinstance(outcome, FlowscoreError)]
    return sum(outcome for outcome in outcomes if isinstance(outcome, int)), errors
