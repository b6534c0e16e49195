"""The files that a dataset's patterns name in a tree."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from flowscore._util.text import count, some
from flowscore.datasets import Dataset
from flowscore.errors import DatasetError
from flowscore.files.tree import Tree, extension, of_one_kind, stem
from flowscore.patterns import FLOW, Fields, Pattern, parse, shape_of

ByRoot = dict[str, dict[str, re.Match[str]]]
"""For each folder that a pattern fits in: the names of the tree that it fits there, and how."""


class Found(NamedTuple):
    """One copy of a dataset in a tree."""

    dataset: Dataset
    root: str
    """The folder that the dataset's patterns start from, as a member of the tree's source."""
    files: dict[str, str]
    """For each frame id, the member with its flow."""
    fields: dict[str, Fields]
    """For each frame id, what `pattern` made of that member's name."""
    notes: list[str]
    pattern: Pattern | None = None
    """None where every flow file is a frame, and its path the id."""
    start: str = ""
    """The root of the tree that it was found in."""

    @property
    def laid_out(self) -> bool:
        """False for one file that is to be scored by a benchmark's rules, but is not named as one of its frames."""
        return bool(self.pattern or not self.dataset.is_benchmark)

    def fields_of(self, frame: str) -> Fields:
        if self.pattern:
            return self.fields[frame]
        scene, _, name = frame.rpartition("/")
        return {"scene": scene, "frame": name}

    @property
    def field_names(self) -> tuple[str, ...]:
        return self.pattern.names if self.pattern else ("scene", "frame")

    def values(self) -> dict[str, Collection[str]]:
        """What each field is in any frame."""
        every = list(map(self.fields_of, self.files))
        return {name: {fields[name] for fields in every} for name in self.field_names}

    def shapes(self) -> dict[str, str]:
        return {name: shape_of(values) for name, values in self.values().items()}

    def flow_folders(self) -> set[str]:
        """The folders in which, or below which, any new flow file could become ground truth."""
        folders = {member.rpartition("/")[0] for member in self.files.values()}
        if not self.dataset.is_benchmark:
            return folders if self.pattern else {posixpath.commonpath(folders), *folders}
        tops = {self.root + folder[len(self.root) :].partition("/")[0] for folder in folders}
        return ({self.root} if self.dataset.scenes_in_root else tops) | folders


def copies(tree: Tree, dataset: Dataset, renamed: tuple[str, str] = ("", "")) -> Iterator[Found]:
    """Of a built-in dataset, whose root may lie above the tree. `renamed` holds a folder, and the path to see it as."""
    found: dict[str, Found] = {}
    folders = [(one, _end_regex(parse(one.stem[: one.stem.rfind("/") + 1]).regex())) for one in dataset.gt_patterns]
    depth = flow_folder(dataset)[1]
    for folder, names in tree.by_folder.items():
        path = tree.root + folder
        if not (tree.single or folder.count("/") >= depth) or not path.startswith(renamed[0]):
            continue
        seen = renamed[1] + path.removeprefix(renamed[0])
        for pattern, regex in folders:
            if where := regex.search(seen):
                root, whole = seen[: where.start()], re.compile(_with_extension(pattern, greedy(pattern)))
                one = found.setdefault(root, Found(dataset, root, {}, {}, [], pattern, tree.root))
                for match in filter(None, map(whole.fullmatch, map(where[0].__add__, names))):
                    _add(one, tree, folder + match[0][len(where[0]) :], match)
                break
    return (one for one in found.values() if one.files)


def flow_folder(dataset: Dataset) -> tuple[str, int]:
    """The folder that holds all of a dataset's flow, if it has one, and how many levels of folders lie in it."""
    first, *others = dataset.gt_patterns[-1].stem.split("/")
    return (first, len(others) - 1) if others and "{" not in first else ("", 0)


def by_pattern(tree: Tree, dataset: Dataset, text: str, threads: int, split_is_stated: bool = True) -> Found:
    """The pattern starts at the tree's root; or else in the one folder where it fits, below it or around it."""
    pattern = parse(text)
    by_root = _matches(tree, pattern, "")
    if not by_root and not dataset.is_generic:
        by_root = _matches(tree, pattern, tree.root)
    if not by_root and tree.single:
        return every_file(tree, dataset, 1)
    if dataset.splits and not dataset.is_benchmark:
        dataset, by_root = _in_split(tree, dataset, by_root, split_is_stated)
    root = tree.root if tree.root in by_root else next(iter(by_root), "")
    if root not in by_root or (root != tree.root and len(by_root) > 1):
        # A scene may be several folders deep.
        root = tree.root + tree.sole_folder(tree.names)
        deep = re.compile(_with_extension(pattern, greedy(pattern) | {"scene": ".+"}))
        matches = {name: match for name in tree.names or () if (match := deep.fullmatch(tree.root + name, len(root)))}
        if not matches:
            raise _no_fit(tree, text, sorted(one.removeprefix(tree.root) for one in by_root))
        by_root = {root: matches}
    named = by_root.pop(root)
    non_flow = tree.non_flow(list(named), threads)
    found = Found(dataset, root, {}, {}, _ignored(non_flow), pattern, tree.root)
    for name in of_one_kind([name for name in named if name not in non_flow], False):
        _add(found, tree, name, named[name])
    if not found.files:
        raise nothing(tree, f"flow files like {text}", len(non_flow))
    if deeper := [name for names in by_root.values() for name in names]:
        found.notes.append(f"{count(len(deeper), 'file')} left out as deeper than gt_pattern says: {some(deeper, 3)}")
    return found


def _matches(tree: Tree, pattern: Pattern, above: str) -> ByRoot:
    """`above` is the part of the tree's root that a match may reach into."""
    regex, by_root = _end_regex(_with_extension(pattern, greedy(pattern))), ByRoot()
    for name in tree.names or ():
        if match := regex.search(above + name):
            by_root.setdefault(tree.root.removesuffix(above) + match.string[: match.start()], {})[name] = match
    return by_root


def _in_split(tree: Tree, dataset: Dataset, by_root: ByRoot, is_stated: bool) -> tuple[Dataset, ByRoot]:
    """Each split lies in a folder of its name. Of files in another folder, only the user can say the split."""
    splits = {root: dataset.splits.get(posixpath.basename(root.rstrip("/")), "") for root in by_root}
    found = [split for split in dict.fromkeys((dataset.split, *dataset.splits.values())) if split in splits.values()]
    if not found:
        return dataset if is_stated else dataset.of_split(""), by_root
    if is_stated and found[0] != dataset.split:
        raise DatasetError(f"{tree.path}: this holds no split {dataset.split} of {dataset.title}, only {some(found)}")
    return dataset.of_split(found[0]), {root: by_root[root] for root in by_root if splits[root] == found[0]}


def every_file(tree: Tree, dataset: Dataset, threads: int, by_array: bool = False) -> Found:
    names, non_flow = tree.flows(threads, by_array)
    if not names:
        raise nothing(tree, f"flow files (.{', .'.join(FLOW)})", len(non_flow))
    top = tree.sole_folder(names)
    found = Found(dataset, tree.root + top, {}, {}, _ignored(non_flow))
    for name in names:
        _put(found.files, stem(name).removeprefix(top), tree, name)
    if len(names) + len(non_flow) < len(tree.names or ()):
        kinds = sorted(set(map(extension, set(tree.names or ()) - non_flow)) - set(map(extension, names)))
        found.notes.append(
            f"the .{' and .'.join(kinds)} files of the ground truth were ignored; `gt_pattern` picks files"
        )
    return found


def _ignored(non_flow: Collection[str]) -> list[str]:
    return [f"ground truth ignored as pictures or masks: {some(sorted(non_flow), 3)}"] if non_flow else []


def greedy(pattern: Pattern) -> dict[str, str]:
    """So that in `{scene}_{frame}`, `alley_1_0001` is of the scene `alley_1`."""
    return {name: "[^/]+" for name in pattern.names if name != "frame" and f"{{{name}:" not in pattern.text}


def _with_extension(pattern: Pattern, shapes: dict[str, str]) -> str:
    return pattern.regex(shapes) + (rf"\.(?i:{pattern.extension})" if pattern.extension else r"\.[^./]+")


def _end_regex(source: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^/]){source}\Z")


def _add(found: Found, tree: Tree, name: str, match: re.Match[str]) -> None:
    assert found.pattern
    if (fields := found.pattern.read(match)) is not None:
        try:
            frame = found.dataset.frame_id(fields)
        except (KeyError, ValueError) as error:
            like = "; ".join(one.text for one in found.dataset.gt_patterns)
            cause = f"gt_pattern does not tell which frame of {found.dataset.title} this is; its own is {like}"
            raise DatasetError(f"{tree.place(name)}: {cause}") from error
        found.fields[frame] = fields
        _put(found.files, frame, tree, name)


def _put(files: dict[str, str], frame: str, tree: Tree, name: str) -> None:
    if frame in files:
        first, advice = files[frame].removeprefix(tree.root), "remove one, or tell them apart with `gt_pattern`"
        raise DatasetError(f"{tree.path}: frame {frame} has two ground-truth files, {first} and {name}; {advice}")
    files[frame] = tree.root + name


def _no_fit(tree: Tree, pattern: str, roots: list[str]) -> DatasetError:
    if roots:
        return DatasetError(
            f"{tree.path}: {pattern} fits in several folders ({some(roots, 3)}); start it with {{scene}}/"
        )
    if not tree.names:
        return nothing(tree, f"flow files like {pattern}")
    return DatasetError(f"{tree.path}: no file here is named like {pattern}; there are {some(tree.names, 3)}")


def nothing(tree: Tree, sought: str, non_flow: int = 0) -> DatasetError:
    message = f"{tree.path}: no ground truth here; looked for {sought} in it and in every folder below"
    if non_flow:
        message += f", and found only {count(non_flow, 'picture')}"
    own = "/".join(tree.context.split("/")[-3:])
    if any(re.search(r"(^|/)(test|testing|eval-data|hd1k_challenge)/", path) for path in (own, *tree.by_folder)):
        message += "; a test split has no public ground truth, so only its server can score it (see flowscore pack)"
    return DatasetError(message)
