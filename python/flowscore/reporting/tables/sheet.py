"""A CSV as people save it: with any delimiter, with title rows, and with comments."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from flowscore.errors import FormatError, file_errors
from flowscore.options import Path


class Sheet(NamedTuple):
    line: int
    """The number of the header's."""
    delimiter: str
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]
    """The line number and the cells of each row under it that is neither empty nor a comment."""


@lru_cache(maxsize=256)
def plain(text: str) -> str:
    """Makes `KITTI 2015`, `Fl-all` and `Trained on` equal to their keys."""
    return re.sub(r"[\W_]", "", text.casefold())


def read(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the first line that names the `required` columns."""
    try:
        with file_errors(path), open(path, encoding="utf-8-sig", newline="") as file:
            lines = list(file)
    except UnicodeError as error:
        raise FormatError(f'{path}: this is not UTF-8 text; save it as "CSV UTF-8"') from error
    missing = list(required)
    for index, line in enumerate(lines):
        for delimiter in sorted(",;\t|", key=lambda delimiter: delimiter not in line):
            names = [plain(name) for name in line.split(delimiter)]
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                rows = _rows(path, lines, index, delimiter, max(1, len(required) - 1))
                return Sheet(index + 1, delimiter, next(rows)[1], rows)
    raise FormatError(f"{path}: the header has no column {', '.join(missing)}; it needs {','.join(required)}")


def _rows(path: Path, lines: list[str], start: int, delimiter: str, short: int) -> Iterator[tuple[int, list[str]]]:
    """A comment starts with #, and has at most `short` cells."""
    reader, number = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True), start + 1
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if number == start + 1 or (any(cells) and not (cells[0].startswith("#") and not any(cells[short:]))):
                yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise FormatError(f"{path}, line {number}: this is not CSV ({error}); check its quotation marks") from error


def check_length(header: Sequence[str], cells: Sequence[str], delimiter: str) -> None:
    if any(cells[len(header) :]):
        raise FormatError(f"there are more cells than columns; put text that holds {delimiter!r} in quotation marks")
