"""Checking uploads against the rules of the benchmarks' servers, which alone can score the test splits."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial

from flowscore import datasets
from flowscore._naming import Namer
from flowscore._parallel import each
from flowscore._text import count, some
from flowscore._tree import Tree, extension, stem
from flowscore.datasets import Dataset
from flowscore.datasets.base import Submission
from flowscore.errors import FlowscoreError, InputError, MissingExtraError
from flowscore.options import Path, check_choice, thread_count

SERVERS = ("sintel", "kitti2012", "kitti2015", "middlebury", "spring")


def check(pred: Path, dataset: str, *, threads: int | None = None) -> list[str]:
    """Tests a folder or a zip against the rules of a benchmark's server, and returns every problem, one line each."""
    benchmark, rules = server(dataset)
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
    placed, layout = _check_layout(tree, benchmark, rules)
    cores = thread_count(threads)
    causes = zip(placed, each(partial(_check_file, tree, rules), placed, cores), strict=True)
    return [*problems, *layout, *_grouped((cause, name) for name, found in causes for cause in found)]


def server(name: str) -> tuple[Dataset, Submission]:
    check_choice("dataset", name, SERVERS)
    dataset = datasets.get(name)
    rules = dataset.submission()
    assert rules is not None
    return dataset, rules


def _check_layout(tree: Tree, dataset: Dataset, rules: Submission) -> tuple[list[str], list[str]]:
    """Returns the files that stand for a frame, and what is wrong with the names."""
    known, namer = {*rules.ids, *rules.optional}, Namer(dataset, (), ())
    wanted = {rules.path.format(part=part, id=frame): frame for part in rules.parts for frame in sorted(known)}
    proper: dict[str, str] = {}
    misplaced, faults = {}, []
    for name in tree.names or []:
        _, part, frame = namer.guess("", name) or ("", "", "")
        path = rules.path.format(part=part, id=frame) if frame in known else None
        # A bundler goes by the order of the files in a scene, so it takes any spelling of their names.
        respelled = (
            path
            and rules.bundler
            and dataset.passes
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
    if rules.bundler and dataset.passes:
        folders, used = {os.path.dirname(path) for path in wanted}, {*proper.values(), *misplaced}
        extras = [
            name
            for name in [*(tree.names or []), *tree.other_names]
            if os.path.dirname(name) in folders and name not in used
        ]
        faults += [("not a frame, and the bundler counts the files in a scene", name) for name in extras]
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
    return list(dict.fromkeys([*proper.values(), *misplaced])), problems


def _check_file(tree: Tree, rules: Submission, name: str) -> list[str]:
    try:
        facts = tree.source.describe(tree.root + name, "kitti", 1)
    except MissingExtraError:
        raise
    except FlowscoreError as error:
        return [str(error).removeprefix(f"{tree.place(name)}: ")]
    wanted = extension(rules.path)
    wrong = [] if facts.format == wanted else [f"the content is {facts.format}, but the server takes {wanted}"]
    has_holes = facts.known < facts.width * facts.height
    return [*wrong, *frame_faults(facts.width, facts.height, has_holes and facts.format != "png", rules)]


def frame_faults(width: int, height: int, holes: bool, rules: Submission) -> Iterator[str]:
    """What a server has against one frame. Pixels that a PNG flags as invalid are no `holes`."""
    if (width, height) not in rules.sizes:
        sizes = ", ".join("{}x{}".format(*size) for size in rules.sizes)
        yield f"the size is {width}x{height}, but the benchmark has only {sizes}"
    if holes:
        yield "some pixels are NaN, infinite or unknown"


def _grouped(faults: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each cause, with the names that have it."""
    names: dict[str, list[str]] = {}
    for cause, name in faults:
        names.setdefault(cause, []).append(name)
    return [f"{some(some_names, 10)}: {cause}" for cause, some_names in names.items()]
