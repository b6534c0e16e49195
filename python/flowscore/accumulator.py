"""Scoring batch by batch, inside a validation loop."""

import os
import threading
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

from flowscore import _native, datasets
from flowscore._util.arrays import as_flow, as_mask, optional_mask
from flowscore._util.text import count, some
from flowscore.datasets.naming import Namer
from flowscore.errors import InputError, MismatchError, OptionError
from flowscore.options import Layout, Rule, SintelPass, Words
from flowscore.results.figures import region_metrics
from flowscore.results.result import Result
from flowscore.settings import Settings
from flowscore.tallies import FLOW_COLUMNS

_Key = tuple[str, str | bytes]
"""A pass and a frame's id. A frame without an id has random bytes, which keep it apart from all others when merged."""


class Accumulator:
    """Collects the tallies of frames, and gives the `Result` that `evaluate` would give for them.

    It keeps a few hundred bytes for each frame, can be pickled, and may be updated from several threads.

    Args:
        dataset: The benchmark whose rule, averaging and keys apply. Any but `"generic"` needs `ids` in `update`.
        name: The method's name in tables.
        split, rule, sintel_pass, max_flow, trained_on: As in `evaluate`.
        threads: The most threads for one update.
    """

    def __init__(
        self,
        dataset: str = "generic",
        *,
        name: str = "validation",
        split: str | None = None,
        rule: Rule | None = None,
        sintel_pass: SintelPass | None = None,
        max_flow: float | None = None,
        trained_on: Words | None = None,
        threads: int | None = None,
    ) -> None:
        self._dataset = datasets.get(dataset, split)
        self._settings = self._dataset.resolve(
            Settings.of({"rule": rule, "sintel_pass": sintel_pass, "max_flow": max_flow})
        )
        self._namer = Namer(self._dataset, (), (), part=sintel_pass)
        self._name, self._trained_on, self._threads = name, datasets.names(trained_on), threads
        self._lock = threading.Lock()
        self._specs: dict[frozenset[str], tuple[_native.Spec, list[str], list[str]]] = {}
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
            pred, gt, valid, layout: As in `score`. Spring's `gt` has twice the height and width.
            ids: What names each frame: an id, a file's path, or a number. A frame that comes again counts once; with
                another prediction it is an error, since it would be of another epoch or pass.
            regions: Masks shaped like `valid`, by name; each gets `aee_<name>`, `fl_all_<name>` and `bad_1px_<name>`.
                `occluded` and `foreground` give the dataset's own keys instead. Every update needs the same names.
        """
        names = frozenset(regions or ())
        spec, masks, columns = self._specs.get(names) or self._prepare(names)
        pred, gt, valid = as_flow(pred, "pred"), as_flow(gt, "gt"), optional_mask(valid, "valid")
        arrays = {name: as_mask(mask, name) for name, mask in (regions or {}).items()}
        # A region that is no mask of the spec's stands for the second ground truth, which lacks its pixels.
        versions = [
            spec.tally(pred, gt, valid, excluded, [arrays[name] for name in masks], layout, self._threads)
            for excluded in (None, *(arrays[name] for name in names.difference(masks)))
        ]
        size = 8 * len(columns) // len(versions)
        rows = [b"".join(data[at : at + size] for data in versions) for at in range(0, len(versions[0]), size)]
        self._add(list(zip(self._keys(ids, len(rows)), rows, strict=True)), names, merged=None)

    def merge(self, *others: "Accumulator | Iterable[Accumulator]") -> "Accumulator":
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
        _, masks, columns = self._prepare(state["_regions"])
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
            columns,
            {part: (ids[part], b"".join(parts[part][frame] for frame in ids[part])) for part in ids},
            name=self._name,
            expected={part: self._dataset.expected(ids[part]) for part in ids},
            regions=[name for name in masks if name not in (mask.name for mask in self._dataset.masks)],
            remarks=self._remarks(
                given, set().union(*ids.values()), {short.get(one, one) for one in state["_contested"]}
            ),
            trained_on=self._trained_on,
        )

    def _prepare(self, names: frozenset[str]) -> tuple[_native.Spec, list[str], list[str]]:
        """The core's spec for these regions, the order of its masks, and the names of its columns."""
        own = [mask.name for mask in self._dataset.masks if mask.name in names]
        others = names - {*own, *(["occluded"] if self._dataset.noc_is_masked else [])}
        taken = {metric.key for metric in self._dataset.metrics}
        for name in others:
            if (
                not isinstance(name, str)
                or not name
                or "/" in name
                or taken & {metric.key for metric in region_metrics(name)}
            ):
                raise OptionError(
                    f"a region cannot be named {name!r}: it must be text without '/' whose keys are not taken"
                )
        masks = own + sorted(others)
        more = [metric for name in others for metric in region_metrics(name)]
        spec, columns = self._dataset.spec(self._settings, masks, len(masks) < len(names), more)
        return self._specs.setdefault(names, (spec, masks, columns))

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
        columns = self._prepare(regions)[2]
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
                "_specs": {},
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
