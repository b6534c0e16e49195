"""Joining the shards of a run."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from flowscore._util.text import some
from flowscore.errors import MismatchError, NotFoundError, OptionError
from flowscore.options import Path
from flowscore.results.result import Result, check_has_pixels
from flowscore.tallies import Tallies


def merge(shards: Result | Path | Iterable[Result | Path]) -> Result:
    """The result of one run from all of its shards, with the same bits as if it had been scored at once.

    Args:
        shards: Results, saved ones, or a folder or a glob of saved ones.

    Raises:
        MismatchError: A shard is missing or repeated, or they differ in run, options, version or files.
    """
    given = [shards] if isinstance(shards, Result | str | os.PathLike) else shards
    results = [
        result for one in given for result in ([one] if isinstance(one, Result) else map(Result.load, shard_files(one)))
    ]
    if not results:
        raise OptionError("there is no shard to merge")
    if len(runs := sorted({f"{result.name}.{result.dataset}" for result in results})) > 1:
        advice = f"merge takes those of one, as in the glob '{runs[0]}.shard-*.json'"
        raise MismatchError(f"these shards differ in their name or dataset ({some(runs, 3)}); {advice}")
    first = results[0]
    numbers = Counter(_shard(result)[0] for result in results)
    for result in results[1:]:
        theirs = _traits(result)
        if unlike := [trait for trait, value in _traits(first).items() if value != theirs[trait]]:
            pair = " and ".join("{}/{}".format(*_shard(one)) for one in (first, result))
            raise MismatchError(f"{first.name}: the shards {pair} differ in their {', '.join(unlike)}")
    total = _shard(first)[1]
    for fault, found in (
        ("repeated", [number for number, times in numbers.items() if times > 1]),
        ("missing", [number for number in range(1, total + 1) if number not in numbers]),
    ):
        if found:
            raise MismatchError(
                f"{first.name}: {fault} shards: {some(f'{number}/{total}' for number in sorted(found))}"
            )
    whole = replace(join(sorted(results, key=_shard)), shard=None)
    check_has_pixels(whole)
    return whole


def shard_files(path: Path) -> list[str]:
    """The file `path`, or the shards in that folder, or the matches of that glob."""
    path = os.fspath(path)
    if not os.path.isdir(path):
        return [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    if files := sorted(glob.glob(os.path.join(glob.escape(path), "*.shard-*.json"))):
        return files
    raise NotFoundError(f"{path}: no shards here; looked for *.shard-I-of-N.json", path)


def join(pieces: Sequence[Result]) -> Result:
    """One result from pieces that were scored alike on different frames."""
    first = pieces[0]
    if any(_traits(piece) != _traits(first) for piece in pieces):
        raise MismatchError(f"{first.name}: the files changed while they were being scored")
    tallies = {part: Tallies.joined([piece.tallies[part] for piece in pieces]) for part in first.tallies}
    if any(len(set(joined.ids)) < len(joined.ids) for joined in tallies.values()):
        raise MismatchError(f"{first.name}: the shards have frames in common")
    scenes = {frame: scene for piece in pieces for frame, scene in piece.described.get("scenes", {}).items()}
    return replace(first, tallies=tallies, described={**first.described, **({"scenes": scenes} if scenes else {})})


def _shard(result: Result) -> list[int]:
    if result.shard is None:
        raise MismatchError(f"{result.name}: this result is whole, not a shard")
    return list(result.shard)


def _traits(result: Result) -> dict[str, object]:
    return {
        "number of shards": result.shard and result.shard[1],
        "version of flowscore": result.version,
        "options": (result.options, list(result.trained_on), list(result.defined)),
        "passes and masks": ({part: list(tallies) for part, tallies in result.tallies.items()}, result.expected),
        "predictions": (result.inputs.get("pred"), result.inputs.get("model")),
        "ground truth": result.inputs.get("gt"),
    }
