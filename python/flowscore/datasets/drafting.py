"""A description for a tree that has none, and the masks of valid pixels that must not be passed over in it."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from flowscore import _native
from flowscore._util.text import argument
from flowscore.datasets import DATASETS
from flowscore.datasets.inference import fitting, layouts
from flowscore.datasets.layout import Found
from flowscore.errors import DatasetError, FlowscoreError
from flowscore.files.tree import Tree, extension, stem
from flowscore.patterns import IMAGES, MASKS, Pattern
from flowscore.settings import SCORING

_VALID = re.compile(r"(?<![a-z])(in|is)?valid(ity|s|_?masks?)?(?![a-z])", re.IGNORECASE)
_IMAGE = re.compile(r"rgb|im(age|g)|colou?r|left|cam|clean|final", re.IGNORECASE)
_NO_MASK = re.compile(r"depth|disp|seg|normal|viz|vis(?!ib)", re.IGNORECASE)
_FIELD = re.compile(r"\{[^}]*\}")


def check_no_masks_passed_over(tree: Tree, found: Found, threads: int) -> None:
    """Refuses to go on if files that are named as masks of valid pixels fit the frames."""
    flows = set(found.files.values())
    # A split may be called `valid` too, and then the flow's own path has that word.
    least = 1 + len(_VALID.findall(min(flows).removeprefix(found.root)))
    inside = (name for name in tree.names or () if "alid" in name.lower() and tree.root + name not in flows)
    inside = (name.removeprefix(found.root.removeprefix(tree.root)) for name in inside)
    names = [
        name
        for name in (*inside, *_in_next_folders(tree))
        if extension(name) in MASKS and len(_VALID.findall(name)) >= least
    ]
    if not names:
        return
    tried = (found, *(() if found.pattern else layouts(tree, found, threads)))
    if fits := [(len(set(files)), layout, one) for layout in tried for one, files in _kinds(layout, names).items()]:
        _, layout, pattern = max(fits, key=lambda fit: fit[0])
        given = {} if layout is found or not layout.pattern else {"gt_pattern": layout.pattern.text}
        given["invalid" if _is_of_invalid(pattern) else "valid"] = pattern.text
        raise DatasetError(
            f"{tree.path}: files like {pattern.text} seem to mark the pixels to score; pass {argument(**given)} to "
            "apply them, or `valid='none'` to score every known pixel"
        )


def _in_next_folders(tree: Tree) -> Iterator[str]:
    """The files in a folder like `valid` beside the tree, unless that is a split with flow of its own."""
    above = os.path.dirname(tree.root[:-1])
    with suppress(OSError, FlowscoreError):
        for folder in filter(_VALID.search, [] if tree.file else os.listdir(above)):
            if os.path.isdir(path := f"{above}/{folder}") and not Tree(path, spool=False).flows(1)[0]:
                yield from (f"../{folder}/{name}" for name in _native.list_folder(path, 1))


def _kinds(found: Found, names: Sequence[str]) -> dict[Pattern, list[str]]:
    """For each kind of file among `names`, the pattern that explains the most of them, and each frame's file."""
    fits = fitting(list(map(found.fields_of, found.files)), names, whole=False)
    taken, kinds = set[str](), {}
    for pattern in sorted(fits, key=lambda one: (-len(set(fits[one])), "+" in one.text)):
        # A file that serves several frames has no number of its own.
        if taken.isdisjoint(fits[pattern]) and (
            "frame" in pattern.names or not re.search("[0-9][^/]*$", _text(pattern))
        ):
            taken.update(fits[pattern])
            kinds[pattern] = fits[pattern]
    return kinds


def _text(pattern: Pattern) -> str:
    return _FIELD.sub(" ", pattern.stem)


def _is_of_invalid(pattern: Pattern) -> bool:
    return "invalid" in _text(pattern).lower()


def draft(tree: Tree, generic: Found, array: str | None, threads: int) -> str | None:
    """The text of a `flowscore.toml`. What the names leave open stands in comments."""
    *_, found = None, *layouts(tree, generic, threads)
    if not found or not found.pattern:
        return None
    flows, start = set(found.files.values()), found.root.removeprefix(tree.root)
    others = [
        name.removeprefix(start) for name in (*(tree.names or ()), *tree.other_names) if tree.root + name not in flows
    ]
    fits = _kinds(found, [name for name in others if extension(name) in (*MASKS, *IMAGES)])
    beside = [pattern for pattern, files in fits.items() if 2 * len(files) > len(flows)]
    masks = [one for one in beside if one.extension in MASKS and _VALID.search(_text(one))]
    pictures = [one for one in beside if one not in masks and one.extension in IMAGES]
    images = [one for one in pictures if one.extension != "png" or _IMAGE.search(_text(one))]
    name = re.sub(r"[^\w.+-]+", "-", stem(os.path.basename(os.path.abspath(tree.path)))).strip(".+-")[:60]
    lines = [f"name = {_quoted(name if name and name.lower() not in DATASETS else f'own-{name}')}"]
    lines.append(f"gt_pattern = {_quoted(found.pattern.text)}")
    lines += [f"gt_array = {_quoted(array)}"] if array else []
    kinds = {"invalid" if _is_of_invalid(one) else "valid": one for one in reversed(masks)}
    lines += [f"{key} = {_quoted(one.text)}" for key, one in kinds.items()]
    if pair := _image_pair(images):
        lines.append(f"images = [{', '.join(map(_quoted, pair))}]")
    regions = {
        _region_name(one): one
        for one in beside
        if one not in (*masks, *images) and one.extension in MASKS and not _NO_MASK.search(_text(one))
    }
    if regions:
        lines += ["# If these are masks, each may be a region, or valid, or invalid."]
        lines += [f"# regions.{name} = {_quoted(one.text)}" for name, one in regions.items()]
    return "\n".join(lines) + "\n"


def _image_pair(images: list[Pattern]) -> tuple[str, str] | None:
    """Two files for each frame, as in `_img1` and `_img2`, or else the next frame's."""
    texts = sorted(one.text for one in images if "{frame" in one.text and "{frame+" not in one.text)
    if len(texts) > 1 and re.sub("[0-9]|(?<=_)[ab]\\b", "", texts[0]) == re.sub("[0-9]|(?<=_)[ab]\\b", "", texts[1]):
        return texts[0], texts[1]
    return (texts[0], texts[0].replace("{frame", "{frame+1")) if texts else None


def _region_name(pattern: Pattern) -> str:
    name = "_".join(dict.fromkeys(re.findall("[A-Za-z]+", _text(pattern)))) or "mask"
    return f"{name}_mask" if name in SCORING else name


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
