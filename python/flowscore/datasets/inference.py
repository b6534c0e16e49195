"""Working out patterns from listings. What is found here is only ever proposed."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from flowscore.datasets.layout import Found, by_pattern
from flowscore.errors import FlowscoreError
from flowscore.files.tree import Tree, extension, stem
from flowscore.patterns import Fields, Pattern, escaped, is_number

_TOKEN = re.compile(r"\{\w+\}|\{\{|\}\}|[0-9]+|[^\W\d_]+|.", re.DOTALL)
# A folder that says what its files are, as opposed to which scene they are of.
_KIND = re.compile(r"flow|(?<![a-z])gt|truth|^(train|val|test|data|label|forward|fwd?$)", re.IGNORECASE)
_MOST_NAMES, _MOST_PLACES, _TRIED_FIRST = 64, 7, 8


def layouts(tree: Tree, generic: Found, threads: int, lone_scene: bool = True) -> Iterator[Found]:
    """The frames of a generic tree under each `gt_pattern` that fits its commonest kind of path, the plainest first."""
    names = [member.removeprefix(generic.root) for member in generic.files.values()]
    depth = Counter(name.count("/") for name in names).most_common(1)[0][0]
    names = [name for name in names if name.count("/") == depth]
    ending = f".{extension(names[0])}" * (len(set(map(extension, names))) == 1)
    *levels, files = zip(*(escaped(stem(name)).split("/") for name in names), strict=True)
    folders, named = _folder_pieces(levels, lone_scene)
    for field, values in named.items():
        is_in_names = all(map(str.__contains__, files, values, strict=True))
        if is_in_names and len(set(values)) > 1 and not is_number("".join(values)):
            files = tuple(file.replace(value, field, 1) for file, value in zip(files, values, strict=True))
    for name in _name_patterns(files, bool(named)):
        with suppress(FlowscoreError):
            yield by_pattern(tree, generic.dataset, "/".join([*folders, name]) + ending, threads)


def _folder_pieces(levels: list[tuple[str, ...]], lone_scene: bool) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """Each level's text or field, and each field's values. With `lone_scene`, a level that does not vary may be one."""
    varying = [place for place, values in enumerate(levels) if len(set(values)) > 1]
    fields = (
        varying or [place for place, values in enumerate(levels) if lone_scene and not _KIND.search(values[0])][-1:]
    )
    named: dict[tuple[str, ...], str] = {}
    for place in fields:
        named.setdefault(levels[place], f"{{part{len(named)}}}" if named else "{scene}")
    pieces = [named[values] if place in fields else values[0] for place, values in enumerate(levels)]
    return pieces, {field: values for values, field in named.items()}


def _name_patterns(names: Sequence[str], has_scene: bool) -> Iterator[str]:
    """What all names start and end with is text, and the rest the frame: whole, and then split where it can be."""
    tokens = [_TOKEN.findall(name) for name in dict.fromkeys(names)]
    if len(tokens) == 1:
        numbers = [place for place, token in enumerate(tokens[0]) if is_number(token)]
        if len(names) > 1:
            yield names[0]
        if numbers:
            yield "".join([*tokens[0][: numbers[0]], "{frame}", *tokens[0][numbers[-1] + 1 :]])
        elif len(names) == 1:
            yield "{frame}"
        return
    room = min(map(len, tokens)) - 1
    start = min(room, _shared(tokens))
    end = min(room - start, _shared([one[::-1] for one in tokens]))
    middles = [one[start : len(one) - end] for one in tokens]
    splits = ["{frame}"]
    if all(len(one) >= 3 and is_number(one[-1]) and one[-2] == middles[0][-2] for one in middles):
        steps = {int(one[2]) - int(one[0]) if len(one) == 3 and is_number(one[0]) else 0 for one in middles}
        if len(steps) == 1 and min(steps) > 0:
            splits.append(f"{{frame}}{middles[0][1]}{{frame+{min(steps)}}}")
        else:
            splits.append(f"{{{'part' if has_scene else 'scene'}}}{middles[0][-2]}{{frame}}")
    for middle in splits:
        yield "".join([*tokens[0][:start], middle, *tokens[0][len(tokens[0]) - end :]])


def _shared(lists: list[list[str]]) -> int:
    """With how many equal items they all start."""
    return sum(
        1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(min(lists), max(lists), strict=False))
    )


def fitting(frames: Sequence[Fields], names: Sequence[str], whole: bool = True) -> dict[Pattern, list[str]]:
    """The patterns under which each frame has one of `names`, or without `whole` at least one has, with those names."""
    listed, texts = set(names), dict[str, None]()
    for fields in (frames[-1],) if whole else (frames[-1], frames[0], frames[len(frames) // 2]):
        digits = fields.get("frame", "").lstrip("0")
        near = [name for name in names if digits in name or not (whole or re.search("[0-9][^/]*$", stem(name)))]
        near.sort(key=lambda name: -sum(one in name for one in fields.values()))
        texts |= dict.fromkeys(text for name in near[:_MOST_NAMES] for text in _readings(name, fields))

    @cache
    def projected(names: tuple[str, ...]) -> tuple[list[tuple[str, ...]], dict[tuple[str, ...], Fields]]:
        """Most candidates lack a field, and so give many frames one name."""
        keys = [tuple(map(fields.__getitem__, names)) for fields in frames]
        return keys, dict(zip(keys, frames, strict=True))

    found = {}
    for text in texts:
        with suppress(FlowscoreError, ValueError):
            pattern, ending = Pattern(text), text[len(Pattern(text).stem) :]
            tried = frames[:: len(frames) // _TRIED_FIRST + 1]
            if not whole or all(pattern.fill(fields) + ending in listed for fields in tried):
                keys, distinct = projected(pattern.names)
                named = {key: file for key, one in distinct.items() if (file := pattern.fill(one) + ending) in listed}
                files = list(filter(None, map(named.get, keys))) if named else []
                if len(files) >= (len(frames) if whole else 1):
                    found[pattern] = files
    return found


def _word(text: str) -> str:
    """Finds `text` where it is no part of a longer word or number."""
    before, after = ("[0-9]" if mark.isdigit() else r"[^\W\d_]" for mark in (text[0], text[-1]))
    return f"(?<!{before}){re.escape(text)}(?!{after})"


def _readings(name: str, fields: Fields) -> Iterator[str]:
    """Every pattern that gives `name` for `fields`, those with the most fields first."""
    body = name.rpartition(".")[0]
    places: dict[tuple[int, int], list[str]] = {}
    for field, value in fields.items():
        for match in re.finditer("[0-9]+" if is_number(value) else _word(value), body) if value else ():
            text, options = match[0], []
            if text == value:
                options = [f"{{{field}}}"]
            elif is_number(value) and int(text) - int(value) in ((0, 1) if field == "frame" else (0,)):
                step, widths = "+1" * (int(text) > int(value)), dict.fromkeys((f"0{len(text)}", ""))
                plain = [f"{{{field}{step}}}"] * (len(text) == len(value))
                options = plain + [f"{{{field}{step}:{width}d}}" for width in widths]
            if options:
                places.setdefault(match.span(), []).extend(options)
    spans = sorted(places)[-_MOST_PLACES:]
    for choice in itertools.product(*([*places[span], ""] for span in spans)):
        text, done = "", 0
        for (start, end), piece in zip(spans, choice, strict=True):
            if piece and start >= done:
                text, done = text + escaped(name[done:start]) + piece, end
        yield text + escaped(name[done:])
