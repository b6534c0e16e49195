"""The JSON file of a result. Every format that was ever released must keep opening."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flowscore._atomic import write_bytes
from flowscore.errors import FileError, FormatError, file_errors
from flowscore.options import Path
from flowscore.tallies import FLOW_COLUMNS, Tallies

FORMAT_VERSION = 1

Fields = dict[str, Any]
_TEXT, _NUMBER = str | None, int | float | None
_PLAIN: Fields = {
    "name": str,
    "version": str,
    "signature": str,
    "framework": _TEXT,
    "pred": _TEXT,
    "gt": _TEXT,
    "runtime": _NUMBER,
}
_LISTS = ("regions", "remarks", "hints", "trained_on")
_MAPS: Fields = {
    "metrics": _NUMBER,
    "expected": int,
    "fingerprints": str,
    "mask_fingerprints": str,
    "inputs": str | list,
}


def write(path: Path, fields: Fields) -> None:
    data = {"format_version": FORMAT_VERSION, **fields}
    # JSON has no NaN, which an accumulator gives for a prediction with holes.
    data["metrics"] = {key: "NaN" if value != value else value for key, value in fields["metrics"].items()}
    data["tallies"] = {part: {"ids": one.ids, "columns": one.packed()} for part, one in data.pop("tallies").items()}
    write_bytes(path, (json.dumps(data, indent=1, allow_nan=False) + "\n").encode(), durable=True)


@contextmanager
def read(path: Path) -> Iterator[Fields]:
    """Yields the file's fields. What goes wrong with them in the block is blamed on the file too."""
    try:
        with file_errors(path), open(path, "rb") as file:
            data = json.loads(file.read())
        if data["format_version"] > FORMAT_VERSION:
            raise FormatError(f"{path}: this result has format {data['format_version']}, which needs a newer flowscore")
        data["tallies"] = {
            part: Tallies(list(saved["ids"]), saved["columns"]) for part, saved in data["tallies"].items()
        }
        data["metrics"] = {key: math.nan if value == "NaN" else value for key, value in data["metrics"].items()}
        if not all(_checks(data)):
            raise TypeError
        yield data
    except (FormatError, FileError):
        raise
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as problem:
        raise FormatError(f"{path}: not a result that flowscore saved, or a damaged one") from problem


def _checks(data: Fields) -> Iterator[bool]:
    """Whether each field has a shape that `write` can give it. People edit these files."""
    yield from (isinstance(data[key], kind) for key, kind in _PLAIN.items())
    yield from (isinstance(data[key], list) and all(isinstance(item, str) for item in data[key]) for key in _LISTS)
    yield from (isinstance(item, kind) for key, kind in _MAPS.items() for item in data[key].values())
    yield from (name in tallies for tallies in data["tallies"].values() for name in FLOW_COLUMNS)
    yield data["shard"] is None or [type(item) for item in data["shard"]] == [int, int]
    yield data["fingerprints"].keys() == data["tallies"].keys()
    yield isinstance(data["options"]["rule"], str)
