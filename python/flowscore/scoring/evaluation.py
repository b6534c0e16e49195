"""Scoring files: one run or many, here or on a cluster."""

import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack
from itertools import batched, chain
from typing import TYPE_CHECKING, Any

from flowscore import datasets
from flowscore._util.progress import progress_bar
from flowscore._util.text import count
from flowscore.errors import FlowscoreError, OptionError, RunsFailedError
from flowscore.options import (
    Averaging,
    Encoding,
    Holes,
    Like,
    Numbers,
    Path,
    Regions,
    Rule,
    Sample,
    SintelPass,
    Unknown,
    Unpad,
    Words,
    documented,
    thread_count,
)
from flowscore.results.result import Result, check_has_pixels
from flowscore.scoring.planning import Planner
from flowscore.scoring.runs import Run, find_runs
from flowscore.scoring.scorer import Outcome, Scorer, in_order
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings

if TYPE_CHECKING:
    from flowscore.results.store import Store

# Runs that share one decoding of the ground truth. More would gain under 3 %, and delay the first saved result.
GROUP = 16


@documented
def evaluate(
    pred: Path,
    gt: Path,
    *,
    dataset: Any = None,
    split: str | None = None,
    frames: Path | Iterable[str] | None = None,
    partial: bool = False,
    sintel_pass: SintelPass | None = None,
    like: Like | None = None,
    extra: Words | None = None,
    budget: bool = False,
    rule: Rule | None = None,
    pattern: str | None = None,
    gt_pattern: str | None = None,
    images: Words | None = None,
    valid: str | None = None,
    invalid: str | None = None,
    regions: Regions | None = None,
    thresholds: Numbers | None = None,
    averaging: Averaging | None = None,
    gt_array: str | None = None,
    pred_array: str | None = None,
    gt_scale: Numbers | None = None,
    gt_unknown: Unknown | None = None,
    gt_sample: Sample | None = None,
    exclude_invalid: bool = False,
    max_flow: float | None = None,
    max_component: float | None = None,
    holes: Holes | None = None,
    gt_encoding: Encoding | None = None,
    pred_encoding: Encoding | None = None,
    unpad: Unpad | None = None,
    transform: Words | None = None,
    scale: float | None = None,
    resize: bool = False,
    name: str | Sequence[str] | None = None,
    trained_on: Words | None = None,
    output: Path | None = None,
    per_frame: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    executor: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    """Scores one run against its ground truth, as the benchmark does.

    Args:
        pred: A flow file, a folder, a zip or tar archive, or a folder inside one (`all.zip/ckpt_07`).
        gt: The same, for the ground truth: a dataset's download, its `training` folder or its flow folder.

    Raises:
        FlowscoreError: The input is bad. The message names the file and the cause.
    """
    keywords = dict(locals())
    outcomes = list(score_runs(keywords.pop("pred"), **keywords))
    if len(outcomes) > 1:
        raise OptionError(f"{pred} matches {len(outcomes)} runs; evaluate_many scores several")
    _, result, error = outcomes[0]
    if result and error:
        raise RunsFailedError(str(error), [result], {result.name: error})
    if result:
        return result
    raise error or AssertionError("an outcome has a result or an error")


@documented
def evaluate_many(
    preds: Path | Iterable[Path],
    gt: Path,
    *,
    dataset: Any = None,
    split: str | None = None,
    frames: Path | Iterable[str] | None = None,
    partial: bool = False,
    sintel_pass: SintelPass | None = None,
    like: Like | None = None,
    extra: Words | None = None,
    budget: bool = False,
    rule: Rule | None = None,
    pattern: str | None = None,
    gt_pattern: str | None = None,
    images: Words | None = None,
    valid: str | None = None,
    invalid: str | None = None,
    regions: Regions | None = None,
    thresholds: Numbers | None = None,
    averaging: Averaging | None = None,
    gt_array: str | None = None,
    pred_array: str | None = None,
    gt_scale: Numbers | None = None,
    gt_unknown: Unknown | None = None,
    gt_sample: Sample | None = None,
    exclude_invalid: bool = False,
    max_flow: float | None = None,
    max_component: float | None = None,
    holes: Holes | None = None,
    gt_encoding: Encoding | None = None,
    pred_encoding: Encoding | None = None,
    unpad: Unpad | None = None,
    transform: Words | None = None,
    scale: float | None = None,
    resize: bool = False,
    name: str | Sequence[str] | None = None,
    trained_on: Words | None = None,
    output: Path | None = None,
    per_frame: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    executor: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> list[Result]:
    """Scores many runs, decoding the ground truth once for each group of them. The arguments are those of `evaluate`.

    Returns:
        The results in the order given. A glob (`all.zip/ckpt_*`) gives one for each match, in natural order.

    Raises:
        RunsFailedError: Some runs failed. The others were finished and saved, and are in its `results`.
    """
    outcomes = in_order(score_runs(**locals()))
    results = [result for _, result, _ in outcomes if result]
    if errors := {run.name: error for run, _, error in outcomes if error}:
        message = f"{len(errors)} of {count(len(outcomes), 'run')} failed, first: {next(iter(errors.values()))}"
        raise RunsFailedError(message, results, errors)
    return results


def score_runs(
    preds: Path | Iterable[Path],
    gt: Path,
    *,
    frames: Path | Iterable[str] | None = None,
    name: str | Sequence[str] | None = None,
    trained_on: Words | None = None,
    output: Path | None = None,
    per_frame: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    executor: Any = None,
    threads: int | None = None,
    progress: bool = False,
    **scoring: Any,
) -> Generator[Outcome]:
    """Yields each run's outcome when it is finished and saved, so that a caller need not hold them all."""
    settings, cut = Settings.of(scoring | {"frames": frames}), shard_of(shard)
    remote = executor is not None or scheduler is not None
    if resume and output is None:
        raise OptionError("`resume` needs `output`, the folder with the saved results")
    runs, cores = find_runs([preds] if isinstance(preds, str | os.PathLike) else preds, name), thread_count(threads)
    stride = (cut[0] - 1, cut[1]) if cut else (0, 1)
    planner = Planner(Truth(gt, settings, cores), cores, stride, stamped=output is not None or cut is not None)
    trained = None if trained_on is None else datasets.names(trained_on, [planner.truth.dataset.name])
    with ExitStack() as stack:
        store, resumer, add_frames = None, None, None
        if output is not None or per_frame is not None:
            from flowscore.files.gate import Gate

            listed = frames if isinstance(frames, str | os.PathLike) else None
            gate = Gate(
                overwrite, [gt, *planner.truth.files(), listed, *(run.path for run in runs)], planner.truth.folders()
            )
        if output is not None:
            from flowscore.results.store import Store
            from flowscore.scoring.resuming import Resumer

            store = Store(output, gate)
            resumer = Resumer(store, planner, cut, resume)
        if per_frame is not None:
            from flowscore.results.frame_table import frame_table

            add_frames = stack.enter_context(frame_table(per_frame, gate))

        def recorded(outcome: Outcome) -> Outcome:
            outcome = _saved(outcome, trained, cut, store)
            if add_frames and outcome.result:
                add_frames(outcome.result)
            return outcome

        waiting = []
        for run in runs:
            settled = resumer.settled(run) if resumer else []
            waiting += [] if settled else [run]
            yield from map(recorded, settled)
        groups = _groups(waiting, streams_at_once=1 if remote else 2 * cores)
        tick = stack.enter_context(progress_bar(progress, len(waiting), f"scoring {count(len(waiting), 'run')}"))
        if remote:
            from flowscore.scoring import cluster

            executor = stack.enter_context(cluster.connect(scheduler)) if scheduler is not None else executor
            finished = cluster.scatter(executor, planner, groups, threads or 1, tick)
        else:
            scorer = Scorer(planner)
            finished = (scorer.score(group, tick) for group in groups)
        for outcomes in finished:
            yield from list(map(recorded, outcomes))


def _saved(outcome: Outcome, trained_on: list[str] | None, shard: list[int] | None, store: Store | None) -> Outcome:
    if (result := outcome.result) is None or (result.reused and trained_on in (None, result.trained_on)):
        return outcome
    result = result.changed(trained_on=trained_on or [], shard=shard)
    try:
        check_has_pixels(result)
    except FlowscoreError as error:
        return Outcome(outcome.run, error=error)
    try:
        return Outcome(outcome.run, store.save(result, keep_trained_on=trained_on is None) if store else result)
    except FlowscoreError as error:
        return Outcome(outcome.run, result, error)


def _groups(runs: list[Run], streams_at_once: int) -> list[list[Run]]:
    """Runs with an index share the ground truth. Streams run side by side, and all runs in one go together."""
    indexed, streams = [run for run in runs if not run.stream], dict[str, list[Run]]()
    for run in runs:
        if run.stream:
            streams.setdefault(run.stream, []).append(run)
    return [
        *map(list, batched(indexed, GROUP, strict=False)),
        *([*chain(*archives)] for archives in batched(streams.values(), streams_at_once, strict=False)),
    ]


def shard_of(shard: str | tuple[int, int] | None) -> list[int] | None:
    if shard is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard.strip() if isinstance(shard, str) else "/".join(map(str, shard)))
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise OptionError(f"shard must be I/N, with I from 1 to N (or from 0 to N-1), not {shard!r}")
    return [int(match[1]) or int(match[2]), int(match[2])]
