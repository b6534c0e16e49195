"""Tests a folder or zip against the rules of a benchmark's server, and lists every problem. Needs no ground truth."""

from __future__ import annotations

import argparse
import math

from flowscore._text import count, printable
from flowscore.cli._common import add_threads, keywords
from flowscore.submission import SERVERS, check

EXAMPLES = """\
examples:
  flowscore check kitti_submission.zip --dataset kitti2015
  flowscore check sintel_submission/ --dataset sintel"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pred", metavar="PRED", help="the zip to upload, or the folder that it is made from")
    parser.add_argument("--dataset", required=True, choices=SERVERS)
    add_threads(parser)


def run(args: argparse.Namespace) -> int:
    problems = check(**keywords(args))
    verdict = count(len(problems), "problem") if problems else "no problem"
    # Rounded down, so that 100 means no gap at all.
    density = "" if problems.density is None else f", density {math.floor(100 * problems.density) / 100:.2f} %"
    print(
        "\n".join(
            map(printable, [f"{args.pred}: {verdict} for {args.dataset}{density}", *(f"- {line}" for line in problems)])
        )
    )
    return int(bool(problems))
