"""Writes one HTML page that works offline: the table, comparisons, charts and the worst frames.

Only the pictures need the predictions and the ground truth; without them the page says so."""

from __future__ import annotations

import argparse

from flowscore._gate import Gate
from flowscore._text import printable
from flowscore.cli._common import add_overwrite, keywords, tell
from flowscore.cli.table import add_table_options
from flowscore.reporting.page import report

EXAMPLES = """\
examples:
  flowscore report results/ -o report.html
  flowscore report results/ --quoted papers.csv --worst 5 --title "Ablations, week 12" -o ablations.html"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULT", help="a saved result, or a folder of them")
    parser.add_argument("-o", "--output", metavar="FILE.html", help="the page (default: report.html)")
    parser.add_argument("--title", metavar="TEXT", help="the page's heading")
    parser.add_argument("--worst", type=int, metavar="N", help="draw each method's N worst frames (default: 3)")
    add_table_options(parser)
    add_overwrite(parser, "a file that is not a report, or a report.html that -o did not name")


def run(args: argparse.Namespace) -> int:
    if args.output is None:
        args.output = "report.html"
        Gate(args.overwrite, [args.quoted]).check(args.output)
    for note in report(**keywords(args)).notes:
        tell("note", note)
    print(printable(args.output))
    return 0
