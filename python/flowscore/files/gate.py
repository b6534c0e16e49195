"""The one way out: every output is checked and written here.

An output never replaces a file that the command reads, and never lies in a folder of the ground truth's flow or
masks. Without `overwrite` it replaces only an earlier output of its own kind. It appears whole or not at all.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property

from flowscore import _native
from flowscore.errors import AccessDeniedError, ExistsError, FileError, FlowscoreError, file_errors
from flowscore.files.tree import is_flow_name, split_archive
from flowscore.options import Path

IsEarlier = Callable[[str], bool]
"""Tells from its content whether a file is an earlier output of the kind that is being written."""

_HIDDEN = ".flowscore-"
# Another flowscore holds a lock for milliseconds. Whoever holds one for this long means something else by it.
_LOCK_SECONDS = 10


class Gate:
    def __init__(self, overwrite: bool, reads: Iterable[Path | None], truth_folders: Iterable[str] = ()) -> None:
        """`reads` are the command's inputs as the user named them: files, folders, archives or paths into those."""
        self.overwrite, self._reads = overwrite, [path for path in reads if path is not None]
        self._truth_folders = {_identity(folder): folder for folder in truth_folders}
        self._allowed_folders: set[str] = set()
        self._made_folders: set[str] = set()

    def check(self, path: Path, is_earlier: IsEarlier | None = None) -> None:
        """Raises unless `path` may be written now. Writing checks again, so this only saves work that would be lost."""
        path = os.fspath(path)
        with file_errors(path):
            self._check_folder(os.path.dirname(path), path)
            if os.path.islink(path):
                self._check_folder(os.path.dirname(os.path.realpath(path)), path)
            if not os.path.isfile(path):
                return
            if is_earlier and (not os.path.getsize(path) or is_earlier(path)):
                return
        if _identity(path) in self._inputs:
            raise ExistsError(f"{path}: this file is one of the inputs, so it is never replaced; name another", path)
        if not self.overwrite:
            what = " and is not an earlier output of this kind" if is_earlier else ""
            raise ExistsError(f"{path}: this file exists{what}; `overwrite=True` replaces it", path)

    @contextmanager
    def pending(
        self, path: Path, is_earlier: IsEarlier | None = None, file: str | None = None
    ) -> Iterator[_native.PendingFile]:
        """Yields a hidden file, new unless `file` names one, which takes the place of `path` if the block ends well."""
        self.check(path, is_earlier)
        pending = _native.PendingFile(os.path.realpath(path) if file else path, file)
        try:
            with file_errors(path):
                yield pending
            if self.overwrite and not is_earlier:
                pending.replace()
            elif not pending.create():
                with _locked(path):
                    self.check(path, is_earlier)
                    pending.replace()
        finally:
            pending.discard()

    def write(self, path: Path, data: bytes, is_earlier: IsEarlier | None = None, *, durable: bool = False) -> None:
        """With `durable` the bytes are on the disk first, so that they also survive a power cut."""
        with self.pending(path, is_earlier) as pending:
            fill(pending, data)
            if durable:
                pending.sync()

    def move(self, file: str, path: Path) -> None:
        """Publishes a finished file from a `scratch` folder."""
        with self.pending(path, file=file):
            pass

    def discard(self, path: str, is_earlier: IsEarlier) -> None:
        """Removes a file that may be replaced."""
        self.check(path, is_earlier)
        with file_errors(path), suppress(FileNotFoundError):
            os.remove(path)

    def make_folder(self, folder: Path) -> None:
        if (folder := os.fspath(folder)) not in self._made_folders:
            with file_errors(folder):
                self._check_folder(folder, folder)
                if os.path.isfile(folder):
                    raise FileError(f"{folder}: this is a file, not a folder", folder)
                os.makedirs(folder or ".", exist_ok=True)
            self._made_folders.add(folder)

    def try_folder(self, folder: Path) -> None:
        """Makes the folder and writes to it, so that a long job does not fail at its end."""
        self.make_folder(folder)
        probe = os.path.join(folder, f"{_HIDDEN}{os.urandom(8).hex()}.tmp")
        with file_errors(folder):
            open(probe, "xb").close()
            os.remove(probe)

    @contextmanager
    def scratch(self, output: Path) -> Iterator[str]:
        """Yields a hidden folder beside `output`, after removing those that killed processes have left there."""
        import shutil
        import tempfile

        self.make_folder(parent := os.path.dirname(os.path.realpath(output)))
        with file_errors(output):
            for entry in list(os.scandir(parent)):
                if entry.name.startswith(_HIDDEN) and entry.is_dir(follow_symlinks=False):
                    with suppress(OSError), closing(_lock_of(entry.path)) as lock:
                        if lock.acquire():
                            shutil.rmtree(entry.path, ignore_errors=True)
            # Under another name until it is locked, so that nobody takes it for one that was left.
            unlocked = tempfile.mkdtemp(prefix=".flowscore_", dir=parent)
            folder = os.path.join(parent, _HIDDEN + os.urandom(8).hex()) if os.name == "posix" else unlocked
            try:
                with closing(_lock_of(unlocked)) as lock:
                    lock.acquire()
                    os.rename(unlocked, folder)
                    yield folder
            finally:
                shutil.rmtree(folder if os.path.isdir(folder) else unlocked, ignore_errors=True)

    def _check_folder(self, folder: str, path: str) -> None:
        if not self._truth_folders or folder in self._allowed_folders:
            return
        above, below = os.path.realpath(folder), ""
        while above != below:
            if truth := self._truth_folders.get(_identity(above)):
                cause = f"{truth} is a folder of the ground truth, and nothing is ever written there"
                raise AccessDeniedError(f"{path}: {cause}; name another place", path)
            above, below = os.path.dirname(above), above
        self._allowed_folders.add(folder)

    @cached_property
    def _inputs(self) -> set[object]:
        """Listed only when a file is in the way."""
        files = []
        for path in self._reads:
            with suppress(FlowscoreError):
                files.append(outer := split_archive(path)[0])
                if os.path.isdir(outer):
                    files += [f"{outer}/{name}" for name in _native.list_folder(outer, 1) if is_flow_name(name)]
        return set(map(_identity, files))


def fill(pending: _native.PendingFile, data: bytes) -> None:
    # Truncating the file, empty as it is, would make ext4 flush it when it is closed.
    with open(pending.path, "ab") as file:
        file.write(data)


def holds(path: str, mark: bytes, within: int) -> bool:
    """Whether `mark` is among the first `within` bytes of a file, or among the last if that is negative."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) + within) if within < 0 else 0)
        return mark in file.read(abs(within))


def _identity(path: Path) -> object:
    """The same for every name of a file or folder, also if it does not exist yet."""
    with suppress(OSError):
        if (about := os.stat(path)).st_ino:
            return about.st_dev, about.st_ino
    return os.path.realpath(path)


def _lock_of(folder: str) -> _native.Lock:
    open(path := os.path.join(folder, ".lock"), "ab").close()
    return _native.Lock(path)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keeps other gates from replacing the file at `path`. Not on Windows, where nobody could read it meanwhile."""
    end = time.monotonic() + _LOCK_SECONDS
    while os.name == "posix" and time.monotonic() < end and os.path.isfile(path):
        before = _identity(path)
        with closing(_native.Lock(path)) as lock:
            if lock.acquire() is not False and _identity(path) == before:
                yield
                return
        time.sleep(0.002)
    yield
