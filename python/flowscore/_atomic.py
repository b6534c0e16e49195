"""Writing a file so that nobody ever sees half of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from flowscore import _native
from flowscore.errors import ExistsError, FileError, file_errors
from flowscore.options import Path


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[str]:
    """Yields the name of a hidden, empty file, which takes the place of `path` if the block ends well.

    With `durable` it is on the disk first, so that it also survives a power cut.
    """
    draft = _native.Draft(path)
    try:
        with file_errors(path):
            yield draft.path
        draft.finish(durable)
    finally:
        draft.discard()


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    # Truncating the file, empty as it is, would make ext4 flush it when it is closed.
    with replacing(path, durable=durable) as temporary, open(temporary, "ab") as file:
        file.write(data)


def check_free(path: Path, overwrite: bool) -> None:
    """Refuses a path that is taken, unless `overwrite` is set."""
    if not overwrite and os.path.lexists(path):
        raise ExistsError(f"{path}: this file exists; --overwrite replaces it")


def make_folder(path: Path) -> None:
    with file_errors(path):
        if os.path.isfile(path):
            raise FileError(f"{path}: this is a file, not a folder")
        os.makedirs(path or ".", exist_ok=True)


def prepare_folder(folder: Path) -> None:
    """Makes the folder and tries it, so that a long job does not fail at its end."""
    make_folder(folder)
    probe = os.path.join(folder, f".flowscore-{os.urandom(8).hex()}.tmp")
    with file_errors(folder):
        open(probe, "xb").close()
        os.remove(probe)
