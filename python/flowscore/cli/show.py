"""Draws flow files in Middlebury's colours, as one PNG with a row for each.

With --gt, a row is the prediction, the ground truth and the error in KITTI's colours.
All flow shares one scale, and unknown pixels are black."""

from __future__ import annotations

import argparse
import os

from flowscore._gate import Gate
from flowscore._text import printable
from flowscore._tree import stem
from flowscore.cli._common import add_overwrite, add_valid, keywords
from flowscore.options import CHOICES
from flowscore.pictures import show

EXAMPLES = """\
examples:
  flowscore show frame_0001.flo
  flowscore show raft.flo ours.flo --gt truth.flo -o figure.png
  flowscore show preds.zip/000010_10.png --gt flow_occ/000010_10.png --dilate --max-speed 50"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flows", nargs="+", metavar="FILE", help="a flow file, which may lie inside an archive")
    parser.add_argument("--gt", metavar="FILE", help="the ground truth of the same frame")
    parser.add_argument("-o", "--output", metavar="FILE.png", help="the picture (default: <name>.show.png, here)")
    parser.add_argument(
        "--max-speed", type=float, metavar="PX", help="the fully saturated speed (default: the top speed of the truth)"
    )
    parser.add_argument("--dilate", action="store_true", help="draw errors as 3x3 blocks, for sparse ground truth")
    parser.add_argument("--encoding", choices=CHOICES["gt_encoding"], help="how PNGs pack flow (default: kitti)")
    add_valid(parser)
    add_overwrite(parser, "a file that flowscore did not draw, or that -o did not name")


def run(args: argparse.Namespace) -> int:
    if args.output is None:
        args.output = f"{stem(os.path.basename(args.flows[0]))}.show.png"
        Gate(args.overwrite, [*args.flows, args.gt]).check(args.output)
    show(*args.flows, **keywords(args, "flows"))
    print(printable(args.output))
    return 0
