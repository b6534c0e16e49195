"""A run's tallies, and every figure that follows from them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flowscore import _native, budget, datasets
from flowscore._util.text import count, in_part, some
from flowscore.datasets.extras import EXTRAS
from flowscore.errors import OptionError
from flowscore.settings import Settings
from flowscore.tallies import FLOW_COLUMNS, Metric, Tallies, bad

Row = dict[str, Any]
REUSED = "the saved result was reused, since its options and files are unchanged"


@dataclass(frozen=True, repr=False, eq=False)
class Figures:
    """What a `Result` holds and computes."""

    name: str
    options: dict[str, Any]
    """The options that it was scored with, among them `dataset`, `split` and `rule`."""
    tallies: Mapping[str, Tallies]
    """Each part's frames. The parts are Sintel's passes; any other result has the one part `""`."""
    expected: Mapping[str, int]
    """How many frames each part has in the official split."""
    defined: Sequence[Metric]
    """How each figure is made. With `described`, it stands in for the dataset's description wherever it is opened."""
    described: Mapping[str, Any] = field(default_factory=dict)
    """Unless the dataset is built in: its `title`, `headline` and `usual`, and any `scenes` that are not folders."""
    regions: Sequence[str] = ()
    """Those that are not a benchmark's own."""
    remarks: Sequence[str] = ()
    """What was noticed while scoring; see `notes`."""
    hints: Sequence[str] = ()
    """Conventions that would explain a bad score. They have changed nothing."""
    trained_on: Sequence[str] = field(default_factory=list)
    """The datasets that the method was trained on."""
    runtime: float | None = None
    """The estimator's median seconds for a pair."""
    framework: str | None = None
    """What the runtime was measured with."""
    pred: str | None = None
    """Where the predictions were."""
    gt: str | None = None
    shard: Sequence[int] | None = None
    """I and N, if this is one shard."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """What `resume` and `merge` compare, to tell whether the files have changed."""
    version: str = _native.VERSION
    reused: bool = field(default=False, compare=False)
    """Whether `resume` took it from a saved file instead of scoring again."""

    @property
    def dataset(self) -> str:
        return str(self.options["dataset"])

    @property
    def split(self) -> str:
        return str(self.options["split"])

    @property
    def rule(self) -> str:
        return str(self.options["rule"])

    @property
    def partial(self) -> bool:
        """Whether it covers less than the official split."""
        return any(len(tallies.ids) < self.expected[part] for part, tallies in self.tallies.items())

    @cached_property
    def benchmark(self) -> datasets.Dataset:
        if not self.described:
            return datasets.get(self.dataset, self.split)
        shown = {key: self.described[key] for key in ("title", "headline", "usual")}
        return datasets.Dataset(name=self.dataset, split=self.split, **shown)

    @property
    def asked(self) -> list[str]:
        """The keys that options have added, which tables show after the dataset's main ones."""
        regions = (f"aee_{name}" for name in self.options.get("regions", ()))
        extras = (metric.key for name in self.options.get("extra", ()) for metric in EXTRAS[name])
        keys = (*regions, *(bad(limit).key for limit in self.options.get("thresholds", ())), *extras)
        return [key for key in keys if key in self.definitions]

    @property
    def printed(self) -> list[str]:
        """With `like`: the keys of the figures that this code base prints."""
        preset = self.benchmark.preset(self.settings) if "like" in self.options else None
        main = [key for key, label in zip(("aee", "fl_all"), preset.labels, strict=True) if label] if preset else []
        return [*main, *(one.key for one in (preset.figures if preset else ()) if one.key in self.definitions)]

    @property
    def classes(self) -> list[str]:
        """The classes of its error budget, if it has one."""
        return [name for name in budget.CLASSES if f"class.{name}.pixels" in next(iter(self.tallies.values()))]

    @cached_property
    def definitions(self) -> dict[str, Metric]:
        """How each figure is made, by its key without the part."""
        return {metric.key: metric for metric in self.defined}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Every figure by a flat key, such as `aee` or `final/aee`. An empty region is `None`."""
        figures: Row = {}
        for part, tallies in self.tallies.items():
            row: Row = {"frames": len(tallies.ids), "pixels": int(sum(tallies["pixels"]))}
            row |= {key: metric.ratio(*metric.terms(tallies)) for key, metric in self.definitions.items()}
            figures |= {in_part(part, key): value for key, value in row.items()}
        return figures

    @property
    def frame_metrics(self) -> dict[str, Metric]:
        """Those of `definitions` that a single frame has. Its two ways of averaging are one."""
        return {key: metric for key, metric in self.definitions.items() if not key.endswith(("_pooled", "_per_image"))}

    @cached_property
    def frames(self) -> list[Row]:
        """A row for each frame, as `pandas.DataFrame` takes them."""
        rows = []
        for part, tallies in self.tallies.items():
            columns: dict[str, Sequence[Any]] = {
                "frame": tallies.ids,
                "scene": [self.scene_of(frame) for frame in tallies.ids],
                "pixels": [int(pixels) for pixels in tallies["pixels"]],
                **{key: metric.each(tallies) for key, metric in self.frame_metrics.items()},
            }
            rows += [
                _labelled(part, dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
            ]
        return rows

    @cached_property
    def scenes(self) -> list[Row]:
        """A row for each scene, as `pandas.DataFrame` takes them. A frame outside any scene is one of its own."""
        rows = []
        for part, tallies in self.tallies.items():
            terms = {key: metric.terms(tallies) for key, metric in self.definitions.items()}
            for scene, places in self.scene_members(part).items():
                row: Row = {"scene": scene, "frames": len(places), "pixels": int(sum(_at(tallies["pixels"], places)))}
                for key, (tops, bottoms) in terms.items():
                    row[key] = self.definitions[key].ratio(_at(tops, places), _at(bottoms, places))
                rows.append(_labelled(part, row))
        return rows

    def scene_of(self, frame: str) -> str:
        return str(self.described.get("scenes", {}).get(frame) or self.benchmark.scene(frame) or frame)

    def scene_members(self, part: str) -> dict[str, list[int]]:
        """The places of each scene's frames in a part's tallies."""
        members: dict[str, list[int]] = {}
        for index, frame in enumerate(self.tallies[part].ids):
            members.setdefault(self.scene_of(frame), []).append(index)
        return members

    def worst(self, number: int = 10, by: str = "aee") -> list[Row]:
        """The rows of `frames` that are worst by the metric `by`, worst first."""
        if by not in self.frame_metrics:
            raise OptionError(f"frames have no metric {by!r}")
        places = self.definitions[by].worst_first([row[by] for row in self.frames])
        return [self.frames[place] for place in places[:number]]

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        empty = {
            frame
            for tallies in self.tallies.values()
            for frame, pixels in zip(tallies.ids, tallies["pixels"], strict=True)
            if not pixels and not self.definitions["aee"].empty_is_zero
        }
        note = f"{count(len(empty), 'frame')} with no valid pixel left out of per-image means: {some(sorted(empty))}"
        return [*self.remarks, *([note] if empty else []), *([REUSED] if self.reused else [])]

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each part, a hash of its frames' ground truth that does not depend on the file format."""
        return {part: tallies.digest(FLOW_COLUMNS) for part, tallies in self.tallies.items()}

    @cached_property
    def mask_fingerprints(self) -> dict[str, str]:
        """The same for the sizes of the regions, and for a second ground truth, of the parts that have any."""
        columns = next(iter(self.tallies.values()))
        names = [name for name in columns if name.startswith("in.") and name.endswith((".pixels", ".checksum"))]
        names += [name for name in ("noc.pixels", "noc.gt_u", "noc.gt_v") if name in columns]
        return {part: tallies.digest(sorted(names)) for part, tallies in self.tallies.items() if names}

    @cached_property
    def settings(self) -> Settings:
        return self.benchmark.resolve(Settings.of(self.options))

    @cached_property
    def signature(self) -> str:
        """Whatever changes a number, in a string to quote."""
        covered = (
            f"{part}={len(tallies.ids)}/{self.expected[part]}".lstrip("=") for part, tallies in self.tallies.items()
        )
        variants = {self.benchmark.variant(frame) for tallies in self.tallies.values() for frame in tallies.ids}
        entries = {
            "flowscore": self.version,
            "dataset": self.dataset,
            "split": self.split,
            "views": sorted(variants - {""}),
            "frames": list(covered),
            "rule": self.rule,
            **{key: self.definitions[key].averaging.replace(" ", "-") for key in ("aee", "fl_all")},
            **self.settings.signed(),
            "regions": sorted(self._named_regions),
            "gt": _joint(self.fingerprints.values()),
            "masks": _joint(self.mask_fingerprints.values()),
        }
        return "|".join(f"{name}:{word}" for name, value in entries.items() if (word := _word(value)))

    @property
    def _named_regions(self) -> set[str]:
        """Those that the dataset's name does not imply."""
        implied = {*self.benchmark.regions, *["occluded"] * bool(self.benchmark.noc)}
        named = {*self.options.get("regions", ()), *(name for name in self.regions if name not in implied)}
        return named.intersection(metric.region for metric in self.defined)

    def summary(self) -> Row:
        """What `--json` prints."""
        return {key: getattr(self, key) for key in ("name", "dataset", "partial", "signature", "metrics")}


def _word(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(str(one).removesuffix(".0") if isinstance(one, float) else one for one in value)
    return "yes" if value is True else str(value or "")


def _at(column: Sequence[float], places: list[int]) -> Iterable[float]:
    return map(column.__getitem__, places)


def _labelled(part: str, row: Row) -> Row:
    return {"pass": part, **row} if part else row


def _joint(hashes: Iterable[str]) -> str:
    distinct = sorted(set(hashes))
    return "".join(distinct) if len(distinct) < 2 else hashlib.sha256("".join(distinct).encode()).hexdigest()[:10]
