"""From the PREDs that a user gives to a list of runs with short, unique names."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flowscore import _native
from flowscore._text import natural
from flowscore._tree import Tree, is_flow_name, slashed, split_archive, stem
from flowscore.errors import FlowscoreError, OptionError
from flowscore.options import Path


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
    return re.search(r"[*?]|\[.+\]", text) is not None


def folder_of(member: str, pattern: str) -> str | None:
    """The start of `member` that `pattern` names, literally or as a glob; None if there is none."""
    wanted = pattern.split("/") if pattern else []
    parts = member.split("/")[: len(wanted)]
    fits = len(parts) == len(wanted) and all(
        a == b or fnmatch.fnmatchcase(a, b) for a, b in zip(parts, wanted, strict=True)
    )
    return "/".join(parts) if fits else None


def find_runs(preds: Iterable[Path], names: str | Sequence[str] | None) -> list[Run]:
    paths = [path for pred in preds for path in _expand(os.fspath(pred))]
    if not paths:
        raise OptionError("there is no prediction to score")
    names = _short_names(paths) if names is None else [names] if isinstance(names, str) else list(names)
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


def _expand(pred: str) -> list[str]:
    """A path that cannot be expanded is kept, and fails as a run of its own."""
    if not pred:
        raise OptionError("a prediction's path is empty")
    if not _has_wildcard(pred) or os.path.exists(pred):
        return [slashed(pred)]
    try:
        outer, inner = split_archive(pred)
        members = Tree(outer, spool=False).source.names("")
    except FlowscoreError:
        return sorted(map(slashed, glob.glob(pred)), key=natural) or [slashed(pred)]
    heads = {"/".join(member.split("/", inner.count("/") + 1)[: inner.count("/") + 1]) for member in members or ()}
    matches = [inner] if inner in heads else [head for head in heads if folder_of(head, inner) is not None]
    return [f"{outer}/{match}" for match in sorted(matches, key=natural) or [inner]]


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
