"""The table of a paper: a row for each method, and columns for each dataset."""

from flowscore.options import Path, TableFormat, Words, check_choice, documented
from flowscore.reporting.entries import TrainedOn
from flowscore.reporting.loading import Results
from flowscore.reporting.tables import grid
from flowscore.reporting.tables.formats import FORMATS


@documented
def table(
    results: Results = (),
    *,
    format: TableFormat = "text",
    metrics: Words | None = None,
    quoted: Path | None = None,
    trained_on: TrainedOn = None,
    digits: int | None = None,
) -> str:
    """A table in which results of the same name share a row, and the best figure of each column is marked.

    A figure on data that the method was trained on stands in parentheses and is not ranked. Neither is one that was
    made on other frames or by another rule than the rest of its column.

    Args:
        results: Results, saved ones, or folders of saved ones.
    """
    check_choice("format", format, FORMATS)
    return FORMATS[format](grid.build(results, metrics, quoted, trained_on, digits))
