"""The table of a paper: a row for each method, and columns for each dataset."""

from __future__ import annotations

from typing import Literal

from flowscore.options import Path, check_choice
from flowscore.reporting import grid
from flowscore.reporting.columns import Metrics
from flowscore.reporting.entries import TrainedOn
from flowscore.reporting.formats import FORMATS
from flowscore.reporting.loading import Results


def table(
    results: Results = (),
    *,
    format: Literal["text", "markdown", "csv", "latex"] = "text",
    metrics: Metrics = None,
    quoted: Path | None = None,
    trained_on: TrainedOn = None,
    digits: int | None = None,
) -> str:
    """A table in which results of the same name share a row, and the best figure of each column is marked.

    A figure on data that the method was trained on stands in parentheses and is not ranked. Neither is one that was
    made on other frames or by another rule than the rest of its column.

    Args:
        results: Results, saved ones, or folders of saved ones.
        format: `"latex"` is a `tabular` for the package booktabs.
        metrics: The columns, as `aee` for every dataset, or as `final/aee` or `kitti2015:fl_bg` for one.
            By default those that papers print.
        quoted: A CSV of figures from a server or a paper, with the columns `method,dataset,split,metric,value`.
        trained_on: Adds to what the results record: `"sintel"` for all of them, or `"NAME=sintel"` or
            `{"NAME": "sintel"}` for the methods that a name or a glob picks.
        digits: The decimals of scored figures. By default three, and two for percentages.
    """
    check_choice("format", format, FORMATS)
    return FORMATS[format](grid.build(results, metrics, quoted, trained_on, digits))
