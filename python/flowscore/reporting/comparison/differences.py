"""What a comparison finds, and its wording."""

import itertools
import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from flowscore import budget
from flowscore._util.text import aligned, count, printable
from flowscore.reporting.columns import Column, heading
from flowscore.reporting.entries import Subset


class Change(NamedTuple):
    """A scene's or a frame's own figure under both methods."""

    name: str
    base_value: float
    other_value: float


@dataclass(frozen=True)
class Difference:
    """One metric of one method against the base. Where no test was made, its figures are None."""

    base: str
    other: str
    column: Column
    base_value: float
    other_value: float
    unit: str
    """What was taken to be independent: `"scene"` or `"frame"`."""
    units: int
    partial: bool
    untested: str | None
    """Why there is no test, if there is none."""
    low: float | None = None
    """With `high`, the 95 % confidence interval of `difference`."""
    high: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    """The p-value after Holm's correction for all the tests of the comparison."""
    winner: str | None = None
    too_few: bool = False
    """Whether no outcome on so few units could have passed, given the comparison's other tests."""

    @property
    def metric(self) -> str:
        """Its key in `Result.metrics`."""
        return self.column.subset.key(self.column.metric.key)

    @property
    def difference(self) -> float:
        """The other method's figure less the base's."""
        return self.other_value - self.base_value

    @property
    def doubt(self) -> str:
        """Why it would have no winner."""
        return self.untested or (f"too few {self.unit}s" if self.too_few else "could be chance")

    @property
    def brief_doubt(self) -> str:
        """The same for a line that covers many tests."""
        return f"too few {self.unit}s" if self.doubt.startswith(f"only {self.units} ") else self.doubt

    def cells(self) -> list[str]:
        """Its figures and its verdict, under `HEADINGS`."""
        metric = self.column.metric
        interval = "-" if self.low is None else f"{self._signed(self.low)} to {self._signed(self.high)}"
        verdict = f"{self.winner} is better" if self.winner else f"no winner: {self.doubt}"
        figures = metric.format(self.base_value), metric.format(self.other_value), self._signed(self.difference)
        return [heading(metric), *figures, interval, _chance(self.p_value), _chance(self.p_holm), printable(verdict)]

    def _signed(self, value: float | None) -> str:
        return "+" * (value is not None and value >= 0) + self.column.metric.format(value)


HEADINGS = ("difference", "95 % interval", "p", "Holm p", "verdict")


class Changes(NamedTuple):
    """The scenes or frames in which a method gained and lost most against the base, the largest change first."""

    other: str
    column: Column
    unit: str
    gained: list[Change]
    lost: list[Change]


class Attribution(NamedTuple):
    """A difference in pooled AEE, split among the classes of the error budget."""

    base: str
    other: str
    subset: Subset
    classes: dict[str, float]
    """The other method's `budget_<class>` less the base's."""

    @property
    def sentence(self) -> str:
        total = sum(self.classes.values())
        name = max(self.classes, key=lambda name: self.classes[name] * total)
        most, digits = abs(self.classes[name]), 2 if abs(total) >= 0.1 else 3
        if not round(total, digits):
            return f"{self.other} has the pooled AEE of {self.base}"
        change = f"{self.other} is {abs(total):.{digits}f} px {'worse' if total > 0 else 'better'} than {self.base}"
        if most > abs(total):
            return f"{change}: {most:.{digits}f} in {budget.CLASSES[name]}, partly offset elsewhere"
        return f"{change}, {most:.{digits}f} of it in {budget.CLASSES[name]}"


@dataclass(frozen=True, repr=False)
class Comparison:
    """Prints as `flowscore compare` does."""

    differences: list[Difference]
    changes: list[Changes]
    notes: list[str]
    attributions: list[Attribution]
    """For the pairs that were both scored with `budget`."""

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        plain = [field.name for field in fields(Difference) if field.name != "column"]
        differences = [
            _where(one.column) | {name: _finite(getattr(one, name)) for name in (*plain, "difference")}
            for one in self.differences
        ]
        changes = [
            _where(one.column)
            | {"other": one.other, "unit": one.unit}
            | {side: [change._asdict() for change in getattr(one, side)] for side in ("gained", "lost")}
            for one in self.changes
        ]
        budgets = [
            {"dataset": subset.dataset, "split": subset.split, "metric": subset.key("aee_pooled")}
            | {"base": base, "other": other, "classes": classes}
            for base, other, subset, classes in self.attributions
        ]
        return {"differences": differences, "changes": changes, "budgets": budgets, "notes": self.notes}

    def __repr__(self) -> str:
        blocks = []
        by_pair: dict[tuple[str, Subset], list[str]] = {}
        for split in self.attributions:
            classes = ", ".join(f"{name} {change:+.3f}" for name, change in split.classes.items())
            by_pair[split.other, split.subset] = [f"{printable(split.sentence)}.\nPooled AEE by class: {classes}"]
        for changes in self.changes:
            by_pair.setdefault((changes.other, changes.column.subset), []).append(_changes_text(changes))
        for (other, subset), run in itertools.groupby(self.differences, lambda one: (one.other, one.column.subset)):
            pair = list(run)
            units, mark = count(max(one.units for one in pair), pair[0].unit), " [PARTIAL]" * pair[0].partial
            blocks.append(printable(f"{other} against {pair[0].base} on {subset.label}: {units}{mark}"))
            rows = [["metric", pair[0].base, other, *HEADINGS], *(one.cells() for one in pair)]
            blocks += [aligned(rows, left=(0, len(rows[0]) - 1)), *by_pair.get((other, subset), ())]
        return "\n\n".join([*blocks, "\n".join(map(printable, self.notes))])


def _changes_text(changes: Changes) -> str:
    format = changes.column.metric.format
    rows = [
        [f"{side} most" if place == 0 else "", name, format(before), "->", format(after)]
        for side, listed in (("gained", changes.gained), ("lost", changes.lost))
        for place, (name, before, after) in enumerate(listed)
    ]
    return f"{printable(changes.column.heading)} by {changes.unit}\n{aligned(rows, left=(0, 1))}"


def _chance(p_value: float | None) -> str:
    return "-" if p_value is None else "<0.0001" if p_value < 1e-4 else f"{p_value:.4f}"


def _where(column: Column) -> dict[str, Any]:
    subset = column.subset
    return {"dataset": subset.dataset, "split": subset.split, "metric": subset.key(column.metric.key)}


def _finite(value: object) -> object:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
