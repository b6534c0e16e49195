"""Prints saved results as the table of a paper: a row for each method, and columns for each dataset.

Results of the same name share a row. The best figure of each column is marked. Figures on
training data, on other frames or by another rule are marked and not ranked."""

from __future__ import annotations

import argparse
import io
import sys

from flowscore.cli._common import keywords
from flowscore.reporting.formats import FORMATS
from flowscore.reporting.tables import table

EXAMPLES = """\
examples:
  flowscore table results/
  flowscore table results/ --format latex --digits 2 --quoted papers.csv > table.tex
  flowscore table results/ --metrics aee,kitti2015:fl_all --trained-on raft-ft=sintel,kitti2015"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="*", metavar="RESULT", help="a saved result, or a folder of them")
    parser.add_argument("--format", choices=FORMATS, help="latex needs the package booktabs (default: text)")
    add_table_options(parser)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add_figure_options(parser, "those that papers print")
    parser.add_argument(
        "--quoted", metavar="FILE.csv", help="figures of others, with the columns method,dataset,split,metric,value"
    )
    parser.add_argument("--digits", type=int, metavar="N", help="decimals (default: 3, and 2 for percentages)")


def add_figure_options(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--metrics",
        action="append",
        metavar="KEY[,KEY...]",
        help=f"keys such as aee, final/aee or kitti2015:fl_bg (default: {default})",
    )
    parser.add_argument(
        "--trained-on",
        action="append",
        metavar="[NAME=]DATASET",
        help="a dataset that the method NAME, or every scored method, was trained on; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    # LaTeX and Markdown expect UTF-8, whatever the locale of the shell that redirects them to a file.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(table(**keywords(args)))
    return 0
