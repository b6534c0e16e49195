"""From a dataset and the options to the figures of a result, and from those to what the core must count."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from flowscore import _native, budget
from flowscore.datasets.base import Dataset
from flowscore.datasets.extras import EXTRAS
from flowscore.errors import OptionError
from flowscore.settings import Settings
from flowscore.tallies import USUAL_LIMITS, Counting, Metric, bad, error, rate, region_metrics

_THRESHOLD = re.compile(r"(bad|from)_([0-9.e+-]+)px")
_ABOVE_40 = 40 + 2**-18  # The next float32.


class Scheme(NamedTuple):
    spec: _native.Spec
    masks: list[str]
    """The regions, in the order in which the core takes their masks."""
    versions: int
    """2 if the second ground truth is scored too."""
    columns: list[str]
    metrics: list[Metric]
    regions: list[str]
    """Those that have the keys of `region_metrics`."""


def metrics_of(dataset: Dataset, settings: Settings, regions: Iterable[str] = ()) -> list[Metric]:
    """Every figure but the counts, with those of `regions`. A result has the ones whose columns it has."""
    preset, averaging = dataset.preset(settings), settings.averaging or dataset.averaging
    aee, fl = (preset.labels[0], preset.labels[1] or "Fl-all") if preset else (dataset.aee_label, dataset.fl_label)
    main = [
        error("aee", aee, per_image=averaging != "pooled"),
        rate("fl_all", fl, "outliers", per_image=averaging == "per-image"),
    ]
    own = list(preset.figures) if preset else dataset.own_metrics()
    if preset:
        own = [*(one._replace(key=label) for one, label in zip(main, preset.labels, strict=True) if label), *own]
    extras = [one for name in (*(() if preset else dataset.extra), *settings.extra) for one in EXTRAS[name]]
    limits = map(bad, sorted({*USUAL_LIMITS, *dataset.thresholds, *settings.thresholds}))
    listed = [
        *main,
        error("aee_pooled", aee),
        error("aee_per_image", aee, per_image=True),
        rate("fl_all_pooled", fl, "outliers"),
        rate("fl_all_per_image", fl, "outliers", per_image=True),
        *limits,
        *own,
        *extras,
        *(budget.METRICS if settings.budget else ()),
    ]
    metrics = {one.key: one for one in listed} | {one.key: one for one in own}
    if preset and preset.empty_is_zero:
        metrics |= {
            key: one._replace(empty_is_zero=True)
            for key, one in metrics.items()
            if one.per_image and one in (*main, *own)
        }
    for name in regions:
        if not name or "/" in name or any(one.key in metrics for one in region_metrics(name)):
            raise OptionError(
                f"a region cannot be named {name!r}: it must be text without '/' whose keys are not taken"
            )
        metrics |= {one.key: one for one in region_metrics(name)}
    return list(metrics.values())


def wanted_files(dataset: Dataset, settings: Settings) -> tuple[list[str], bool]:
    """The dataset's own regions that figures need, and whether they need its second ground truth."""
    if preset := dataset.preset(settings):
        regions = [one.region for one in preset.figures if one.region] + ["occluded"] * settings.budget
        return list(dict.fromkeys(regions)), False
    return [*dataset.regions, *["occluded"] * bool(dataset.noc)], bool(dataset.noc)


def scheme_of(dataset: Dataset, settings: Settings, regions: Collection[str], with_noc: bool) -> Scheme:
    """For frames that have the masks of `regions`."""
    preset = dataset.preset(settings)
    known = {one.region for one in dataset.own_metrics()} | {*(dataset.regions if preset else ())}
    known |= {"occluded"} if preset else set()
    wanted, needs_noc = wanted_files(dataset, settings)
    others = sorted(name for name in regions if not name or name not in known)
    masks = [name for name in dict.fromkeys((*wanted, *sorted(regions))) if name in regions and name in known]
    masks = [*(name for name in masks if name in wanted or not preset), *others]
    metrics, versions = metrics_of(dataset, settings, others), 1 + (with_noc and needs_noc)
    regional = [one for one in metrics if one.where not in ("", "noc.") and one.region in ("", *masks)]
    given = {bad(limit).top: limit for limit in (*dataset.thresholds, *settings.thresholds)}
    limits = filter(None, (_THRESHOLD.fullmatch(name) for name in dict.fromkeys(one.counted for one in metrics)))
    counting = Counting(
        settings.rule or dataset.rule,
        settings.max_flow,
        settings.max_component,
        [
            (one[0], given.get(one[0], float(one[2])), one[1] == "from")
            for one in limits
            if one[0] not in map("bad_{}px".format, USUAL_LIMITS)
        ],
        masks,
        masks.index("occluded") if preset and preset.unmatched_leaves and "occluded" in masks else None,
        {one.counted for one in metrics},
        {*(one.counted for one in regional), *["checksum"] * bool(others), *["error"] * settings.budget},
        (10, _ABOVE_40 if preset and preset.forty_is_middle else 40)
        if any(not one.region for one in regional)
        else None,
        settings.budget,
        dataset.doubled,
        settings.gt_sample == "top-left",
    )
    spec = _native.Spec(counting)
    columns = [prefix + name for prefix in ("", "noc.")[:versions] for name in spec.columns()]
    return Scheme(spec, masks, versions, columns, [one for one in metrics if one.top in columns], others)
