"""Reading and checking a description's file. No code is ever loaded from one."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

from flowscore.datasets.base import Dataset
from flowscore.datasets.scheme import metrics_of
from flowscore.errors import DatasetError, FlowscoreError, OptionError
from flowscore.files.tree import FILES, Tree, slashed, split_archive
from flowscore.options import check_choice, did_you_mean
from flowscore.settings import SCORING, Settings

MOST_BYTES = 1 << 20
# The keys that are no options.
OWN = ("name", "title", "splits")


def read(path: str, taken: Collection[str], tree: Tree | None = None) -> dict[str, Any]:
    """The checked keys of a TOML file. `taken` are the built-in datasets, and `tree` may have its archive open."""
    import tomllib

    outer, inner = split_archive(path)
    source = (tree or Tree(outer, spool=True)).source if inner else FILES
    try:
        text = unicodedata.normalize("NFC", source.read_bytes(inner or outer, MOST_BYTES).decode("utf-8-sig"))
    except UnicodeError as error:
        raise DatasetError(f"{path}: the description is not UTF-8 text; save it as UTF-8") from error
    lines = text.split("\n")
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = min(error.lineno, len(text.rstrip().split("\n")))
        line = lines[number - 1].strip()[:200]
        raise DatasetError(f"{path}, line {number}: {error.msg}, in {line}{_advice(line)}") from error
    except RecursionError as error:
        raise DatasetError(f"{path}: its values are nested too deeply") from error
    if isinstance(keys.get("frames"), str):
        keys["frames"] = os.path.join(os.path.dirname(slashed(path)), keys["frames"])
    for key, value in _entries(keys):
        try:
            _check(key, value, keys, taken)
        except FlowscoreError as error:
            last = re.escape(key.removeprefix("regions."))
            stands = re.compile(rf"""(^\s*\[*|[{{,.])\s*["']?{last}["']?\s*[=\].]""")
            numbers = [number for number, line in enumerate(lines, 1) if stands.search(line)] or [1]
            raise DatasetError(f"{path}, line {numbers[-1 if key.startswith('regions.') else 0]}: {error}") from error
    return keys


def _entries(keys: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if key == "regions" and isinstance(value, dict):
            yield from ((f"regions.{name}", pattern) for name, pattern in value.items())
        else:
            yield key, value


def _advice(line: str) -> str:
    if "\\" in line:
        return "; in double quotes a backslash starts an escape, so write / between folders, or use single quotes"
    if not line.isascii() and any(mark in line for mark in "\u201c\u201d\u2018\u2019"):
        return '; write straight quotes (") in place of curly ones'
    return "" if '"' in line or "'" in line else '; write key = "text", with the quotes'


def _check(key: str, value: Any, keys: dict[str, Any], taken: Collection[str]) -> None:
    if any(
        isinstance(one, str) and re.search("[\0-\x1f]", one) for one in (value if isinstance(value, list) else [value])
    ):
        raise OptionError(f"{key} holds a control character{_advice(chr(92))}")
    if key.startswith("regions."):
        if (name := key.removeprefix("regions.")) in (*OWN, *SCORING):
            raise OptionError(f"{name} stands under [regions], so it would name a region; move it above that line")
        metrics_of(Dataset(), Settings.of({"regions": {name: value}}), [name])
    elif key in OWN:
        _check_own(key, value, keys, taken)
    elif key == "dataset":
        check_choice(key, value, taken)
    elif key not in SCORING:
        advice = did_you_mean(key, (*OWN, *SCORING)) or f"; the keys are {', '.join((*OWN, *SCORING))}"
        raise OptionError(f"a description has no key {key!r}{advice}")
    elif isinstance(value, bool) != (SCORING[key].type is bool):
        raise OptionError(f"{key} {'cannot' if isinstance(value, bool) else 'must'} be true or false")
    else:
        try:
            Settings.of({key: value})
        except (TypeError, AttributeError) as error:
            raise OptionError(f"{key} cannot be {value!r}") from error


def _check_own(key: str, value: Any, keys: dict[str, Any], taken: Collection[str]) -> None:
    texts = value if key == "splits" and isinstance(value, list) else [value] if key != "splits" else [None]
    if not all(isinstance(text, str) for text in texts):
        raise OptionError(f"{key} must be {'a list of names' if key == 'splits' else 'text'}, not {value!r}")
    if "dataset" in keys:
        raise OptionError(f"{key} is for a dataset of its own, but this description adds to {keys['dataset']}")
    if key == "name" and Dataset(name=value).name.lower() in taken:
        raise OptionError(f'the name {value} is that of a built-in dataset; to add to it, write dataset = "{value}"')
