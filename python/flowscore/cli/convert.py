"""Converts a flow file, or all of them in a folder or an archive. Unknown pixels stay unknown."""

from __future__ import annotations

import argparse
import sys

from flowscore._text import count, printable
from flowscore._tree import FORMATS
from flowscore.cli._common import add_clamp, add_overwrite, add_threads, add_valid, keywords, tell
from flowscore.conversion import convert
from flowscore.options import CHOICES

EXAMPLES = """\
examples:
  flowscore convert a.pfm a.flo
  flowscore convert preds.zip preds-png --to png
  flowscore convert dsec/ dsec-flo/ --to flo --src-encoding dsec"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="a flow file, a folder or an archive")
    parser.add_argument("dst", metavar="DST", help="the new file, or with --to a folder")
    parser.add_argument("--to", choices=FORMATS, help="the format to convert a tree to")
    parser.add_argument(
        "--src-encoding", choices=CHOICES["gt_encoding"], help="how the PNGs that are read pack flow (default: kitti)"
    )
    parser.add_argument(
        "--dst-encoding", choices=CHOICES["gt_encoding"], help="how the PNGs that are written do (default: kitti)"
    )
    add_valid(parser)
    add_clamp(parser)
    add_overwrite(parser, "files that exist, but never one of SRC")
    add_threads(parser)


def run(args: argparse.Namespace) -> int:
    done = convert(progress=sys.stderr.isatty(), **keywords(args))
    for note in done.notes:
        tell("note", note)
    print(
        printable(
            f"wrote {count(done.files, 'file')} to {args.dst}"
            + f", clamping {count(done.clamped, 'pixel')}" * args.clamp
        )
    )
    return 0
