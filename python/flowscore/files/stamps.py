"""Hashes that tell whether files have changed, without reading all of them."""

import hashlib
import os
from collections.abc import Iterable
from functools import cached_property

from flowscore import _native
from flowscore.files.tree import Tree

_SAMPLES, _SAMPLE_BYTES = 16, 4096


class Stamp:
    def __init__(self, tree: Tree, threads: int, members: Iterable[str] | None = None, root: str | None = None) -> None:
        """Covers `members`, named from `root`, or all the tree's files. An archive counts as one file."""
        if tree.file:
            members, root = [tree.file], tree.file
        elif members is None:
            members = [tree.root + name for name in tree.names or ()]
        self._paths, root = list(members), tree.root if root is None else root
        dates, self._identities = _native.file_states(self._paths, threads)
        names = [tree.root if tree.file else "", *(path.removeprefix(root) for path in self._paths)]
        self._common = os.fsencode("\0".join(names)) + dates

    @cached_property
    def of_files(self) -> str:
        """Of these very files. Unpacking or copying can set a file's date, but not its inode and the time of that."""
        return hashlib.sha256(self._common + self._identities).hexdigest()[:32]

    @cached_property
    def of_content(self) -> str:
        """The same for a copy that keeps the dates, as on another node. It reads a few pieces."""
        shares = [sample / _SAMPLES for sample in range(_SAMPLES if self._paths else 0)]
        places = [(self._paths[int(share * len(self._paths))], share) for share in shares]
        return hashlib.sha256(b"".join([self._common, *_native.file_pieces(places, _SAMPLE_BYTES)])).hexdigest()[:32]
