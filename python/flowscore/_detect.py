"""Which benchmark a tree of ground truth is, and which file holds each frame."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from flowscore import datasets
from flowscore._text import count, some
from flowscore._tree import Tree, stem, without
from flowscore.datasets import Dataset
from flowscore.datasets.base import Fields
from flowscore.datasets.generic import Generic
from flowscore.errors import DatasetError, file_errors


class Found(NamedTuple):
    """One copy of a dataset in a tree."""

    dataset: type[Dataset]
    root: str
    """The folder that the dataset's other paths start from, as a member of the tree's source."""
    files: dict[str, str]
    """For each frame id, the member with its flow."""
    fields: dict[str, Fields]
    """For each frame id of a benchmark, what the name of that member says."""
    notes: list[str]
    laid_out: bool = True
    """False for a single file that is to be scored by the dataset's rules, but is not named as one of its frames."""


def detect(tree: Tree, name: str | None, threads: int) -> Found:
    """Finds the dataset `name` in `tree`, or whichever one is there."""
    if name is None:
        candidates = [] if tree.single else datasets.benchmarks()
        found = [one for dataset in candidates for one in _copies(tree, dataset) if _is_genuine(tree, one)]
    else:
        found = _named(tree, type(datasets.get(name)))
    if not found:
        return _generic(tree, threads)
    if len({one.root for one in found}) > 1:
        places = some(sorted({f"{one.dataset.title} in {one.root or 'its root'}" for one in found}))
        raise DatasetError(f"{tree.path}: this holds several datasets ({places}); point --gt at one of them")
    if len(found) > 1:
        options = " or ".join(f"--dataset {one.dataset.name}" for one in found)
        raise DatasetError(
            f"{tree.path}: the tree does not tell {' from '.join(one.dataset.title for one in found)}; pass {options}"
        )
    return found[0]


def _named(tree: Tree, dataset: type[Dataset]) -> list[Found]:
    if dataset is Generic:
        return []
    copies = list(_copies(tree, dataset)) or list(_copies(tree, dataset, renamed=True))
    if not copies and tree.single:
        return [_generic(tree, 1)._replace(dataset=dataset, laid_out=False)]
    if not copies:
        raise _nothing(tree, f"{dataset.title}'s {dataset.layout}")
    if genuine := [one for one in copies if _is_genuine(tree, one)]:
        return genuine
    copies[0].notes.append(f"the ground truth does not look like {dataset.title}, but is scored as it")
    return copies


def _copies(tree: Tree, dataset: type[Dataset], renamed: bool = False) -> Iterator[Found]:
    """With `renamed`, the tree's own folder is taken for the flow folder, whatever it is called."""
    folder_pattern = re.compile(rf"(?<![^/]){dataset.folder}/$" if dataset.folder else "$")
    file_pattern, frame_id = re.compile(dataset.file), dataset().frame_id
    seen_as = tree.root
    if renamed and not tree.root.endswith("flow_noc/"):
        above, slash, _ = tree.root[:-1].rpartition("/")
        seen_as = f"{above}{slash}{dataset.layout.split('/')[-2 - dataset.depth]}/"
    copies: dict[str, Found] = {}
    for folder, names in tree.by_folder.items():
        deep_enough = tree.single or folder.count("/") >= dataset.depth
        if deep_enough and (where := folder_pattern.search(seen_as + folder)):
            root = where.string[: where.start()]
            found = copies.setdefault(root, Found(dataset, root, {}, {}, []))
            for name in filter(file_pattern.match, names):
                if what := file_pattern.fullmatch(stem(name)):
                    fields = where.groupdict() | what.groupdict()
                    found.fields[frame := frame_id(fields)] = fields
                    _add(found.files, frame, tree, folder + name)
    return (found for found in copies.values() if found.files)


def _add(files: dict[str, str], frame: str, tree: Tree, name: str) -> None:
    if frame in files:
        first = files[frame].removeprefix(tree.root)
        raise DatasetError(f"{tree.path}: frame {frame} has two ground-truth files, {first} and {name}; remove one")
    files[frame] = tree.root + name


def _is_genuine(tree: Tree, found: Found) -> bool:
    if tree.file:
        beside = {name.partition("/")[0] for name in tree.source.names(found.root) or ()}
    else:
        with file_errors(found.root):
            beside = set(os.listdir(found.root))
    return found.dataset.recognises(found.files, beside)


def _generic(tree: Tree, threads: int) -> Found:
    names = tree.names or []
    pictures = set() if tree.single else tree.pictures(names, threads)
    names = without(names, pictures)
    if not names:
        raise _nothing(tree, "flow files (.flo, 16-bit RGB .png, .pfm, .npy, .npz, .flo5)", len(pictures))
    # An archive of a folder has that folder's name before every member, so before the first and the last.
    top = names[0][: names[0].find("/") + 1] if tree.file and not tree.root else ""
    top = top if names[-1].startswith(top) else ""
    files: dict[str, str] = {}
    for name in names:
        _add(files, stem(name).removeprefix(top), tree, name)
    notes = [f"ground truth ignored as pictures or masks: {some(sorted(pictures), 3)}"] if pictures else []
    return Found(Generic, tree.root, files, {}, notes)


def _nothing(tree: Tree, sought: str, pictures: int = 0) -> DatasetError:
    message = f"{tree.path}: no ground truth here; looked for {sought} in it and in every folder below"
    if pictures:
        message += f", and found only {count(pictures, 'picture')}"
    own = "/".join(tree.context.split("/")[-3:])
    if any(re.search(r"(^|/)(test|testing|eval-data|hd1k_challenge)/", path) for path in (own, *tree.by_folder)):
        message += "; a test split has no public ground truth, so only its server can score it (see flowscore pack)"
    return DatasetError(message)
