"""Which dataset a tree of ground truth is, and which file holds each frame."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from flowscore import datasets
from flowscore._util.text import argument, some
from flowscore.datasets import Dataset
from flowscore.datasets.base import GENERIC, Clues, Verdict
from flowscore.datasets.beside import Beside
from flowscore.datasets.description import described
from flowscore.datasets.layout import Found, by_pattern, copies, every_file, flow_folder, nothing
from flowscore.errors import DatasetError, FlowscoreError, NotFoundError, file_errors
from flowscore.files.tree import Tree, is_flow_name
from flowscore.options import Path
from flowscore.patterns import parse
from flowscore.settings import Decoding, Settings

_NOC = re.compile(r"(?<![a-z])noc(?![a-z])[^/]*/$", re.IGNORECASE)


def detect(tree: Tree, settings: Settings, threads: int) -> tuple[Found, Settings]:
    """Finds the dataset that `settings` name in `tree`, or whichever one is there, and resolves them for it."""
    settings, dataset = described(settings, tree)
    is_settled = settings.dataset_object is not None
    if not dataset and not settings.gt_pattern:
        dataset, found = _unnamed(tree, settings, threads)
    else:
        dataset, found = dataset or datasets.get(GENERIC), None
    dataset = dataset if is_settled else dataset.of_split(settings.split)
    settings = settings.over(dataset.options)
    if pattern := settings.gt_pattern or (not dataset.is_benchmark and dataset.gt_pattern):
        found = by_pattern(tree, dataset, str(pattern), threads, split_is_stated=bool(settings.split))
    elif found:
        found = found._replace(dataset=dataset)
    elif dataset.is_benchmark:
        found = _only(tree, _named(tree, dataset, threads))
    else:
        found = every_file(tree, dataset, threads, bool(settings.gt_array))
    return found, found.dataset.resolve(settings)


def _only(tree: Tree, found: list[Found]) -> Found:
    if len({one.root for one in found}) > 1:
        places = some(sorted({f"{one.dataset.title} in {one.root or 'its root'}" for one in found}))
        raise DatasetError(f"{tree.path}: this holds several datasets ({places}); point `gt` at one of them")
    if len(found) > 1:
        options = " or ".join(argument(dataset=one.dataset.name) for one in found)
        raise DatasetError(
            f"{tree.path}: the tree does not tell {' from '.join(one.dataset.title for one in found)}; pass {options}"
        )
    return found[0]


def _unnamed(tree: Tree, settings: Settings, threads: int) -> tuple[Dataset, Found | None]:
    """The dataset, and its files unless it is one of the shipped descriptions. A split speaks for one that has it."""
    known = [] if tree.single else datasets.benchmarks()
    found = _recognised(tree, [one for dataset in known for one in copies(tree, dataset)], settings.split, False)
    if not found and (shipped := _given_away(tree)):
        return datasets.get(shipped), None
    if not found:
        generic = every_file(tree, datasets.get(GENERIC), threads, bool(settings.gt_array))
        renamed = [one for dataset in known for one in _renamed(tree, dataset, generic)]
        whole = [one for one in renamed if len(one.files) == len(generic.files)]
        found = _recognised(tree, whole, settings.split, True) or [generic]
    return _only(tree, found).dataset, found[0]


def _given_away(tree: Tree) -> str | None:
    """The shipped description whose paths the first files of some folder have."""
    first = {} if tree.single else tree.by_folder
    paths = "\n".join(f"/{tree.context}{folder}{name}" for folder, names in first.items() for name in names[:5])
    fitting = [name for name, clue in datasets.DESCRIBED.items() if paths and re.search(clue, paths, re.MULTILINE)]
    if len(fitting) > 1:
        raise DatasetError(f"{tree.path}: this holds several datasets ({some(fitting)}); point `gt` at one of them")
    return next(iter(fitting), None)


def _recognised(tree: Tree, candidates: list[Found], split: str | None, renamed: bool) -> list[Found]:
    verdicts = [(one, _verdict(tree, one, renamed)) for one in candidates]
    doubtful = [one for one, verdict in verdicts if verdict == "maybe"]
    sure = [one for one, verdict in verdicts if verdict == "yes"]
    sure = sure or [
        one for one in doubtful if split in one.dataset.splits and (split != "train" or one.dataset.split != split)
    ]
    if doubtful and not sure:
        titles, options = (" or ".join(dict.fromkeys(words)) for words in zip(*map(_names_of, doubtful), strict=True))
        raise DatasetError(
            f"{tree.path}: files such as {min(doubtful[0].files.values()).removeprefix(tree.root)} are named as in "
            f"{titles}, but may be other data; pass {options} to score them as that, or `dataset='generic'`"
        )
    return sure


def _names_of(found: Found) -> tuple[str, str]:
    return found.dataset.title, argument(dataset=found.dataset.name)


def _named(tree: Tree, dataset: Dataset, threads: int) -> list[Found]:
    found = list(copies(tree, dataset))
    if not found and dataset.noc and _NOC.search(tree.root):
        raise DatasetError(
            f"{tree.path}: flow_noc lacks the occluded pixels, so it cannot give {dataset.title}'s figures; point "
            "`gt` at flow_occ, and the flow_noc beside it is scored too, or leave out `dataset`"
        )
    if not found:
        with suppress(DatasetError):
            found = list(_renamed(tree, dataset, every_file(tree, dataset, threads)))
    if not found and tree.single:
        return [every_file(tree, dataset, 1)]
    if not found:
        raise nothing(tree, f"{dataset.title}'s {dataset.layout or dataset.gt_patterns[0].text}")
    if likely := [one for one in found if _verdict(tree, one, False) != "no"]:
        return [one for one in likely if len(likely) == 1 or _verdict(tree, one, False) == "yes"] or likely
    found[0].notes.append(f"the ground truth does not look like {dataset.title}, but is scored as it")
    return found


def _renamed(tree: Tree, dataset: Dataset, generic: Found) -> Iterator[Found]:
    """Takes the folder that holds all the flow for the dataset's flow folder, whatever it is called."""
    (name, depth), (*folders, file) = flow_folder(dataset), next(iter(generic.files.values())).split("/")
    if name and re.match(parse(posixpath.basename(dataset.gt_patterns[-1].stem)).regex(), file):
        folder = "".join(f"{part}/" for part in folders[: len(folders) - depth])
        if not _NOC.search(folder) and all(member.startswith(folder) for member in generic.files.values()):
            above, slash, _ = folder[:-1].rpartition("/")
            yield from copies(tree, dataset, (folder, f"{above}{slash}{name}/"))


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
            tuple(posixpath.join(one, "") for one in found.flow_folders()) if found.dataset.is_benchmark else found.root
        )
        for name in broken:
            if (tree.root + name).startswith(folders):
                cause = "this link leads nowhere, so frames may be missing; mount or unpack what it names, or remove it"
                raise NotFoundError(f"{tree.place(name)}: {cause}", tree.place(name))


def mask_patterns(dataset: Dataset, settings: Settings) -> dict[str, bool]:
    """Those of every file that scoring may read besides the flow, each with whether it was given as an option."""
    own = filter(None, (dataset.noc, dataset.invalid_on_request, *dataset.regions.values()))
    return dict.fromkeys(own, False) | dict.fromkeys((*settings.masks.values(), *dict(settings.regions).values()), True)


def truth_folders(tree: Tree, found: Found, settings: Settings) -> set[str]:
    """The folders of the flow and the masks, also those that are missing."""
    if tree.single and not found.pattern:
        return set() if tree.file else _folders_around(tree)
    beside, folders = Beside(tree, found), set() if tree.file else found.flow_folders()
    for pattern, given in mask_patterns(found.dataset, settings).items():
        with suppress(KeyError, ValueError):
            folders |= beside.folders(parse(pattern), map(found.fields_of, found.files), given)
    return folders


def truth_folders_at(path: Path | None, settings: Settings | None = None) -> set[str]:
    """`truth_folders` for a command that does not score."""
    if path is None or not (os.path.isdir(path) or is_flow_name(os.fspath(path))):
        return set()
    with suppress(FlowscoreError):
        tree = Tree(path, spool=False)
        return truth_folders(tree, *detect(tree, settings or Settings(), 1))
    return set()


def _folders_around(tree: Tree) -> set[str]:
    """For one file: the `truth_folders` of any benchmark in whose flow folder it lies."""
    found = (
        one for dataset in datasets.benchmarks() if "/" in dataset.gt_patterns[0].text for one in copies(tree, dataset)
    )
    return {
        folder for one in found if _verdict(tree, one, False) != "no" for folder in truth_folders(tree, one, Settings())
    }
