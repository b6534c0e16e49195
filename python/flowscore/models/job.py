"""One estimator on one split: its flow is saved, scored, or both."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from flowscore import _native, datasets
from flowscore._util.arrays import Array
from flowscore._util.progress import progress_bar
from flowscore._util.text import count
from flowscore._util.threads import ahead
from flowscore.errors import OptionError
from flowscore.files.gate import Gate
from flowscore.files.io import read
from flowscore.files.tree import slashed
from flowscore.models.estimating import Estimator, Runner
from flowscore.models.hidden import frames_at
from flowscore.models.images import Item, find_items
from flowscore.models.saving import Saved
from flowscore.options import Path, thread_count
from flowscore.results.frame_table import frame_table
from flowscore.results.result import Result, check_has_pixels
from flowscore.results.store import Origin, Store
from flowscore.scoring.evaluation import shard_of
from flowscore.scoring.planning import Planner
from flowscore.scoring.scorer import SAMPLED_FRAMES, Scorer
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings

# The options that decide what is saved.
_SAVED_WITH = ("images", "pred_array", "holes", "unpad", "transform", "scale", "resize")
Size = tuple[int, int]


class Predicted(NamedTuple):
    path: str
    dataset: str
    split: str
    files: int
    reused: int
    """How many of them were there already."""
    runtime: float | None
    """The estimator's median seconds for a pair."""


class Job:
    """Making one finds the frames and checks the outputs, so that nothing of that fails after hours of estimating."""

    def __init__(self, gt: Path, options: Mapping[str, Any], own_folder: bool = False) -> None:
        """`options` are the keywords of `evaluate_model`. With `own_folder`, `save` gets one for the dataset."""
        self._options, self._threads = options, thread_count(options.get("threads"))
        self.frames = frames = frames_at(gt, Settings.of(options), self._threads)
        self._shard, self.save = shard_of(options.get("shard")), options.get("save")
        if own_folder and self.save is not None:
            self.save = os.path.join(self.save, frames.dataset.name)
        self._trained_on = datasets.names(options.get("trained_on"), [frames.dataset.name])
        items, self._folder = find_items(frames)
        self._all = items
        self._items = [item for item in items if not self._shard or item.number % self._shard[1] == self._shard[0] - 1]
        renderings = frames.dataset.renderings and self._folder
        self.settings = replace(frames.settings, images=self._folder) if renderings else frames.settings
        listed = options.get("frames") if isinstance(options.get("frames"), str | os.PathLike) else None
        images = [member for item in items for _, member in item.files if os.path.isabs(member)]
        self.gate = Gate(bool(options.get("overwrite")), [*frames.files(), *images, listed], frames.folders())
        if options.get("resume") and self.save is None:
            raise OptionError("`resume` needs `save`, the folder that keeps each finished frame")
        shard = ".shard-{}-of-{}".format(*self._shard) if self._shard else ""
        job = ".".join(filter(None, (frames.dataset.name, frames.dataset.split))) + shard
        self._saved = (
            None if self.save is None else Saved(self.save, job, self.gate, self._items, bool(options.get("resume")))
        )
        self._store = (
            None if options.get("output") is None or not self.has_truth else Store(options["output"], self.gate)
        )

    @property
    def has_truth(self) -> bool:
        return isinstance(self.frames, Truth)

    def predict(self, estimator: Estimator) -> Predicted:
        def adjusted(item: Item, flow: Array, size: Size) -> Array:
            return _native.adjusted(flow, self.settings, *size, _place(item))

        assert self._saved
        saved, runner = self._saved, self._runner(estimator)
        done, _ = self._start(runner, adjusted)
        self._through(runner, done, lambda item, flow, size: saved.write(item, adjusted(item, flow, size)))
        dataset, runtime = self.frames.dataset, self._runtime(runner, done)
        return Predicted(os.fspath(self.save or ""), dataset.name, dataset.split, len(self._items), len(done), runtime)

    def check_output(self, name: str) -> None:
        if self._store:
            self._store.earlier(Origin(name, self._pred, slashed(self.frames.tree.path), self.settings, self._shard))

    def evaluate(self, estimator: Estimator) -> Result:
        truth, runner, saved = self.frames, self._runner(estimator), self._saved
        if not isinstance(truth, Truth):
            reason = "has no public ground truth, so only its server can score it; predict saves the flow for pack"
            raise OptionError(f"the test split of {truth.dataset.title} {reason}")
        self.check_output(name := self._options.get("name") or runner.name)
        scorer, rows = Scorer(Planner(truth, self._threads)), dict[tuple[str, int], bytes]()
        is_changed = self.settings != self.settings.unadjusted() or self.settings.fill == "fill"
        sampled, samples = (
            self._items[:: -(-len(self._items) // SAMPLED_FRAMES) or 1],
            dict[str, Callable[[], list[Array]]](),
        )

        def adjusted(item: Item, flow: Array, _: Size) -> Array:
            if is_changed:
                return scorer.job.pair_array(item.number, flow, _place(item))[0]
            return _native.to_pairs(flow, None, None, 1)

        def score(item: Item, flow: Array, size: Size) -> None:
            rows[item.part, item.number] = scorer.job.score_array(item.number, flow, _place(item))
            if saved:
                saved.write(item, adjusted(item, flow, size))
            if item in sampled:
                samples[item.name] = partial(scorer.job.pair_array, item.number, flow, _place(item))

        def rescore(item: Item) -> None:
            assert saved
            arguments = item.number, read(saved.path(item), threads=1), saved.path(item)
            rows[item.part, item.number] = plain.job.score_array(*arguments)
            if item in sampled:
                samples[item.name] = partial(plain.job.pair_array, *arguments)

        done, weights = self._start(runner, adjusted)
        plain = Scorer(scorer.planner, truth.settings.unadjusted())
        list(ahead(rescore, done, self._threads, 2 * self._threads))
        self._through(runner, done, score)
        chose = len(truth.dataset.image_folders) > 1 and not truth.dataset.passes and self._folder
        result = Result.of_rows(
            self.settings,
            truth.scheme,
            self._parts(rows),
            name=name,
            expected={part: truth.wanted(ids)[1] for part, ids in self._frames_of(self._all).items()},
            remarks=[*truth.notes, *([f"the estimator was given the images in {self._folder}"] if chose else [])],
            trained_on=self._trained_on,
            runtime=self._runtime(runner, done),
            framework=self._options.get("framework") or runner.framework(),
            pred=self._pred,
            gt=slashed(truth.tree.path),
            shard=self._shard,
            inputs={"model": weights},
        )
        check_has_pixels(result)
        pairs = (samples[name]() for name in sorted(samples))
        return result.changed(hints=scorer.hints(result.tallies, pairs))

    def record(self, result: Result) -> Result:
        """Saves it, if that was asked for."""
        return (
            self._store.save(result, keep_trained_on=self._options.get("trained_on") is None) if self._store else result
        )

    def write_frames(self, results: Sequence[Result]) -> None:
        if self._options.get("per_frame") is not None:
            with frame_table(self._options["per_frame"], self.gate, results) as add:
                for result in results:
                    add(result)

    @property
    def _pred(self) -> str | None:
        return None if self.save is None else slashed(self.save)

    def _runner(self, estimator: Estimator) -> Runner:
        runner = Runner(estimator, self.frames.dataset.padding, self.settings.pred_array, self._threads)
        if runner.has_state and self._shard:
            raise OptionError(
                "an estimator with reset() needs each scene's frames in order, which a shard does not have"
            )
        self.write_frames([])  # This fails now if the file may not be written.
        return runner

    def _start(self, runner: Runner, adjusted: Callable[[Item, Array, Size], Array]) -> tuple[list[Item], str]:
        """The items that are saved already, and the estimator's fingerprint."""
        weights = runner.fingerprint() if self._saved or self._shard else ""
        if not self._saved:
            return [], weights
        # Absolute patterns are left out, since a record is shared with its folder.
        options = {key: value for key, value in self.settings.signed().items() if key in _SAVED_WITH}
        identity = {
            "weights": weights,
            "options": options | {"folder": "" if self.frames.dataset.passes else self._folder},
        }
        return self._saved.start(identity, runner.has_state, lambda item: adjusted(*runner.once(item))), weights

    def _through(self, runner: Runner, done: list[Item], take: Callable[[Item, Array, Size], None]) -> None:
        """Estimates the other items, while `take` gets their flow on another thread."""
        names = {item.name for item in done}
        items, threads = [item for item in self._items if item.name not in names], min(self._threads, 2)
        # A process that is killed loses the frames that wait to be saved, so only one batch may wait.
        lead = runner.batch_size if self._saved else 2 * threads * runner.batch_size
        with (
            progress_bar(
                bool(self._options.get("progress")),
                len(items),
                f"{self.frames.dataset.title}: {count(len(items), 'pair')}",
            ) as tick,
            closing(runner.flows(items)) as flows,
            closing(ahead(lambda estimated: take(*estimated), flows, threads, lead, finish=True)) as taken,
        ):
            for _ in taken:
                if tick:
                    tick(1)

    def _runtime(self, runner: Runner, done: list[Item]) -> float | None:
        runtime = self._saved.runtime if self._saved and len(done) == len(self._items) else runner.runtime()
        if self._saved:
            self._saved.finish(runtime)
        return runtime

    def _frames_of(self, items: Iterable[Item]) -> dict[str, list[str]]:
        parts: dict[str, list[str]] = {}
        for item in items:
            parts.setdefault(item.part, []).append(self.frames.ids[item.number])
        return parts

    def _parts(self, rows: dict[tuple[str, int], bytes]) -> dict[str, tuple[list[str], bytes]]:
        numbers = {part: sorted(number for own, number in rows if own == part) for part in self._frames_of(self._all)}
        return {
            part: ([self.frames.ids[number] for number in own], b"".join(rows[part, number] for number in own))
            for part, own in numbers.items()
        }


def _place(item: Item) -> str:
    return f"the estimator's flow for {item.name.rpartition('.')[0]}"
