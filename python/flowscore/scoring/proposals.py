"""When pairing fails: options under which every frame was seen to have a prediction. None is applied unasked."""

import re
from collections.abc import Iterator
from contextlib import suppress

from flowscore._util.text import argument
from flowscore.datasets.inference import fitting, layouts
from flowscore.datasets.layout import Found
from flowscore.datasets.naming import Namer
from flowscore.errors import FlowscoreError
from flowscore.patterns import Pattern, is_number
from flowscore.scoring.pairing import Listing, pair
from flowscore.scoring.truth import Truth

MOST = 3


def advice(truth: Truth, listing: Listing, threads: int) -> str:
    """The end of an error's message; nothing if no pattern fits."""
    for found, ids in _layouts(truth, any("/" in name for name in listing.names), threads):
        first = {} if found is truth.found or not found.pattern else {"gt_pattern": found.pattern.text}
        example = found.files[ids[0]].removeprefix(found.root)
        if patterns := dict(_patterns(truth, found, ids, listing)):
            offers = [
                f"{argument(**first, pattern=text)} (which pairs {example} with {name})"
                for text, name in patterns.items()
            ]
            return f"; every frame has one under {', or under '.join(offers[:MOST])}"
    return ""


def _layouts(truth: Truth, in_folders: bool, threads: int) -> Iterator[tuple[Found, list[str]]]:
    """Another `gt_pattern` changes the ids and the fields, so it is tried only where no option refers to those."""
    found, settings = truth.found, truth.settings
    if found.laid_out:
        yield found, truth.ids
    if found.laid_out and not (found.pattern or settings.frames or settings.masks or settings.regions):
        yield from (
            (one, sorted(one.files))
            for one in layouts(truth.tree, found, threads, in_folders)
            if len(one.files) == len(found.files)
        )


def _patterns(truth: Truth, found: Found, ids: list[str], listing: Listing) -> Iterator[tuple[str, str]]:
    """Each with the name that it gives the first frame."""
    non_flow = listing.non_flow(listing.names)
    fits = fitting(list(map(found.fields_of, ids)), [name for name in listing.names if name not in non_flow])
    fits = {one: names for one, names in fits.items() if len(set(names)) == len(ids) and _is_sound(one, found, ids[0])}
    # A number that is spelt as in the ground truth is better evidence than one that only has its value.
    fits = {one: names for one, names in fits.items() if ":" not in one.stem} or fits
    seen: list[list[str]] = []
    for pattern, names in fits.items():
        # Where the same files fit the frames in two ways, the names do not tell which is meant.
        if names in seen or any(other != names and not set(names).isdisjoint(other) for other in fits.values()):
            continue
        seen.append(names)
        start = pattern.stem.rfind("/", 0, pattern.stem.find("{")) + 1
        for text in dict.fromkeys((pattern.stem[start:], pattern.text[start:], pattern.stem, pattern.text)):
            if _pairs(truth, found, dict(zip(ids, names, strict=True)), listing, text):
                yield text, names[0]
                break


def _is_sound(pattern: Pattern, found: Found, frame: str) -> bool:
    """Whether nothing speaks for predictions of other frames: another scene, sequence number, or direction."""
    fields = found.fields_of(frame)
    if "frame" in fields and not re.match(r"[^+]*\{frame[:}]", pattern.stem):
        return False
    if fields.get("scene") and "scene" not in pattern.names:
        return False
    ours = set() if found.dataset.is_benchmark or not found.pattern else _numbers(found.pattern.stem.rpartition("/")[2])
    *folders, file = pattern.stem.split("/")
    if _numbers(file) and not ours <= _numbers(file):
        return False
    # A field that has only one value may have been found in the wrong place, if there is any other place for it.
    doubtful = {field for part in (*folders, file) if _numbers(part) - ours for field in Pattern(part).names}
    doubtful |= {"frame"} if _numbers(file) - ours else set()
    for field in (field for field in pattern.names if is_number(fields[field])):
        places = [part for part in (*folders, file) for _ in re.findall(f"{{{field}[:+}}]", part)]
        if places != [file if field == "frame" or not folders else f"{{{field}}}"]:
            doubtful.add(field)
    return not doubtful or all(len(values) > 1 for field, values in found.values().items() if field in doubtful)


def _numbers(pattern: str) -> set[int]:
    return set(map(int, re.findall("[0-9]+", re.sub(r"\{[^}]*\}", " ", pattern))))


def _pairs(truth: Truth, found: Found, meant: dict[str, str], listing: Listing, pattern: str) -> bool:
    with suppress(FlowscoreError):
        namer = Namer(found.dataset, found.files, list(meant), pattern, truth.namer.part, found)
        parts = pair(listing, namer, meant, bool(truth.settings.pred_array)).parts.values()
        return meant in parts and all(len(part) == len(meant) for part in parts)
    return False
