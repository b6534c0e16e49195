"""What the page shows of each set of results that were scored alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flowscore._util.text import some
from flowscore.reporting.columns import Column
from flowscore.reporting.comparison.comparing import compare_pairs
from flowscore.reporting.comparison.differences import Comparison
from flowscore.reporting.entries import Basis, Entry, Subset
from flowscore.reporting.html import charts, sweeps
from flowscore.reporting.html.breakdowns import breakdowns
from flowscore.reporting.html.gallery import Gallery, gallery
from flowscore.reporting.tables.grid import Grid
from flowscore.scoring.loading import FrameLoader

# After Okabe and Ito: distinct to colour-blind readers, and legible on white and on near black.
COLOURS = ("#2b83c6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")


class Chart(NamedTuple):
    title: str
    caption: str
    svg: str


class Method(NamedTuple):
    """A method that a section draws. Of a sweep, that is the best checkpoint."""

    entry: Entry
    colour: str
    checkpoints: Mapping[str, float]
    sweep: str
    worst: Gallery | None


class Section(NamedTuple):
    title: str
    entries: list[Entry]
    methods: list[Method]
    omitted: int
    """How many methods there were no colours left for."""
    charts: list[Chart]


def sections(grid: Grid, worst: int) -> list[Section]:
    alike: dict[tuple[Subset, Basis], list[Entry]] = {}
    for entry in sorted(grid.entries, key=lambda entry: entry.subset.order()):
        alike.setdefault((entry.subset, entry.basis()), []).append(entry)
    loader, colours = FrameLoader(), dict[str, str]()
    subsets = [subset for subset, _ in alike]
    return [
        _section(_title(entries, subsets.count(subset) > 1), entries, grid.columns, worst, loader, colours)
        for (subset, _), entries in alike.items()
    ]


def _title(entries: Sequence[Entry], divided: bool) -> str:
    """Where results on one subset were not scored alike, each set is told by its methods."""
    title = "Breakdown" if entries[0].subset.anonymous else entries[0].subset.label
    return f"{title}: {some((entry.name for entry in entries), 2)}" if divided else title


def _section(
    title: str,
    entries: list[Entry],
    columns: Sequence[Column],
    worst: int,
    loader: FrameLoader,
    colours: dict[str, str],
) -> Section:
    subset, by_name = entries[0].subset, {entry.name: entry for entry in entries}
    found = sweeps.find(by_name)
    sweep_of = {name: pattern for pattern, steps in found.items() for name in steps}
    families = {sweep_of.get(name, name): found.get(sweep_of.get(name, ""), {name: 0.0}) for name in by_name}
    best = {family: min((by_name[name] for name in names), key=_merit) for family, names in families.items()}
    drawn = sorted(best, key=lambda family: _merit(best[family]))[: len(COLOURS)]
    methods = [
        Method(
            best[family],
            colour,
            found.get(family, {}),
            family if family in found else "",
            gallery(best[family], worst, loader) if worst else None,
        )
        for family, colour in _coloured([family for family in best if family in drawn], colours).items()
    ]
    drawings = [
        Chart(one.title, one.caption, charts.categories(one, [method.colour for method in methods]))
        for one in breakdowns([method.entry for method in methods])
    ]
    curves = [chart for column in columns if column.subset == subset for chart in _curves(column, methods, by_name)]
    return Section(title, entries, methods, len(best) - len(drawn), curves + drawings)


def _merit(entry: Entry) -> float:
    aee = entry.value("aee")
    return math.inf if aee is None or math.isnan(aee) else aee


def _coloured(families: Sequence[str], earlier: dict[str, str]) -> dict[str, str]:
    """A method keeps its colour from section to section, unless another in this one has it."""
    chosen: dict[str, str] = {}
    for family in sorted(families, key=lambda family: family not in earlier):
        wishes = (earlier.get(family), *(colour for colour in COLOURS if colour not in earlier.values()), *COLOURS)
        chosen[family] = next(colour for colour in wishes if colour and colour not in chosen.values())
        earlier.setdefault(family, chosen[family])
    return {family: chosen[family] for family in families}


def _curves(column: Column, methods: Sequence[Method], by_name: Mapping[str, Entry]) -> Iterator[Chart]:
    metric, lines, rivals = column.metric, dict[str, list[tuple[float, float]]](), dict[str, float]()
    for method in methods:
        for name, step in (method.checkpoints or {method.entry.name: 0.0}).items():
            value = by_name[name].value(metric.key)
            if value is None or not math.isfinite(value):
                continue
            if method.sweep:
                lines.setdefault(method.colour, []).append((step, value))
            else:
                rivals[method.colour] = value
    if lines:
        axis = column.heading + " (px)" * (metric.unit == "px")
        caption = "The best one is ringed." + " Other methods are dashed." * bool(rivals)
        svg = charts.curves(lines, rivals, axis, metric.higher_is_better)
        yield Chart(f"{column.heading} across checkpoints", caption, svg)


def against_first(sections: Sequence[Section]) -> Comparison | None:
    """The methods that each section draws against its first one, as one family of tests."""
    pairs = [(section.methods[0].entry, method.entry) for section in sections for method in section.methods[1:]]
    if not pairs:
        return None
    comparison = compare_pairs(pairs, metrics=None, top=0, seed=0)
    if any(method.sweep for section in sections if len(section.methods) > 1 for method in section.methods):
        comparison.notes.append("A sweep's best checkpoint was picked on these same frames, which flatters it.")
    return comparison
