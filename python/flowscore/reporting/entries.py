"""One method's figures on one split and pass, and what decides whether they may be set against another's."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from flowscore import budget, datasets
from flowscore._util.text import in_part, some
from flowscore.datasets.base import GENERIC
from flowscore.errors import OptionError
from flowscore.options import Words
from flowscore.results.result import Result
from flowscore.tallies import Metric

TrainedOn = Words | Mapping[str, Words] | None
"""`DATASET` for every result, or `NAME=DATASET` for the methods that a name or a glob picks, or a dict of those."""


class Subset(NamedTuple):
    """The data that a figure was obtained on."""

    dataset: str
    split: str
    part: str = ""
    folder: str = ""
    """Tells generic ground truths apart, where there are several."""
    images: str = ""
    """The rendering, on a dataset that has a run for each."""
    own_title: str = ""
    """Of a dataset that is not built in."""
    like: str = ""
    """The code base whose conventions the figures follow."""

    @property
    def benchmark(self) -> datasets.Dataset:
        return datasets.get(GENERIC if self.own_title else self.dataset)

    @property
    def title(self) -> str:
        """Without the split."""
        rendering = "(pass not stated)" if self.lacks_pass else self.part or self.images
        return f"{self.source} {rendering}".strip() + f", like {self.like}" * bool(self.like)

    @property
    def source(self) -> str:
        return self.folder or self.own_title or self.benchmark.title

    @property
    def lacks_pass(self) -> bool:
        return bool(self.benchmark.passes or self.benchmark.renderings) and not (self.part or self.images)

    @property
    def label(self) -> str:
        return (
            f"{self.title} ({self.split})" if self.split else "generic ground truth" if self.anonymous else self.title
        )

    @property
    def anonymous(self) -> bool:
        """Whether it is the only generic ground truth, and so has no name worth a heading."""
        return self.dataset == GENERIC and not self.folder and not self.split

    def key(self, metric: str) -> str:
        """A metric's key in `Result.metrics`."""
        return in_part(self.part, metric)

    def order(self) -> tuple[int, str, str, str, bool, str]:
        return (
            datasets.DATASETS.index(self.benchmark.name),
            self.folder or self.own_title,
            self.like,
            self.part or self.images,
            self.split == "test",
            self.split,
        )

    def is_among(self, trained_on: Collection[str]) -> bool:
        """Whether a model that was trained on those datasets has seen these frames."""
        if self.own_title or self.split not in self.benchmark.splits:
            return self.split not in self.benchmark.unseen and any(
                name.partition("-without-")[0] == self.dataset for name in trained_on
            )
        return bool(trained_on) and datasets.get(self.dataset, self.split).was_trained_on(trained_on)


class Basis(NamedTuple):
    """Figures may be ranked or compared only where this is equal."""

    frames: str
    rule: str
    masks: str
    averaging: tuple[bool, ...]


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
        settings, dataset = self.result.settings, self.result.benchmark
        altered = (
            settings.exclude_invalid
            or settings.max_flow
            or settings.max_component
            or settings.gt_sample == "top-left"
            or settings.masks
            or settings.gt_scale
            or settings.gt_unknown
        )
        own_rule = self.result.rule == dataset.rule and settings.averaging in (None, dataset.averaging)
        return not self.partial and not altered and own_rule

    @property
    def usual(self) -> list[str]:
        """The keys that a table shows unless others are asked for."""
        return [*(self.result.printed or self.result.benchmark.usual), *self.result.asked]

    def value(self, key: str) -> float | None:
        value: float | None = self.result.metrics.get(self.subset.key(key))
        return value

    def basis(self, metric: Metric | None = None) -> Basis:
        """Only the masks of its own region count for a figure. Without one, this is of the two main figures."""
        result, tallies = self.result, self.result.tallies[self.subset.part]
        columns = ["noc.pixels", "noc.gt_u", "noc.gt_v"] if metric and metric.top.startswith("noc.") else []
        if metric and metric.region:
            columns += [
                f"in.{metric.region}.{name}" for name in ("pixels", "checksum")[: 1 + (metric.region in result.regions)]
            ]
        if metric and budget.is_of_a_class(metric):
            columns += [f"class.{name}.pixels" for name in budget.CLASSES]
        masks = tallies.digest(name for name in columns if name in tallies) if columns else ""
        own = (result.definitions.get(key) for key in ([metric.key] if metric else ["aee", "fl_all"]))
        return Basis(
            result.fingerprints[self.subset.part], result.rule, masks, tuple(one.per_image for one in own if one)
        )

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
            known[name].update(datasets.names(listed, [result.dataset for result in results]))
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
        if result.benchmark.is_generic:
            folders.setdefault(tuple(result.fingerprints.values()), posixpath.basename(result.gt or ""))
    if len(set(folders.values())) == 1:
        folders.clear()

    def subset(result: Result, part: str) -> Subset:
        folder = folders.get(tuple(result.fingerprints.values()), "") if result.benchmark.is_generic else ""
        return Subset(
            result.dataset,
            result.split,
            part,
            folder,
            result.benchmark.rendering(result.settings),
            result.described.get("title", ""),
            result.options.get("like", ""),
        )

    return [[subset(result, part) for part in result.tallies] for result in results]
