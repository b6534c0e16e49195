"""Which benchmark a tree of ground truth is, and which file holds each frame."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flowscore import datasets
from flowscore._util.text import count, some
from flowscore.datasets import Dataset
from flowscore.datasets.base import Clues, Fields, Verdict
from flowscore.datasets.generic import Generic
from flowscore.errors import DatasetError, FlowscoreError, NotFoundError, file_errors
from flowscore.files.tree import FORMATS, Tree, is_flow_name, stem
from flowscore.options import Path
from flowscore.settings import Decoding

_NOC = re.compile(r"(?<![a-z])noc(?![a-z])[^/]*/$", re.IGNORECASE)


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

    def flow_folders(self) -> set[str]:
        """The folders in which, or below which, any new flow file could become ground truth."""
        folders = {member.rpartition("/")[0] for member in self.files.values()}
        if self.dataset is Generic:
            return {posixpath.commonpath(folders), *folders}
        tops = {self.root + folder[len(self.root) :].partition("/")[0] for folder in folders}
        return ({self.root} if self.dataset.scenes_in_root else tops) | folders


def detect(tree: Tree, name: str | None, threads: int, split: str | None = None) -> Found:
    """Finds the dataset `name` in `tree`, or whichever one is there. A `split` speaks for a dataset that has it."""
    found = _named(tree, type(datasets.get(name)), threads) if name else _unnamed(tree, threads, split)
    if len({one.root for one in found}) > 1:
        places = some(sorted({f"{one.dataset.title} in {one.root or 'its root'}" for one in found}))
        raise DatasetError(f"{tree.path}: this holds several datasets ({places}); point --gt at one of them")
    if len(found) > 1:
        options = " or ".join(f"--dataset {one.dataset.name}" for one in found)
        raise DatasetError(
            f"{tree.path}: the tree does not tell {' from '.join(one.dataset.title for one in found)}; pass {options}"
        )
    return found[0]


def _unnamed(tree: Tree, threads: int, split: str | None) -> list[Found]:
    if tree.single:
        return [_generic(tree, threads)]
    copies = [one for dataset in datasets.benchmarks() for one in _copies(tree, dataset)]
    if found := _recognised(tree, copies, split, None):
        return found
    generic = _generic(tree, threads)
    copies = [one for dataset in datasets.benchmarks() for one in _renamed(tree, dataset, generic)]
    whole = [one for one in copies if len(one.files) == len(generic.files)]
    return _recognised(tree, whole, split, generic) or [generic]


def _recognised(tree: Tree, copies: list[Found], split: str | None, renamed: Found | None) -> list[Found]:
    verdicts = [(one, _verdict(tree, one, bool(renamed))) for one in copies]
    doubtful = [one for one, verdict in verdicts if verdict == "maybe"]
    sure = [one for one, verdict in verdicts if verdict == "yes"]
    sure = sure or [one for one in doubtful if len(one.dataset.splits) > 1 and split in one.dataset.splits]
    if doubtful and not sure:
        titles, options = (" or ".join(dict.fromkeys(words)) for words in zip(*map(_names_of, doubtful), strict=True))
        raise DatasetError(
            f"{tree.path}: files such as {min(doubtful[0].files.values()).removeprefix(tree.root)} are named as in "
            f"{titles}, but may be other data; pass {options} to score them as that, or --dataset generic"
        )
    return sure


def _names_of(found: Found) -> tuple[str, str]:
    return found.dataset.title, f"--dataset {found.dataset.name}"


def _named(tree: Tree, dataset: type[Dataset], threads: int) -> list[Found]:
    if dataset is Generic:
        return [_generic(tree, threads)]
    copies = list(_copies(tree, dataset))
    if not copies and dataset.noc and _NOC.search(tree.root):
        raise DatasetError(
            f"{tree.path}: flow_noc lacks the occluded pixels, so it cannot give {dataset.title}'s figures; point "
            "--gt at flow_occ, and the flow_noc beside it is scored too, or leave out --dataset"
        )
    if not copies:
        with suppress(DatasetError):
            copies = list(_renamed(tree, dataset, _generic(tree, threads)))
    if not copies and tree.single:
        return [_generic(tree, 1)._replace(dataset=dataset, laid_out=False)]
    if not copies:
        raise _nothing(tree, f"{dataset.title}'s {dataset.layout}")
    if likely := [one for one in copies if _verdict(tree, one, False) != "no"]:
        return [one for one in likely if len(likely) == 1 or _verdict(tree, one, False) == "yes"] or likely
    copies[0].notes.append(f"the ground truth does not look like {dataset.title}, but is scored as it")
    return copies


def _renamed(tree: Tree, dataset: type[Dataset], generic: Found) -> Iterator[Found]:
    """Takes the folder that holds all the flow for the dataset's flow folder, whatever it is called."""
    first = next(iter(generic.files.values()))
    if dataset.folder and re.fullmatch(dataset.file, stem(posixpath.basename(first))):
        folder = "".join(f"{part}/" for part in first.split("/")[: -1 - dataset.depth])
        if not _NOC.search(folder) and all(member.startswith(folder) for member in generic.files.values()):
            above, slash, _ = folder[:-1].rpartition("/")
            yield from _copies(
                tree, dataset, (folder, f"{above}{slash}{dataset.layout.split('/')[-2 - dataset.depth]}/")
            )


def _copies(tree: Tree, dataset: type[Dataset], renamed: tuple[str, str] = ("", "")) -> Iterator[Found]:
    """`renamed` holds a folder, and the path that it is to be seen as."""
    folder_pattern = re.compile(rf"(?<![^/]){dataset.folder}/$" if dataset.folder else "$")
    file_pattern, frame_id = re.compile(dataset.file, re.ASCII), dataset().frame_id
    copies: dict[str, Found] = {}
    for folder, names in tree.by_folder.items():
        deep_enough = tree.single or folder.count("/") >= dataset.depth
        path = tree.root + folder
        if not deep_enough or not path.startswith(renamed[0]):
            continue
        if where := folder_pattern.search(renamed[1] + path.removeprefix(renamed[0])):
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


def _verdict(tree: Tree, found: Found, renamed: bool) -> Verdict:
    def first() -> tuple[str, int, int] | None:
        with suppress(FlowscoreError):
            facts = tree.source.describe(min(found.files.values()), Decoding("truth", "kitti", valid="none"), 1)
            return facts.format, facts.width, facts.height
        return None

    if tree.file:
        beside = {name.partition("/")[0] for name in tree.source.names(found.root) or ()}
    else:
        with file_errors(found.root):
            beside = set(os.listdir(found.root))
    alone = len(found.files) == len(tree.names or ())
    return datasets.get(found.dataset.name).recognises(Clues(found.files, found.root, beside, alone, renamed, first))


def check_links(tree: Tree, found: Found) -> None:
    """Refuses a broken link where a folder of frames could be. One named as a flow file fails when it is read."""
    doubtful = [name for name in tree.other_names if not re.search(r"\.[A-Za-z][A-Za-z0-9]{1,3}$", name)]
    if broken := [name for name in doubtful if tree.source.is_broken_link(tree.root + name)]:
        folders = (
            (tree.root,) if found.dataset is Generic else tuple(posixpath.join(one, "") for one in found.flow_folders())
        )
        for name in broken:
            if (tree.root + name).startswith(folders):
                cause = "this link leads nowhere, so frames may be missing; mount or unpack what it names, or remove it"
                raise NotFoundError(f"{tree.place(name)}: {cause}", tree.place(name))


def truth_folders(tree: Tree, found: Found) -> set[str]:
    """The folders of the flow and the masks, also those that are missing. An archive has none."""
    if tree.file:
        return set()
    if tree.single and (found.dataset is Generic or not found.laid_out):
        return _folders_around(tree)
    dataset = found.dataset
    beside = filter(None, (dataset.noc, dataset.invalid, *(mask.path for mask in dataset.masks)))
    return found.flow_folders() | {found.root + path.partition("/")[0] for path in beside if not path.startswith("{")}


def truth_folders_at(path: Path | None, name: str | None = None) -> set[str]:
    """`truth_folders` for a command that does not score."""
    if path is None or not (os.path.isdir(path) or is_flow_name(os.fspath(path))):
        return set()
    with suppress(FlowscoreError):
        tree = Tree(path, spool=False)
        found = detect(tree, name, 1)
        return truth_folders(tree, found)
    return set()


def _folders_around(tree: Tree) -> set[str]:
    """For one file: the `truth_folders` of any benchmark in whose flow folder it lies."""
    copies = (one for dataset in datasets.benchmarks() if dataset.folder for one in _copies(tree, dataset))
    return {folder for one in copies if _verdict(tree, one, False) != "no" for folder in truth_folders(tree, one)}


def _generic(tree: Tree, threads: int) -> Found:
    names, non_flow = tree.flows(threads)
    if not names:
        raise _nothing(tree, f"flow files (.{', .'.join(FORMATS)})", len(non_flow))
    # An archive of a folder has that folder's name before every member, so before the first and the last.
    top = names[0][: names[0].find("/") + 1] if tree.file and not tree.root else ""
    top = top if names[-1].startswith(top) else ""
    files: dict[str, str] = {}
    for name in names:
        _add(files, stem(name).removeprefix(top), tree, name)
    notes = [f"ground truth ignored as pictures or masks: {some(sorted(non_flow), 3)}"] if non_flow else []
    return Found(Generic, tree.root, files, {}, notes)


def _nothing(tree: Tree, sought: str, non_flow: int = 0) -> DatasetError:
    message = f"{tree.path}: no ground truth here; looked for {sought} in it and in every folder below"
    if non_flow:
        message += f", and found only {count(non_flow, 'picture')}"
    own = "/".join(tree.context.split("/")[-3:])
    if any(re.search(r"(^|/)(test|testing|eval-data|hd1k_challenge)/", path) for path in (own, *tree.by_folder)):
        message += "; a test split has no public ground truth, so only its server can score it (see flowscore pack)"
    return DatasetError(message)
