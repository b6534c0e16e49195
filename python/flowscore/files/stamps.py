"""Hashes that tell whether files have changed, without reading all of them."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from flowscore.files.tree import Tree

_SAMPLES, _SAMPLE_BYTES = 16, 4096


class Stamp:
    def __init__(self, tree: Tree, members: Iterable[str] | None = None, root: str | None = None) -> None:
        """Covers `members`, named from `root`, or all the tree's files. An archive counts as one file."""
        if tree.file:
            members, root = [tree.file], tree.file
        elif members is None:
            members = [tree.root + name for name in tree.names or ()]
        self._root, self._inner = tree.root if root is None else root, tree.root if tree.file else ""
        self._files: dict[str, os.stat_result] = {}
        for member in members:
            with suppress(OSError):  # Scoring reports what cannot be read.
                self._files[member] = os.stat(member)

    @cached_property
    def of_files(self) -> str:
        """Of these very files. Unpacking or copying can set a file's date, but not its inode and the time of that."""
        return self._hashed(b"%d %d" % (about.st_ino, about.st_ctime_ns) for about in self._files.values())

    @cached_property
    def of_content(self) -> str:
        """The same for a copy that keeps the dates, as on another node. It reads a few pieces."""
        paths, pieces = list(self._files), []
        for sample in range(_SAMPLES if paths else 0):
            path = paths[sample * len(paths) // _SAMPLES]
            with suppress(OSError):
                if os.path.isfile(path):
                    with open(path, "rb", buffering=0) as file:
                        file.seek(self._files[path].st_size * sample // _SAMPLES)
                        pieces.append(file.read(_SAMPLE_BYTES))
        return self._hashed(pieces)

    def _hashed(self, more: Iterable[bytes]) -> str:
        digest = hashlib.sha256(os.fsencode(self._inner))
        for path, about in self._files.items():
            digest.update(
                b"%s\0%d %d\0" % (os.fsencode(path.removeprefix(self._root)), about.st_size, about.st_mtime_ns)
            )
        digest.update(b"\0".join(more))
        return digest.hexdigest()[:32]
