"""Hashes of the names, sizes and times of files, which tell whether they have changed without reading them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

from flowscore._tree import Tree


def stamp(tree: Tree, members: Iterable[str] | None = None) -> str:
    """Covers `members`, or all the tree's files. An archive counts as one file."""
    if tree.file:
        members = [tree.file]
    elif members is None:
        members = [tree.root + name for name in tree.names or ()]
    digest = hashlib.sha256()
    for member in members:
        digest.update(os.fsencode(member) + b"\0")
        with suppress(OSError):  # Scoring reports what cannot be read.
            about = os.stat(member)
            digest.update(b"%d %d\0" % (about.st_size, about.st_mtime_ns))
    return digest.hexdigest()[:32]
