"""A table's content, before it has a format: what stands in each cell, how it is marked, and which is best."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flowscore._util.text import printable, some
from flowscore.errors import MismatchError, OptionError
from flowscore.options import Path, Words, whole_number
from flowscore.reporting.columns import Column, choose
from flowscore.reporting.entries import Basis, Entry, Subset, TrainedOn, entries_of, training
from flowscore.reporting.loading import Results, load
from flowscore.reporting.tables import quoted as quoted_csv
from flowscore.reporting.tables.quoted import Quote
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
        return QUOTED * self.quoted + PARTIAL * self.partial + UNLIKE * self.unlike


class Row(NamedTuple):
    method: str
    cells: list[Cell | None]
    runtime: str


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    notes: list[str]
    """What the marks that occur mean."""
    entries: list[Entry]
    timed: bool
    """Whether any row has a runtime."""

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
    given: Results, metrics: Words | None, quoted: Path | None, trained_on: TrainedOn, digits: int | None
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
    runtimes = _runtimes(entries, quotes)
    rows = [Row(printable(name), [column.get(name) for column in cells], runtimes.get(name, "")) for name in methods]
    return Grid(columns, rows, _notes(columns, cells, entries, quotes), entries, bool(runtimes))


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
                advice = "leave one out, or score it with another --name"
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
    best = (max if metric.higher_is_better else min)(figures) if len(figures) > 1 else None
    return {name: replace(cell, best=cell.ranked and float(cell.figure) == best) for name, cell in cells.items()}


def _runtimes(entries: Iterable[Entry], quotes: Iterable[Quote]) -> dict[str, str]:
    """Each method's runtimes. They depend on the size of the frames, so each names its dataset."""
    timings = [(one.name, one.subset, one.result.runtime, one.result.framework, "") for one in entries]
    timings += [(one.method, one.subset, one.runtime, one.framework, QUOTED) for one in quotes]
    texts: dict[str, dict[str, None]] = {}
    for name, subset, seconds, framework, mark in timings:
        if seconds is not None and framework:
            where = subset.source
            texts.setdefault(name, {})[f"{1000 * seconds:.1f} ms{mark} on {where} ({framework})"] = None
    return {name: printable("; ".join(listed)) for name, listed in texts.items()}


def _notes(
    columns: Sequence[Column], cells: Sequence[Mapping[str, Cell]], entries: Sequence[Entry], quotes: Sequence[Quote]
) -> list[str]:
    shown = [cell for column in cells for cell in column.values()]
    subsets, notes = {column.subset for column in columns}, []
    if any(cell.seen for cell in shown):
        notes.append("(In parentheses): the method was trained on this data; not ranked.")
    if any(cell.quoted for cell in shown) or any(quote.runtime is not None for quote in quotes):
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
    return [printable(note) for note in notes]
