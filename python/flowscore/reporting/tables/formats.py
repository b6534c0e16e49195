"""A table as plain text, Markdown, CSV or LaTeX. In each, whatever a user wrote stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence

from flowscore._util.text import aligned, printable, spreadsheet_text
from flowscore.reporting.tables.grid import PARTIAL, QUOTED, UNLIKE, Cell, Grid


def _body(grid: Grid, escape: Callable[[str], str], show: Callable[[Cell], str], empty: str) -> list[list[str]]:
    return [
        [
            escape(row.method),
            *(show(cell) if cell else empty for cell in row.cells),
            *[escape(row.runtime)] * grid.timed,
        ]
        for row in grid.rows
    ]


def as_text(grid: Grid) -> str:
    def tail(cell: Cell) -> str:
        return ")" * cell.seen + "*" * cell.best + cell.marks

    cells = [cell for row in grid.rows for cell in row.cells if cell]
    # Marks hang to the right of the digits, which so stay in line.
    gap = " " * max((len(tail(cell)) for cell in cells), default=0)
    head = [
        ["", *(text + gap for text, width in spans for _ in range(width)), *[""] * grid.timed] for spans in grid.spans()
    ]
    head.append(["Method", *(column.heading + gap for column in grid.columns), *["Runtime"] * grid.timed])
    body = _body(grid, str, lambda cell: "(" * cell.seen + cell.figure + tail(cell).ljust(len(gap)), "-" + gap)
    notes = ["* Best of its column."] * any(cell.best for cell in cells) + grid.notes
    return _blocks(aligned(head + body, left=(0, len(grid.columns) + 1)), "\n".join(notes))


def _markdown(text: str) -> str:
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    return re.sub(r"[&<>\\`*_\[\]|~$]", lambda match: entities.get(match[0], "\\" + match[0]), printable(text))


def as_markdown(grid: Grid) -> str:
    head = ["Method", *(_markdown(column.label) for column in grid.columns), *["Runtime"] * grid.timed]
    rule = [":--", *["--:"] * len(grid.columns), *[":--"] * grid.timed]
    body = _body(grid, _markdown, lambda cell: (f"**{cell.text}**" if cell.best else cell.text) + cell.marks, "-")
    return _blocks("\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body)), *map(_markdown, grid.notes))


def as_csv(grid: Grid) -> str:
    """Figures are bare and whole, with their marks in the next column: a spreadsheet reads (1.35) as -1.35."""

    def pair(cell: Cell | None) -> tuple[float | str, str]:
        if cell is None:
            return "", ""
        marks = {
            "best": cell.best,
            "trained on": cell.seen,
            "quoted": cell.quoted,
            "partial": cell.partial,
            "other frames or rule": cell.unlike,
        }
        return cell.value, ", ".join(word for word, applies in marks.items() if applies)

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    labels = [spreadsheet_text(printable(column.label)) for column in grid.columns]
    writer.writerow(["Method", *(label + end for label in labels for end in ("", " marks")), *["Runtime"] * grid.timed])
    for row in grid.rows:
        figures = (item for cell in row.cells for item in pair(cell))
        writer.writerow([spreadsheet_text(row.method), *figures, *[row.runtime] * grid.timed])
    return text.getvalue().removesuffix("\n")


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
        return (rf"\textbf{{{cell.text}}}" if cell.best else cell.text) + _latex(cell.marks)

    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{l{'c' * len(grid.columns)}{'l' * grid.timed}}}"]
    lines.append(r"\toprule")
    for level, spans in enumerate(grid.spans()):
        lines.append(line(["", *(rf"\multicolumn{{{width}}}{{c}}{{{_latex(text)}}}" for text, width in spans)]))
        if level == 0:
            lines.append(_rules([width for _, width in spans]))
    lines.append(line(["Method", *(_latex(column.heading) for column in grid.columns), *["Runtime"] * grid.timed]))
    lines += [r"\midrule", *map(line, _body(grid, _latex, show, "--")), r"\bottomrule", r"\end{tabular}"]
    if grid.notes:
        lines += [r"\par\smallskip{\footnotesize", *map(_latex, grid.notes), r"\par}"]
    return "\n".join(lines)


def _rules(widths: Sequence[int]) -> str:
    starts = [2 + sum(widths[:index]) for index in range(len(widths))]
    return " ".join(
        rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start, width in zip(starts, widths, strict=True)
    )


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


FORMATS: dict[str, Callable[[Grid], str]] = {"text": as_text, "markdown": as_markdown, "csv": as_csv, "latex": as_latex}
