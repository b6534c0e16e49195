"""The unit of work: a group of runs against one ground truth, on all of its frames or on every n-th.

A local evaluation, a shard and a task on a cluster all go through `Scorer`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from flowscore import _native
from flowscore._planning import Member, Plan, Planner
from flowscore._runs import Run
from flowscore._tree import Decoding, is_flow_name, slashed
from flowscore._truth import Truth
from flowscore.errors import FlowscoreError, ShapeError
from flowscore.options import Checked
from flowscore.result import Result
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


class Reading(NamedTuple):
    """How the core reads and alters files."""

    gt: Decoding
    pred: Decoding
    holes: str
    unpad: str | None
    transform: list[str]
    scale: float | None
    resize: bool


class _Group(NamedTuple):
    """Runs with an index, on their way through the core."""

    plans: list[Plan]
    failed: list[Outcome]
    sheets: list[Rows]
    """For each part of each plan, once they are scored."""


class Scorer:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.truth = planner, planner.truth
        truth, dataset, options = self.truth, self.truth.dataset, self.truth.options
        spec = _native.Spec(dataset, options["rule"], [mask.name for mask in truth.masks], options.get("max_flow"))
        self.columns = [prefix + name for prefix in ("", "noc.")[: len(truth.flows)] for name in spec.columns()]
        gt_encoding = options.get("gt_encoding", None if dataset.name == "generic" else "kitti")
        reading = Reading(
            Decoding("truth", gt_encoding, "--gt-encoding {}", options.get("valid")),
            Decoding("prediction", options.get("pred_encoding", gt_encoding), "--pred-encoding {}"),
            options.get("holes", dataset.holes),
            options.get("unpad"),
            options.get("transform", []),
            options.get("scale"),
            "resize" in options,
        )
        masks = [(mask.channels, members) for mask, members in truth.masks.items()]
        self.job = _native.Job(spec, truth.tree.source, truth.flows, masks, truth.excluded, reading)

    def score(self, runs: Sequence[Run], tick: Tick | None = None) -> list[Outcome]:
        """The outcomes of a group, in order. A glob into a compressed tar has one for each match.

        Either all of its runs are streams, or none is.
        """
        if runs[0].stream:
            return in_order(self._score_streams(runs, tick))
        return self._finished(self._tallied(self._planned(runs), tick))

    def score_each(self, groups: list[list[Run]], tick: Tick | None) -> Generator[list[Outcome], None, None]:
        """`score` for each group. Given several threads, Python plans and finishes groups while the core scores one."""
        indexed = [group for group in groups if not group[0].stream]
        if len(indexed) > 1 and self.planner.threads > 1:
            yield from self._overlapped(indexed, tick)
            groups = [group for group in groups if group[0].stream]
        for group in groups:
            yield self.score(group, tick)

    def _overlapped(self, groups: list[list[Run]], tick: Tick | None) -> Iterator[list[Outcome]]:
        from flowscore._parallel import Leash, ahead

        leash = Leash(tick)
        with closing(ahead(partial(self._tallied, tick=leash.tick), map(self._planned, groups), 1, leash)) as tallied:
            yield from map(self._finished, tallied)

    def _planned(self, runs: Sequence[Run]) -> _Group:
        group = _Group([], [], [])
        for run in runs:
            try:
                group.plans.append(self.planner.plan(run))
            except FlowscoreError as error:
                group.failed.append(Outcome(run, error=error))
        return group

    def _tallied(self, group: _Group, tick: Tick | None) -> _Group:
        if work := [(plan.source, members) for plan in group.plans for members in plan.members.values()]:
            runs, steps = len(group.plans) + len(group.failed), sum(len(members) for _, members in work)
            group.sheets.extend(self.job.score_indexed(work, self.planner.threads, _scaled(tick, runs, steps)))
        return group

    def _finished(self, group: _Group) -> list[Outcome]:
        outcomes, sheets = list(group.failed), iter(group.sheets)
        for plan in group.plans:
            members = [member for members in plan.members.values() for member in members]
            sample = members[:: -(-len(members) // SAMPLED_FRAMES) or 1]
            outcomes.append(self._finish(plan, {part: next(sheets) for part in plan.members}, sample))
        return in_order(outcomes)

    def _score_streams(self, runs: Sequence[Run], tick: Tick | None) -> Iterator[Outcome]:
        from flowscore._streams import Pass

        passes = []
        for archive in dict.fromkeys(run.stream for run in runs):
            inside = [run for run in runs if run.stream == archive]
            try:
                passes.append(Pass(self.planner, inside))
            except FlowscoreError as error:
                yield from (Outcome(run, error=error) for run in inside)
        steps = len(runs) * len(self.planner.numbers) * max(1, len(self.truth.dataset.passes))
        work = [(one.source, one.pick) for one in passes]
        reports = self.job.score_streams(work, self.planner.threads, _scaled(tick, len(runs), steps))
        for one, report in zip(passes, reports, strict=True):
            if isinstance(report, FlowscoreError):
                yield from (Outcome(run, error=report) for run in one.runs)
                continue
            # A sample is reached by decompressing everything before it, so only the first members serve.
            rows, early = dict(report), {name for name, _ in report[:SAMPLED_FRAMES]}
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
                    sheets = {
                        part: _joined([rows[name] for _, name in members]) for part, members in plan.members.items()
                    }
                    sample = [member for members in plan.members.values() for member in members if member[1] in early]
                    yield self._finish(plan, sheets, sample)

    def _finish(self, plan: Plan, sheets: dict[str, Rows], sample: list[Member]) -> Outcome:
        truth, tallies = self.truth, {}
        for part, sheet in sheets.items():
            if isinstance(sheet, FlowscoreError):
                return Outcome(plan.run, error=self._advised(sheet))
            tallies[part] = Tallies.from_rows(
                [truth.ids[number] for number, _ in plan.members[part]], self.columns, sheet
            )
        try:
            self._check_not_truth(plan, tallies)
        except FlowscoreError as error:
            return Outcome(plan.run, error=error)
        result = Result(
            plan.run.name,
            plan.options,
            tallies,
            plan.expected,
            remarks=[*truth.notes, *plan.notes],
            hints=self._hints(plan, tallies, sample),
            pred=plan.run.path,
            gt=slashed(truth.tree.path),
            inputs=plan.inputs,
        )
        return Outcome(plan.run, result)

    def _check_not_truth(self, plan: Plan, tallies: dict[str, Tallies]) -> None:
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

    def _hints(self, plan: Plan, tallies: dict[str, Tallies], sample: list[Member]) -> list[str]:
        error, zero, pixels = (
            sum(sum(part[name]) for part in tallies.values()) for name in ("error", "gt_speed", "pixels")
        )
        if not error > SUSPICIOUS * zero > 0:
            return []
        from flowscore import _hints

        try:
            pairs = (self.job.pair(number, plan.source, member) for number, member in sample)
            return _hints.explain(pairs, error / pixels, zero / pixels, self.truth.options)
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
    gt: str, options: Checked, runs: list[Run], threads: int, stride: tuple[int, int], stamped: bool
) -> list[Outcome]:
    """What an executor runs: paths go out, and tallies come back."""
    return Scorer(Planner(Truth(gt, options, threads), threads, stride, stamped)).score(runs)
