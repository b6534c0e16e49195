"""The table of a paper: a row for each method, and columns for each dataset."""

from typing import Any

from flowscore.options import Path, TableFormat, Words, check_choice, documented
from flowscore.reporting.entries import TrainedOn
from flowscore.reporting.loading import Results
from flowscore.reporting.tables import grid
from flowscore.reporting.tables.formats import FORMATS, as_markdown
from flowscore.reporting.tables.grid import Grid


class Table(str):
    """A table's text. A notebook shows it as a table."""

    grid: Grid | None = None

    def _repr_markdown_(self) -> str | None:
        return as_markdown(self.grid) if self.grid else None

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


@documented
def table(
    results: Results = (),
    *,
    format: TableFormat = "text",
    metrics: Words | None = None,
    quoted: Path | None = None,
    trained_on: TrainedOn = None,
    digits: int | None = None,
    rows: Path | None = None,
    sort: str | None = None,
    baseline: str | None = None,
    hide_runtime: bool = False,
) -> str:
    """A table in which results of the same name share a row, and the best figure of each column is marked.

    A figure on data that the method was trained on stands in parentheses and is not ranked. Neither is one that was
    made on other frames or by another rule than the rest of its column.

    Args:
        results: Results, saved ones, or folders of saved ones.
    """
    check_choice("format", format, FORMATS)
    built = grid.build(
        results, metrics, quoted, trained_on, digits, grid.Arrangement(rows, sort, baseline, hide_runtime)
    )
    text = Table(FORMATS[format](built))
    text.grid = built if format in ("text", "markdown") else None
    return text
