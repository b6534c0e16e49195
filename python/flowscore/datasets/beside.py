"""Finding each frame's masks and images, in the ground truth's tree or anywhere else."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from flowscore import _native
from flowscore.datasets.layout import Found
from flowscore.errors import FlowscoreError, file_errors
from flowscore.files.tree import FILES, Tree, grouped, split_archive
from flowscore.patterns import Fields, Pattern, is_absolute

Listing = dict[str, dict[str, str]]
"""The files of a folder, by their names without the extension, then by the extension in lower case."""


class Column(NamedTuple):
    """A file for each frame."""

    source: _native.Source
    archive: str
    """The path of the source, if that is an archive."""
    members: list[str]
    """Empty where one is missing."""
    missing: list[str]
    """What was looked for there."""

    def files(self) -> list[str]:
        return [self.archive] if self.archive else self.members


class Beside:
    """Lists only the folders that a pattern names, and each of them once."""

    def __init__(self, tree: Tree, found: Found) -> None:
        self._tree, self._found = tree, found
        self._archives = {tree.file: tree.source} if tree.file else {}
        self._listings: dict[tuple[str, str], Listing] = {}

    def find(
        self, pattern: Pattern, frames: Sequence[Fields], extensions: Sequence[str], given: bool = False
    ) -> Column:
        """A pattern starts at the dataset's root. One that was `given` as an option is first tried from the tree's."""
        for root in self._roots(given):
            column = self._find(pattern, root, frames, (pattern.extension,) if pattern.extension else extensions)
            if any(column.members):
                break
        return column

    def folders(self, pattern: Pattern, frames: Iterable[Fields], given: bool) -> set[str]:
        """Where the pattern's files would lie, unless that is also a folder above the ground truth."""
        paths = {posixpath.dirname(pattern.fill(fields)) for fields in frames}
        paths |= {path.partition("/")[0] for path in paths if not given and not pattern.text.startswith("{")}
        folders = {self._path(root, pattern, path) for path in paths for root in self._roots(given)}
        return {folder for folder in folders if not f"{self._tree.file}{self._tree.root}/".startswith(f"{folder}/")}

    def _roots(self, given: bool) -> Iterable[str]:
        return dict.fromkeys((self._tree.root, self._found.root)[not given :])

    def _path(self, root: str, pattern: Pattern, folder: str) -> str:
        """In which an archive is a folder."""
        start = "" if is_absolute(pattern.text) else f"{self._tree.file}/{root}" if self._tree.file else root
        return posixpath.normpath(start + folder if start else folder or "/")

    def _find(self, pattern: Pattern, root: str, frames: Sequence[Fields], extensions: Sequence[str]) -> Column:
        fixed = re.split("[{*]", pattern.stem)[0].rpartition("/")[0]
        archive = self._archive_of(self._path(root, pattern, fixed))
        folders: dict[str, tuple[str, Listing]] = {}
        members, missing = [], []
        for fields in frames:
            folder, _, name = (path := pattern.fill(fields)).rpartition("/")
            if folder not in folders:
                inner = posixpath.join(self._path(root, pattern, folder)[len(archive) + bool(archive) :], "")
                folders[folder] = (
                    self._starred(archive, inner, pattern) if pattern.has_star else self._listed(archive, inner)
                )
            inner, listing = folders[folder]
            files = listing.get(
                path[path.partition("*")[0].rfind("/") + 1 :] if pattern.has_star else _composed(name), {}
            )
            file = next((files[extension] for extension in extensions if extension in files), "")
            members.append(file and inner + file)
            if not file:
                missing.append(f"{path}.{extensions[0]}")
        return Column(self._archives.get(archive, FILES), archive, members, missing)

    def _archive_of(self, path: str) -> str:
        if self._tree.file and f"{path}/".startswith(f"{self._tree.file}/"):
            return self._tree.file
        with suppress(FlowscoreError):
            if os.path.isfile(outer := split_archive(path)[0]):
                path = outer
        return Tree(path, spool=True, archives=self._archives).file if os.path.isfile(path) else ""

    @cached_property
    def _own(self) -> dict[str, list[str]]:
        return grouped((*self._tree.other_names, *(self._tree.names or ())))

    def _is_own(self, archive: str, folder: str) -> bool:
        return archive == self._tree.file and folder.startswith(self._tree.root) and not self._tree.single

    def _listed(self, archive: str, folder: str) -> tuple[str, Listing]:
        """The folder as it is spelt on disk, and its files."""
        for spelt in (
            dict.fromkeys(unicodedata.normalize(form, folder) for form in ("NFC", "NFD"))
            if not folder.isascii()
            else [folder]
        ):
            if (archive, spelt) not in self._listings:
                listing = self._listings[archive, spelt] = {}
                for name in self._names_in(archive, spelt):
                    stem, _, extension = name.rpartition(".")
                    listing.setdefault(_composed(stem), {})[extension.lower()] = name
            if listing := self._listings[archive, spelt]:
                break
        return spelt, listing

    def _names_in(self, archive: str, folder: str) -> list[str]:
        if self._is_own(archive, folder):
            return self._own.get(folder[len(self._tree.root) :], [])
        if archive:
            return [name for name in self._archives[archive].names(folder) or () if "/" not in name]
        with file_errors(folder):
            return os.listdir(folder) if os.path.isdir(folder) else []

    def _starred(self, archive: str, folder: str, pattern: Pattern) -> tuple[str, Listing]:
        """`folder` up to any `*`, and the files below that by their paths with the `*`. Two that fit count as none."""
        start = folder[: folder.partition("*")[0].rfind("/") + 1]
        if (archive, key := f"{start}\0{pattern.text}") not in self._listings:
            levels = folder[len(start) :].count("/")
            end = Pattern("/".join(pattern.stem.split("/")[-1 - levels :]))
            regex, listing = re.compile(end.regex(self._shapes)), Listing()
            for name in self._names_below(archive, start) if levels else self._names_in(archive, start):
                stem, _, extension = name.rpartition(".")
                if (match := regex.fullmatch(stem)) and (fields := end.read(match)) is not None:
                    files = listing.setdefault(end.fill(fields), {})
                    files[extension.lower()] = "" if extension.lower() in files else name
            self._listings[archive, key] = listing
        return start, self._listings[archive, key]

    def _names_below(self, archive: str, folder: str) -> list[str]:
        if archive:
            return self._archives[archive].names(folder) or []
        return _native.list_folder(folder, 1) if os.path.isdir(folder) else []

    @cached_property
    def _shapes(self) -> dict[str, str]:
        return self._found.shapes()


def _composed(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)
