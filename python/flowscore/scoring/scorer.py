"""The unit of work: a group of runs against one ground truth, on all of its frames or on every n-th.

A local evaluation, a shard and a task on a cluster all go through `Scorer`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from flowscore import _native
from flowscore.errors import FlowscoreError, ShapeError
from flowscore.files.tree import is_flow_name, slashed
from flowscore.results.result import Result
from flowscore.scoring.planning import Member, Plan, Planner
from flowscore.scoring.runs import Run
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings
from flowscore.tallies import Tallies

# A run is searched for a convention that explains it when its AEE is above this share of zero flow's.
SUSPICIOUS = 0.4
SAMPLED_FRAMES = 4

Tick = Callable[[float], object]
"""Is told how many more runs' worth of work is done."""
Rows = bytes | FlowscoreError


class Outcome(NamedTuple):
    """A run's result or error, or both if the result could not be saved."""

    run: Run
    result: Result | None = None
    error: FlowscoreError | None = None


class Scorer:
    def __init__(self, planner: Planner, settings: Settings | None = None) -> None:
        """`settings` take the place of the ground truth's in reading and changing predictions."""
        self.planner, self.truth = planner, planner.truth
        truth, self.columns = self.truth, self.truth.scheme.columns
        masks = [(one.purpose, one.channels, one.column.source, one.column.members) for one in truth.masks]
        self.job = _native.Job(
            truth.scheme.spec, truth.tree.source, truth.flows, truth.scheme.versions, masks, settings or truth.settings
        )

    def score(self, runs: Sequence[Run], tick: Tick | None = None) -> list[Outcome]:
        """The outcomes of a group, in order. A glob into a compressed tar has one for each match.

        Either all of its runs are streams, or none is.
        """
        if runs[0].stream:
            return in_order(self._score_streams(runs, tick))
        plans, outcomes = [], []
        for run in runs:
            try:
                plans.append(self.planner.plan(run))
            except FlowscoreError as error:
                outcomes.append(Outcome(run, error=error))
        work = [(plan.source, members) for plan in plans for members in plan.members.values()]
        steps = sum(len(members) for _, members in work)
        rows = iter(self.job.score_indexed(work, self.planner.threads, _scaled(tick, len(runs), steps)) if work else ())
        for plan in plans:
            members = [member for members in plan.members.values() for member in members]
            sample = members[:: -(-len(members) // SAMPLED_FRAMES) or 1]
            outcomes.append(self._outcome(plan, {part: next(rows) for part in plan.members}, sample))
        return in_order(outcomes)

    def _score_streams(self, runs: Sequence[Run], tick: Tick | None) -> Iterator[Outcome]:
        from flowscore.scoring.streams import Scan

        scans = []
        for archive in dict.fromkeys(run.stream for run in runs):
            inside = [run for run in runs if run.stream == archive]
            try:
                scans.append(Scan(self.planner, inside))
            except FlowscoreError as error:
                yield from (Outcome(run, error=error) for run in inside)
        steps = len(runs) * len(self.planner.numbers) * max(1, len(self.truth.dataset.passes))
        work = [(one.source, one.pick) for one in scans]
        reports = self.job.score_streams(work, self.planner.threads, _scaled(tick, len(runs), steps))
        for one, report in zip(scans, reports, strict=True):
            if isinstance(report, FlowscoreError):
                yield from (Outcome(run, error=report) for run in one.runs)
                continue
            # A sample is reached by decompressing everything before it, so only the first members serve.
            by_name, early = dict(report), {name for name, _ in report[:SAMPLED_FRAMES]}
            for run, plan in one.plans():
                if isinstance(plan, FlowscoreError):
                    yield Outcome(run, error=plan)
                elif any(one.picked.get(name) != number for part in plan.members.values() for number, name in part):
                    # Only the whole listing told how the run is numbered, so the archive is unpacked after all.
                    (outcome,) = self.score([run._replace(stream="")])
                    yield outcome._replace(
                        run=run, result=outcome.result and replace(outcome.result, inputs=plan.inputs)
                    )
                else:
                    rows = {
                        part: _joined([by_name[name] for _, name in members]) for part, members in plan.members.items()
                    }
                    sample = [member for members in plan.members.values() for member in members if member[1] in early]
                    yield self._outcome(plan, rows, sample)

    def _outcome(self, plan: Plan, rows: dict[str, Rows], sample: list[Member]) -> Outcome:
        truth, parts = self.truth, {}
        for part, values in rows.items():
            if isinstance(values, FlowscoreError):
                return Outcome(plan.run, error=self._advised(values))
            parts[part] = [truth.ids[number] for number, _ in plan.members[part]], values
        labels = {"name": plan.run.name, "pred": plan.run.path, "gt": slashed(truth.tree.path), "inputs": plan.inputs}
        result = Result.of_rows(plan.settings, truth.scheme, parts, expected=plan.expected, **labels)
        try:
            self._check_not_truth(plan, result.tallies)
        except FlowscoreError as error:
            return Outcome(plan.run, error=error)
        hints = self.hints(result.tallies, (self.job.pair(number, plan.source, member) for number, member in sample))
        return Outcome(plan.run, result.changed(remarks=[*truth.notes, *plan.notes], hints=hints))

    def _check_not_truth(self, plan: Plan, tallies: Mapping[str, Tallies]) -> None:
        """Looks at the frames without any error, and at the first and the last, which options may have altered."""
        if self.truth.tree.single and not os.path.isdir(plan.run.path) and is_flow_name(plan.run.path):
            return  # Two files that are named one by one are meant.
        for part, members in plan.members.items():
            exact = [member for member, error in zip(members, tallies[part]["error"], strict=True) if not error]
            for number, member in (*members[:1], *members[-1:], *exact):
                self.truth.check_not_own(number, plan.archive, member)

    def _advised(self, error: FlowscoreError) -> FlowscoreError:
        advice = self.truth.dataset.mix_up()
        return ShapeError(f"{error}; {advice}") if advice and isinstance(error, ShapeError) else error

    def hints(self, tallies: Mapping[str, Tallies], pairs: Iterable[Sequence[Any]]) -> list[str]:
        """`pairs` are a few predictions with their ground truth. They are looked at only if the score is bad."""
        error, zero, pixels = (
            sum(sum(part[name]) for part in tallies.values()) for name in ("error", "gt_speed", "pixels")
        )
        if not error > SUSPICIOUS * zero > 0:
            return []
        from flowscore.scoring import hints

        try:
            return hints.explain(
                pairs, error / pixels, zero / pixels, self.truth.settings, self.truth.dataset.is_built_in
            )
        except FlowscoreError:
            return []  # The files changed after they were scored; the score stands.


def in_order(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: outcome.run.position)


def _scaled(tick: Tick | None, runs: int, steps: int) -> Callable[[int], object] | None:
    return None if tick is None else lambda done: tick(done * runs / max(steps, 1))


def _joined(rows: list[Rows]) -> Rows:
    failures = [row for row in rows if isinstance(row, FlowscoreError)]
    return failures[0] if failures else b"".join(row for row in rows if isinstance(row, bytes))


def score_elsewhere(
    gt: str, settings: Settings, runs: list[Run], threads: int, stride: tuple[int, int], stamped: bool
) -> list[Outcome]:
    """What an executor runs: paths go out, and tallies come back."""
    return Scorer(Planner(Truth(gt, settings, threads), threads, stride, stamped)).score(runs)
