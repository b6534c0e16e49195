"""The benchmarks that flowscore knows: one module each, imported when it is needed."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib import import_module

from flowscore.datasets.base import Dataset
from flowscore.options import check_choice

__all__ = ["DATASETS", "Dataset", "benchmarks", "get", "names"]

# Each dataset's name, and its module. The class is that name with a capital.
DATASETS = {
    "sintel": "sintel",
    "kitti2012": "kitti",
    "kitti2015": "kitti",
    "middlebury": "middlebury",
    "chairs": "chairs",
    "spring": "spring",
    "things": "things",
    "hd1k": "hd1k",
    "generic": "generic",
}


def get(name: str, split: str | None = None) -> Dataset:
    check_choice("dataset", name, DATASETS)
    return _made(name, split)


@cache
def _made(name: str, split: str | None) -> Dataset:
    dataset: type[Dataset] = getattr(import_module(f"{__name__}.{DATASETS[name]}"), name.capitalize())
    return dataset(split)


def benchmarks() -> list[type[Dataset]]:
    """All but the generic one."""
    return [type(get(name)) for name in DATASETS if name != "generic"]


def names(given: str | Iterable[str] | None) -> list[str]:
    """Checks a list of datasets' names. A string may list them with commas, and `none` lists nothing."""
    entries = [given] if isinstance(given, str) else given or ()
    return sorted({get(name.strip()).name for entry in entries for name in entry.split(",") if name != "none"})
