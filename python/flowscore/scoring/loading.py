"""Reading a result's frames again, from the files that were scored."""

import math

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore.errors import FlowscoreError, InputError
from flowscore.results.result import Result
from flowscore.scoring.planning import Plan, Planner
from flowscore.scoring.runs import Run
from flowscore.scoring.scorer import Scorer
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings


class FrameUnavailableError(InputError):
    """Unlike other errors, it names no file."""


class FrameLoader:
    """Keeps what it has opened, for other frames and passes."""

    def __init__(self) -> None:
        self._scorers: dict[tuple[str, Settings], Scorer] = {}
        self._plans: dict[tuple[str, str, Settings], Plan] = {}

    def load(self, result: Result, part: str, place: int) -> list[Array]:
        """The prediction of the frame at `place` as it was scored, and the true vectors that it was compared with."""
        (scorer, plan), tallies = self._opened(result), result.tallies[part]
        frame = tallies.ids[place]
        member = next((one for one in plan.members.get(part, ()) if scorer.truth.ids[one[0]] == frame), None)
        if member is None:
            raise FrameUnavailableError(f"the files of {frame} are gone")
        # Scoring it again, unlike a look at its date, survives a copy and misses no rewrite.
        (row,) = scorer.job.score_indexed([(plan.source, [member])], scorer.planner.threads, None)
        if isinstance(row, FlowscoreError):
            raise row
        now = dict(zip(scorer.columns, memoryview(row).cast("d"), strict=True))
        if not all(math.isclose(now[name], tallies[name][place]) for name in ("error", "pixels", "gt_u", "gt_v")):
            raise FrameUnavailableError(f"the files of {frame} have changed since they were scored")
        return scorer.job.pair(member[0], plan.source, member[1])

    def truth(self, result: Result) -> Truth:
        return self._opened(result)[0].truth

    def _opened(self, result: Result) -> tuple[Scorer, Plan]:
        if result.gt is None or result.pred is None:
            raise FrameUnavailableError("its predictions were scored in memory, not from files")
        settings = result.settings.unadjusted() if "model" in result.inputs else result.settings
        key, threads = (result.gt, settings), _native.cores()
        if key not in self._scorers:
            self._scorers[key] = Scorer(Planner(Truth(*key, threads), threads))
        if (result.pred, *key) not in self._plans:
            self._plans[(result.pred, *key)] = self._scorers[key].planner.plan(Run(0, result.name, result.pred))
        return self._scorers[key], self._plans[(result.pred, *key)]
