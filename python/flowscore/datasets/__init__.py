"""The datasets that flowscore knows by name. Each is imported when it is needed."""

import os
from collections.abc import Collection
from functools import cache
from importlib import import_module

from flowscore.datasets.base import GENERIC, Dataset as Dataset, Submission
from flowscore.errors import OptionError
from flowscore.options import Words, check_choice, words

# Each benchmark's name, and its module. The class is that name with a capital.
BENCHMARKS = {
    "sintel": "sintel",
    "kitti2012": "kitti",
    "kitti2015": "kitti",
    "middlebury": "middlebury",
    "chairs": "chairs",
    "spring": "spring",
    "things": "things",
    "hd1k": "hd1k",
}
DATASETS = (*BENCHMARKS, GENERIC)
SERVERS = ("sintel", "kitti2012", "kitti2015", "middlebury", "spring")


@cache
def get(name: str, split: str | None = None) -> Dataset:
    if split is not None:
        return get(name).of_split(split)
    if name not in DATASETS:
        raise OptionError(f"dataset must be one of {', '.join(DATASETS)}, or a description (.toml), not {name!r}")
    if name == GENERIC:
        return Dataset()
    dataset: type[Dataset] = getattr(import_module(f"{__name__}.{BENCHMARKS[name]}"), name.capitalize())
    return dataset()


def benchmarks() -> list[Dataset]:
    return list(map(get, BENCHMARKS))


def server(name: str) -> tuple[Dataset, Submission]:
    check_choice("dataset", name, SERVERS)
    rules = get(name).submission()
    assert rules is not None
    return get(name), rules


def is_doubled(path: str) -> bool:
    """Whether a file is in the format of a dataset whose ground truth has four vectors for each predicted one."""
    return any(one.doubled and path.lower().endswith(os.path.splitext(one.layout)[1]) for one in benchmarks())


def names(given: Words | None, own: Collection[str] = ()) -> list[str]:
    """Checks a list of the names of built-in datasets and of `own` ones, in which `none` lists nothing."""
    listed = sorted(set(words(given)) - {"none"})
    for name in listed:
        check_choice("dataset", name, dict.fromkeys((*DATASETS, *own)))
    return listed
