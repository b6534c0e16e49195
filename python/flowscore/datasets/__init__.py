"""The datasets that flowscore knows by name. Each is imported when it is needed."""

import os
from collections.abc import Collection
from functools import cache
from importlib import import_module

from flowscore.datasets import toml
from flowscore.datasets.base import GENERIC, Dataset as Dataset, Submission
from flowscore.errors import OptionError
from flowscore.options import Words, check_choice, did_you_mean, words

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
    "dsec": "dsec",
}
# The datasets in `descriptions/`, each with a regular expression for the paths that give it away.
DESCRIBED = {
    "tartanair": r"/(Easy|Hard)/P\d{3}/flow/\d{6}_\d{6}_flow\.npy$",
    "tartanair2": r"/flow_lcam_front/\d{6}_\d{6}_flow\.",
    "vkitti2": r"/Scene\d\d/[^/]+/frames/forwardFlow/Camera_0/",
    "things-subset": r"/flow/left/into_future/\d{7}\.flo$",
    "chairs2": r"/\d{7}-flow_01\.flo$",
    "chairs-occ": r"/\d{5}_(flow_b\.flo|occ1\.png)$",
    "viper": r"/flow/(\d{3})/\1_\d{5}\.npz$",
}
DATASETS = (*BENCHMARKS, *DESCRIBED, GENERIC)
SERVERS = ("sintel", "kitti2012", "kitti2015", "middlebury", "spring", "dsec")


@cache
def get(name: str, split: str | None = None) -> Dataset:
    if split is not None:
        return get(name).of_split(split)
    if name not in DATASETS:
        choices = f"one of {', '.join(DATASETS)}, or a description (.toml)"
        raise OptionError(f"dataset must be {choices}, not {name!r}{did_you_mean(name, DATASETS)}")
    if name == GENERIC:
        return Dataset()
    if name in DESCRIBED:
        keys = toml.read(os.path.join(os.path.dirname(__file__), "descriptions", f"{name}.toml"), taken=())
        return Dataset(name=name, is_built_in=True, **keys)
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
    """Checks a list of the names of built-in datasets and of `own` ones, in which `none` lists nothing.

    A name may end in `-without-` and a held-out split.
    """
    listed = sorted(set(words(given)) - {"none"})
    for name in listed:
        dataset, without, split = name.partition("-without-") if name not in own else (name, "", "")
        check_choice("dataset", dataset, dict.fromkeys((*DATASETS, *own)))
        if without and not (dataset in BENCHMARKS and split in get(dataset).held_out):
            held_out = ", ".join(get(dataset).held_out if dataset in BENCHMARKS else ())
            raise OptionError(f"{dataset} has no held-out split {split!r}" + f", only {held_out}" * bool(held_out))
    return listed
