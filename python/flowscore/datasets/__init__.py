"""The benchmarks that flowscore knows: one module each, imported when it is needed."""

import os
from functools import cache
from importlib import import_module

from flowscore.datasets.base import Dataset as Dataset, Submission
from flowscore.options import Words, check_choice, words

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
SERVERS = ("sintel", "kitti2012", "kitti2015", "middlebury", "spring")


def get(name: str, split: str | None = None) -> Dataset:
    check_choice("dataset", name, DATASETS)
    return _made(name, split)


@cache
def _made(name: str, split: str | None) -> Dataset:
    dataset: type[Dataset] = getattr(import_module(f"{__name__}.{DATASETS[name]}"), name.capitalize())
    return dataset(split)


def benchmarks() -> list[type[Dataset]]:
    """All but the generic one."""
    return [type(dataset) for dataset in map(get, DATASETS) if dataset.is_benchmark]


def server(name: str) -> tuple[Dataset, Submission]:
    check_choice("dataset", name, SERVERS)
    rules = get(name).submission()
    assert rules is not None
    return get(name), rules


def is_doubled(path: str) -> bool:
    """Whether a file is in the format of a dataset whose ground truth has four vectors for each predicted one."""
    return any(one.doubled and path.lower().endswith(os.path.splitext(one.layout)[1]) for one in benchmarks())


def names(given: Words | None) -> list[str]:
    """Checks a list of datasets' names, in which `none` lists nothing."""
    return sorted({get(name).name for name in words(given) if name != "none"})
