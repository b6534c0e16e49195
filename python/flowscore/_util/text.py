"""Small pieces of wording, and users' text made safe for a terminal or a spreadsheet."""

import re
from collections.abc import Iterable, Sequence


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[str], most: int = 5) -> str:
    """The first few items, for a message."""
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def in_part(part: str, name: str) -> str:
    """A key or a frame under its Sintel pass, as in `final/aee`, or as it is where there is no pass."""
    return f"{part}/{name}" if part else name


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts `ckpt_2` before `ckpt_10`."""
    return [(int(digits or -1), rest.casefold()) for digits, rest in re.findall(r"([0-9]{0,100})([^0-9]*)", text)]


def printable(text: str) -> str:
    """One line, without the control characters that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text


def aligned(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> str:
    """Rows as columns of text, flush right but for the columns `left`."""
    cells, left = [[printable(cell) for cell in row] for row in rows], set(left)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join((c.ljust if i in left else c.rjust)(widths[i]) for i, c in enumerate(row)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)
