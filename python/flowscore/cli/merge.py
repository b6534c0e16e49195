"""Joins the results that `flowscore score --shard I/N -o DIR` saved.

Shards are grouped by run and dataset. Those that are missing, repeated or unlike are refused."""

from __future__ import annotations

import argparse
from collections.abc import Generator
from contextlib import ExitStack

from flowscore._detect import truth_folders_at
from flowscore._frame_table import frame_table
from flowscore._gate import Gate
from flowscore._runs import Run
from flowscore._scorer import Outcome
from flowscore._store import Store
from flowscore.cli import _printing
from flowscore.cli._common import add_overwrite
from flowscore.errors import FlowscoreError
from flowscore.merging import merge, shard_files
from flowscore.result import Result

EXAMPLES = """\
examples:
  flowscore merge shards/ -o results
  flowscore merge shards/raft.sintel.shard-*.json --json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", metavar="RESULT", help="a saved shard, or a folder of them")
    parser.add_argument("-o", "--output", metavar="DIR", help="save each whole result as DIR/<name>.<dataset>.json")
    add_overwrite(parser, "a saved result of another PRED or other options, or a file of another kind")
    _printing.configure(parser)


def run(args: argparse.Namespace) -> int:
    return _printing.show(_merged(args), args)


def _merged(args: argparse.Namespace) -> Generator[Outcome, None, None]:
    files = [path for given in args.shards for path in shard_files(given)]
    groups: dict[tuple[str, str], list[str]] = {}
    like: dict[object, Result] = {}
    preds = set()
    for path in files:
        shard = Result.load(path)
        groups.setdefault((shard.name, shard.dataset), []).append(path)
        like.setdefault((shard.gt, shard.dataset, *shard.definitions), shard)
        preds.add(shard.pred)
    truths = {(shard.gt, shard.dataset) for shard in like.values()} if args.output or args.per_frame else set()
    folders = [folder for truth in truths for folder in truth_folders_at(*truth)]
    gate = Gate(args.overwrite, [*files, *preds, *(gt for gt, _ in truths)], folders)
    store = Store(args.output, gate) if args.output else None
    with ExitStack() as stack:
        add_frames = args.per_frame and stack.enter_context(frame_table(args.per_frame, gate, like.values()))
        for position, ((name, _), paths) in enumerate(groups.items()):
            outcome = Outcome(Run(position, name, ""))
            try:
                outcome = outcome._replace(result=(result := merge(paths)))
                if add_frames:
                    add_frames(result)
                if store:
                    outcome = outcome._replace(result=store.save(result, keep_trained_on=not result.trained_on))
            except FlowscoreError as error:
                outcome = outcome._replace(error=error)
            yield outcome
