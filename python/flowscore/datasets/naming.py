"""From a prediction's path to its frame. It takes no other name into account, so a stream needs no listing first."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import NamedTuple

from flowscore.datasets import Dataset
from flowscore.datasets.layout import Found, greedy
from flowscore.datasets.passes import NamedPass, named_pass
from flowscore.errors import OptionError, PairingError
from flowscore.files.tree import extension, stem
from flowscore.patterns import DIGITS, Fields, Pattern, is_number, parse

_ANY_WIDTH = {"scene": DIGITS, "frame": DIGITS}


class Predicted(NamedTuple):
    """What a file's name says that it predicts."""

    wrapper: str
    """The folders above the run's own layout, in which different runs differ."""
    part: str
    """The pass, or nothing."""
    frame: str


class Namer:
    def __init__(
        self,
        dataset: Dataset,
        known: Collection[str],
        ids: Sequence[str],
        pattern: str | None = None,
        part: str | None = None,
        found: Found | None = None,
    ) -> None:
        """`known` are the frames with ground truth, `ids` those that `{index}` counts, and `part` the only pass.

        Unless the dataset is a benchmark, only what was `found` of it tells how its frames are named.
        """
        self.dataset, self.known, self._ids, self.part = dataset, known, ids, part
        self._found, self._given = found, parse(pattern) if pattern else None
        shapes = self._checked_shapes(self._given) if self._given else {}
        patterns = [self._given] if self._given else map(parse, dataset.predictions)
        self._patterns = {re.compile(rf"/{one.regex(shapes)}\Z"): one for one in patterns}
        # The runs of a sweep repeat their names, and one thread pairs them all.
        self._frames: dict[tuple[str, ...], str | None] = {}
        self._has_passes = bool(dataset.passes or dataset.renderings)
        names = set(self._given.names if self._given else ())
        self._by_index = "index" in names and not ("frame" in names and self._identifies(names - {"index"}))
        """A name that has the frame's own number too goes by that."""
        self._index_restarts = self._by_index and "scene" in names and bool(self._scenes)

    def guess(self, context: str, name: str) -> Predicted | None:
        """What the file `name`, in the folder `context`, predicts. The frame may be one without ground truth."""
        if not self._patterns:
            return self._by_default_name(stem(name))
        match = self._match(context, name)
        if match is None or (frame := self._frame(match)) is None:
            return None
        wrapper = match.string[1 : match.start() + 1]
        if not self.dataset.is_benchmark and not self._by_index:
            return _longest_end(wrapper + frame, self.known)
        if not self._has_passes:
            return Predicted(self._scene(match)[0] if self._index_restarts else wrapper, "", frame)
        part, _, wrapper = named_pass(context, wrapper, match[0][1:].rpartition("/")[0])
        return None if part and self.part not in (None, part) else Predicted(wrapper, part or self.part or "", frame)

    def pass_of(self, context: str, name: str) -> NamedPass:
        """What the folders of a file say of its pass."""
        if not self._has_passes or not (match := self._match(context, name)):
            return NamedPass("", "", "")
        return named_pass(context, match.string[1 : match.start() + 1], match[0][1:].rpartition("/")[0])

    def for_run(self, path: str, context: str, names: Sequence[str]) -> Namer:
        """Beside `{scene}`, `{index}` starts again in each scene, unless the run fits only a running index."""
        if not self._index_restarts:
            return self
        running, fits_within, differs = copy(self), True, False
        running._index_restarts = False
        for match in filter(None, (self._match(context, name) for name in names)):
            if frames := self._scene(match)[1]:
                if (frame := running._frame(match)) not in frames:
                    return self
                fits_within &= int(self._fields(match)["index"]) < len(frames)
                differs |= frame != self._frame(match)
        if fits_within and differs:
            raise PairingError(
                f"{path}: {{index}} may count within each scene or through all of them; for the first, name the "
                "scenes with `frames`, and for the second, put * in the place of {scene} in `pattern`"
            )
        return self if fits_within else running

    def loose(self, text: str) -> tuple[str, str]:
        """The pass and the id of a frame that someone has named by a path, an id or a number; else `text` itself."""
        if not self._patterns:
            return "", (stem(text) != text and self._by_gt_pattern(stem(text).replace("\\", "/"))) or stem(text)
        folder, slash, name = self.dataset.first_image(text.replace("\\", "/").removesuffix(".ppm")).rpartition("/")
        if guess := self.guess(folder + slash, name):
            return guess.part if self.dataset.passes else "", guess.frame
        if self.part and (other := self.pass_of(folder + slash, name).name):
            raise PairingError(f"{text} is of the pass {other}, but sintel_pass is {self.part}")
        with suppress(KeyError, ValueError):
            return self.part or "", self.dataset.frame_id(self._spelt({"frame": folder + slash + name}))
        return self.part or "", text

    def misnumbered(self, frame: str) -> str | None:
        """For a frame without ground truth that lies just outside the range: how frames are numbered."""
        if frame.startswith("#"):
            return f"{{index}} runs from 0 to {len(self._ids) - 1}" if frame == f"#{len(self._ids)}" else None
        if frame.startswith("/"):
            frames = self._scenes.get(frame[1:])
            return f"{{index}} runs from 0 to {len(frames) - 1} in {frame[1:]}" if frames else None
        return self.dataset.misnumbered(frame)

    def _checked_shapes(self, pattern: Pattern) -> dict[str, str]:
        """What each field of a user's pattern may be. On a benchmark, `{frame}` is the whole name or its number."""
        if self.dataset.is_benchmark:
            own = [name for one in self.dataset.predictions for name in parse(one).names]
            pattern.check_fields("pattern", dict.fromkeys(("scene", "frame", "index", *own)))
            frame = "|".join([*(regex for regex, _ in self._whole_names), DIGITS])
            shapes = {"scene": "[^/]+?"} | ({"frame": frame} if "frame" in own else {})
            implied = [name for _, one in self._whole_names for name in one.names if "frame" in pattern.names]
            complete = self._identifies({*pattern.names, *implied})
        else:
            assert self._found
            pattern.check_fields("pattern", (*self._found.field_names, "index"))
            shapes, complete = self._found.shapes(), self._identifies(pattern.names)
        if not complete and "index" not in pattern.names:
            advice = "add {scene} or {frame}"
            raise OptionError(f"pattern {pattern.text!r} does not identify a frame of {self.dataset.title}; {advice}")
        return shapes | {"index": DIGITS}

    def _identifies(self, names: Collection[str]) -> bool:
        if self._found and not self.dataset.is_benchmark:
            last = "frame" if "frame" in self._found.field_names else self._found.field_names[-1]
            names = names if last in names or not self._found.pattern else ()
        with suppress(KeyError):
            return bool(names and self.dataset.frame_id(dict.fromkeys(names, "1")))
        return False

    @cached_property
    def _whole_names(self) -> list[tuple[str, Pattern]]:
        """The names that a benchmark's files may have, as regular expressions and as patterns."""
        names = {parse(one.rpartition("/")[2]) for one in self.dataset.predictions if "{frame" in one}
        return [(one.regex(_ANY_WIDTH, groups=False), one) for one in sorted(names, key=lambda one: -len(one.text))]

    @cached_property
    def _widths(self) -> dict[str, int]:
        """For each field whose values are numbers, how many digits the ground truth pads them to."""
        values = (
            {name: own for name, own in self._found.values().items() if is_number("".join(own))} if self._found else {}
        )
        widths = {name: min(map(len, own)) for name, own in values.items()}
        return {
            name: width
            for name, width in widths.items()
            if all(f"{int(one or 0):0{width}d}" == one for one in values[name])
        }

    def _spelt(self, fields: Fields) -> Fields:
        """A user's fields as the ground truth would have them."""
        if self._found and not self.dataset.is_benchmark:
            own = {name: fields[name] for name in self._found.field_names if name in fields}
            return own | {name: f"{int(own[name]):0{width}d}" for name, width in self._widths.items() if name in own}
        for _, whole in self._whole_names if not is_number(fields.get("frame", "0")) else ():
            if match := re.fullmatch(whole.regex(_ANY_WIDTH), fields["frame"]):
                return {**fields, **(whole.read(match) or {})}
        return fields

    @cached_property
    def _default_names(self) -> dict[str, str]:
        """Each frame by its id, and by the path of its ground truth."""
        assert self._found
        paths = {stem(member).removeprefix(self._found.root): frame for frame, member in self._found.files.items()}
        # The ground truth may have been given as a folder below the dataset's root.
        inner = {stem(member).removeprefix(self._found.start): frame for frame, member in self._found.files.items()}
        return inner | paths | {frame: frame for frame in self.known}

    def _by_default_name(self, path: str) -> Predicted:
        if not (self._found and self._found.pattern):
            return _longest_end(path, self.known)
        wrapper, _, name = _longest_end(path, self._default_names)
        if name in self._default_names:
            return Predicted(wrapper, "", self._default_names[name])
        frame = self._by_gt_pattern(path)
        return Predicted("", "", frame if frame and frame not in self.known else path)

    def _by_gt_pattern(self, path: str) -> str | None:
        if self._found and (pattern := self._found.pattern):
            match = re.search(rf"(?<![^/]){pattern.regex(greedy(pattern))}\Z", path)
            with suppress(KeyError, ValueError):
                return self.dataset.frame_id(fields) if match and (fields := pattern.read(match)) else None
        return None

    def _match(self, context: str, name: str) -> re.Match[str] | None:
        if self._given and self._given.extension not in ("", extension(name)):
            return None
        # Other ids than a benchmark's are paths themselves, which the folders above the run must not be mistaken for.
        path = "/" + (context if self.dataset.is_benchmark else "") + stem(name)
        for regex in self._patterns:
            if match := regex.search(path):
                return match
        return None

    def _fields(self, match: re.Match[str]) -> Fields:
        return self._patterns[match.re].read(match) or {}

    def _frame(self, match: re.Match[str]) -> str | None:
        """An index without a frame gives `#` and that index, or `/` and its scene. No id starts so."""
        if frame := self._frames.get(groups := match.groups()):
            return frame
        if not (fields := self._fields(match)):
            return None
        if not self._by_index:
            with suppress(KeyError, ValueError):
                frame = self.dataset.frame_id(self._spelt(fields) if self._given else fields)
            if frame in self.known:
                self._frames[groups] = frame
            return frame
        index = int(fields["index"])
        if not self._index_restarts:
            return self._ids[index] if index < len(self._ids) else f"#{index}"
        frames = self._scene(match)[1]
        return frames[index] if index < len(frames) else "/" + (self._scene_of(frames[0]) if frames else "")

    def _scene_of(self, frame: str) -> str:
        return self.dataset.scene(frame) or (frame if self.dataset.row_for_each_frame else "")

    @cached_property
    def _scenes(self) -> dict[str, list[str]]:
        scenes: dict[str, list[str]] = {}
        for frame in self._ids:
            scenes.setdefault(self._scene_of(frame), []).append(frame)
        return {scene: frames for scene, frames in scenes.items() if scene}

    def _scene(self, match: re.Match[str]) -> tuple[str, list[str]]:
        """The folders above the scene that a name has, and that scene's frames."""
        wrapper = match.string[1 : match.start() + 1]
        named = self._fields(match).get("scene", "")
        above, _, scene = _longest_end(wrapper + named, self._scenes)
        if scene not in self._scenes:
            with suppress(KeyError, ValueError):  # As the dataset spells it, and with the folders that it starts with.
                return wrapper, self._scenes[self._scene_of(self.dataset.frame_id({"scene": named, "frame": "0"}))]
        return above, self._scenes.get(scene, [])


def _longest_end(path: str, known: Collection[str]) -> Predicted:
    """The longest end of `path` that is `known`, or else all of it."""
    end = path
    while end not in known:
        _, slash, end = end.partition("/")
        if not slash:
            return Predicted("", "", path)
    return Predicted(path[: len(path) - len(end)], "", end)
