"""Scoring batch by batch, inside a validation loop."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from flowscore import _native, datasets
from flowscore._util.arrays import as_flow, as_mask, optional_mask
from flowscore._util.text import count, some
from flowscore.datasets.description import described
from flowscore.datasets.layout import Found
from flowscore.datasets.naming import Namer
from flowscore.datasets.scheme import Scheme, scheme_of
from flowscore.errors import InputError, MismatchError, OptionError
from flowscore.options import Averaging, Layout, Like, Numbers, Rule, Sample, SintelPass, Unknown, Words
from flowscore.patterns import parse
from flowscore.results.result import Result
from flowscore.settings import Settings
from flowscore.tallies import FLOW_COLUMNS

# What a description may say of files and their predictions.
_FOR_FILES = (
    "frames",
    "partial",
    "pattern",
    "pred_array",
    "pred_encoding",
    "holes",
    "unpad",
    "transform",
    "scale",
    "resize",
    "exclude_invalid",
)
_Key = tuple[str, str | bytes]
"""A pass and a frame's id. A frame without an id has random bytes, which keep it apart from all others when merged."""


class Batch(NamedTuple):
    """The tallies of some frames."""

    rows: list[tuple[_Key, bytes]]
    regions: frozenset[str]


class Accumulator:
    """Collects the tallies of frames, and gives the `Result` that `evaluate` would give for them.

    It keeps a few hundred bytes for each frame, can be pickled, and may be updated from several threads.

    Args:
        dataset: As in `evaluate`. Its rule, averaging and keys apply. A benchmark needs `ids` in `update`.
        name: The method's name in tables.
        threads: The most threads for one update.

    The other arguments are those of `evaluate`.
    """

    def __init__(
        self,
        dataset: Any = "generic",
        *,
        name: str = "validation",
        split: str | None = None,
        like: Like | None = None,
        extra: Words | None = None,
        budget: bool = False,
        rule: Rule | None = None,
        sintel_pass: SintelPass | None = None,
        thresholds: Numbers | None = None,
        averaging: Averaging | None = None,
        gt_scale: Numbers | None = None,
        gt_unknown: Unknown | None = None,
        gt_sample: Sample | None = None,
        max_flow: float | None = None,
        max_component: float | None = None,
        trained_on: Words | None = None,
        threads: int | None = None,
    ) -> None:
        settings, named = described(Settings.of(locals()))
        self._dataset = (named or datasets.get("generic")).of_split(settings.split)
        settings = self._dataset.resolve(settings)
        if settings.gt_scale and gt_scale is None:
            advice = (
                "pass gt_scale=1 if your arrays are in pixels already, or the same factors if they are as in the files"
            )
            raise OptionError(f"the files of {self._dataset.title} have the gt_scale {settings.gt_scale}; {advice}")
        unused = {key: getattr(Settings, key) for key in _FOR_FILES if not (key == "resize" and settings.like)}
        self._settings = replace(
            settings, **unused, gt_scale=None if settings.gt_scale == (1, 1) else settings.gt_scale
        )
        layouts = [parse(settings.gt_pattern)] if settings.gt_pattern else self._dataset.gt_patterns
        found = Found(self._dataset, "", {}, {}, [], next(iter(layouts), None))
        self._namer = Namer(self._dataset, (), (), part=settings.sintel_pass, found=found)
        self._name, self._trained_on, self._threads = name, datasets.names(trained_on, [self._dataset.name]), threads
        self._lock = threading.Lock()
        self._schemes: dict[frozenset[str], Scheme] = {}
        self.reset()

    def reset(self) -> None:
        """Forgets all frames."""
        with self._lock:
            self._rows: dict[_Key, bytes] = {}
            self._regions: frozenset[str] = frozenset()
            self._contested: set[str] = set()

    def update(
        self,
        pred: Any,
        gt: Any,
        valid: Any = None,
        *,
        ids: Any = None,
        regions: Mapping[str, Any] | None = None,
        layout: Layout = None,
    ) -> None:
        """Adds a frame or a batch. If this raises, nothing was added.

        Args:
            pred, gt, valid, layout: As in `score`. Spring's `gt` has twice the height and width, unless it is the
                top-left sample.
            ids: What names each frame: an id, a file's path, or a number. A frame that comes again counts once; with
                another prediction it is an error, since it would be of another epoch or pass.
            regions: Masks shaped like `valid`, by name; each gets `aee_<name>`, `fl_all_<name>` and `bad_1px_<name>`.
                `occluded` and `foreground` give the dataset's own keys instead. Every update needs the same names.
        """
        self.add(self.tally(pred, gt, valid, ids=ids, regions=regions, layout=layout))

    def tally(
        self, pred: Any, gt: Any, valid: Any, *, ids: Any, regions: Mapping[str, Any] | None, layout: Layout
    ) -> Batch:
        """The first half of `update`, which adds nothing."""
        names = frozenset(regions or ())
        spec, masks, versions, columns, *_ = self._scheme(names)
        pred, gt, valid = as_flow(pred, "pred"), as_flow(gt, "gt"), optional_mask(valid, "valid")
        if valid is None and self._settings.masks and np.isfinite(gt.view(np.uint16) if gt.dtype.names else gt).all():
            raise InputError(
                f"{self._dataset.title} has masks of valid pixels, which update does not read; pass them as valid"
            )
        if self._settings.gt_scale or self._settings.gt_unknown:
            gt = _native.in_pixels(gt, layout, self._settings)
            layout = (layout[0] if isinstance(layout, tuple) else layout, "hwc")
        arrays = {name: as_mask(mask, name) for name, mask in (regions or {}).items()}
        # The second ground truth lacks the occluded pixels.
        tallied = [
            spec.tally(pred, gt, valid, excluded, [arrays[name] for name in masks], layout, self._threads)
            for excluded in (None, arrays.get("occluded"))[:versions]
        ]
        size = 8 * len(columns) // versions
        rows = [b"".join(data[at : at + size] for data in tallied) for at in range(0, len(tallied[0]), size)]
        return Batch(list(zip(self._keys(ids, len(rows)), rows, strict=True)), names)

    def add(self, batch: Batch) -> None:
        """The second half."""
        self._add(*batch, merged=None)

    @property
    def options(self) -> dict[str, Any]:
        """As its result will have them."""
        return self._settings.saved()

    def merge(self, *others: Accumulator | Iterable[Accumulator]) -> Accumulator:
        """Adds the frames of other accumulators, such as the list that `all_gather_object` fills, and returns this one.

        Frames that are here already count once, so the list may hold a copy of this accumulator. A sampler's repeats
        may differ, as sums on a GPU do; if most of another accumulator's frames do, it is refused.
        """
        for other in (one for given in others for one in ([given] if isinstance(given, Accumulator) else given)):
            state = other.__getstate__()
            if other._settings != self._settings:
                theirs, ours = other._settings.saved(), self._settings.saved()
                raise MismatchError(f"accumulators with different options are not merged: {ours} and {theirs}")
            if state["_rows"]:
                self._add(list(state["_rows"].items()), state["_regions"], merged=state["_contested"])
        return self

    def result(self) -> Result:
        """The figures so far."""
        state = self.__getstate__()
        if not state["_rows"]:
            raise InputError("the accumulator has no frames; call update first")
        parts: dict[str, dict[str, bytes]] = {}
        short = _without_folders({frame for _, frame in state["_rows"] if isinstance(frame, str)})
        for number, ((part, frame), row) in enumerate(state["_rows"].items()):
            parts.setdefault(part, {})[short.get(frame, frame) if isinstance(frame, str) else f"#{number:07d}"] = row
        official = set(self._dataset.official())
        # With further frames, a whole split would pass for the benchmark's figure.
        ids = {
            part: sorted(official if official and official <= parts[part].keys() else parts[part])
            for part in sorted(parts)
        }
        given = {frame for frames in parts.values() for frame in frames}
        return Result.of_rows(
            self._settings,
            self._scheme(state["_regions"]),
            {part: (ids[part], b"".join(parts[part][frame] for frame in ids[part])) for part in ids},
            name=self._name,
            expected={part: self._dataset.expected(ids[part]) for part in ids},
            remarks=self._remarks(
                given, set().union(*ids.values()), {short.get(one, one) for one in state["_contested"]}
            ),
            trained_on=self._trained_on,
        )

    def _scheme(self, names: frozenset[str]) -> Scheme:
        if names not in self._schemes:
            if odd := [name for name in names if not isinstance(name, str)]:
                raise OptionError(f"a region cannot be named {odd[0]!r}: it must be text")
            with_noc = "occluded" in names and self._dataset.noc_is_masked
            self._schemes[names] = scheme_of(self._dataset, self._settings, names, with_noc)
        return self._schemes[names]

    def _keys(self, ids: Any, frames: int) -> list[_Key]:
        if ids is None:
            if self._dataset.is_benchmark:
                raise OptionError(
                    f"{self._dataset.title} needs ids: they tell repeated frames, and whether the split is whole"
                )
            return [("", os.urandom(12)) for _ in range(frames)]
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        listed = ids if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
        keys: list[_Key] = [self._namer.loose(_as_text(one)) for one in listed]
        if len(keys) != frames:
            raise InputError(f"ids names {count(len(keys), 'frame')}, but the batch has {frames}")
        return keys

    def _add(self, rows: list[tuple[_Key, bytes]], regions: frozenset[str], merged: set[str] | None) -> None:
        """For the rows of another accumulator, `merged` holds its frames that came twice with different predictions."""
        new: dict[_Key, bytes] = {}
        differing = []
        with self._lock:
            if self._rows and regions != self._regions:
                raise MismatchError(
                    f"the regions are {sorted(regions)}, but earlier frames had {sorted(self._regions)}"
                )
            for key, row in rows:
                if (earlier := self._rows.get(key) or new.setdefault(key, row)) != row:
                    self._check_same_truth(key, earlier, row, regions)
                    differing.append(str(key[1]))
            if differing and (merged is None or len(differing) > max(1, len(rows) / 2)):
                advice = "call reset() before each epoch"
                if self._dataset.passes:
                    advice += ", and name the pass in the id, as in final/alley_1/frame_0001, or with sintel_pass"
                else:
                    advice += ", and use an accumulator for each model and each pass"
                raise MismatchError(f"the frame {differing[0]!r} came again with another prediction; {advice}")
            self._rows.update(new)
            self._contested.update(differing, merged or ())
            self._regions = regions

    def _check_same_truth(self, key: _Key, first: bytes, second: bytes, regions: frozenset[str]) -> None:
        columns = self._scheme(regions).columns
        one, other = (memoryview(row).cast("d") for row in (first, second))
        if any(one[columns.index(name)] != other[columns.index(name)] for name in FLOW_COLUMNS):
            raise InputError(
                f"the id {key[1]!r} was given to two frames with different ground truth; ids must be unique"
            )

    def _remarks(self, given: set[str], kept: set[str], contested: set[str]) -> list[str]:
        remarks, official = [], set(self._dataset.official())
        if official and (strangers := sorted(given - official)):
            example = f"{self._dataset.title} ({self._dataset.split}), whose ids are like {min(official)}"
            fate = "" if given == kept else "left out as "
            remarks.append(f"{count(len(strangers), 'frame')} {fate}not in {example}: {some(strangers, 3)}")
        if contested:
            which = some(sorted(contested), 3)
            remarks.append(
                f"{count(len(contested), 'frame')} came again with another prediction; the first counts: {which}"
            )
        return remarks

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return vars(self) | {
                "_rows": dict(self._rows),
                "_contested": set(self._contested),
                "_lock": None,
                "_schemes": {},
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"<Accumulator for {self._dataset.title} with {count(len(self._rows), 'frame')}>"


def _without_folders(ids: set[str]) -> dict[str, str]:
    """For the ids that are absolute paths: the same from the folder that they share, since results get shared."""
    home = os.path.join(os.path.expanduser("~"), "")
    paths = {
        one: ("~/" + one[len(home) :] if one.startswith(home) else one).replace("\\", "/")
        for one in ids
        if os.path.isabs(one)
    }
    folders = [path.split("/")[:-1] for path in paths.values()]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    short = {one: path.split("/", shared)[-1] for one, path in paths.items()}
    return short if ids.difference(paths).isdisjoint(short.values()) else paths


def _as_text(frame: Any) -> str:
    frame = frame.item() if hasattr(frame, "item") else frame
    return os.fsdecode(frame) if isinstance(frame, bytes | os.PathLike) else str(frame)
