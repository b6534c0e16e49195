"""Tests whether methods differ from a base by more than the luck of the scenes.

For each metric it prints the difference, its 95 % interval and the p-value of a sign-flip
test over scenes, with Holm's correction; then the scenes and frames that changed most."""

from __future__ import annotations

import argparse
import json

from flowscore.cli._common import keywords
from flowscore.cli.table import add_figure_options
from flowscore.reporting.comparison import compare

EXAMPLES = """\
examples:
  flowscore compare results/raft.sintel.json results/ours.sintel.json
  flowscore compare results/raft.sintel.json results/ --metrics final/aee --json
  flowscore compare before/ after/"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="a saved result, or a folder whose first method is the base")
    parser.add_argument("others", nargs="*", metavar="OTHER", help="a saved result, or a folder of them")
    add_figure_options(parser, "AEE, Fl-all and those that papers print")
    parser.add_argument("--top", type=int, metavar="N", help="list the N largest gains and losses (default: 3)")
    parser.add_argument("--seed", type=int, metavar="N", help="fixes the test's random signs (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")


def run(args: argparse.Namespace) -> int:
    comparison = compare(args.base, *args.others, **keywords(args, "base", "others", "json"))
    print(json.dumps(comparison.summary(), indent=2) if args.json else comparison)
    return 0
