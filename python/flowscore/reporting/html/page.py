"""The HTML report: one page that needs no network and no other file."""

import os
from typing import NamedTuple

from flowscore import _native
from flowscore._util.text import count, printable, some
from flowscore.datasets.detection import truth_folders_at
from flowscore.errors import OptionError, needs_extra
from flowscore.files.gate import Gate, holds
from flowscore.files.tree import extension
from flowscore.options import Path, Words, documented, whole_number
from flowscore.reporting.comparison.differences import HEADINGS
from flowscore.reporting.entries import TrainedOn
from flowscore.reporting.html.gallery import wheel
from flowscore.reporting.loading import Results, files_of
from flowscore.reporting.tables import grid


class Report(NamedTuple):
    html: str
    notes: list[str]
    """Which pictures are missing, and why. The page says so too."""

    def __repr__(self) -> str:
        return "\n".join([f"a report of {len(self.html) // 1000} kB", *(f"note: {note}" for note in self.notes)])


@documented
def report(
    results: Results,
    output: Path | None = None,
    *,
    title: str = "Optical flow results",
    worst: int = 3,
    metrics: Words | None = None,
    quoted: Path | None = None,
    trained_on: TrainedOn = None,
    digits: int | None = None,
    overwrite: bool = False,
) -> Report:
    """A page with the sortable table, a comparison with the first method, charts and the worst frames.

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

        from flowscore.reporting.html.sections import against_first, sections

    given = list(files_of(results))
    table = grid.build(given, metrics, quoted, trained_on, digits)
    if output is not None:
        scored = [entry.result for entry in table.entries]
        reads = [
            quoted,
            *(one for one in given if isinstance(one, str)),
            *{path for one in scored for path in (one.pred, one.gt)},
        ]
        truths = {(result.gt, result.settings) for result in scored}
        gate = Gate(overwrite, reads, (folder for truth in truths for folder in truth_folders_at(*truth)))
        gate.check(output, _is_report)
    parts = sections(table, worst)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("flowscore.reporting.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=count, some=some)
    html = templates.get_template("page.html").render(
        title=title,
        table=table,
        sections=parts,
        comparison=against_first(parts),
        comparison_headings=HEADINGS,
        wheel=wheel(),
        error_colours=[f"#{colour.hex()}" for colour in _native.ERROR_COLOURS],
        version=_native.VERSION,
    )
    if output is not None:
        gate.write(output, html.encode(), _is_report)
    notes = dict.fromkeys(
        printable(f"pictures of {method.entry.name} are left out: {method.worst.detail}")
        for section in parts
        for method in section.methods
        if method.worst and method.worst.problem
    )
    return Report(html, list(notes))


def _is_report(path: str) -> bool:
    return holds(path, b'<footer class="quiet">Made with flowscore ', -4096)
