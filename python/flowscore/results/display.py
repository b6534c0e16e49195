"""One result as a labelled table, for a terminal or a notebook."""

from collections.abc import Iterable, Mapping
from typing import Any

from flowscore import budget
from flowscore._util.text import aligned, count, in_part, printable
from flowscore.results.figures import Figures
from flowscore.tallies import Metric


def headline(result: Figures) -> list[Metric]:
    """The leaderboard's main columns, as far as the result has them."""
    return [
        result.definitions[key]
        for key in dict.fromkeys((*(result.printed or result.benchmark.headline), *result.asked))
        if key in result.definitions
    ]


def label(result: Figures) -> str:
    """The dataset and the split, and the code base that the figures are like."""
    return result.benchmark.label + (f", like {like}" if (like := result.options.get("like")) else "")


def title(result: Figures) -> str:
    covered = []
    for part, tallies in result.tallies.items():
        scored, expected = len(tallies.ids), count(result.expected[part], f"{part} frame".strip())
        covered.append(expected if scored == result.expected[part] else f"{scored} of {expected}")
    mark = " [PARTIAL]" if result.partial else ""
    return printable(f"{result.name} on {label(result)}: {', '.join(covered)}{mark}")


def _rows(result: Figures) -> list[list[str]]:
    """A row for each metric. The other way of averaging has one only where it gives another figure."""
    rows: dict[tuple[str, ...], list[str]] = {}
    others = [] if result.printed else [one for one in result.definitions.values() if not budget.is_of_a_class(one)]
    for metric in (*headline(result), *others):
        shown, values = metric.label, [cell(result, part, metric.key) for part in result.tallies]
        if any(row[0] == shown for row in rows.values()):
            shown += metric.way or f" ({metric.key})"
        rows.setdefault((metric.label, *values), [shown, *values, metric.unit, metric.averaging, metric.key])
    return [["metric", *(part or "value" for part in result.tallies), "unit", "average", "key"], *rows.values()]


def _budgets(result: Figures) -> list[list[list[str]]]:
    """For each part, a row for each class and one for their sum."""
    tables = []
    for part in result.tallies if result.classes else ():
        rows = [[f"{part} error budget".strip(), "pixels (%)", "AEE (px)", "outliers (%)"]]
        for name in result.classes:
            rows.append([name, *(cell(result, part, f"{kind}_{name}") for kind in budget.KINDS)])
        totals = (cell(result, part, key) for key in ("aee_pooled", "fl_all_pooled"))
        tables.append([*rows, ["all, pooled", "100.00", *totals]])
    return tables


def cell(result: Figures, part: str, key: str) -> str:
    return result.definitions[key].format(result.metrics[in_part(part, key)])


def breakdown(result: Figures, rows: Iterable[Mapping[str, Any]], name: str) -> str:
    """Rows of `frames` or `scenes` with the main columns, named by their entry `name`."""
    metrics = headline(result)
    table = [[name, *(f"{metric.label} ({metric.unit})" for metric in metrics)]]
    for row in rows:
        table.append([in_part(row.get("pass", ""), row[name]), *(metric.format(row[metric.key]) for metric in metrics)])
    return aligned(table)


def _footer(result: Figures) -> list[str]:
    timed = result.runtime is not None and result.framework
    runtime = (
        [f"runtime: {1000 * (result.runtime or 0):.1f} ms a pair (median) with {result.framework}"] if timed else []
    )
    return [printable(line) for line in (*runtime, f"signature: {result.signature}")]


def asides(result: Figures) -> list[str]:
    return [
        printable(line)
        for line in (*(f"note: {note}" for note in result.notes), *(f"hint: {hint}" for hint in result.hints))
    ]


def as_text(result: Figures) -> str:
    rows = _rows(result)
    blocks = [title(result), aligned(rows, left=(0, *range(len(rows[0]) - 3, len(rows[0]))))]
    blocks += map(aligned, _budgets(result))
    if result.benchmark.row_for_each_frame:
        blocks.append(breakdown(result, result.frames, "scene"))
    return "\n\n".join([*blocks, "\n".join(_footer(result))])


def as_html(result: Figures) -> str:
    from html import escape

    def tagged(rows: list[list[str]]) -> str:
        tags = ["th", *["td"] * (len(rows) - 1)]
        cells = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True))
        return "".join(f"<tr>{row}</tr>" for row in cells)

    table = f"<table><caption>{escape(title(result))}</caption>{tagged(_rows(result))}</table>"
    table += "".join(f"<table>{tagged(rows)}</table>" for rows in _budgets(result))
    lines = "".join(f"<div><small>{escape(line)}</small></div>" for line in (*_footer(result), *asides(result)))
    # The class keeps a notebook from reading dollar signs in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{lines}</div>'
