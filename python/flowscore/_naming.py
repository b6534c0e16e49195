"""From a prediction's path to its frame. It takes no other name into account, so a stream needs no listing first."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache

from flowscore._tree import is_flow_name, stem
from flowscore.datasets import Dataset
from flowscore.errors import OptionError

_FIELDS = {
    "{scene}": r"(?P<scene>[^/]+?)",
    "{frame}": r"(?P<frame>[^/]+?)",
    "{index}": r"(?P<index>[0-9]{1,18})",
    "*": "[^/]*?",
}

Guess = tuple[str, str, str]
"""The folders above the run's own layout, in which different runs differ; the pass, or nothing; and the frame.

A plain tuple, because the garbage collector would go through a named one for each file again and again.
"""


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
        self.dataset, self.known, self._ids, self._part = dataset, known, ids, part
        source = _translate(pattern, dataset) if pattern else dataset.prediction
        self._regex = re.compile(rf"/(?:{source})$", re.ASCII) if source else None
        self._with_extension = bool(pattern and is_flow_name(pattern))

    def guess(self, context: str, name: str) -> Guess | None:
        """What the file `name`, in the folder `context`, predicts. The frame may be one without ground truth."""
        if self._regex is None:
            return self._by_path(stem(name))
        # Generic ids are paths themselves, which the folders above the run must not be mistaken for.
        path = "/" + (context if self.dataset.prediction else "") + (name if self._with_extension else stem(name))
        match = self._regex.search(path)
        if match is None or (frame := self._frame(match)) is None:
            return None
        wrapper = path[1 : match.start() + 1]
        if not self.dataset.prediction and "index" not in match.groupdict():
            return self._by_path(wrapper + frame)
        wrapper, part = _split_pass(wrapper, match[0].rpartition("/")[0], self.dataset.passes)
        return None if part and self._part not in (None, part) else (wrapper, part or self._part or "", frame)

    def loose(self, text: str) -> tuple[str, str]:
        """The pass and the id of a frame that someone has named by a path, an id or a number; else `text` itself."""
        if self._regex is None:
            return "", stem(text)
        if guess := self.guess("", text.replace("\\", "/").removesuffix(".ppm")):
            return guess[1:]
        with suppress(KeyError, ValueError):
            return self._part or "", self.dataset.frame_id({"frame": text})
        return self._part or "", text

    def misnumbered(self, frame: str) -> str | None:
        """For a frame without ground truth that lies just outside the range: how frames are numbered."""
        if frame.startswith("#"):
            return f"{{index}} runs from 0 to {len(self._ids) - 1}" if frame == f"#{len(self._ids)}" else None
        return self.dataset.misnumbered(frame)

    def _frame(self, match: re.Match[str]) -> str | None:
        fields = {name: value for name, value in match.groupdict().items() if value is not None}
        if "index" in fields:
            index = int(fields["index"])
            return self._ids[index] if index < len(self._ids) else f"#{index}"
        try:
            return self.dataset.frame_id(fields)
        except ValueError:
            return None

    def _by_path(self, path: str) -> Guess:
        """The longest end of `path` that is a frame's id."""
        frame = path
        while frame not in self.known:
            _, slash, frame = frame.partition("/")
            if not slash:
                return "", "", path
        return path[: len(path) - len(frame)], "", frame


@lru_cache(maxsize=256)
def _split_pass(wrapper: str, matched: str, passes: tuple[str, ...]) -> tuple[str, str]:
    """The pass is among the folders that a pattern `matched`, or else just above them; the wrapper then loses it."""
    above = wrapper[:-1].rpartition("/")[2].lower()
    part = next((folder for folder in reversed([above, *matched.lower().split("/")]) if folder in passes), "")
    return wrapper[: -len(part) - 1] if part and above == part else wrapper, part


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
