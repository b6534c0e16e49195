"""From an estimator and a dataset's own images to a result, or to the files of an upload."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from flowscore.files.tree import slashed
from flowscore.models.estimating import Estimator
from flowscore.models.job import Job, Predicted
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
)
from flowscore.results.result import Result
from flowscore.scoring.evaluation import shard_of

# Each task gets a copy of the estimator.
MOST_TASKS = 8


@documented
def evaluate_model(
    estimator: Estimator,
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
    framework: str | None = None,
    name: str | None = None,
    trained_on: Words | None = None,
    save: Path | None = None,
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
    """Runs an estimator on a dataset's own images, and scores it as `evaluate` would score its saved predictions.

    Args:
        estimator: A `flowscore.torch.Network`, or a function that takes two `(H, W, 3)` RGB arrays of uint8 and returns
            flow as an array or a tensor. It is called on the calling thread, while other threads decode the next
            images and score the last flow. If it has a `reset()`, that is called before each scene.
        gt: The dataset's download, as a folder or an archive.

    The median time for a pair is recorded. With `partial`, frames without images are left out.
    """
    options = dict(locals())
    if executor is None and scheduler is None:
        job = Job(gt, options)
        result = job.evaluate(estimator)
    else:
        job = Job(gt, options | {"save": None, "resume": False})
        result = _on_cluster(job, options)
    job.write_frames([result := job.record(result)])
    return result


def _on_cluster(job: Job, options: dict[str, Any]) -> Result:
    """Each task is a shard, and gets the settings as they were resolved here."""
    from flowscore.results.merging import join
    from flowscore.scoring import cluster

    (own, shards), save = shard_of(options["shard"]) or (1, 1), options["save"]
    tasks = min(MOST_TASKS, -(-len(job.frames.ids) // shards))
    common = {key: options[key] for key in ("name", "framework", "trained_on", "overwrite", "resume")}
    common |= job.frames.settings.saved() | {"dataset": job.frames.dataset, "threads": options["threads"] or 1}
    common |= {"save": None if save is None else slashed(save)}
    with ExitStack() as stack:
        executor = options["executor"] or stack.enter_context(cluster.connect(options["scheduler"]))
        submit = cluster.as_executor(executor).submit
        pieces = ((own + task * shards, shards * tasks) for task in range(tasks))
        futures = [
            submit(evaluate_model, options["estimator"], os.path.abspath(options["gt"]), shard=piece, **common)
            for piece in pieces
        ]
        return replace(join([future.result() for future in futures]), shard=shard_of(options["shard"]))


@documented
def predict(
    estimator: Estimator,
    gt: Path,
    save: Path,
    *,
    dataset: Any = None,
    split: str | None = None,
    frames: Path | Iterable[str] | None = None,
    partial: bool = False,
    sintel_pass: SintelPass | None = None,
    pattern: str | None = None,
    gt_pattern: str | None = None,
    images: Words | None = None,
    valid: str | None = None,
    pred_array: str | None = None,
    unpad: Unpad | None = None,
    transform: Words | None = None,
    scale: float | None = None,
    resize: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    shard: str | tuple[int, int] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Predicted:
    """Saves an estimator's flow for a split without scoring it. For `split="test"`, `pack` takes the folder as it is.

    Args:
        estimator, gt: As in `evaluate_model`.
        save: The folder for the predictions.
    """
    return Job(gt, locals()).predict(estimator)
