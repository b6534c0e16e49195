"""Scores predictions against ground truth, as the benchmark does.

PRED and GT are each a flow file, a folder, a zip or tar archive, or a folder inside
one (all.zip/ckpt_07). Each PRED is one run, and a quoted glob makes a run of each match."""

from __future__ import annotations

import argparse
import sys

from flowscore.cli import _printing
from flowscore.cli._common import add_overwrite, add_threads, add_valid, keywords
from flowscore.datasets import DATASETS
from flowscore.evaluation import score_runs
from flowscore.options import CHOICES

EXAMPLES = """\
examples:
  flowscore score pred.flo --gt truth.flo
  flowscore score preds/ --gt data/KITTI --json
  flowscore score preds/ --gt data/Sintel --partial --worst 5
  flowscore score 'all.zip/ckpt_*' runs/*.tar.gz --gt MPI-Sintel-complete.zip -o results --resume"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PRED [PRED ...] --gt GT [options]"
    parser.add_argument("preds", nargs="+", metavar="PRED", help="the predictions of one run")
    parser.add_argument(
        "--gt", required=True, help="the ground truth: a download's root, its training folder or its flow folder"
    )

    add = parser.add_argument_group("what is scored").add_argument
    add("--dataset", choices=DATASETS, metavar="NAME", help=f"{', '.join(DATASETS)} (default: detected from GT)")
    add(
        "--split",
        metavar="S",
        help="chairs: val (default; also called test), train or all; things: test (default) or train",
    )
    add("--frames", metavar="FILE", help="score only the frame ids or scenes that FILE lists, one on each line")
    add(
        "--partial", action="store_true", help="score the frames that have a prediction, and mark the result as partial"
    )
    add("--pattern", metavar="P", help="how predictions are named, with {scene}, {frame}, {index} and *")
    add(
        "--sintel-pass",
        choices=CHOICES["sintel_pass"],
        help="the pass that the predictions belong to, or the one to pick",
    )
    add("--images", metavar="FOLDER", help="the images that the predictions are of; on things: clean or final")

    group = parser.add_argument_group("how it is scored (all of these go into the signature)")
    add = group.add_argument
    add_valid(group)
    add(
        "--rule",
        choices=CHOICES["rule"],
        help="which ties are outliers (default: devkit on KITTI, spring on Spring, else paper)",
    )
    add("--exclude-invalid", action="store_true", help="leave out the pixels that Sintel's invalid masks mark")
    add("--max-flow", type=float, metavar="PX", help="score only pixels whose true speed is under PX")
    add(
        "--holes",
        choices=CHOICES["holes"],
        help="where a prediction has no value: fail, or fill as the KITTI devkit does",
    )
    add("--gt-encoding", choices=CHOICES["gt_encoding"], help="how ground-truth PNGs pack flow (default: kitti)")
    add(
        "--pred-encoding", choices=CHOICES["pred_encoding"], help="how predicted PNGs do (default: as the ground truth)"
    )
    add(
        "--unpad",
        choices=CHOICES["unpad"],
        help="crop padding: from all sides, from the bottom and right, or as RAFT pads for KITTI",
    )
    add("--transform", metavar="T[,T...]", help=f"change the predictions: {', '.join(CHOICES['transform'])}")
    add("--scale", type=float, metavar="X", help="multiply the predictions by X")
    add(
        "--resize",
        action="store_true",
        help="resample predictions of another size, rescaling u by width and v by height",
    )

    group = parser.add_argument_group("output")
    _printing.configure(group)
    group.add_argument("-o", "--output", metavar="DIR", help="save each result as DIR/<name>.<dataset>.json")
    group.add_argument(
        "--name", action="append", help="the method's name; repeat it for several runs (default: from the path)"
    )
    group.add_argument(
        "--trained-on",
        action="append",
        metavar="DATASET",
        help="a dataset that the method was trained on; may be repeated (default: as last saved; none clears it)",
    )
    add_overwrite(group, "a saved result of another PRED or other options, or a file of another kind")

    group = parser.add_argument_group("large jobs")
    group.add_argument(
        "--resume", action="store_true", help="skip runs whose saved result has the same options and files"
    )
    group.add_argument("--shard", metavar="I/N", help="score every N-th frame, for flowscore merge")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add_threads(group)


def run(args: argparse.Namespace) -> int:
    options = keywords(args, "preds", "gt", "json", "per_scene", "worst")
    return _printing.show(score_runs(args.preds, args.gt, progress=sys.stderr.isatty(), **options), args)
