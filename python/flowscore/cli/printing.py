"""What the commands share."""

import sys
from contextlib import suppress

from flowscore._util.text import printable


def tell(kind: str, message: object) -> None:
    """Prints one line to standard error. If that is closed too, the work goes on."""
    line = printable(f"{kind}: {message}")
    # A progress bar may be on the line, and its thread may draw between two writes.
    with suppress(OSError):
        sys.stderr.write(f"\r\x1b[K{line}\n" if "tqdm" in sys.modules and sys.stderr.isatty() else f"{line}\n")


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


def default_output(path: str, overwrite: bool) -> str:
    """A file that the user has not named replaces nothing, not even one of its own kind."""
    from flowscore.files.gate import Gate

    Gate(overwrite, ()).check(path)
    return path
