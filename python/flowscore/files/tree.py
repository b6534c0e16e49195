"""What a path holds: a file, a folder, an archive or a folder inside one, as a list of flow files."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import compress

from flowscore import _native
from flowscore.errors import NotFoundError, file_errors
from flowscore.options import Path
from flowscore.patterns import FLOW
from flowscore.settings import Decoding

# Files of any arrays at all, which often lie beside flow without being flow.
_FOREIGN = (".h5", ".hdf5", ".mat")
WRITABLE = tuple(name for name in FLOW if f".{name}" not in _FOREIGN)
_MAY_BE_NON_FLOW = tuple(f".{name}" for name, _, shared in _native.formats() if shared)
# Pickles are listed with the flow, so that they are refused for what they are instead of being missed.
_ENDINGS = tuple(f".{format}" for format in (*FLOW, "pt", "pth"))
_ARCHIVE = re.compile(r"(\.tar)?\.(zip|tar|t?gz|tzst|zstd?|t?xz|t?bz2?)$", re.IGNORECASE)

FILES = _native.Source()


def extension(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def is_flow_name(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


def of_one_kind(names: list[str], by_array: bool) -> list[str]:
    """Leaves out HDF5 and MATLAB files if there is other flow; or, if an array is named, the files that have none."""
    if by_array:
        return [name for name in names if name.lower().endswith((*_FOREIGN, ".npz", ".flo5"))] or names
    return [name for name in names if not name.lower().endswith(_FOREIGN)] or names


def stem(name: str) -> str:
    """A path without its extension, if that is a flow file's or an archive's."""
    return name.rpartition(".")[0] if is_flow_name(name) else _ARCHIVE.sub("", name)


def slashed(path: Path) -> str:
    """An absolute path with `/` between its parts."""
    return os.path.abspath(path).replace(os.sep, "/")


def split_archive(path: Path) -> tuple[str, str]:
    """Splits a path into the file or folder that exists, and what is meant inside it if that is a file."""
    outer, inner = slashed(path), list[str]()
    while os.fspath(path) and not os.path.exists(outer) and posixpath.dirname(outer) != outer:
        outer, last = posixpath.split(outer)
        inner.insert(0, last)
    if not os.fspath(path) or (inner and not os.path.isfile(outer)):
        with file_errors(path):
            os.stat(path)
    return outer, "/".join(inner)


class Tree:
    """The flow files at and under one path.

    Attributes:
        source: What holds their bytes.
        file: The path of the archive, if that is one.
        root: What goes before a name to make it a member of `source`: nothing, or a folder and a slash.
        names: The files, sorted and relative to `root`. None for a compressed tar that was not spooled.
        other_names: The files that are not flow by their extension.
        single: Whether the path names one file, as opposed to a folder.
    """

    def __init__(
        self, path: Path, *, spool: bool, threads: int = 1, archives: dict[str, _native.Source] | None = None
    ) -> None:
        """With `spool`, a compressed tar is decompressed to a temporary file. `archives` keeps those that are open."""
        self.path = os.fspath(path)
        outer, inner = split_archive(path)
        self.source, self.file, self.single = FILES, "", False
        self.names: list[str] | None = None
        self.other_names: list[str] = []
        if os.path.isdir(outer):
            self.root = posixpath.join(outer, "")
            self._take(_native.list_folder(outer, threads))
        elif archive := _open_archive(outer, spool, {} if archives is None else archives):
            self.source, self.file, self.root = archive, outer, posixpath.join(inner, "")
            self._list_archive(inner)
        elif inner:
            raise NotFoundError(f"{path}: {outer} is not a folder, nor a zip or tar archive", path)
        else:
            if not is_flow_name(outer):
                # If it is not flow either, this says what it is.
                FILES.read(outer, Decoding(encoding="kitti", valid="none"), None)
            self._take_single(outer)

    def _take(self, names: list[str]) -> None:
        names.sort()
        self.names = []
        for name in names:
            (self.names if is_flow_name(name) else self.other_names).append(name)

    def _take_single(self, member: str) -> None:
        folder, name = posixpath.split(member)
        self.root, self.names, self.single = posixpath.join(folder, ""), [name], True

    def _list_archive(self, inner: str) -> None:
        names = self.source.names(self.root)
        if names is not None:
            self._take(names)
        if names == [] and inner:
            if "" not in (self.source.names(inner) or ()):
                raise NotFoundError(f"{self.path}: the archive has no such folder or file", self.path)
            self._take_single(inner)

    @property
    def context(self) -> str:
        """The folders above the names, an archive counting as one, with a slash at the end."""
        return f"{stem(self.file)}/{self.root}" if self.file else self.root

    @property
    def is_spooled(self) -> bool:
        return bool(self.file) and self.names is not None and _native.Source.is_stream(self.file)

    def sole_folder(self, names: list[str] | None) -> str:
        """An archive of a folder has that folder's name before all `names`, so before the first and the last."""
        top = names[0][: names[0].find("/") + 1] if names and self.file and not self.root else ""
        return top if names and names[-1].startswith(top) else ""

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        """The names, grouped by their folder."""
        return grouped(self.names or ())

    def place(self, name: str) -> str:
        """What messages call one of the names."""
        return f"{self.file}/{self.root}{name}" if self.file else self.root + name

    def non_flow(self, names: list[str], threads: int) -> set[str]:
        """Those of `names` that are pictures or masks, which tools save beside their flow."""
        doubtful = [] if self.single else [name for name in names if name.lower().endswith(_MAY_BE_NON_FLOW)]
        return set(compress(doubtful, self.source.non_flow([self.root + name for name in doubtful], threads)))

    def flows(self, threads: int, by_array: bool = False) -> tuple[list[str], set[str]]:
        """The names of the files that hold flow, and of those that only have such a name."""
        non_flow = self.non_flow(self.names or [], threads)
        return of_one_kind([name for name in self.names or () if name not in non_flow], by_array), non_flow

    def all_names_in(self, folder: str) -> list[str]:
        """The names directly in one of the tree's folders, hidden ones too."""
        path = f"{self.root}{folder}/"
        if self.file:
            return [name for name in self.source.names(path, hidden=True) or () if "/" not in name]
        with file_errors(path):
            return os.listdir(path) if os.path.isdir(path) else []


def grouped(paths: Iterable[str]) -> dict[str, list[str]]:
    """File names by their folder, which is empty or ends in a slash."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folder, slash, name = path.rpartition("/")
        folders.setdefault(folder + slash, []).append(name)
    return folders


def _open_archive(path: str, spool: bool, archives: dict[str, _native.Source]) -> _native.Source | None:
    if path not in archives and not is_flow_name(path) and (archive := _native.Source.archive(path, spool)):
        archives[path] = archive
    return archives.get(path)
