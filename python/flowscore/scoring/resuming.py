"""Which runs need no scoring: those whose saved result is current, and those whose result could not be saved."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from flowscore import _native
from flowscore.errors import FlowscoreError
from flowscore.files.tree import slashed
from flowscore.results.result import Result
from flowscore.results.store import Origin, Store
from flowscore.scoring.planning import Planner
from flowscore.scoring.runs import Run
from flowscore.scoring.scorer import Outcome


class Resumer:
    def __init__(self, store: Store, planner: Planner, shard: Sequence[int] | None, resume: bool) -> None:
        self._store, self._planner, self._shard, self._resume = store, planner, shard, resume

    def settled(self, run: Run) -> list[Outcome]:
        """The outcomes of a run that must not or need not be scored; none if it is to be scored."""
        truth, runs = self._planner.truth, self._matches(run)
        try:
            origins = (
                Origin(one.name, one.path, slashed(truth.tree.path), truth.settings, self._shard, False) for one in runs
            )
            saved = list(filter(None, [self._store.earlier(origin) for origin in origins]))
            if not self._resume or len(saved) < len(runs):
                return []
            current = self._planner.inputs(self._planner.open(run))["state"], _native.VERSION
        except FlowscoreError as error:
            return [Outcome(run, error=error)]
        # A class may have been edited.
        made = ((result.inputs.get("state"), result.version, list(result.defined)) for result in saved)
        if any(one != (*current, truth.scheme.metrics) for one in made):
            return []
        return [Outcome(one, result.changed(reused=True)) for one, result in zip(runs, saved, strict=True)]

    def _matches(self, run: Run) -> list[Run]:
        folders = self._globs.get(os.path.realpath(run.path)) if run.is_open else None
        return [run.matched(folder) for folder in folders] if folders else [run]

    @cached_property
    def _globs(self) -> dict[str, list[str]]:
        """What each glob into a stream matched when it was last scored, as each of its results records."""
        matches: dict[str, list[str]] = {}
        paths = glob.glob(os.path.join(glob.escape(os.fspath(self._store.folder)), "*.json"))
        for path in sorted(filter(os.path.isfile, paths), key=os.path.getmtime):
            with suppress(FlowscoreError):
                if "glob" in (inputs := Result.load(path).inputs):
                    matches[os.path.realpath(inputs["glob"])] = inputs["matches"]
        return matches
