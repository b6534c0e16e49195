"""One method's figures on one split and pass, and what decides whether they may be set against another's."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from flowscore import datasets
from flowscore._util.text import in_part, some
from flowscore.errors import OptionError
from flowscore.options import Words
from flowscore.results.result import Result
from flowscore.tallies import Metric

TrainedOn = Words | Mapping[str, Words] | None
"""`DATASET` for every result, or `NAME=DATASET` for the methods that a name or a glob picks, or a dict of those."""

HELD_OUT = ("val", "test")


class Subset(NamedTuple):
    """The data that a figure was obtained on."""

    dataset: str
    split: str
    part: str = ""
    folder: str = ""
    """Tells generic ground truths apart, where there are several."""
    images: str = ""
    """The rendering, on a dataset that has a run for each."""

    @property
    def benchmark(self) -> datasets.Dataset:
        return datasets.get(self.dataset)

    @property
    def title(self) -> str:
        """Without the split."""
        rendering = "(pass not stated)" if self.lacks_pass else self.part or self.images
        return f"{self.source} {rendering}".strip()

    @property
    def source(self) -> str:
        return self.folder or self.benchmark.title

    @property
    def lacks_pass(self) -> bool:
        return bool(self.benchmark.passes or self.benchmark.renderings) and not (self.part or self.images)

    @property
    def label(self) -> str:
        return f"{self.title} ({self.split})" if self.split else self.folder or self.benchmark.label

    @property
    def anonymous(self) -> bool:
        """Whether it is the only generic ground truth, and so has no name worth a heading."""
        return not self.benchmark.is_benchmark and not self.folder and not self.split

    def key(self, metric: str) -> str:
        """A metric's key in `Result.metrics`."""
        return in_part(self.part, metric)

    def order(self) -> tuple[int, str, str, bool, str]:
        return (
            list(datasets.DATASETS).index(self.dataset),
            self.folder,
            self.part or self.images,
            self.split == "test",
            self.split,
        )

    def is_among(self, trained_on: Collection[str]) -> bool:
        """Whether a model that was trained on those datasets has seen these frames."""
        return self.dataset in trained_on and self.split not in HELD_OUT


class Basis(NamedTuple):
    """Figures may be ranked or compared only where this is equal."""

    frames: str
    rule: str
    masks: str


class Entry(NamedTuple):
    """One part of a result."""

    result: Result
    subset: Subset
    seen: bool
    """Whether the method was trained on these frames."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def frames(self) -> list[str]:
        return self.result.tallies[self.subset.part].ids

    @property
    def expected(self) -> int:
        return self.result.expected[self.subset.part]

    @property
    def partial(self) -> bool:
        return len(self.frames) < self.expected

    @property
    def official(self) -> bool:
        """Whether it covers the whole split, with the benchmark's own rule and pixels."""
        narrowed = self.result.settings.exclude_invalid or self.result.settings.max_flow
        return not self.partial and not narrowed and self.result.rule == self.result.benchmark.rule

    def value(self, key: str) -> float | None:
        value: float | None = self.result.metrics.get(self.subset.key(key))
        return value

    def basis(self, metric: Metric | None = None) -> Basis:
        """The masks count only for a figure of a region."""
        part = self.subset.part
        masks = self.result.mask_fingerprints.get(part, "") if metric and is_regional(metric) else ""
        return Basis(self.result.fingerprints[part], self.result.rule, masks)

    def units(self) -> tuple[str, dict[str, list[int]]]:
        """What is taken to be independent, `"scene"` or `"frame"`, and the places of each one's frames."""
        scenes = self.result.scene_members(self.subset.part)
        return "frame" if list(scenes) == self.frames else "scene", scenes

    def totals(self, metric: Metric, groups: Iterable[Sequence[int]]) -> list[tuple[float, float]]:
        """The scaled numerator and the denominator of a metric, for each group of places in `frames`."""
        tops, bottoms = metric.terms(self.result.tallies[self.subset.part])
        return [(metric.scale * sum(tops[i] for i in group), sum(bottoms[i] for i in group)) for group in groups]


def is_regional(metric: Metric) -> bool:
    return metric.top.startswith(("in.", "out.", "noc."))


def training(results: Sequence[Result], given: TrainedOn, quoted: Iterable[str] = ()) -> dict[str, set[str]]:
    """The datasets that each method was trained on: what any of its results records, and what `given` adds."""
    scored = {result.name for result in results}
    known: dict[str, set[str]] = {name: set() for name in (*(result.name for result in results), *quoted)}
    for result in results:
        known[result.name].update(result.trained_on)
    for pattern, listed in _claims(given):
        names = [pattern] if pattern in known else fnmatch.filter(known, pattern) if pattern else scored
        if pattern and not names:
            raise OptionError(f"trained_on names the method {pattern!r}, but the methods are {some(known)}")
        for name in names:
            known[name].update(datasets.names(listed))
    return known


def _claims(given: TrainedOn) -> Iterable[tuple[str, str | Iterable[str]]]:
    if isinstance(given, Mapping):
        return given.items()
    return [claim.rpartition("=")[::2] for claim in ([given] if isinstance(given, str) else given or ())]


def entries_of(results: Sequence[Result], trained: Mapping[str, Collection[str]]) -> list[Entry]:
    return [
        Entry(result, subset, subset.is_among(trained[result.name]))
        for result, subsets in zip(results, subsets_of(results), strict=True)
        for subset in subsets
    ]


def subsets_of(results: Sequence[Result]) -> list[list[Subset]]:
    """For each result, its parts. Copies of a generic ground truth go by the name of the first."""
    folders: dict[tuple[str, ...], str] = {}
    for result in results:
        if not result.benchmark.is_benchmark:
            folders.setdefault(tuple(result.fingerprints.values()), posixpath.basename(result.gt or ""))
    if len(set(folders.values())) == 1:
        folders.clear()

    def subset(result: Result, part: str) -> Subset:
        folder = "" if result.benchmark.is_benchmark else folders.get(tuple(result.fingerprints.values()), "")
        return Subset(result.dataset, result.split, part, folder, result.benchmark.rendering(result.settings))

    return [[subset(result, part) for part in result.tallies] for result in results]
