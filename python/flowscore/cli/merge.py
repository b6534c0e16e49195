"""Joins the results that `flowscore score --shard I/N -o DIR` saved.

Shards are grouped by run and dataset. Those that are missing, repeated or unlike are refused."""

from __future__ import annotations

import argparse
import glob
import os
from collections.abc import Generator

from flowscore import _store
from flowscore._atomic import prepare_folder
from flowscore._runs import Run
from flowscore._scorer import Outcome
from flowscore.cli import _printing
from flowscore.cli._common import add_overwrite
from flowscore.errors import FlowscoreError, NotFoundError
from flowscore.merging import merge
from flowscore.result import Result

EXAMPLES = """\
examples:
  flowscore merge shards/ -o results
  flowscore merge shards/raft.sintel.shard-*.json --json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", metavar="RESULT", help="a saved shard, or a folder of them")
    parser.add_argument("-o", "--output", metavar="DIR", help="save each whole result as DIR/<name>.<dataset>.json")
    add_overwrite(parser, "a saved result that came from another PRED or other options")
    _printing.configure(parser)


def run(args: argparse.Namespace) -> int:
    if args.output:
        prepare_folder(args.output)
    groups: dict[tuple[str, str], list[str]] = {}
    for given in args.shards:
        paths = (
            sorted(glob.glob(os.path.join(glob.escape(given), "*.shard-*.json"))) if os.path.isdir(given) else [given]
        )
        if not paths:
            raise NotFoundError(f"{given}: no shards here; looked for *.shard-I-of-N.json")
        for path in paths:
            shard = Result.load(path)
            groups.setdefault((shard.name, shard.dataset), []).append(path)
    return _printing.show(_merged(groups, args), args)


def _merged(groups: dict[tuple[str, str], list[str]], args: argparse.Namespace) -> Generator[Outcome, None, None]:
    for position, ((name, dataset), paths) in enumerate(groups.items()):
        run, result = Run(position, name, ""), None
        try:
            result = merge(paths)
            if args.output:
                path = os.path.join(args.output, _store.file_name(name, dataset))
                if not args.overwrite:
                    _store.check_replaceable(path, result.pred, result.gt, result.options)
                result.save(path)
        except FlowscoreError as error:
            yield Outcome(run, result, error)
        else:
            yield Outcome(run, result)
