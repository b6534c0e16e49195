"""Builds a benchmark's upload from predictions in any supported format and naming.

Sintel's and Spring's uploads can only be made by their own programs: for those, this
builds and checks the folder that the program takes, and prints its command."""

from __future__ import annotations

import argparse
import sys

from flowscore._text import count, printable
from flowscore.cli._common import add_clamp, add_overwrite, add_threads, keywords
from flowscore.options import CHOICES
from flowscore.packing import pack
from flowscore.submission import SERVERS

EXAMPLES = """\
examples:
  flowscore pack preds/ --dataset kitti2015 -o upload.zip
  flowscore pack preds.tar.gz --dataset sintel -o sintel-upload"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pred", metavar="PRED", help="a folder or an archive of predictions for the test split")
    parser.add_argument("--dataset", required=True, choices=SERVERS)
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="the zip to write; for sintel and spring, a folder"
    )
    parser.add_argument(
        "--pattern", metavar="P", help="how predictions are named, with {scene}, {frame}, {index} and *"
    )
    parser.add_argument(
        "--pred-encoding", choices=CHOICES["pred_encoding"], help="how predicted PNGs pack flow (default: kitti)"
    )
    parser.add_argument(
        "--holes",
        choices=CHOICES["holes"],
        help="pixels without a value: fail, or leave them to KITTI's server to fill (default: fill only in PNGs)",
    )
    add_clamp(parser)
    add_overwrite(parser)
    add_threads(parser)


def run(args: argparse.Namespace) -> int:
    done = pack(progress=sys.stderr.isatty(), **keywords(args))
    clamping = f", clamping {count(done.clamped, 'pixel')}" * args.clamp
    print(printable(f"wrote and checked {done.path}: {count(done.files, 'file')}{clamping}"))
    if done.command:
        print(f"Make the upload with the benchmark's own program:\n  {printable(done.command)}")
    return 0
