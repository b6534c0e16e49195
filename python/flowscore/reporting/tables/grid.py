"""A table's content, before it has a format: what stands in each cell, how it is marked, and which is best."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from flowscore._util.text import printable, some
from flowscore.errors import MismatchError, OptionError
from flowscore.options import Path, Words, did_you_mean, whole_number
from flowscore.reporting.columns import Column, choose
from flowscore.reporting.entries import Basis, Entry, Subset, TrainedOn, entries_of, training
from flowscore.reporting.loading import Results, load
from flowscore.reporting.tables import quoted as quoted_csv, rows as rows_csv
from flowscore.reporting.tables.quoted import Quote
from flowscore.reporting.tables.rows import Listed
from flowscore.tallies import Metric

QUOTED, PARTIAL, UNLIKE = "†", "‡", "§"


@dataclass(frozen=True)
class Cell:
    value: float
    figure: str
    """The value as it is printed."""
    seen: bool
    basis: Basis | None
    """None for a quoted figure, which is taken to be official."""
    official: bool = True
    partial: bool = False
    unlike: bool = False
    """Whether it was made on other frames or by another rule than the figures that its column ranks."""
    best: bool = False
    second: bool = False
    change: str = ""
    """The figure less the baseline's, with its sign."""
    shares_mark: bool = False
    """Whether its whole row is quoted, and has the mark for that."""

    @property
    def quoted(self) -> bool:
        return self.basis is None

    @property
    def ranked(self) -> bool:
        return not self.seen and not self.unlike and math.isfinite(self.value)

    @property
    def text(self) -> str:
        return f"({self.figure})" if self.seen else self.figure

    @property
    def marks(self) -> str:
        return QUOTED * (self.quoted and not self.shares_mark) + PARTIAL * self.partial + UNLIKE * self.unlike


class Timing(NamedTuple):
    milliseconds: float
    framework: str
    quoted: bool


class Row(NamedTuple):
    listed: Listed
    cells: list[Cell | None]
    timing: Timing | None

    @property
    def mark(self) -> str:
        return QUOTED * any(cell.shares_mark for cell in self.cells if cell)

    @property
    def method(self) -> str:
        return printable(self.listed.label) + self.mark

    @property
    def runtime(self) -> str:
        return (
            f"{self.timing.milliseconds:.1f}" + QUOTED * (self.timing.quoted and not self.mark) if self.timing else ""
        )


class Arrangement(NamedTuple):
    """The options of `table` that change no figure."""

    rows: Path | None = None
    sort: str | None = None
    baseline: str | None = None
    hide_runtime: bool = False


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    notes: list[str]
    """What the marks that occur mean."""
    entries: list[Entry]
    timed_on: str
    """The dataset of the runtimes, if any are shown."""
    further: list[str]
    """The headings of the user's own columns."""

    @property
    def timed(self) -> bool:
        return bool(self.timed_on)

    @property
    def runtime_heading(self) -> str:
        return f"Runtime on {self.timed_on} (ms)"

    def spans(self) -> list[list[tuple[str, int]]]:
        """The headings above the metrics', each with how many columns it covers: datasets, then splits if any."""

        def level(key: Callable[[Subset], tuple[str, ...]]) -> list[tuple[str, int]]:
            runs = itertools.groupby(key(column.subset) for column in self.columns)
            return [(printable(names[-1]), len(list(run))) for names, run in runs]

        if all(column.subset.anonymous for column in self.columns):
            return []
        levels = level(lambda subset: (subset.title,)), level(lambda subset: (subset.title, subset.split))
        return [spans for spans in levels if any(text for text, _ in spans)]


def build(
    given: Results,
    metrics: Words | None,
    quoted: Path | None,
    trained_on: TrainedOn,
    digits: int | None,
    arrangement: Arrangement,
) -> Grid:
    digits = None if digits is None else whole_number("digits", digits, 0, 9)
    results = load(given)
    quotes = [] if quoted is None else quoted_csv.read(quoted, results)
    if not results and not quotes:
        raise OptionError("there is no result to show")
    trained = training(results, trained_on, (quote.method for quote in quotes))
    for quote in quotes:
        trained[quote.method].update(quote.trained_on)
    entries = entries_of(results, trained)
    columns = _columns(entries, quotes, metrics)
    cells = [_ranked(column.metric, _cells(column, entries, quotes, trained, digits)) for column in columns]
    # As in a paper, the work of others comes first.
    scored = dict.fromkeys(entry.name for entry in entries)
    methods = [*dict.fromkeys(quote.method for quote in quotes if quote.method not in scored), *scored]
    further, listed = (
        rows_csv.read(arrangement.rows, methods) if arrangement.rows else ([], {name: Listed(name) for name in methods})
    )
    timed_on, timings = ("", {}) if arrangement.hide_runtime else _timings(entries, quotes)
    notes = _notes(columns, cells, entries, quotes, {listed[name].label: one for name, one in timings.items()})
    if (baseline := arrangement.baseline) is not None:
        if baseline not in listed:
            raise OptionError(
                f"the baseline must be one of {some(listed)}, not {baseline!r}{did_you_mean(baseline, listed)}"
            )
        cells = [_against(baseline, column) for column in cells]
        notes.append(printable(f"[In brackets]: the difference from {listed[baseline].label}."))
    rows = []
    for name in _ordered(listed, columns, cells, arrangement.sort):
        own = [column.get(name) for column in cells]
        if all(cell.quoted for cell in own if cell):
            own = [cell and replace(cell, shares_mark=True) for cell in own]
        rows.append(Row(listed[name], own, timings.get(name)))
    return Grid(columns, rows, notes, entries, printable(timed_on), further)


def _ordered(
    listed: Mapping[str, Listed], columns: Sequence[Column], cells: Sequence[Mapping[str, Cell]], sort: str | None
) -> list[str]:
    """Group by group. With `sort`, the best in the first column that it names lead their group."""
    names = list(listed)
    if sort is not None:
        shown: dict[Subset, dict[str, Metric]] = {}
        for subset, metric in columns:
            shown.setdefault(subset, {})[metric.key] = metric
        key, _, split = sort.partition("@")
        column = choose({one: keys for one, keys in shown.items() if split in ("", one.split)}, [key], lambda _: ())[0]
        sign = -1 if column.metric.higher_is_better else 1
        merits = {name: sign * cell.value for name, cell in cells[columns.index(column)].items() if cell.ranked}
        names.sort(key=lambda name: merits.get(name, math.inf))
    groups = {group: place for place, group in enumerate(dict.fromkeys(one.group for one in listed.values()))}
    return sorted(names, key=lambda name: groups[listed[name].group])


def _against(baseline: str, cells: dict[str, Cell]) -> dict[str, Cell]:
    """Only figures that were made like the baseline's get a difference. It is that of the printed figures."""
    base, changed = cells.get(baseline), dict(cells)
    for name, cell in cells.items():
        if not base or name == baseline or cell.seen != base.seen or not math.isfinite(cell.value - base.value):
            continue
        if cell.basis == base.basis or not (cell.unlike or base.unlike):
            changed[name] = replace(cell, change=f"{Decimal(cell.figure) - Decimal(base.figure):+f}")
    return changed


def _columns(entries: Sequence[Entry], quotes: Sequence[Quote], metrics: Words | None) -> list[Column]:
    available: dict[Subset, dict[str, Metric]] = {}
    for entry in entries:
        available.setdefault(entry.subset, {}).update(entry.result.definitions)
    for quote in quotes:
        available.setdefault(quote.subset, {}).setdefault(quote.metric.key, quote.metric)
    usual: dict[Subset, dict[str, None]] = {}
    for entry in entries:
        usual.setdefault(entry.subset, {}).update(dict.fromkeys(entry.usual))
    for quote in quotes:
        usual.setdefault(quote.subset, dict.fromkeys(quote.subset.benchmark.usual))[quote.metric.key] = None
    return choose(available, metrics, usual.__getitem__)


def _cells(
    column: Column,
    entries: Sequence[Entry],
    quotes: Sequence[Quote],
    trained: Mapping[str, Collection[str]],
    digits: int | None,
) -> dict[str, Cell]:
    subset, metric = column
    cells = {}
    for entry in entries:
        if entry.subset == subset and (value := entry.value(metric.key)) is not None:
            if entry.name in cells:
                advice = "leave one out, or score it with another `name`"
                raise MismatchError(f"two different results on {subset.label} are named {entry.name}; {advice}")
            figure = metric.format(value) if digits is None else f"{value:.{digits}f}"
            cells[entry.name] = Cell(value, figure, entry.seen, entry.basis(metric), entry.official, entry.partial)
    for quote in quotes:
        if (quote.subset, quote.metric.key) == (subset, metric.key):
            if quote.method in cells:
                advice = "give the quoted one another method name"
                raise MismatchError(f"{quote.method} has both a scored and a quoted {column.label}; {advice}")
            seen = quote.seen or subset.is_among(trained[quote.method])
            cells[quote.method] = Cell(float(quote.figure), quote.figure, seen, None)
    return cells


def _ranked(metric: Metric, cells: dict[str, Cell]) -> dict[str, Cell]:
    """Ranks one set of like figures: the official ones if there are any, and otherwise the largest set."""
    scored = Counter((cell.official, cell.basis) for cell in cells.values() if not cell.quoted)
    candidates = [kind for kind in scored if kind[0]]
    if not candidates and not any(cell.quoted for cell in cells.values()):
        candidates = list(scored)
    _, basis = max(candidates, key=scored.__getitem__, default=(True, None))
    cells = {name: replace(cell, unlike=cell.basis not in (None, basis)) for name, cell in cells.items()}
    # Figures that print alike are equally good, and a figure without a rival is not the best.
    figures = [float(cell.figure) for cell in cells.values() if cell.ranked]
    podium = sorted(set(figures), reverse=metric.higher_is_better)
    best = podium[:1] if len(figures) > 1 else []
    second = podium[1:2] if len(podium) > 2 else []
    return {
        name: replace(cell, best=float(cell.figure) in best, second=float(cell.figure) in second)
        if cell.ranked
        else cell
        for name, cell in cells.items()
    }


def _timings(entries: Iterable[Entry], quotes: Iterable[Quote]) -> tuple[str, dict[str, Timing]]:
    """Runtimes depend on the size of the frames, so all are of one dataset: Sintel, or else the one with the most."""
    listed = [(one.name, one.subset, one.result.runtime, one.result.framework, False) for one in entries]
    listed += [(one.method, one.subset, one.runtime, one.framework, True) for one in quotes]
    timings: dict[str, dict[str, Timing]] = {}
    for name, subset, seconds, framework, is_quoted in listed:
        if seconds is not None and framework:
            timings.setdefault(subset.source, {}).setdefault(name, Timing(1000 * seconds, framework, is_quoted))
    return max(timings.items(), key=lambda one: (one[0] == "Sintel", len(one[1])), default=("", {}))


def _notes(
    columns: Sequence[Column],
    cells: Sequence[Mapping[str, Cell]],
    entries: Sequence[Entry],
    quotes: Sequence[Quote],
    timings: Mapping[str, Timing],
) -> list[str]:
    shown = [cell for column in cells for cell in column.values()]
    subsets, notes = {column.subset for column in columns}, []
    if any(cell.seen for cell in shown):
        notes.append("(In parentheses): the method was trained on this data; not ranked.")
    if any(cell.quoted for cell in shown) or any(timing.quoted for timing in timings.values()):
        sources = "; ".join(dict.fromkeys(quote.source for quote in quotes if quote.source))
        notes.append(f"{QUOTED} Quoted, not scored here{f': {sources}' if sources else ''}.")
    if any(cell.partial for cell in shown):
        shares = dict.fromkeys(
            f"{entry.subset.title} on {len(entry.frames)} of {entry.expected} frames"
            for entry in sorted(entries, key=lambda entry: entry.subset.order())
            if entry.partial and entry.subset in subsets
        )
        notes.append(f"{PARTIAL} Partial: {some(shares, 8)}.")
    if any(cell.unlike for cell in shown):
        notes.append(f"{UNLIKE} Other frames, ground truth, rule or averaging than the rest of its column; not ranked.")
    if any(subset.lacks_pass for subset in subsets):
        notes.append("Pass not stated: these figures may be of the clean or the final images.")
    users: dict[str, list[str]] = {}
    for name, timing in timings.items():
        users.setdefault(timing.framework, []).append(name)
    if frameworks := [one + f" for {', '.join(names)}" * (len(users) > 1) for one, names in users.items()]:
        notes.append(f"Runtime for a pair, measured with {'; '.join(frameworks)}.")
    return [printable(note) for note in notes]
