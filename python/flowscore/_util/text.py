"""Small pieces of wording, and users' text made safe for a terminal or a spreadsheet."""

import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar

WIDTH: ContextVar[int] = ContextVar("WIDTH", default=0)
"""The terminal's columns, while the command prints to one."""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[str], most: int = 5) -> str:
    """The first few items, for a message."""
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def argument(**values: object) -> str:
    """Keywords as a message names them: in Python's words, between backquotes. The command line prints its flags."""
    return f"`{', '.join(f'{name}={value!r}' for name, value in values.items())}`"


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
    text = "\n".join(line.rstrip() for line in lines)
    if _is_too_wide(text):
        from flowscore._util.terminal import in_blocks

        return in_blocks(cells, left, WIDTH.get())
    return text


def fitted(text: str) -> str:
    """On a terminal, long lines are broken between words."""
    if not _is_too_wide(text):
        return text
    from flowscore._util.terminal import wrapped

    return "\n".join(wrapped(line, WIDTH.get()) if _is_too_wide(line) else line for line in text.split("\n"))


def _is_too_wide(text: str) -> bool:
    if not WIDTH.get():
        return False
    if text.isascii():
        return max(map(len, text.split("\n"))) > WIDTH.get()
    from rich.cells import cell_len

    return max(map(cell_len, text.split("\n"))) > WIDTH.get()
