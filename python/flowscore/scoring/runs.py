"""From the PREDs that a user gives to a list of runs with short, unique names."""

import fnmatch
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from flowscore import _native, datasets
from flowscore._util.text import natural
from flowscore.errors import FlowscoreError, OptionError
from flowscore.files.tree import Tree, is_flow_name, slashed, split_archive, stem
from flowscore.options import Path

_WILDCARD = re.compile(r"[*?]|\[.+\]")


class Run(NamedTuple):
    position: int
    """Its place among the runs."""
    name: str
    path: str
    """Absolute, so that other processes find it."""
    stream: str = ""
    """The compressed tar that it lies in, if any."""

    @property
    def inner(self) -> str:
        """The folder inside the stream."""
        return self.path[len(self.stream) + 1 :]

    @property
    def is_open(self) -> bool:
        """Whether it is a glob into a stream, whose matches are known only once the stream has been read."""
        return bool(self.stream) and _has_wildcard(self.inner)

    def matched(self, folder: str) -> Run:
        """The run of one of those matches."""
        if folder == self.inner:
            return self
        name = self.name
        for pattern, part in zip(self.inner.split("/"), folder.split("/"), strict=True):
            if pattern != part:
                name = name.replace(pattern, part, 1) if pattern in name else f"{name}-{part}"
        return self._replace(name=name, path=f"{self.stream}/{folder}")


def _has_wildcard(text: str) -> bool:
    return _WILDCARD.search(text) is not None


class Globs:
    """Finds the patterns that name a folder, without trying each of them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        """Each pattern is filed under the piece of plain text in it that the fewest others have."""
        pieces = {pattern: _WILDCARD.split(pattern) for pattern in patterns}
        shared = Counter(piece for own in pieces.values() for piece in set(own))
        self._by_piece: dict[str, list[str]] = {}
        for pattern, own in pieces.items():
            self._by_piece.setdefault(min(own, key=lambda piece: (not piece, shared[piece])), []).append(pattern)
        self._lengths = set(map(len, self._by_piece))

    def naming(self, folder: str) -> list[tuple[str, str]]:
        """Each pattern that names `folder` or one above it, and the folder that it names."""
        pieces = {folder[start : start + size] for size in self._lengths for start in range(len(folder) - size + 1)}
        found = ((one, folder_of(folder, one)) for piece in pieces for one in self._by_piece.get(piece, ()))
        return [(pattern, named) for pattern, named in found if named is not None]


def folder_of(member: str, pattern: str) -> str | None:
    """The start of `member` that `pattern` names, literally or as a glob; None if there is none."""
    wanted = pattern.split("/") if pattern else []
    parts = member.split("/")[: len(wanted)]
    fits = len(parts) == len(wanted) and all(
        a == b or fnmatch.fnmatchcase(a, b) for a, b in zip(parts, wanted, strict=True)
    )
    return "/".join(parts) if fits else None


def find_runs(preds: Iterable[Path], names: str | Sequence[str] | None) -> list[Run]:
    given = [os.fspath(pred) for pred in preds]
    inside = _matches_in_archives(given)
    paths = [path for pred in given for path in inside.get(pred) or _expand(pred)]
    if not paths:
        raise OptionError("there is no prediction to score")
    is_sweep = len(paths) > 1 or _is_glob(given[0])
    names = (
        _short_names(_above_dataset(paths) if is_sweep else paths)
        if names is None
        else [names]
        if isinstance(names, str)
        else list(names)
    )
    if len(names) != len(paths) or len({name.casefold() for name in names}) != len(names) or not all(names):
        raise OptionError(f"name needs a different name for each of the {len(paths)} runs, not {names}")
    return [
        Run(position, name, path, _stream_of(path))
        for position, (name, path) in enumerate(zip(names, paths, strict=True))
    ]


def _stream_of(path: str) -> str:
    if is_flow_name(path):
        return ""
    try:
        outer, _ = split_archive(path)
    except FlowscoreError:
        return ""
    return outer if _native.Source.is_stream(outer) else ""


def _is_glob(pred: str) -> bool:
    return _has_wildcard(pred) and not os.path.exists(pred)


def _expand(pred: str) -> list[str]:
    """A path that cannot be expanded is kept, and fails as a run of its own."""
    if not pred:
        raise OptionError("a prediction's path is empty")
    return sorted(map(slashed, glob.glob(pred) if _is_glob(pred) else ()), key=natural) or [slashed(pred)]


def _matches_in_archives(preds: list[str]) -> dict[str, list[str]]:
    """For the globs into archives that have an index. Each archive is listed once."""
    globs: dict[str, dict[str, str]] = {}
    for pred in filter(_is_glob, preds):
        with suppress(FlowscoreError):
            archive, inner = split_archive(pred)
            globs.setdefault(archive, {})[pred] = inner
    matches = {}
    for archive, patterns in globs.items():
        members: list[str] = []
        with suppress(FlowscoreError):
            members = Tree(archive, spool=False).source.names("") or []
        depth = 1 + max(pattern.count("/") for pattern in patterns.values())
        finder, found = Globs(patterns.values()), dict[str, set[str]]()
        for head in {"/".join(member.split("/", depth)[:depth]) for member in members}:
            for pattern, folder in finder.naming(head):
                found.setdefault(pattern, set()).add(folder)
        for pred, inner in patterns.items():
            folders = [inner] if inner in found.get(inner, {inner}) else sorted(found[inner], key=natural)
            matches[pred] = [f"{archive}/{folder}" for folder in folders]
    return matches


def _above_dataset(paths: list[str]) -> list[str]:
    """`ckpt_5/sintel` and `ckpt_5/kitti2015` are runs of one method, and so are both named by `ckpt_5`."""
    folders, _, lasts = zip(*(path.rpartition("/") for path in paths), strict=True)
    names = {
        re.sub(r"[\W_]", "", one.lower()) for one in (*datasets.DATASETS, "kitti", "mpi-sintel", "kitti12", "kitti15")
    }
    shared = len(set(lasts)) == 1 and len(set(folders)) == len(paths)
    return list(folders) if shared and re.sub(r"[\W_]", "", stem(lasts[0]).lower()) in names else paths


def _short_names(paths: list[str]) -> list[str]:
    """Each path's last part, with as many of the parts that tell it from the others as it takes."""
    parts = [path.strip("/").split("/") for path in paths]
    names = [stem(path[-1]) or path[-1] or "run" for path in parts]
    for back in range(2, max(map(len, parts)) + 1):
        if not (clashes := _clashes(names)):
            return names
        above = [stem(path[-back]) if back <= len(path) else "" for path in parts]
        for clash in clashes:
            if len({above[index] for index in clash}) > 1:
                for index in clash:
                    names[index] = f"{above[index]}-{names[index]}".removeprefix("-" if not above[index] else "")
    for clash in _clashes(names):  # a.zip and a.tar
        if len({parts[index][-1] for index in clash}) > 1:
            for index in clash:
                names[index] += parts[index][-1].removeprefix(stem(parts[index][-1]))
    while clashes := _clashes(names):  # one path given twice
        for clash in clashes:
            for number, index in enumerate(clash[1:], 2):
                names[index] += f"-{number}"
    return names


def _clashes(names: list[str]) -> list[list[int]]:
    """The places of names that a file system may take for the same."""
    places: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(name.casefold(), []).append(index)
    return [clash for clash in places.values() if len(clash) > 1]
