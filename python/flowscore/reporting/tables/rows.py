"""The CSV that gives a table's methods their order, groups, labels and further columns."""

import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from flowscore._util.text import some
from flowscore.errors import FormatError
from flowscore.options import Path, did_you_mean
from flowscore.reporting.tables import sheet

_OWN = ("method", "group", "label", "latex")


class Listed(NamedTuple):
    label: str
    group: str = ""
    latex: str = ""
    """Stands for `label` in LaTeX, as it is."""
    further: tuple[str, ...] = ()


def read(path: Path, methods: Collection[str]) -> tuple[list[str], dict[str, Listed]]:
    """The further columns' headings, and every one of `methods`: the listed ones in their order, then the others."""
    line, delimiter, header, rows = sheet.read(path, _OWN[:1])
    keys = [sheet.plain(name) for name in header]
    if twice := [key for key in _OWN if keys.count(key) > 1]:
        raise FormatError(f"{path}, line {line}: the header has the column {twice[0]} twice")
    further = [place for place, key in enumerate(keys) if key not in _OWN and header[place]]
    names, listed = {_as_typed(name): name for name in methods}, dict[str, Listed]()
    for number, cells in rows:
        row = dict(zip(keys, cells := cells + [""] * len(header), strict=False))
        name, latex = names.get(_as_typed(row["method"])), row.get("latex", "")
        try:
            sheet.check_length(header, cells, delimiter)
            if name is None:
                advice = did_you_mean(row["method"], methods) or f"; there are {some(methods)}"
                raise FormatError(f"no result or quoted figure is of the method {row['method']!r}{advice}")
            if name in listed:
                raise FormatError(f"{name} is listed twice")
            if latex.count("{") != latex.count("}"):
                raise FormatError(
                    f"a brace of {latex} is not closed; put text that holds {delimiter!r} in quotation marks"
                )
        except FormatError as error:
            raise FormatError(f"{path}, line {number}: {error}") from error
        listed[name] = Listed(row.get("label") or name, row.get("group", ""), latex, tuple(cells[at] for at in further))
    others = {name: Listed(name, further=("",) * len(further)) for name in methods if name not in listed}
    return [header[place] for place in further], listed | others


def _as_typed(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))
