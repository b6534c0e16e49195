"""Fitting tables and sentences to a terminal. It is imported only when something is too wide."""

import io
from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_GAP = 2


def in_blocks(rows: Sequence[Sequence[str]], left: Collection[int], width: int) -> str:
    """As many columns as fit stand together, each time after the first one. Long cells go on in a further line."""
    natural = [max(1, *map(cell_len, column)) for column in zip(*rows, strict=True)]
    first = min(natural[0], max(width // 3, width - sum(natural[1:]) - _GAP * (len(natural) - 1)))
    widths, blocks = [first, *(min(one, width - first - _GAP) for one in natural[1:])], [[0]]
    for place in range(1, len(widths)):
        if sum(widths[one] + _GAP for one in blocks[-1]) + widths[place] > width:
            blocks.append([0])
        blocks[-1].append(place)
    texts = []
    for block in blocks:
        columns = (Column(width=widths[one], overflow="fold") for one in block)
        table = Table(*columns, box=None, show_header=False, padding=(0, _GAP // 2), pad_edge=False)
        for row in rows:
            # Rich would drop the spaces that keep the digits of a column in line.
            indents = [0 if one in left else widths[one] - cell_len(row[one]) for one in block]
            table.add_row(*(Text(" " * indent + row[one]) for indent, one in zip(indents, block, strict=True)))
        texts.append(_rendered(table, width + _GAP))
    return "\n\n".join(texts)


def wrapped(line: str, width: int) -> str:
    """A signature breaks between its entries."""
    return _rendered(Text(line.replace("|", "| ")), width).replace("| ", "|")


def _rendered(content: Table | Text, width: int) -> str:
    Console(file=(file := io.StringIO()), width=width, height=25, color_system=None, force_jupyter=False).print(content)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
