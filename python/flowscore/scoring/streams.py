"""Runs in a compressed tar, which is listed while it is scored, and paired afterwards."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

from flowscore._util.text import natural
from flowscore.errors import FlowscoreError, NotFoundError
from flowscore.files.tree import is_flow_name
from flowscore.scoring.pairing import Listing
from flowscore.scoring.planning import Plan, Planner
from flowscore.scoring.runs import Globs, Run


class Scan:
    """The one reading of an archive, for all the runs in it."""

    def __init__(self, planner: Planner, runs: list[Run]) -> None:
        self.runs, self._planner = runs, planner
        tree = planner.open(runs[0])
        self.source, self._tree, self._context, self._inputs = tree.source, tree, tree.context, planner.inputs(tree)
        self._names: dict[Run, dict[str, list[str]]] = {run: {} for run in runs}
        self._by_pattern: dict[str, list[Run]] = {}
        for run in runs:
            self._by_pattern.setdefault(run.inner, []).append(run)
        self._naming = lru_cache(64)(Globs(self._by_pattern).naming)
        self.picked: dict[str, int] = {}
        """The frame that each member was scored against."""
        self._non_flow: set[str] = set()

    def pick(self, member: str, is_non_flow: bool) -> int | None:
        """The core calls this for each member, to learn which frame to score it against."""
        if is_non_flow:
            self._non_flow.add(member)
        for pattern, folder in self._naming(member.rpartition("/")[0]) if is_flow_name(member) else ():
            if folder or not pattern:
                root = _root(folder)
                for run in self._by_pattern[pattern]:
                    self._names[run].setdefault(folder, []).append(member[len(root) :])
                number = self._planner.number_of(self._context + root, member[len(root) :])
                if number is not None and not is_non_flow:
                    self.picked.setdefault(member, number)
        return self.picked.get(member)

    def plans(self) -> Iterator[tuple[Run, Plan | FlowscoreError]]:
        """After the scan: makes the checks that a run with an index gets beforehand."""
        for given, folders in self._names.items():
            if given.inner and not folders:
                yield given, NotFoundError(f"{given.path}: the archive has no such folder with flow files", given.path)
                continue
            matches = [given.inner] if given.inner in folders or not folders else sorted(folders, key=natural)
            inputs = self._inputs | ({"glob": given.path, "matches": matches} if given.is_open and self._inputs else {})
            for folder in matches:
                run, root = given.matched(folder), _root(folder)
                listing = Listing(
                    run.path, self._context + root, sorted(folders.get(folder, ())), partial(self._among, root)
                )
                try:
                    yield run, self._planner.paired(run, self._tree, root, listing, inputs)
                except FlowscoreError as error:
                    yield run, error

    def _among(self, root: str, names: Iterable[str]) -> set[str]:
        return {name for name in names if root + name in self._non_flow}


def _root(folder: str) -> str:
    return f"{folder}/" if folder else ""
