"""The JSON file of a result. Every format that was ever released must keep opening."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flowscore import datasets
from flowscore.datasets.passes import named_pass
from flowscore.datasets.scheme import metrics_of
from flowscore.errors import FileError, FormatError, file_errors
from flowscore.options import Path
from flowscore.patterns import is_absolute
from flowscore.results.paths import resolved, saved_form
from flowscore.settings import Settings
from flowscore.tallies import FLOW_COLUMNS, Metric, Tallies

FORMAT_VERSION = 3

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


# What the checksum covers. The name, `trained_on` and the like are labels, which people may edit.
_FIGURES = ("metrics", "signature", "fingerprints", "mask_fingerprints", "options", "expected", "shard", "regions")
_FIGURES_FROM_FORMAT_3 = ("defined",)
_PATTERNS = ("valid", "invalid", "regions", "images")


def encode(path: Path, fields: Fields) -> bytes:
    """The content of the file at `path`."""
    data = {"format_version": FORMAT_VERSION, **fields}
    # JSON has no NaN, which an accumulator gives for a prediction with holes.
    data["metrics"] = {key: "NaN" if value != value else value for key, value in fields["metrics"].items()}
    data["tallies"] = {part: {"ids": one.ids, "columns": one.packed()} for part, one in data.pop("tallies").items()}
    data["defined"] = [metric._asdict() for metric in fields["defined"]]
    _map_paths(data, lambda one: saved_form(one, path))
    _map_patterns(data, lambda one: {"/": saved_form(one, path)} if is_absolute(one) else one)
    return (json.dumps(data | {"checksum": _checksum(data)}, indent=1, allow_nan=False) + "\n").encode()


def _map_paths(data: Fields, change: Callable[[str], str]) -> None:
    data["inputs"] = dict(data["inputs"])
    for holder, key in ((data, "pred"), (data, "gt"), (data["inputs"], "glob")):
        if holder.get(key) is not None:
            holder[key] = change(holder[key])


def _map_patterns(data: Fields, change: Callable[[Any], Any]) -> None:
    """An absolute pattern is saved as PRED and GT are, under the key `/`, which tells it from one that starts at GT."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict) and "/" not in value:
            return {name: change(one) for name, one in value.items()}
        return list(map(change, value)) if isinstance(value, list) else change(value)

    data["options"] = {name: changed(value) if name in _PATTERNS else value for name, value in data["options"].items()}


def _checksum(data: Fields) -> str:
    # Tools that rewrite JSON may turn 1.0 into 1, and sort the keys.
    keys = (*_FIGURES, *(_FIGURES_FROM_FORMAT_3 if data["format_version"] >= 3 else ()))
    figures = json.loads(json.dumps([data[key] for key in keys]), parse_int=float)
    digest = hashlib.sha256(json.dumps(figures, sort_keys=True).encode())
    for _, part in sorted(data["tallies"].items()):
        digest.update(
            "\0".join([*part["ids"], *sorted(map("=".join, part["columns"].items()))]).encode(errors="surrogatepass")
        )
    return digest.hexdigest()[:16]


def _from_format_1(data: Fields) -> None:
    """Its absolute paths need nothing. The images of FlyingThings3D stood only in a remark, or in PRED's name."""
    if renderings := datasets.get(data["options"]["dataset"]).renderings:
        folder = f"{data['pred']}/"
        told = [remark.rpartition("_")[2][:5] for remark in data["remarks"] if remark.startswith("the estimator was")]
        if rendering := next(iter(told), named_pass(folder, folder, "").name):
            data["options"]["images"] = renderings[rendering]


def _from_format_2(data: Fields) -> None:
    """Its dataset is built in, and defined its metrics."""
    columns = next(iter(data["tallies"].values()))
    metrics = metrics_of(datasets.get(data["options"]["dataset"]), Settings(), data["regions"])
    data["defined"], data["described"] = [metric._asdict() for metric in metrics if metric.top in columns], {}


def edited(path: Path) -> FormatError:
    return FormatError(
        f"{path}: not a result as flowscore saved it: its metrics, options or tallies were edited or damaged"
    )


@contextmanager
def read(path: Path) -> Iterator[Fields]:
    """Yields the file's fields. What goes wrong with them in the block is blamed on the file too."""
    try:
        with file_errors(path), open(path, "rb") as file:
            data = json.loads(file.read())
        if data["format_version"] > FORMAT_VERSION:
            raise FormatError(f"{path}: this result has format {data['format_version']}, which needs a newer flowscore")
        intact = data["format_version"] == 1 or data["checksum"] == _checksum(data)
        data["tallies"] = {
            part: Tallies(list(saved["ids"]), saved["columns"]) for part, saved in data["tallies"].items()
        }
        data["metrics"] = {key: math.nan if value == "NaN" else value for key, value in data["metrics"].items()}
        if not all(_checks(data)):
            raise TypeError
        if not intact:
            raise edited(path)
        if data["format_version"] == 1:
            _from_format_1(data)
        if data["format_version"] <= 2:
            _from_format_2(data)
        data["defined"] = [Metric(**metric) for metric in data["defined"]]
        if not all(_definition_checks(data)):
            raise TypeError
        _map_paths(data, lambda one: resolved(one, path))
        _map_patterns(data, lambda one: resolved(one["/"], path) if isinstance(one, dict) else one)
        yield data
    except FormatError, FileError:
        raise
    except json.JSONDecodeError as problem:
        cause = f"its JSON has an error at line {problem.lineno}, column {problem.colno} ({problem.msg})"
        raise FormatError(f"{path}: not a result that flowscore saved, or a damaged one: {cause}") from problem
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as problem:
        raise FormatError(f"{path}: not a result that flowscore saved, or a damaged one") from problem


def _checks(data: Fields) -> Iterator[bool]:
    """Whether each field has a shape that `encode` can give it. People edit these files."""
    yield from (isinstance(data[key], kind) for key, kind in _PLAIN.items())
    yield from (isinstance(data[key], list) and all(isinstance(item, str) for item in data[key]) for key in _LISTS)
    yield from (isinstance(item, kind) for key, kind in _MAPS.items() for item in data[key].values())
    yield from (name in tallies for tallies in data["tallies"].values() for name in FLOW_COLUMNS)
    yield data["shard"] is None or [type(item) for item in data["shard"]] == [int, int]
    yield data["fingerprints"].keys() == data["tallies"].keys()
    yield isinstance(data["options"]["rule"], str)


def _definition_checks(data: Fields) -> Iterator[bool]:
    for metric in data["defined"]:
        yield all(isinstance(text, str) for text in (metric.key, metric.label, metric.unit))
        yield all(
            name in tallies for name in (metric.top, metric.bottom or "pixels") for tallies in data["tallies"].values()
        )
    if described := data["described"]:
        texts = (described["title"], *described["headline"], *described["usual"], *described["scenes"].values())
        yield all(isinstance(text, str) for text in texts)
