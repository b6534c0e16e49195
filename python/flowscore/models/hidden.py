"""The test splits, which have images and no public ground truth."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from flowscore import datasets
from flowscore._util.text import some
from flowscore.datasets import Dataset
from flowscore.datasets.layout import Found
from flowscore.errors import DatasetError, OptionError
from flowscore.files.tree import Tree, stem
from flowscore.options import Path
from flowscore.patterns import Fields, parse
from flowscore.scoring.frames import Frames
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings

TEST = ("test", "testing")


def frames_at(path: Path, settings: Settings, threads: int) -> Frames:
    """A hidden test split if that is asked for, and otherwise a `Truth`."""
    names = [name for name in datasets.SERVERS if settings.split in TEST and settings.dataset in (None, name)]
    if not (servers := [one for one in map(datasets.get, names) if one.images]) or settings.gt_pattern:
        return Truth(path, settings, threads)
    tree, found = Tree(path, spool=True, threads=threads), dict[str, Dataset]()
    for dataset in servers:
        for root in _roots(tree, dataset):
            found.setdefault(root, dataset)  # KITTI 2012 may have the image folder of 2015 besides its own.
    if len(found) > 1:
        places = some(f"{dataset.title} in {root}" for root, dataset in found.items())
        raise DatasetError(f"{tree.path}: this holds several test splits ({places}); name one of them")
    if not found:
        with suppress(OptionError):  # FlyingThings3D's test split has ground truth.
            return Truth(path, settings, threads)
        sought = some(dataset.title for dataset in servers)
        raise DatasetError(f"{tree.path}: no images of a test split here; looked for those of {sought}")
    ((root, dataset),) = found.items()
    dataset = type(dataset)(split="test", image_folders=dataset.test_image_folders or dataset.image_folders)
    fields = _fields(dataset)
    layout = Found(dataset, root, dict.fromkeys(fields, ""), fields, [], dataset.gt_patterns[0])
    return Frames(tree, layout, dataset.resolve(replace(settings, like=None)), sorted(fields))


def _fields(dataset: Dataset) -> dict[str, Fields]:
    """Of each frame that the server wants."""
    rules, pattern = dataset.submission(), parse(dataset.id_pattern or "{scene}")
    assert rules
    matches = filter(None, (re.fullmatch(pattern.regex(), frame) for frame in rules.ids))
    return {match[0]: pattern.read(match) or {} for match in matches}


def _roots(tree: Tree, dataset: Dataset) -> set[str]:
    """The folders from which the dataset's pattern leads to images of its test frames."""
    roots, wanted = set(), _fields(dataset)
    for folder in dataset.test_image_folders or dataset.image_folders or [""]:
        pattern = parse(dataset.images[0].replace("{images}", folder))
        regex = re.compile(rf"(?<![^/]){pattern.regex()}\Z")
        for above, names in tree.by_folder.items():
            matches = filter(None, (regex.search(tree.root + above + stem(name)) for name in names))
            match = next(matches, None)
            if match and (fields := pattern.read(match)) and (dataset.noc or _has_scene(wanted, fields)):
                roots.add(match.string[: match.start()])
    return {root for root in roots if not (dataset.noc and _is_training(tree, root))}


def _has_scene(wanted: dict[str, Fields], fields: Fields) -> bool:
    return any(one["scene"] == fields["scene"] for one in wanted.values())


def _is_training(tree: Tree, root: str) -> bool:
    """KITTI's two splits name their frames alike."""
    has_truth = tree.source.names(f"{root}flow_occ/") if tree.file else os.path.isdir(f"{root}flow_occ")
    return bool(has_truth) or f"/{root}".endswith(("/training/", "/train/"))
