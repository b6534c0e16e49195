"""From `dataset=` and a `flowscore.toml` to a `Dataset` and its options."""

import os
import unicodedata
from dataclasses import replace
from typing import Any

from flowscore import datasets
from flowscore._util import imports
from flowscore.datasets import Dataset, toml
from flowscore.errors import DatasetError, OptionError
from flowscore.files.tree import Tree
from flowscore.settings import Settings

FILE = "flowscore.toml"


def described(settings: Settings, tree: Tree | None = None) -> tuple[Settings, Dataset | None]:
    """`settings` with a description's options, and the dataset that is named, if any. `tree` is the ground truth."""
    if settings.dataset_object:
        return settings, settings.dataset_object
    given = settings.dataset
    if isinstance(given, type | Dataset):
        return settings, _of_class(given)
    if file := file_named(given):
        keys = toml.read(file, datasets.DATASETS)
        if os.path.basename(file) != FILE and "dataset" not in keys:
            keys.setdefault("name", unicodedata.normalize("NFC", os.path.basename(file)[: -len(".toml")]))
        return _applied(settings, keys, file)
    if isinstance(given, str) and ":" in given:
        return settings, _of_class(imports.load(given), reference=imports.absolute(given))
    file = _file_in(tree, must=given is None) if tree else None
    keys = toml.read(file, datasets.DATASETS, tree) if file else {}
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
        return settings, _of_class(Dataset(**{key: keys[key] for key in toml.OWN if key in keys}))
    except OptionError as error:
        raise DatasetError(f"{file}: {error}; set the key name") from error


def _of_class(given: Any, **more: Any) -> Dataset:
    dataset = given(**more) if isinstance(given, type) and issubclass(given, Dataset) else given
    if not isinstance(dataset, Dataset):
        raise OptionError(f"dataset takes a subclass of flowscore.Dataset, not {given!r}")
    if dataset.name in datasets.DATASETS and not (
        dataset.is_built_in and type(dataset) is type(datasets.get(dataset.name))
    ):
        raise OptionError(f"the class {type(dataset).__name__} needs a name of its own, not {dataset.name!r}")
    return dataset


def _file_in(tree: Tree, must: bool) -> str | None:
    """In its root, or in the one folder of an archive. With `must`, one that lies deeper is not passed over."""
    found = [name for name in tree.other_names if name.endswith(FILE) and name.rpartition("/")[2] == FILE]
    if name := next((name for name in (FILE, tree.sole_folder(tree.names) + FILE) if name in found), None):
        return tree.place(name)
    if found and must:
        advice = "point `gt` at that folder, or pass `dataset='generic'` to score without it"
        raise DatasetError(f"{tree.path}: there is a description further down, {min(found)}; {advice}")
    return None
