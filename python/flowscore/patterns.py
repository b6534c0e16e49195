"""Patterns such as `{scene}/flow/{frame}.npy`. They mean the same for ground truth, masks, images and predictions."""

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from flowscore import _native
from flowscore.errors import OptionError

Fields = Mapping[str, str]
"""What a name holds in place of each field."""

# The extensions that each kind of file may have, the likeliest first.
FLOW = tuple(name for name, _, _ in _native.formats())
MASKS = ("png", "npy")
IMAGES = ("png", "ppm", "jpg", "jpeg", "tif", "tiff", "webp", "bmp", "pgm")

TEXT, DIGITS = "[^/]+?", "(?<![0-9])[0-9]{1,18}"
_PIECE = re.compile(r"(\{\{|\}\}|\{[^{}/]*\}|[{}]|\*+)")
_FIELD = re.compile(r"\{ *([A-Za-z]\w*) *(?:([+-]) *(\d{1,9}) *)?(?::(.*))?\}", re.ASCII)
_EXTENSION = re.compile(rf"\.({'|'.join((*FLOW, *IMAGES, 'pt', 'pth'))})$", re.IGNORECASE)


class Field(NamedTuple):
    name: str
    """`*` for any text."""
    offset: int = 0
    width: int | None = None
    """For a number: how many digits it is padded to."""
    choices: tuple[str, ...] = ()

    def text(self, fields: Fields) -> str:
        if self.name == "*":
            return "*"
        value = fields[self.name]
        if self.width is None and not self.offset:
            return value
        return f"{number(value) + self.offset:0{len(value) if self.width is None else self.width}d}"

    def regex(self, shape: str | None) -> str:
        if self.choices:
            return "|".join(map(_literal, self.choices))
        if self.width and not shape:
            return rf"[0-9]{{{self.width}}}"
        return DIGITS if self.offset or self.width is not None else shape or TEXT


class Pattern:
    """
    Attributes:
        text: As it was given, with `/` between folders.
        extension: In lower case. Without one, any extension fits.
        names: Those of its fields, in order.
    """

    def __init__(self, text: str) -> None:
        self.text = text = text.replace("\\", "/").removeprefix("./")
        ending = _EXTENSION.search(text)
        self.extension, self.stem = (ending[1].lower(), text[: ending.start()]) if ending else ("", text)
        self._pieces = [_piece(piece, text) for piece in _PIECE.split(self.stem) if piece]
        self._fields = [piece for piece in self._pieces if isinstance(piece, Field) and piece.name != "*"]
        self.names = tuple(dict.fromkeys(field.name for field in self._fields))
        self.has_star = Field("*") in self._pieces
        self._is_plain = len(self.names) == len(self._fields) and not any(field.offset for field in self._fields)

    def fill(self, fields: Fields) -> str:
        """A frame's path, without the extension. Raises KeyError or ValueError if `fields` do not fit."""
        return "".join([piece if isinstance(piece, str) else piece.text(fields) for piece in self._pieces])

    def regex(self, shapes: Mapping[str, str] = {}, *, groups: bool = True) -> str:
        """For a path without its extension. `shapes` has a regular expression for the values of some fields."""
        source = []
        for place, piece in enumerate(self._pieces):
            if isinstance(piece, str) or piece.name == "*":
                source.append(_literal(piece) if isinstance(piece, str) else "[^/]*?")
                continue
            # Between two fields, only the number of digits tells where one ends.
            beside = (*self._pieces[max(0, place - 1) : place], *self._pieces[place + 1 : place + 2])
            crowded = piece.width and any(isinstance(one, Field) and one.name != "*" for one in beside)
            source.append(f"({'' if groups else '?:'}{piece.regex(None if crowded else shapes.get(piece.name))})")
        return "".join(source)

    def read(self, match: re.Match[str]) -> dict[str, str] | None:
        """The fields in a match of `regex`. None if one that stands twice has two values."""
        if self._is_plain:
            return dict(zip(self.names, match.groups(), strict=True))
        fields: dict[str, str] = {}
        for field, text in sorted(zip(self._fields, match.groups(), strict=True), key=lambda one: bool(one[0].offset)):
            value = f"{int(text) - field.offset:0{len(text) * text.startswith('0')}d}" if field.offset else text
            first = fields.setdefault(field.name, value)
            if first != value and not (is_number(first) and is_number(value) and int(first) == int(value)):
                return None
        return {name: fields[name] for name in self.names}

    def check_fields(self, option: str, known: Collection[str]) -> None:
        if unknown := [name for name in self.names if name not in known]:
            fields = ", ".join(f"{{{name}}}" for name in known)
            raise OptionError(f"{option} has no field {{{unknown[0]}}}; use {fields or 'none'}")


@lru_cache(maxsize=1024)
def parse(text: str) -> Pattern:
    return Pattern(text)


def is_pattern(text: str) -> bool:
    """Tells it from the name of an array or of a folder."""
    return any(mark in text for mark in "{*") or bool(_EXTENSION.search(text))


def is_absolute(text: str) -> bool:
    return os.path.isabs(text) or text.startswith("/")


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()


def number(text: str) -> int:
    """Unlike `int`, this takes neither `1_11` nor `-1`."""
    if not is_number(text):
        raise ValueError(text)
    return int(text)


def shape_of(values: Collection[str]) -> str:
    """A regular expression for values with the same punctuation as `values`, which splits `alley_1_0001` rightly."""
    if is_number("".join(values)):
        return DIGITS
    outlines = {tuple(re.split(r"[^\W_]+", value)) for value in values if value}
    shapes = (r"[^\W_]+?".join(map(re.escape, outline)) for outline in sorted(outlines, key=len, reverse=True))
    return "|".join(shapes) if 0 < len(outlines) <= 64 else TEXT


def _literal(text: str) -> str:
    """An accent may be typed as one character and stored as two."""
    if text.isascii():
        return re.escape(text)
    return f"(?:{'|'.join(re.escape(unicodedata.normalize(form, text)) for form in ('NFC', 'NFD'))})"


def _piece(piece: str, pattern: str) -> str | Field:
    if piece in ("{{", "}}"):
        return piece[0]
    if piece[0] not in "{}*":
        return piece
    if piece[0] == "*":
        return Field("*")
    if not (match := _FIELD.fullmatch(piece)):
        raise OptionError(
            f"the pattern {pattern!r} has {piece}, but a field is like {{frame}}, {{frame+1}} or {{frame:04d}}"
        )
    name, sign, offset, form = match.groups("")
    width = re.fullmatch(r"(\d{1,2})d?|d", form)
    choices = tuple(form.split(",")) if "," in form else ()
    return Field(name, int(sign + offset or 0), int(width[1] or 0) if width else None, choices)
