"""From the RESULT arguments that a user gives to a list of results."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator

from flowscore._text import natural
from flowscore.errors import MismatchError, NotFoundError, OptionError
from flowscore.options import Path
from flowscore.result import Result

Results = Result | Path | Iterable["Results"]
"""A result, a saved one, a folder or a glob of saved ones, or a list of any of these."""


def load(given: Results) -> list[Result]:
    """The results in the order given, each once. Shards are passed over where their merged result is there too."""
    results = list({identity(result): result for result in _each(given)}.values())
    whole = [result for result in results if result.shard is None]
    merged = {(result.name, result.dataset) for result in whole}
    for result in results:
        if result.shard and (result.name, result.dataset) not in merged:
            number, total = result.shard
            raise MismatchError(f"{result.name}: this is only shard {number}/{total}; flowscore merge joins the shards")
    return whole


def identity(result: Result) -> tuple[object, ...]:
    """Equal for two copies of a result. Unlike `==`, it unpacks no tallies."""
    figures = map(repr, result.metrics.values())
    return result.name, result.signature, result.pred, bool(result.shard), *result.trained_on, *figures


def _each(given: Results) -> Iterator[Result]:
    if isinstance(given, Result):
        yield given
    elif isinstance(given, str | os.PathLike):
        yield from map(Result.load, _files(os.fspath(given)))
    elif isinstance(given, Iterable):
        for item in given:
            yield from _each(item)
    else:
        raise OptionError(f"expected a Result or the path of a saved one, not a value of type {type(given).__name__}")


def _files(path: str) -> list[str]:
    if os.path.isdir(path):
        found = glob.glob(os.path.join(glob.escape(path), "*.json"))
        if not found:
            raise NotFoundError(f"{path}: no saved result (*.json) here; flowscore score -o DIR saves them")
    else:
        # A Windows shell leaves a glob to the program.
        found = [] if os.path.exists(path) else glob.glob(path)
    # Without `.dataset.json`, so that `raft` comes before `raft-ft`.
    return sorted(found, key=lambda file: (natural(file.rsplit(".", 2)[0]), file)) or [path]
