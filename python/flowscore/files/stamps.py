"""Hashes that tell whether files have changed, without reading all of them."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from flowscore import _native
from flowscore.files.tree import Tree

_SAMPLES, _SAMPLE_BYTES = 16, 4096


class Stamp(NamedTuple):
    of_content: str
    """The same for a copy that keeps the dates, as on another node."""
    of_files: str
    """Of these very files. Unpacking or copying can set a file's date, but not its time of change."""


class Covered:
    def __init__(
        self, tree: Tree, members: Iterable[str] | None = None, root: str | None = None, outside: Iterable[str] = ()
    ) -> None:
        """`members`, named from `root`, or all the tree's files. An archive is one file. `outside` are more."""
        if tree.file:
            members, root = [tree.file], tree.file
        elif members is None:
            members = [tree.root + name for name in tree.names or ()]
        self.paths, root = [*members, *outside], tree.root if root is None else root
        self.names = [tree.root if tree.file else "", *(path.removeprefix(root) for path in self.paths)]
        shares = [sample / _SAMPLES for sample in range(_SAMPLES if self.paths else 0)]
        self.samples = [(self.paths[int(share * len(self.paths))], share) for share in shares]


def stamps(groups: Sequence[Covered], threads: int) -> list[Stamp]:
    """The stamp of each group. Slow storage is asked about all of them at once."""
    states = iter(_native.file_states([path for group in groups for path in group.paths], threads))
    pieces = iter(_native.file_pieces([place for group in groups for place in group.samples], _SAMPLE_BYTES))

    def stamp(group: Covered) -> Stamp:
        own = list(islice(states, len(group.paths)))
        names, dates = os.fsencode("\0".join(group.names)), (date for date, _ in own)
        content = _hash([names, *dates, *islice(pieces, len(group.samples))])
        return Stamp(content, _hash([content.encode(), *(change for _, change in own)]))

    return list(map(stamp, groups))


def _hash(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]
