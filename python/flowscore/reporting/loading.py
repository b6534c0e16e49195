"""From the RESULT arguments that a user gives to a list of results."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence

from flowscore._util.text import natural
from flowscore.datasets.detection import truth_folders_at
from flowscore.errors import MismatchError, NotFoundError, OptionError
from flowscore.files.gate import Gate
from flowscore.options import Path
from flowscore.results.result import Result

Results = Result | Path | Iterable["Results"]
"""A result, a saved one, a folder or a glob of saved ones, or a list of any of these."""


def load(given: Results) -> list[Result]:
    """The results in the order given, each once. Shards are passed over if their whole result is there too."""
    loaded = (one if isinstance(one, Result) else Result.load(one) for one in files_of(given))
    results = list({identity(result): result for result in loaded}.values())
    merged: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.shard is None:
            merged.setdefault((result.name, result.dataset), []).append(result)
    for shard in results:
        if shard.shard and not any(_is_part_of(shard, whole) for whole in merged.get((shard.name, shard.dataset), ())):
            which = "shard {}/{}".format(*shard.shard)
            if (shard.name, shard.dataset) in merged:
                advice = "run flowscore merge again, or remove whichever is older"
                raise MismatchError(f"{shard.name}: the {which} differs from the whole result beside it; {advice}")
            raise MismatchError(f"{shard.name}: this is only {which}; flowscore merge joins the shards")
    return [result for result in results if result.shard is None]


def _is_part_of(shard: Result, whole: Result) -> bool:
    def errors(result: Result) -> set[tuple[str, str, float]]:
        return {(part, *row) for part, one in result.tallies.items() for row in zip(one.ids, one["error"], strict=True)}

    alike = shard.options == whole.options and set(shard.trained_on) <= set(whole.trained_on)
    return alike and errors(shard) <= errors(whole)


def identity(result: Result) -> tuple[object, ...]:
    """Equal for two copies of a result. Unlike `==`, it unpacks no tallies."""
    figures = map(repr, result.metrics.values())
    return result.name, result.signature, result.pred, str(result.shard), *result.trained_on, *figures


def files_of(given: Results) -> Iterator[Result | str]:
    """The results in memory, and the files of the saved ones."""
    if isinstance(given, Result):
        yield given
    elif isinstance(given, str | os.PathLike):
        yield from _files(os.fspath(given))
    elif isinstance(given, Iterable):
        for item in given:
            yield from files_of(item)
    else:
        raise OptionError(f"expected a Result or the path of a saved one, not a value of type {type(given).__name__}")


def gate_of(given: Iterable[Result | Path | None], results: Sequence[Result], overwrite: bool) -> Gate:
    """It guards the files among `given`, and those that `results` were scored from."""
    reads = [
        *(one for one in given if not isinstance(one, Result)),
        *{path for one in results for path in (one.pred, one.gt)},
    ]
    truths = {(result.gt, result.settings) for result in results}
    return Gate(overwrite, reads, (folder for truth in truths for folder in truth_folders_at(*truth)))


def _files(path: str) -> list[str]:
    if os.path.isdir(path):
        found = glob.glob(os.path.join(glob.escape(path), "*.json"))
        if not found:
            raise NotFoundError(f"{path}: no saved result (*.json) here; scoring with `output` saves them", path)
    else:
        # A Windows shell leaves a glob to the program.
        found = [] if os.path.exists(path) else glob.glob(path)
    # Without `.dataset.json`, so that `raft` comes before `raft-ft`.
    return sorted(found, key=lambda file: (natural(file.rsplit(".", 2)[0]), file)) or [path]
