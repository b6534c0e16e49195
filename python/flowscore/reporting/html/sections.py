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
from flowscore.reporting.html.gallery import Shot, gallery
from flowscore.reporting.tables.grid import Grid
from flowscore.reporting.visual.panels import Painter

# After Okabe and Ito: distinct to colour-blind readers, and legible on white and on near black.
COLOURS = ("#2b83c6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
ROOM = 3_800_000
"""The bytes that the pictures of three frames for each section may take together."""


class Chart(NamedTuple):
    title: str
    caption: str
    svg: str


class Method(NamedTuple):
    """A method that a section draws. Only the best checkpoint of a sweep has `checkpoints` and `sweep`."""

    entry: Entry
    colour: str
    checkpoints: Mapping[str, float]
    sweep: str


class Budget(NamedTuple):
    shares: dict[str, float]
    errors: dict[str, dict[str, float]]
    """For each method, the AEE that each class adds."""
    largest: float
    lacking: list[str]


class Section(NamedTuple):
    title: str
    entries: list[Entry]
    methods: list[Method]
    omitted: int
    """How many methods there were no colours left for."""
    charts: list[Chart]
    budget: Budget | None
    shots: Sequence[Shot] = ()


def sections(grid: Grid, worst: int, globs: Sequence[str]) -> list[Section]:
    alike: dict[tuple[Subset, Basis], list[Entry]] = {}
    for entry in sorted(grid.entries, key=lambda entry: entry.subset.order()):
        alike.setdefault((entry.subset, entry.basis()), []).append(entry)
    subsets, colours, painter = [subset for subset, _ in alike], dict[str, str](), Painter()
    sweeps.check({entry.name for entry in grid.entries}, globs)
    parts = [
        _section(_title(entries, subsets.count(subset) > 1), entries, grid.columns, globs, colours)
        for (subset, _), entries in alike.items()
    ]
    room = ROOM // max(1, sum(3 * (2 + 2 * len(part.methods)) for part in parts))
    return [part._replace(shots=gallery([one.entry for one in part.methods], worst, room, painter)) for part in parts]


def _title(entries: Sequence[Entry], divided: bool) -> str:
    """Where results on one subset were not scored alike, each set is told by its methods."""
    title = "Breakdown" if entries[0].subset.anonymous else entries[0].subset.label
    return f"{title}: {some((entry.name for entry in entries), 2)}" if divided else title


def _section(
    title: str,
    entries: list[Entry],
    columns: Sequence[Column],
    globs: Sequence[str],
    colours: dict[str, str],
) -> Section:
    subset, by_name = entries[0].subset, {entry.name: entry for entry in entries}
    found = sweeps.find(by_name, globs)
    sweep_of = {name: pattern for pattern, steps in found.items() for name in steps}
    families = {sweep_of.get(name, name): found.get(sweep_of.get(name, ""), {name: 0.0}) for name in by_name}
    best = {family: min((by_name[name] for name in names), key=_merit) for family, names in families.items()}
    # Colours that are left over go to further checkpoints, so that a sweep alone has a comparison too.
    family_of = {entry.name: family for family, entry in best.items()}
    drawn = sorted(by_name, key=lambda name: (name not in family_of, _merit(by_name[name])))[: len(COLOURS)]
    labels = {family_of.get(name, name): by_name[name] for name in by_name if name in drawn}
    methods = [
        Method(labels[label], colour, found.get(label, {}), label if label in found else "")
        for label, colour in _coloured(list(labels), colours).items()
    ]
    leaders = [method for method in methods if method.entry.name in family_of]
    drawings = [
        Chart(one.title, one.caption, charts.categories(one, [method.colour for method in methods]))
        for one in breakdowns([method.entry for method in methods])
    ]
    curves = [chart for column in columns if column.subset == subset for chart in _curves(column, leaders, by_name)]
    return Section(title, entries, methods, len(entries) - len(drawn), curves + drawings, _budget(methods))


def _budget(methods: Sequence[Method]) -> Budget | None:
    """Of the methods whose classes are those of the first that has any."""
    entries = [one.entry for one in methods if one.entry.result.classes and math.isfinite(_merit(one.entry))]
    if not entries:
        return None

    def parts(entry: Entry, kind: str) -> dict[str, float]:
        return {name: entry.value(f"{kind}_{name}") or 0.0 for name in entry.result.classes}

    metric = entries[0].result.definitions["budget_rest"]
    errors = {one.name: parts(one, "budget") for one in entries if one.basis(metric) == entries[0].basis(metric)}
    lacking = [one.entry.name for one in methods if one.entry.name not in errors]
    return Budget(parts(entries[0], "share"), errors, max(sum(one.values()) for one in errors.values()), lacking)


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
