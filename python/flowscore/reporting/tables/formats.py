"""A table as plain text, Markdown, CSV or LaTeX. In each, whatever a user wrote stays text."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from flowscore._util.text import aligned, printable, spreadsheet_text
from flowscore.reporting.tables.grid import PARTIAL, QUOTED, UNLIKE, Cell, Grid, Row


def _groups(grid: Grid) -> Iterator[tuple[str, list[Row]]]:
    return ((printable(name), list(rows)) for name, rows in itertools.groupby(grid.rows, lambda row: row.listed.group))


def _cells(grid: Grid, row: Row, escape: Callable[[str], str], show: Callable[[Cell], str], empty: str) -> list[str]:
    """Those after the method's."""
    figures = (show(cell) if cell else empty for cell in row.cells)
    return [*map(escape, row.listed.further), *figures, *[escape(row.runtime) or empty.strip()] * grid.timed]


def _runtime_headings(grid: Grid) -> list[list[str]]:
    """What ends each line of a head of several lines."""
    levels = len(grid.spans())
    texts = [
        "Runtime",
        *[""] * (levels - 2),
        *[grid.timed_on] * (levels > 1),
        "(ms)" if levels > 1 else f"{grid.timed_on} (ms)",
    ]
    return [[text] * grid.timed for text in (texts if levels else ["Runtime (ms)"])]


def _change(cell: Cell) -> str:
    return f" [{cell.change}]" * bool(cell.change)


def as_text(grid: Grid) -> str:
    def tail(cell: Cell) -> str:
        return ")" * cell.seen + "*" * cell.best + "°" * cell.second + cell.marks + _change(cell)

    def show(cell: Cell) -> str:
        return "(" * cell.seen + cell.figure + tail(cell).ljust(len(gap))

    cells = [cell for row in grid.rows for cell in row.cells if cell]
    # Marks hang to the right of the digits, which so stay in line.
    gap, blanks = " " * max((len(tail(cell)) for cell in cells), default=0), [""] * (1 + len(grid.further))
    inset = gap[:3]
    lines = [[*blanks, *(text + inset for text, width in spans for _ in range(width))] for spans in grid.spans()]
    lines.append(["Method", *grid.further, *(column.heading + inset for column in grid.columns)])
    lines = [line + end for line, end in zip(lines, _runtime_headings(grid), strict=True)]
    indent = "  " * any(row.listed.group for row in grid.rows)
    for group, rows in _groups(grid):
        lines += [[group, *[""] * (len(lines[0]) - 1)]] * bool(indent)
        lines += [[indent + row.method, *_cells(grid, row, str, show, "-" + gap)] for row in rows]
    notes = ["* Best of its column."] * any(cell.best for cell in cells) + ["° Second best."] * any(
        cell.second for cell in cells
    )
    return _blocks(aligned(lines), "\n".join(notes + grid.notes))


def _markdown(text: str) -> str:
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    return re.sub(r"[&<>\\`*_\[\]|~$]", lambda match: entities.get(match[0], "\\" + match[0]), printable(text))


def as_markdown(grid: Grid) -> str:
    def show(cell: Cell) -> str:
        text = f"**{cell.text}**" if cell.best else f"<ins>{cell.text}</ins>" if cell.second else cell.text
        return text + cell.marks + _markdown(_change(cell))

    head = ["Method", *grid.further, *(column.label for column in grid.columns), *[grid.runtime_heading] * grid.timed]
    lines = [list(map(_markdown, head)), [":--", *["--:"] * (len(head) - 1)]]
    for group, rows in _groups(grid):
        lines += [[f"*{_markdown(group)}*" if group else "", *[""] * (len(head) - 1)]] * bool(group or lines[2:])
        lines += [[_markdown(row.method), *_cells(grid, row, _markdown, show, "-")] for row in rows]
    return _blocks("\n".join(f"| {' | '.join(line)} |" for line in lines), *map(_markdown, grid.notes))


def as_csv(grid: Grid) -> str:
    """Figures are bare and whole, with their marks in the next column: a spreadsheet reads (1.35) as -1.35."""

    def items(cell: Cell | None) -> tuple[float | str, str, str]:
        if cell is None:
            return "", "", ""
        marks = {
            "best": cell.best,
            "second best": cell.second,
            "trained on": cell.seen,
            "quoted": cell.quoted,
            "partial": cell.partial,
            "other frames or rule": cell.unlike,
        }
        return cell.value, ", ".join(word for word, applies in marks.items() if applies), cell.change.removeprefix("+")

    def own(*texts: str) -> list[str]:
        return [spreadsheet_text(printable(text)) for text in texts]

    grouped, text = any(row.listed.group for row in grid.rows), io.StringIO()
    ends = ("", " marks", " difference")[: 2 + any(cell.change for row in grid.rows for cell in row.cells if cell)]
    head = [*grid.further, *(column.label + end for column in grid.columns for end in ends)]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(own("Method", *["Group"] * grouped, *head, *[grid.runtime_heading, "Runtime marks"] * grid.timed))
    for listed, cells, timing in grid.rows:
        figures = (item for cell in cells for item in items(cell)[: len(ends)])
        timed = [timing.milliseconds, *own(timing.framework + ", quoted" * timing.quoted)] if timing else ["", ""]
        writer.writerow([*own(listed.label, *[listed.group] * grouped, *listed.further), *figures, *timed * grid.timed])
    return text.getvalue().removesuffix("\n")


_WIDE = 9
"""From this many columns on, a LaTeX table shrinks to the width of the text."""
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be read as part of the line break before them.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {chr(0x3B1 + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split())}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        **dict.fromkeys("✓✔", r"$\surd$"),
        **dict.fromkeys("✗✘×", r"$\times$"),
        "Δ": r"$\Delta$",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        QUOTED: r"\textsuperscript{\dag}",
        PARTIAL: r"\textsuperscript{\ddag}",
        UNLIKE: r"\textsuperscript{\S}",
    }
)


def _latex(text: str) -> str:
    # The empty group keeps two hyphens from becoming a dash.
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(_LATEX))


def as_latex(grid: Grid) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def show(cell: Cell) -> str:
        text = rf"\textbf{{{cell.text}}}" if cell.best else rf"\underline{{{cell.text}}}" if cell.second else cell.text
        return text + _latex(cell.marks) + rf" {{\scriptsize[${cell.change}$]}}" * bool(cell.change)

    before, ends = 1 + len(grid.further), [list(map(_latex, end)) for end in _runtime_headings(grid)]
    size = before + len(grid.columns) + grid.timed
    lines = [rf"\begin{{tabular}}{{l{'c' * (size - 1)}}}", r"\toprule"]
    for level, spans in enumerate(grid.spans()):
        merged = (rf"\multicolumn{{{width}}}{{c}}{{{_latex(text)}}}" for text, width in spans)
        lines.append(line([*[""] * before, *merged, *ends[level]]))
        if level == 0:
            lines.append(_rules(before, [width for _, width in spans]))
    lines.append(
        line([*map(_latex, ("Method", *grid.further, *(column.heading for column in grid.columns))), *ends[-1]])
    )
    for group, rows in _groups(grid):
        lines += [r"\midrule", *[line([rf"\multicolumn{{{size}}}{{l}}{{\textit{{{_latex(group)}}}}}"])] * bool(group)]
        for row in rows:
            label = f"{{{row.listed.latex}}}{_latex(row.mark)}" if row.listed.latex else _latex(row.method)
            lines.append(line([label, *_cells(grid, row, _latex, show, "--")]))
    lines += [r"\bottomrule", r"\end{tabular}"]
    if size < _WIDE:
        lines.insert(0, r"% Needs \usepackage{booktabs}.")
    else:
        shrunk = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\small\tabcolsep=3pt"
        lines = [r"% Needs \usepackage{booktabs,graphicx}.", shrunk, *lines[:-1], lines[-1] + "}"]
    if grid.notes:
        lines += [r"\par\smallskip{\footnotesize", *map(_latex, grid.notes), r"\par}"]
    return "\n".join(lines)


def _rules(before: int, widths: Sequence[int]) -> str:
    starts = [1 + before + sum(widths[:index]) for index in range(len(widths))]
    return " ".join(
        rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start, width in zip(starts, widths, strict=True)
    )


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


FORMATS: dict[str, Callable[[Grid], str]] = {"text": as_text, "markdown": as_markdown, "csv": as_csv, "latex": as_latex}
