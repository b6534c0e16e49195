"""Which figures are shown, and under which headings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from flowscore._text import some
from flowscore.errors import OptionError
from flowscore.reporting.entries import Subset
from flowscore.tallies import Metric

Metrics = str | Iterable[str] | None
"""Keys such as `aee`, `final/aee` or `kitti2015:fl_bg`. A string may list them with commas."""

_USUAL = {
    "sintel": ("aee",),
    "kitti2012": ("aee",),
    "middlebury": ("aee",),
    "chairs": ("aee",),
    "things": ("aee",),
    "spring": ("bad_1px", "aee", "fl_all", "wauc"),
}


class Column(NamedTuple):
    subset: Subset
    metric: Metric

    @property
    def heading(self) -> str:
        return heading(self.metric)

    @property
    def label(self) -> str:
        where = () if self.subset.anonymous else (self.subset.title, self.subset.split)
        return " ".join(filter(None, (*where, self.heading)))


def heading(metric: Metric) -> str:
    """Each leaderboard has its own word for the AEE; a table across datasets needs one. Pixels go without saying."""
    label = "AEE" if metric.top == "error" else metric.label
    averaging = f", {metric.averaging}" if metric.key.endswith(("_pooled", "_per_image")) else ""
    return label + averaging + ("" if metric.unit == "px" else f" ({metric.unit})")


def usual(subset: Subset) -> tuple[str, ...]:
    """The keys that papers print for a dataset."""
    return _USUAL.get(subset.dataset, ("aee", "fl_all"))


def choose(
    offered: Mapping[Subset, Mapping[str, Metric]], metrics: Metrics, default: Callable[[Subset], Iterable[str]]
) -> list[Column]:
    """The columns that `metrics` asks for, of those on offer: by dataset, then in the order asked."""
    given = [metrics] if isinstance(metrics, str) else metrics or ()
    wishes = [wish.strip() for listed in given for wish in listed.split(",") if wish.strip()]
    columns, unmet = [], dict.fromkeys(wishes)
    for subset in sorted(offered, key=Subset.order):
        for wish in wishes or default(subset):
            key = wish.removeprefix(f"{subset.dataset}:").removeprefix(f"{subset.part or subset.images}/")
            if key in offered[subset]:
                columns.append(Column(subset, offered[subset][key]))
                unmet.pop(wish, None)
    if unmet:
        keys = dict.fromkeys(key for definitions in offered.values() for key in definitions)
        raise OptionError(f"no result has the metric {some(map(repr, unmet))}; there are {some(keys, 40)}")
    return list(dict.fromkeys(columns))
