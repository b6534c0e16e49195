"""The HTML report: one page that needs no network and no other file."""

import os
from html import escape
from typing import NamedTuple

from flowscore import _native, budget
from flowscore._util.text import count, printable, some
from flowscore.errors import OptionError, needs_extra
from flowscore.files.gate import holds
from flowscore.files.tree import extension
from flowscore.options import Path, Words, documented, whole_number, words
from flowscore.reporting.comparison.differences import HEADINGS
from flowscore.reporting.entries import TrainedOn
from flowscore.reporting.loading import Results, files_of, gate_of
from flowscore.reporting.tables import grid
from flowscore.reporting.visual.panels import ERROR_EDGES, wheel


class Report(NamedTuple):
    html: str
    notes: list[str]
    """Which pictures are missing, and why. The page says so too."""

    def __repr__(self) -> str:
        return "\n".join([f"a report of {len(self.html) // 1000} kB", *(f"note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        size = "width: 100%; height: 50rem; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{size}" srcdoc="{escape(self.html)}"></iframe>'


@documented
def report(
    results: Results,
    output: Path | None = None,
    *,
    title: str = "Optical flow results",
    worst: int = 3,
    metrics: Words | None = None,
    sweep: Words | None = None,
    quoted: Path | None = None,
    trained_on: TrainedOn = None,
    digits: int | None = None,
    hide_runtime: bool = False,
    overwrite: bool = False,
) -> Report:
    """A page with the table, a comparison with the first method, the error budget, a frame viewer and charts.

    It needs the extra `report`. Pictures need the files that were scored; where those are gone or have changed, the
    page is made without them.

    Args:
        results: Results, saved ones, or folders of saved ones.
        output: An `.html` file to write. It replaces an earlier report, and another file only with `overwrite`.
    """
    if output is not None and extension(os.path.basename(output)) not in ("html", "htm"):
        raise OptionError(f"{output}: the page's name must end in .html")
    worst = whole_number("worst", worst, 0, 10**6)
    with needs_extra("report", "an HTML report"):
        import jinja2

        from flowscore.reporting.html.gallery import address, cause
        from flowscore.reporting.html.sections import against_first, sections

    given = list(files_of(results))
    table = grid.build(given, metrics, quoted, trained_on, digits, grid.Arrangement(hide_runtime=hide_runtime))
    if output is not None:
        gate = gate_of([*given, quoted], [entry.result for entry in table.entries], overwrite)
        gate.check(output, _is_report)
    parts = sections(table, worst, words(sweep))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("flowscore.reporting.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=count, some=some, cause=cause)
    html = templates.get_template("page.html").render(
        title=title,
        table=table,
        sections=parts,
        comparison=against_first(parts),
        comparison_headings=HEADINGS,
        classes=budget.CLASSES,
        key={
            "wheel": address(wheel()),
            "colours": [f"#{one.hex()}" for one in _native.ERROR_COLOURS],
            "edges": ERROR_EDGES,
        },
        version=_native.VERSION,
    )
    if output is not None:
        gate.write(output, html.encode(), _is_report)
    notes = (
        printable(f"pictures of {name} are left out: {error}")
        for section in parts
        for name, error in {name: one for shot in section.shots[::-1] for name, one in shot.problems.items()}.items()
    )
    return Report(html, list(dict.fromkeys(notes)))


def _is_report(path: str) -> bool:
    return holds(path, b'<footer class="quiet">Made with flowscore ', -(1 << 16))
