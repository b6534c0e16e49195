"""Checking uploads against the rules of the benchmarks' servers, which alone can score the test splits."""

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flowscore import _native, datasets
from flowscore._util.text import count, natural, some
from flowscore.datasets import Dataset
from flowscore.datasets.base import Submission
from flowscore.datasets.naming import Namer
from flowscore.errors import FlowscoreError, InputError, MissingExtraError
from flowscore.files.tree import Tree, extension, grouped, stem
from flowscore.options import Path, documented, thread_count
from flowscore.settings import Decoding


class Problems(list[str]):
    """What `check` found, one line each."""

    density: float | None = None
    """The percentage of the pixels that have a value, over the files that could be read."""


class _Checked(NamedTuple):
    faults: list[str]
    known: int = 0
    pixels: int = 0


@documented
def check(pred: Path, dataset: str, *, threads: int | None = None) -> Problems:
    """Tests a folder or a zip against the rules of a benchmark's server, and returns every problem, one line each."""
    benchmark, rules = datasets.server(dataset)
    tree = Tree(pred, spool=True)
    if tree.single:
        raise InputError(f"{tree.path}: a submission is a folder or a zip archive, not one file")
    problems = [
        f"{name} is an archive inside the submission; unpack it" for name in tree.other_names if stem(name) != name
    ]
    if tree.file and not zipfile.is_zipfile(tree.file):
        problems.append(
            "this is a tar archive, but "
            + ("the benchmark's program takes a folder" if rules.bundler else "the server takes a zip")
        )
    placed, layout = _check_by_count(tree, rules) if rules.exact else _check_layout(tree, benchmark, rules)
    names = list(placed)

    def checked(index: int, source: _native.Source) -> _Checked:
        return _check_file(tree, source, benchmark, rules, names[index], placed[names[index]])

    files = tree.source.each([tree.root + name for name in names], checked, thread_count(threads), None)
    faults = ((cause, name) for name, file in zip(placed, files, strict=True) for cause in file.faults)
    found = Problems([*problems, *layout, *_grouped(faults)])
    if pixels := sum(file.pixels for file in files):
        found.density = 100 * sum(file.known for file in files) / pixels
    return found


def _check_layout(tree: Tree, dataset: Dataset, rules: Submission) -> tuple[dict[str, str], list[str]]:
    """Returns the frame of each file that stands for one, and what is wrong with the names."""
    known, namer = {*rules.ids, *rules.optional}, Namer(dataset, (), ())
    wanted = {rules.path.format(part=part, id=frame): frame for part in rules.parts for frame in sorted(known)}
    proper: dict[str, str] = {}
    misplaced, faults, frames = {}, [], {}
    for name in tree.names or []:
        _, part, frame = namer.guess("", name) or ("", "", "")
        path = rules.path.format(part=part, id=frame) if frame in known else None
        frames[name] = frame
        respelled = (
            path
            and rules.by_order
            and (os.path.dirname(name), extension(name)) == (os.path.dirname(path), extension(path))
        )
        if path in wanted and (name == path or respelled):
            if path in proper:
                faults.append(("more than one file for a frame", name))
            proper[path] = name
        elif path:
            misplaced[name] = path
        elif frame and (numbering := dataset.misnumbered(frame)):
            faults.append((f"not a test frame, so the frames may be numbered one off ({numbering})", name))
    misplaced = {name: path for name, path in misplaced.items() if path not in proper}
    if rules.by_order:
        faults += _check_order(tree, {os.path.dirname(path) for path in wanted}, proper, misplaced)
    problems = _grouped(faults)
    if misplaced:
        name, path = min(misplaced.items())
        where = f"in {os.path.dirname(path).lstrip('/')}/" if "/" in path else "at the root"
        where = where if path in wanted else f"under {' or '.join(f'{part}/' for part in rules.parts)}"
        example = f"{name} belongs {where}" + (f", as {path}" if path in wanted else "")
        problems.append(f"{count(len(misplaced), 'file')} with the wrong place or name: {example}")
    found = {*proper, *misplaced.values()}
    if missing := [path for path, frame in wanted.items() if path not in found and frame not in rules.optional]:
        problems.append(
            f"{len(missing)} of {count(len(rules.ids) * len(rules.parts), 'file')} missing: {some(missing, 10)}"
        )
    return {name: frames[name] for name in (*proper.values(), *misplaced)}, problems


def _check_by_count(tree: Tree, rules: Submission) -> tuple[dict[str, str], list[str]]:
    """The same for a server that wants only its scenes' folders, and pairs their files in alphabetical order."""
    ending, wanted = f".{extension(rules.path)}", grouped(rules.ids)
    everything = grouped(tree.source.names(tree.root, hidden=True) or () if tree.file else _walked(tree.root))
    placed, faults = dict[str, str](), []
    for scene, frames in wanted.items():
        names = sorted(name for name in everything.get(scene, ()) if name.endswith(ending))
        placed |= {scene + name: scene + frames[0] for name in names if not name.startswith(".")}
        if len(names) != len(frames):
            faults.append((f"{count(len(names), 'file')}, but the server wants {len(frames)}", scene))
        elif names != sorted(names, key=natural):
            faults.append(
                ("the server would take the files in alphabetical order, which is not theirs; pad the numbers", scene)
            )
    for folder, names in everything.items():
        others = (folder + name for name in names if folder + name not in placed)
        faults += [
            (f"the server takes nothing but {ending} files in {some(wanted, 1)} folders at the root", name)
            for name in others
        ]
    return placed, _grouped(faults)


def _walked(root: str) -> list[str]:
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names)
    return [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]


def _check_order(
    tree: Tree, scenes: Iterable[str], proper: Mapping[str, str], misplaced: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """For a program that takes all `.flo` files of a scene, hidden ones too, in the order of their names."""
    meant = {name: path for path, name in proper.items()}
    for scene in sorted(scenes):
        names = sorted(f"{scene}/{name}" for name in tree.all_names_in(scene) if extension(name) == "flo")
        for name in names:
            if name not in meant and name not in misplaced:
                yield "not a frame, and the bundler counts every .flo in a scene", name
        if (frames := [name for name in names if name in meant]) != sorted(frames, key=meant.__getitem__):
            yield "the bundler would take the files in alphabetical order, which is not theirs; pad the numbers", scene


def _check_file(
    tree: Tree, source: _native.Source, dataset: Dataset, rules: Submission, name: str, frame: str
) -> _Checked:
    try:
        facts = source.describe(tree.root + name, Decoding("upload", dataset.encoding, "pred_encoding", "none"), 1)
    except MissingExtraError:
        raise
    except FlowscoreError as error:
        return _Checked([str(error).removeprefix(f"{tree.place(name)}: ")])
    wanted = extension(rules.path)
    wrong = [] if facts.format == wanted else [f"the content is {facts.format}, but the server takes {wanted}"]
    faults = frame_faults(frame, (facts.width, facts.height), facts.known, rules.fills and facts.format == "png", rules)
    return _Checked([*wrong, *faults], facts.known, facts.width * facts.height)


def frame_faults(frame: str, size: tuple[int, int], known: int, flagged: bool, rules: Submission) -> Iterator[str]:
    """What a server has against one frame. It fills the pixels that are `flagged` as invalid, if others are `known`."""
    if size not in (sizes := rules.sizes(frame)):
        listed = ", ".join("{}x{}".format(*one) for one in sizes)
        yield "the size is {}x{}, but the benchmark has only {} there".format(*size, listed)
    if flagged and not known:
        yield "no pixel is valid, so the server would score zero flow"
    elif not flagged and known < size[0] * size[1]:
        yield "some pixels are NaN, infinite or unknown"


def _grouped(faults: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each cause, with the names that have it."""
    names: dict[str, list[str]] = {}
    for cause, name in faults:
        names.setdefault(cause, []).append(name)
    return [f"{some(some_names, 10)}: {cause}" for cause, some_names in names.items()]
