"""Which figures are shown, and under which headings."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from flowscore._util.text import some
from flowscore.errors import OptionError
from flowscore.options import Words, did_you_mean, words
from flowscore.reporting.entries import Subset
from flowscore.tallies import Metric


class Column(NamedTuple):
    subset: Subset
    metric: Metric

    @property
    def heading(self) -> str:
        return heading(self.metric, bool(self.subset.like))

    @property
    def label(self) -> str:
        where = () if self.subset.anonymous else (self.subset.title, self.subset.split)
        return " ".join(filter(None, (*where, self.heading)))


def heading(metric: Metric, as_printed: bool = False) -> str:
    """Each leaderboard has its own word for the AEE; a table across datasets needs one. Pixels go without saying."""
    label = "AEE" if metric.top == "error" and not as_printed else metric.label
    return label + metric.way + ("" if metric.unit == "px" else f" ({metric.unit})")


def choose(
    available: Mapping[Subset, Mapping[str, Metric]], metrics: Words | None, default: Callable[[Subset], Iterable[str]]
) -> list[Column]:
    """The columns that `metrics` asks for, of those available: by dataset, then in the order asked."""
    wishes = words(metrics)
    columns, unmet = [], dict.fromkeys(wishes)
    for subset in sorted(available, key=Subset.order):
        for wish in wishes or default(subset):
            key = wish.removeprefix(f"{subset.dataset}:").removeprefix(f"{subset.part or subset.images}/")
            if key in available[subset]:
                columns.append(Column(subset, available[subset][key]))
                unmet.pop(wish, None)
    if unmet:
        keys = dict.fromkeys(key for definitions in available.values() for key in definitions)
        advice = did_you_mean(next(iter(unmet)), keys)
        raise OptionError(f"no result has the metric {some(map(repr, unmet))}; there are {some(keys, 40)}{advice}")
    return list(dict.fromkeys(columns))
