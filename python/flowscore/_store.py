"""The folder that `-o` names: where each run's result goes, what may be replaced, and what can be resumed."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence

from flowscore import _native
from flowscore._atomic import prepare_folder
from flowscore._planning import Planner
from flowscore._runs import Run
from flowscore._scorer import Outcome
from flowscore._tree import slashed
from flowscore.errors import ExistsError, FlowscoreError, FormatError
from flowscore.options import Path
from flowscore.result import Result


def file_name(name: str, dataset: str, shard: Sequence[int] | None = None) -> str:
    """Characters that some file system forbids, and a leading dot, are written as in a URL."""
    safe = re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda match: f"%{ord(match[0]):02X}", name)
    return f"{safe}.{dataset}{f'.shard-{shard[0]}-of-{shard[1]}' if shard else ''}.json"


def check_replaceable(path: str, pred: str | None, gt: str | None, options: object) -> Result | None:
    """Returns the result at `path`, if there is one, and refuses if it answers another question."""
    if not os.path.lexists(path):
        return None
    try:
        saved = Result.load(path)
    except FormatError as error:
        raise ExistsError(
            f"{path}: this file exists and is not a result that can be read; --overwrite replaces it"
        ) from error
    for theirs, ours, what in (
        (saved.pred, pred, f"the PRED {saved.pred}"),
        (saved.gt, gt, f"the ground truth {saved.gt}"),
        (saved.options, options, "other options"),
    ):
        if theirs != ours:
            raise ExistsError(f"{path}: this result came from {what}; use another --name or -o, or --overwrite")
    return saved


class Store:
    def __init__(
        self, folder: Path, planner: Planner, shard: Sequence[int] | None, trained_on: list[str], overwrite: bool
    ) -> None:
        self._folder, self._planner, self._shard = folder, planner, shard
        self._trained_on, self._overwrite = trained_on, overwrite
        self._written: set[str] = set()
        prepare_folder(folder)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, file_name(name, self._planner.truth.dataset.name, self._shard))

    def _saved(self, run: Run) -> Result | None:
        truth = self._planner.truth
        try:
            return check_replaceable(self._path(run.name), run.path, slashed(truth.tree.path), truth.options)
        except ExistsError:
            if not self._overwrite:
                raise
            return None

    def settled(self, run: Run, resume: bool) -> list[Outcome]:
        """The outcomes of a run that must not or need not be scored; none if it is to be scored."""
        try:
            runs = self._matches(run) if run.is_open else [run]
            saved = [self._saved(one) for one in runs]
            if not resume or not all(saved):
                return []
            inputs = self._planner.inputs(self._planner.open(run))
        except FlowscoreError as error:
            return [Outcome(run, error=error)]
        outcomes = [
            Outcome(one, result)
            for one, result in zip(runs, saved, strict=True)
            if result and self._is_current(result, inputs)
        ]
        return outcomes if len(outcomes) == len(runs) else []

    def _is_current(self, result: Result, inputs: dict[str, str]) -> bool:
        unchanged = all(result.inputs.get(key) == value for key, value in inputs.items())
        return unchanged and (result.version, list(result.trained_on)) == (_native.VERSION, self._trained_on)

    def _matches(self, run: Run) -> list[Run]:
        """What a glob into a stream matched when it was last scored, as each of its results records."""
        for path in sorted(glob.glob(os.path.join(glob.escape(os.fspath(self._folder)), "*.json"))):
            try:
                saved = Result.load(path)
            except FlowscoreError:
                continue
            if saved.inputs.get("glob") == run.path:
                return [run.matched(folder) for folder in saved.inputs["matches"]]
        return [run]

    def save(self, run: Run, result: Result) -> None:
        path = self._path(run.name)
        if path.casefold() in self._written:
            raise ExistsError(f"{path}: another run of this command has the same name")
        self._saved(run)
        result.save(path)
        self._written.add(path.casefold())
