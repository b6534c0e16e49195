"""Makes a small synthetic scene set with known motion and two imperfect predictions, and scores them."""

from __future__ import annotations

import argparse
import os
import tempfile
from contextlib import nullcontext

from flowscore import _synthetic
from flowscore.cli import score
from flowscore.errors import ExistsError, file_errors

EXAMPLES = """\
examples:
  flowscore demo
  flowscore demo demo-data"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="keep the files in this new or empty folder")


def run(args: argparse.Namespace) -> int:
    with file_errors(args.folder):
        if args.folder and os.path.exists(args.folder) and os.listdir(args.folder):
            raise ExistsError(f"{args.folder}: this folder is not empty; name a new one", args.folder)
    with nullcontext(args.folder) if args.folder else tempfile.TemporaryDirectory(prefix="flowscore-demo-") as folder:
        _synthetic.make(folder)
        parser, folder = argparse.ArgumentParser(), os.path.abspath(folder)
        score.configure(parser)
        runs = [os.path.join(folder, method) for method in _synthetic.METHODS]
        status = score.run(parser.parse_args([*runs, "--gt", os.path.join(folder, "gt")]))
    print("\nTo do the same on your own files, folders or archives:\n  flowscore score PRED_1 PRED_2 --gt GROUND_TRUTH")
    return status
