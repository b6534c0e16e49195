"""From a prediction's path to its frame. It takes no other name into account, so a stream needs no listing first."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import NamedTuple

from flowscore.datasets import Dataset
from flowscore.datasets.passes import NamedPass, named_pass
from flowscore.errors import OptionError, PairingError
from flowscore.files.tree import is_flow_name, stem

_FIELDS = {
    "{scene}": r"(?P<scene>[^/]+?)",
    "{frame}": r"(?P<frame>[^/]+?)",
    "{index}": r"(?P<index>[0-9]{1,18})",
    "*": "[^/]*?",
}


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
    ) -> None:
        """`known` are the frames with ground truth, `ids` those that `{index}` counts, and `part` the only pass."""
        self.dataset, self.known, self._ids, self.part = dataset, known, ids, part
        source = _translate(pattern, dataset) if pattern else dataset.prediction
        self._regex = re.compile(rf"/(?:{source})$", re.ASCII) if source else None
        # The runs of a sweep repeat their names, and one thread pairs them all.
        self._frames: dict[tuple[str, ...], str | None] = {}
        self._with_extension = bool(pattern and is_flow_name(pattern))
        self._has_passes = bool(dataset.passes or dataset.renderings)
        self._index_restarts = bool(source) and "<scene>" in source and "<index>" in source and bool(self._scenes)

    def guess(self, context: str, name: str) -> Predicted | None:
        """What the file `name`, in the folder `context`, predicts. The frame may be one without ground truth."""
        if self._regex is None:
            return _longest_end(stem(name), self.known)
        match = self._match(context, name)
        if match is None or (frame := self._frame(match)) is None:
            return None
        wrapper = match.string[1 : match.start() + 1]
        if not self.dataset.prediction and not self._goes_by_index(match):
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

    def for_run(self, path: str, context: str, names: Sequence[str]) -> "Namer":
        """Beside `{scene}`, `{index}` starts again in each scene, unless the run fits only a running index."""
        if not self._index_restarts:
            return self
        running, fits_within, differs = copy(self), True, False
        running._index_restarts = False
        for match in filter(None, (self._match(context, name) for name in names)):
            if self._goes_by_index(match) and (frames := self._scene(match)[1]):
                if (frame := running._frame(match)) not in frames:
                    return self
                fits_within &= int(match["index"]) < len(frames)
                differs |= frame != self._frame(match)
        if fits_within and differs:
            raise PairingError(
                f"{path}: {{index}} may count within each scene or through all of them; for the first, name the "
                "scenes with --frames, and for the second, put * in the place of {scene} in --pattern"
            )
        return self if fits_within else running

    def loose(self, text: str) -> tuple[str, str]:
        """The pass and the id of a frame that someone has named by a path, an id or a number; else `text` itself."""
        if self._regex is None:
            return "", stem(text)
        folder, slash, name = self.dataset.first_image(text.replace("\\", "/").removesuffix(".ppm")).rpartition("/")
        if guess := self.guess(folder + slash, name):
            return guess.part if self.dataset.passes else "", guess.frame
        if self.part and (other := self.pass_of(folder + slash, name).name):
            raise PairingError(f"{text} is of the pass {other}, but sintel_pass is {self.part}")
        with suppress(KeyError, ValueError):
            return self.part or "", self.dataset.frame_id({"frame": folder + slash + name})
        return self.part or "", text

    def misnumbered(self, frame: str) -> str | None:
        """For a frame without ground truth that lies just outside the range: how frames are numbered."""
        if frame.startswith("#"):
            return f"{{index}} runs from 0 to {len(self._ids) - 1}" if frame == f"#{len(self._ids)}" else None
        if frame.startswith("/"):
            frames = self._scenes.get(frame[1:])
            return f"{{index}} runs from 0 to {len(frames) - 1} in {frame[1:]}" if frames else None
        return self.dataset.misnumbered(frame)

    def _match(self, context: str, name: str) -> re.Match[str] | None:
        # Generic ids are paths themselves, which the folders above the run must not be mistaken for.
        path = "/" + (context if self.dataset.prediction else "") + (name if self._with_extension else stem(name))
        return self._regex.search(path) if self._regex else None

    def _goes_by_index(self, match: re.Match[str]) -> bool:
        """A name that has the frame's own number too goes by that."""
        return "index" in match.re.groupindex and not _identifies(self.dataset, match.re.groupindex.keys() - {"index"})

    def _frame(self, match: re.Match[str]) -> str | None:
        """An index without a frame gives `#` and that index, or `/` and its scene. No id starts so."""
        if frame := self._frames.get(fields := match.groups()):
            return frame
        if not self._goes_by_index(match):
            with suppress(ValueError):
                frame = self.dataset.frame_id({name: text for name, text in match.groupdict().items() if text})
            if frame in self.known:
                self._frames[fields] = frame
            return frame
        index = int(match["index"])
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
        above, _, scene = _longest_end(wrapper + match["scene"], self._scenes)
        if scene not in self._scenes:
            with suppress(KeyError, ValueError):  # As the dataset spells it, and with the folders that it starts with.
                return wrapper, self._scenes[
                    self._scene_of(self.dataset.frame_id({"scene": match["scene"], "frame": "0"}))
                ]
        return above, self._scenes.get(scene, [])


def _longest_end(path: str, known: Collection[str]) -> Predicted:
    """The longest end of `path` that is `known`, or else all of it."""
    end = path
    while end not in known:
        _, slash, end = end.partition("/")
        if not slash:
            return Predicted("", "", path)
    return Predicted(path[: len(path) - len(end)], "", end)


def _identifies(dataset: Dataset, fields: Collection[str]) -> bool:
    with suppress(KeyError):
        return "frame" in fields and bool(dataset.frame_id(dict.fromkeys(fields, "1")))
    return False


def _translate(pattern: str, dataset: Dataset) -> str:
    pieces = re.split(r"(\{[^}]*\}|\*)", pattern.replace("\\", "/").removeprefix("./"))
    # A format such as {frame:04d} is accepted and not needed.
    pieces = [re.sub(r"^(\{\w+):.*\}$", r"\1}", piece) for piece in pieces]
    fields = [piece for piece in pieces if piece.startswith("{")]
    if unknown := set(fields) - _FIELDS.keys():
        raise OptionError(f"pattern has no field {min(unknown)}; use {{scene}}, {{frame}} and {{index}}")
    try:
        complete = "{index}" in fields or bool(dataset.frame_id({field[1:-1]: "1" for field in fields}))
    except KeyError:
        complete = False
    if not complete:
        raise OptionError(
            f"pattern {pattern!r} does not identify a frame of {dataset.title}; add {{scene}} or {{frame}}"
        )
    table = dict(_FIELDS)
    if "<frame>" in dataset.file:
        table["{frame}"] = r"(?P<frame>[0-9]{1,18}(?:_10)??)"
    source = ""
    for piece in pieces:
        source += table.get(piece) or re.escape(piece)
        if piece in fields:
            table[piece] = f"(?P={piece[1:-1]})"
    return source
