"""Where methods that were scored alike make their errors: by scene, by region and by speed."""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flowscore.reporting.entries import Entry, is_regional
from flowscore.tallies import Metric

MOST_SCENES = 24
_SPEED_BINS = {"aee_s0_10": "under 10 px", "aee_s10_40": "10 to 40 px", "aee_s40_plus": "from 40 px"}
_SPEED_EDGES = (2, 5, 10, 20, 40)


class Breakdown(NamedTuple):
    title: str
    caption: str
    axis: str
    metric: Metric
    values: dict[str, list[float | None]]
    """For each category, every method's figure."""


def breakdowns(entries: Sequence[Entry]) -> Iterator[Breakdown]:
    """Those that the results have the figures for."""
    for breakdown in (_by_scene(entries), *_by_region(entries), _by_speed(entries)):
        if len(breakdown.values) > 1:
            yield breakdown


def _of_groups(entries: Sequence[Entry], groups: Mapping[str, list[int]]) -> dict[str, list[float | None]]:
    totals = [entry.totals(entry.result.definitions["aee"], groups.values()) for entry in entries]
    return {
        name: [top / bottom for top, bottom in row] for name, *row in zip(groups, *totals, strict=True) if row[0][1]
    }


def _of_metrics(entries: Sequence[Entry], metrics: Mapping[str, Metric]) -> dict[str, list[float | None]]:
    """A method whose masks differ from the first one's has other regions under the same names, and is left out."""
    values = {}
    for label, metric in metrics.items():
        if bases := [entry.basis(metric) for entry in entries if entry.value(metric.key) is not None]:
            values[label] = [entry.value(metric.key) if entry.basis(metric) == bases[0] else None for entry in entries]
    return values


def _by_scene(entries: Sequence[Entry]) -> Breakdown:
    unit, members = entries[0].units()
    values = _of_groups(entries, members)
    hardest = sorted(values, key=lambda scene: -sum(filter(None, values[scene])))
    shown = hardest if len(hardest) <= MOST_SCENES else hardest[: MOST_SCENES // 2]
    caption = "Hardest first." if shown == hardest else f"The {len(shown)} hardest of {len(hardest)}."
    aee = entries[0].result.definitions["aee"]
    return Breakdown(f"Error by {unit}", caption, "AEE (px)", aee, {scene: values[scene] for scene in shown})


def _by_region(entries: Sequence[Entry]) -> Iterator[Breakdown]:
    definitions = {key: metric for entry in entries for key, metric in entry.result.definitions.items()}
    for key, title, axis in (("aee", "Error by region", "AEE (px)"), ("fl_all", "Outliers by region", "Outliers (%)")):
        whole = definitions[key]
        regions = [one for one in definitions.values() if is_regional(one) and one.top.endswith(f".{whole.top}")]
        values = _of_metrics(entries, {metric.label: metric for metric in (whole, *regions)})
        yield Breakdown(title, "All scored pixels, then each region.", axis, whole, values)


def _by_speed(entries: Sequence[Entry]) -> Breakdown:
    """By each pixel's speed where the benchmark counts that, and otherwise by each frame's mean speed."""
    first = entries[0]
    aee = first.result.definitions["aee"]
    if _SPEED_BINS.keys() <= first.result.definitions.keys():
        values = _of_metrics(entries, {label: first.result.definitions[key] for key, label in _SPEED_BINS.items()})
        return Breakdown("Error by speed", "Pixels, by their true speed.", "AEE (px)", aee, values)
    labels = [f"{low} to {high}" for low, high in itertools.pairwise(_SPEED_EDGES)]
    labels = [f"under {_SPEED_EDGES[0]}", *labels, f"from {_SPEED_EDGES[-1]}"]
    bins: list[list[int]] = [[] for _ in labels]
    tallies = first.result.tallies[first.subset.part]
    for place, (speed, pixels) in enumerate(zip(tallies["gt_speed"], tallies["pixels"], strict=True)):
        if pixels:
            bins[bisect.bisect(_SPEED_EDGES, speed / pixels)].append(place)
    groups = {f"{label} px ({len(places)})": places for label, places in zip(labels, bins, strict=True)}
    caption = "Frames (and how many), by their mean true speed."
    return Breakdown("Error by speed", caption, "AEE (px)", aee, _of_groups(entries, groups))
