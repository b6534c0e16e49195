"""Runs in a compressed tar, which is listed while it is scored, and paired afterwards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from flowscore._pairing import Listing
from flowscore._planning import Plan, Planner
from flowscore._runs import Run, folder_of
from flowscore._text import natural
from flowscore._tree import is_flow_name
from flowscore.errors import FlowscoreError, NotFoundError


class Pass:
    """The one pass through an archive, for all the runs in it."""

    def __init__(self, planner: Planner, runs: list[Run]) -> None:
        self.runs, self._planner = runs, planner
        tree = planner.open(runs[0])
        self.source, self._context, self._inputs = tree.source, tree.context, planner.inputs(tree)
        self._names: dict[Run, dict[str, list[str]]] = {run: {} for run in runs}
        self._pictures: set[str] = set()

    def pick(self, member: str, is_picture: bool) -> int | None:
        """The core calls this for each member, to learn which frame to score it against."""
        if is_picture:
            self._pictures.add(member)
        number = None
        for run in self.runs if is_flow_name(member) else ():
            if (folder := folder_of(member, run.inner)) not in (None, member):
                root = _root(folder or "")
                self._names[run].setdefault(folder or "", []).append(member[len(root) :])
                if number is None and not is_picture:
                    number = self._planner.number_of(self._context + root, member[len(root) :])
        return number

    def plans(self) -> Iterator[tuple[Run, Plan | FlowscoreError]]:
        """After the pass: makes the checks that a run with an index gets beforehand."""
        for given, folders in self._names.items():
            if given.inner and not folders:
                yield given, NotFoundError(f"{given.path}: the archive has no such folder with flow files")
                continue
            matches = [given.inner] if given.inner in folders or not folders else sorted(folders, key=natural)
            inputs = self._inputs | ({"glob": given.path, "matches": matches} if given.is_open and self._inputs else {})
            for folder in matches:
                run, root = given.matched(folder), _root(folder)
                listing = Listing(
                    run.path, self._context + root, sorted(folders.get(folder, ())), partial(self._among, root)
                )
                try:
                    yield run, self._planner.paired(run, self.source, root, listing, inputs)
                except FlowscoreError as error:
                    yield run, error

    def _among(self, root: str, names: Iterable[str]) -> set[str]:
        return {name for name in names if root + name in self._pictures}


def _root(folder: str) -> str:
    return f"{folder}/" if folder else ""
