"""From `dataset=` and a `flowscore.toml` to a `Dataset` and its options. No code is ever loaded from a TOML file."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flowscore import datasets
from flowscore._util import imports
from flowscore.datasets import Dataset
from flowscore.errors import DatasetError, FlowscoreError, OptionError
from flowscore.files.tree import FILES, Tree, slashed, split_archive
from flowscore.options import check_choice
from flowscore.settings import SCORING, Settings

FILE = "flowscore.toml"
MOST_BYTES = 1 << 20
# The keys that are no options.
_OWN = ("name", "title", "splits")


def described(settings: Settings, tree: Tree | None = None) -> tuple[Settings, Dataset | None]:
    """`settings` with a description's options, and the dataset that is named, if any. `tree` is the ground truth."""
    if settings.dataset_object:
        return settings, settings.dataset_object
    given = settings.dataset
    if isinstance(given, type | Dataset):
        return settings, _of_class(given)
    if file := file_named(given):
        keys = read(file)
        if os.path.basename(file) != FILE and "dataset" not in keys:
            keys.setdefault("name", unicodedata.normalize("NFC", os.path.basename(file)[: -len(".toml")]))
        return _applied(settings, keys, file)
    if isinstance(given, str) and ":" in given:
        return settings, _of_class(imports.load(given), reference=imports.absolute(given))
    file = _file_in(tree, must=given is None) if tree else None
    keys = read(file, tree) if file else {}
    if given is None or given == keys.get("name"):
        return _applied(settings, keys, file or "")
    # The file's options belong to the dataset that it names.
    is_other = keys.get("name", keys.get("dataset", given)) != given
    return settings if is_other else settings.over(keys), datasets.get(str(given))


def file_named(dataset: object) -> str | None:
    is_path = isinstance(dataset, str | os.PathLike) and str(dataset).lower().endswith(".toml")
    return str(dataset) if is_path else None


def _applied(settings: Settings, keys: dict[str, Any], file: str) -> tuple[Settings, Dataset | None]:
    settings = replace(settings, dataset=None).over(keys) if keys else settings
    if "name" not in keys:
        return settings, datasets.get(keys["dataset"]) if "dataset" in keys else None
    try:
        return settings, _of_class(Dataset(**{key: keys[key] for key in _OWN if key in keys}))
    except OptionError as error:
        raise DatasetError(f"{file}: {error}; set the key name") from error


def _of_class(given: Any, **more: Any) -> Dataset:
    dataset = given(**more) if isinstance(given, type) and issubclass(given, Dataset) else given
    if not isinstance(dataset, Dataset):
        raise OptionError(f"dataset takes a subclass of flowscore.Dataset, not {given!r}")
    if dataset.name in datasets.DATASETS and type(dataset) is not type(datasets.get(dataset.name)):
        raise OptionError(f"the class {type(dataset).__name__} needs a name of its own, not {dataset.name!r}")
    return dataset


def _file_in(tree: Tree, must: bool) -> str | None:
    """In its root, or in the one folder of an archive. With `must`, one that lies deeper is not passed over."""
    found = [name for name in tree.other_names if name.endswith(FILE) and name.rpartition("/")[2] == FILE]
    if name := next((name for name in (FILE, tree.sole_folder(tree.names) + FILE) if name in found), None):
        return tree.place(name)
    if found and must:
        advice = "point --gt at that folder, or pass --dataset generic to score without it"
        raise DatasetError(f"{tree.path}: there is a description further down, {min(found)}; {advice}")
    return None


def read(path: str, tree: Tree | None = None) -> dict[str, Any]:
    """The checked keys of a TOML file. It may lie in an archive, which `tree` may have open."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    outer, inner = split_archive(path)
    source = (tree or Tree(outer, spool=True)).source if inner else FILES
    try:
        text = unicodedata.normalize("NFC", source.read_bytes(inner or outer, MOST_BYTES).decode("utf-8-sig"))
    except UnicodeError as error:
        raise DatasetError(f"{path}: the description is not UTF-8 text; save it as UTF-8") from error
    lines = text.split("\n")
    try:
        keys = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        where = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        number = int(where[1]) if where and where[1] else len(text.rstrip().split("\n"))
        cause, line = str(error).removesuffix(where[0] if where else ""), lines[number - 1].strip()[:200]
        raise DatasetError(f"{path}, line {number}: {cause}, in {line}{_advice(line)}") from error
    if isinstance(keys.get("frames"), str):
        keys["frames"] = os.path.join(os.path.dirname(slashed(path)), keys["frames"])
    for key, value in _entries(keys):
        try:
            _check(key, value, keys)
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


def _check(key: str, value: Any, keys: dict[str, Any]) -> None:
    if any(
        isinstance(one, str) and re.search("[\0-\x1f]", one) for one in (value if isinstance(value, list) else [value])
    ):
        raise OptionError(f"{key} holds a control character{_advice(chr(92))}")
    if key.startswith("regions."):
        if (name := key.removeprefix("regions.")) in (*_OWN, *SCORING):
            raise OptionError(f"{name} stands under [regions], so it would name a region; move it above that line")
        datasets.get("generic").metrics(Settings.of({"regions": {name: value}}), [name])
    elif key in _OWN:
        _check_own(key, value, keys)
    elif key == "dataset":
        check_choice(key, value, datasets.DATASETS)
    elif key not in SCORING:
        from difflib import get_close_matches

        close = get_close_matches(key.lower(), (*_OWN, *SCORING), 1)
        advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join((*_OWN, *SCORING))}"
        raise OptionError(f"a description has no key {key!r}; {advice}")
    elif isinstance(value, bool) != (SCORING[key].type is bool):
        raise OptionError(f"{key} {'cannot' if isinstance(value, bool) else 'must'} be true or false")
    else:
        try:
            Settings.of({key: value})
        except (TypeError, AttributeError) as error:
            raise OptionError(f"{key} cannot be {value!r}") from error


def _check_own(key: str, value: Any, keys: dict[str, Any]) -> None:
    texts = value if key == "splits" and isinstance(value, list) else [value] if key != "splits" else [None]
    if not all(isinstance(text, str) for text in texts):
        raise OptionError(f"{key} must be {'a list of names' if key == 'splits' else 'text'}, not {value!r}")
    if "dataset" in keys:
        raise OptionError(f"{key} is for a dataset of its own, but this description adds to {keys['dataset']}")
    if key == "name" and Dataset(name=value).name.lower() in datasets.DATASETS:
        raise OptionError(f'the name {value} is that of a built-in dataset; to add to it, write dataset = "{value}"')
