"""A result's worst frames, read again from the files that were scored."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowscore import _native, pictures
from flowscore._arrays import Array
from flowscore._planning import Member, Plan, Planner
from flowscore._runs import Run
from flowscore._scorer import Scorer
from flowscore._truth import Truth
from flowscore.errors import FlowscoreError, InputError, NotFoundError
from flowscore.reporting.entries import Entry
from flowscore.result import Result
from flowscore.tallies import Tallies

WIDEST = 700
"""Wider pictures are thinned out, so that the page stays small enough to send."""
SPARSE = 0.6
"""Ground truth that is known at a smaller share of its pixels is thickened."""


class Frame(NamedTuple):
    id: str
    aee: str
    fl_all: str
    panels: list[str] = []
    """The prediction, the ground truth and the error, as `data:` addresses. Empty if they could not be drawn."""
    scale: float = 0.0


class Gallery(NamedTuple):
    frames: list[Frame]
    problem: str
    """Why pictures are missing, if any are. It is for the page, and so names no file."""
    detail: str
    """The same for the page's author."""


class _NotDrawnError(InputError):
    """Its message names no file."""


class Files:
    """Opens what results were scored from, and keeps it open for their other passes."""

    def __init__(self) -> None:
        self._scorers: dict[tuple[str, str], Scorer] = {}
        self._plans: dict[Run, Plan] = {}

    def open(self, result: Result) -> tuple[Scorer, Plan]:
        if result.gt is None or result.pred is None:
            raise _NotDrawnError("its predictions were scored in memory, not from files")
        key, threads = (result.gt, repr(result.options)), _native.cores()
        if key not in self._scorers:
            self._scorers[key] = Scorer(Planner(Truth(result.gt, result.options, threads), threads))
        run = Run(list(self._scorers).index(key), result.name, result.pred)
        if run not in self._plans:
            self._plans[run] = self._scorers[key].planner.plan(run)
        return self._scorers[key], self._plans[run]


def gallery(entry: Entry, number: int, files: Files) -> Gallery:
    """The frames with the highest AEE. Their figures come from the result, so they are listed even without files."""
    frames, problems = dict(_worst(entry, number)), []
    try:
        scorer, plan = files.open(entry.result)
    except FlowscoreError as error:
        return Gallery(list(frames.values()), *_worded(error))
    members = {scorer.truth.ids[member[0]]: member for member in plan.members.get(entry.subset.part, ())}
    for place, frame in frames.items():
        try:
            if frame.id not in members:
                raise _NotDrawnError(f"the files of {frame.id} are gone")
            _check_unchanged(entry, place, scorer, plan, members[frame.id])
            frames[place] = _drawn(frame, scorer, plan, members[frame.id])
        except FlowscoreError as error:
            problems.append(_worded(error))
    return Gallery(list(frames.values()), *(problems[0] if problems else ("", "")))


def _worded(error: FlowscoreError) -> tuple[str, str]:
    fate = "are gone" if isinstance(error, NotFoundError) else "can no longer be read as they were"
    return str(error) if isinstance(error, _NotDrawnError) else f"the files that were scored {fate}", str(error)


def _worst(entry: Entry, number: int) -> Iterator[tuple[int, Frame]]:
    aee, fl_all = (entry.result.definitions[key] for key in ("aee", "fl_all"))
    errors, outliers = (metric.each(entry.result.tallies[entry.subset.part]) for metric in (aee, fl_all))
    for place in aee.worst_first(errors)[:number]:
        yield place, Frame(entry.frames[place], aee.format(errors[place]), fl_all.format(outliers[place]))


def _check_unchanged(entry: Entry, place: int, scorer: Scorer, plan: Plan, member: Member) -> None:
    """Scores the frame again. Unlike a file's date, that survives a copy and misses no rewrite."""
    (row,) = scorer.job.score_indexed([(plan.source, [member])], scorer.planner.threads, None)
    if isinstance(row, FlowscoreError):
        raise row
    now, then = Tallies.from_rows([""], scorer.columns, row), entry.result.tallies[entry.subset.part]
    if not all(math.isclose(now[name][0], then[name][place]) for name in ("error", "pixels", "gt_u", "gt_v")):
        raise _NotDrawnError(f"the files of {entry.frames[place]} have changed since they were scored")


def _drawn(frame: Frame, scorer: Scorer, plan: Plan, member: Member) -> Frame:
    truth = scorer.truth
    pred, gt = scorer.job.pair(member[0], plan.source, member[1])
    gt = pictures.nearest_of_four(pred, gt)
    if truth.excluded:
        gt[truth.tree.source.read_image(truth.excluded[member[0]]).any(axis=-1)] = np.nan
    if "max_flow" in truth.options:
        gt[np.hypot(gt[..., 0], gt[..., 1]) >= truth.options["max_flow"]] = np.nan
    known, scale = ~np.isnan(gt[..., 0]), pictures.shared_scale([pred], gt)
    step, sparse = math.ceil(gt.shape[1] / WIDEST), bool(known.mean() < SPARSE)
    predicted, true, error = pictures.panels(pred, gt, scale, dilate=sparse)
    if sparse:  # Each block's brightest pixel, since most of a thinned picture would be black.
        for axis in (0, 1):
            true = np.maximum.reduceat(true, range(0, true.shape[axis], step), axis=axis)
    thinned = predicted[::step, ::step], true if sparse else true[::step, ::step], error[::step, ::step]
    addresses = [address(panel) for panel in thinned]
    return frame._replace(panels=addresses, scale=scale)


def wheel(size: int = 128) -> str:
    """The key to the colours of flow. The page crops it to a disc."""
    steps = np.linspace(-1, 1, size)
    flow = np.stack(np.meshgrid(steps, steps), axis=-1)
    flow /= np.maximum(1.0, 1.001 * np.linalg.norm(flow, axis=-1, keepdims=True))
    return address(pictures.flow_to_image(flow, max_speed=1))


def address(picture: Array) -> str:
    return "data:image/png;base64," + base64.b64encode(_native.encode_picture(np.ascontiguousarray(picture))).decode()
