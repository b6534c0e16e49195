"""The whole evaluation, from camera frames to score."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from flowscore import _native, datasets
from flowscore._util.arrays import Array, as_flow
from flowscore._util.progress import progress_bar
from flowscore._util.text import count, in_part, some
from flowscore._util.threads import ahead
from flowscore.errors import DatasetError
from flowscore.files.gate import Gate
from flowscore.files.io import write_through
from flowscore.files.tree import slashed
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
from flowscore.patterns import IMAGES
from flowscore.results.result import Result, check_has_pixels
from flowscore.scoring.planning import Planner
from flowscore.scoring.scorer import Scorer
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings


class _Pair(NamedTuple):
    part: str
    number: int
    """Its place in `Truth.ids`."""
    images: list[tuple[_native.Source, str]]
    name: str
    """Where its prediction is saved, without the folder and the extension."""


@documented
def evaluate_model(
    estimator: Callable[[Array, Array], Any],
    gt: Path,
    *,
    dataset: Any = None,
    split: str | None = None,
    frames: Path | Iterable[str] | None = None,
    partial: bool = False,
    sintel_pass: SintelPass | None = None,
    like: Like | None = None,
    extra: Words | None = None,
    rule: Rule | None = None,
    gt_pattern: str | None = None,
    images: Words | None = None,
    valid: str | None = None,
    invalid: str | None = None,
    regions: Regions | None = None,
    thresholds: Numbers | None = None,
    averaging: Averaging | None = None,
    gt_array: str | None = None,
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
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    """Runs an estimator on a dataset's own images, and scores it as `evaluate` would score its saved predictions.

    Args:
        estimator: Takes two `(H, W, 3)` RGB arrays of uint8, and returns flow as an array or a tensor.
            It is called on the calling thread, while other threads decode the next images and score the last flow.
        gt: The dataset's download, as a folder or an archive.

    The median time for a pair is recorded. With `partial`, frames without images are left out.
    """
    settings = Settings.of(locals())
    truth = Truth(gt, settings, cores := thread_count(threads))
    trained_on = datasets.names(trained_on, [truth.dataset.name])
    scorer, (pairs, folders) = Scorer(Planner(truth, cores)), _find_pairs(truth)
    gate = Gate(overwrite, truth.inputs(), truth.folders())
    if save is not None:
        for pair in pairs:
            gate.check(os.path.join(save, f"{pair.name}.flo"))
        gate.try_folder(save)
    times = []

    def load(pair: _Pair) -> list[Array]:
        return [source.read_image(member) for source, member in pair.images]

    def estimate(loaded: Iterable[list[Array]]) -> Iterator[tuple[_Pair, Array]]:
        for pair, (first, second) in zip(pairs, loaded, strict=True):
            start = time.perf_counter()
            flow = as_flow(estimator(first, second), "the estimator's flow")  # This waits for a GPU.
            times.append(time.perf_counter() - start)
            yield pair, _native.to_pairs(flow, None, None, 1)  # A copy: the estimator may use its buffer again.

    def score(item: tuple[_Pair, Array]) -> bytes:
        pair, flow = item
        if save is not None:
            write_through(gate, os.path.join(save, f"{pair.name}.flo"), flow)
        return scorer.job.score_array(pair.number, flow, f"the estimator's flow for {pair.name}")

    rows: dict[str, dict[str, bytes]] = {}
    with (
        progress_bar(progress, len(pairs), f"estimating {count(len(pairs), 'pair')}") as tick,
        closing(ahead(load, pairs, min(cores, 4))) as loaded,
        closing(ahead(score, estimate(loaded), min(cores, 2))) as scored,
    ):
        for pair, row in zip(pairs, scored, strict=True):
            rows.setdefault(pair.part, {})[truth.ids[pair.number]] = row
            if tick:
                tick(1)
    chose = len(truth.dataset.image_folders) > 1 and not truth.dataset.passes
    result = Result.of_rows(
        replace(truth.settings, images=folders[0]) if truth.dataset.renderings else truth.settings,
        truth.scheme,
        {part: (list(own), b"".join(own.values())) for part, own in rows.items()},
        name=name or getattr(estimator, "__name__", type(estimator).__name__),
        expected={part: truth.wanted(own)[1] for part, own in rows.items()},
        remarks=[*truth.notes, *([f"the estimator was given the images in {folders[0]}"] if chose else [])],
        trained_on=trained_on,
        runtime=statistics.median(times),
        framework=framework,
        pred=None if save is None else slashed(save),
        gt=slashed(gt),
    )
    check_has_pixels(result)
    return result


def _find_pairs(truth: Truth) -> tuple[list[_Pair], list[str]]:
    """The pairs of every pass that has images, or of the first image folder that has; and those folders."""
    dataset, pairs, used = truth.dataset, list[_Pair](), list[str]()
    given = truth.settings.images if isinstance(truth.settings.images, tuple) else None
    if not (given or (dataset.images and truth.is_as_described)) or not truth.found.laid_out:
        raise DatasetError(
            f"{truth.tree.path}: no known dataset here, so no images; name them with images=, as two patterns"
        )
    chosen = truth.settings.sintel_pass if given else truth.settings.images or truth.settings.sintel_pass
    folders, sought = [str(chosen or "")] if chosen or given else dataset.image_folders or [""], []
    for folder in folders:
        part, found, missing = folder if dataset.passes else "", [], []
        # From this folder, scoring the saved predictions learns their images.
        saved_in = folder if dataset.renderings else part
        alike: dict[tuple[str, ...], list[int]] = {}
        for number, frame in enumerate(truth.ids):
            alike.setdefault(given or tuple(dataset.image_patterns(frame)), []).append(number)
        for patterns, numbers in alike.items():
            fields = [truth.fields[number] for number in numbers]
            columns = [
                truth.find("images", one.replace("{images}", folder), fields, IMAGES, bool(given)) for one in patterns
            ]
            missing += [path for column in columns for path in column.missing]
            for place, number in enumerate(numbers):
                if all(column.members[place] for column in columns):
                    members = [(column.source, column.members[place]) for column in columns]
                    found.append(_Pair(part, number, members, in_part(saved_in, dataset.saved_name(truth.ids[number]))))
        found.sort(key=lambda pair: pair.number)
        sought += missing[:1]
        if found and missing and not truth.settings.partial:
            raise DatasetError(
                f"{truth.tree.path}: images are missing: {some(dict.fromkeys(missing))}; partial=True scores the rest"
            )
        if found:
            pairs, used = pairs + found, [*used, folder]
            if not dataset.passes:
                break
    if not pairs:
        raise DatasetError(f"{truth.tree.path}: no images beside the ground truth; looked for {some(sought)}")
    return pairs, used
