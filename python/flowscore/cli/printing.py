"""What the commands share."""

import ast
import re
import shlex
import sys
from contextlib import suppress

from flowscore._util.text import printable
from flowscore.options import OPTIONS

_KEYWORD = r"""(\w+)(?:=('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\([^`()]*\)|[\w.+-]+))?"""
_NAMES = {key.rpartition(":")[2]: "--" + key.rpartition(":")[2].replace("_", "-") for key in OPTIONS}
_NAMES |= {"output": "-o", "pred": "PRED"}


def with_flags(message: object) -> str:
    """A message of the library, with a flag in the place of each argument that it names between backquotes."""
    text = str(message).partition("; in Python, pass `")[0]
    return re.sub(f"`{_KEYWORD}(?:, {_KEYWORD})*`", _flags, text)


def _flags(quoted: re.Match[str]) -> str:
    words = []
    try:
        for name, source in re.findall(_KEYWORD, quoted[0]):
            value = ast.literal_eval(source or "True")
            value = ",".join(map(str, value)) if isinstance(value, tuple) else value
            words += [_NAMES[name]] if value is True else [_NAMES[name], str(value)]
    except KeyError, SyntaxError, ValueError:  # The backquotes are the user's own, as in a file's name.
        return quoted[0]
    return shlex.join(words)


def tell(kind: str, message: object) -> None:
    """Prints one line to standard error. If that is closed too, the work goes on."""
    line = printable(f"{kind}: {with_flags(message)}")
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
