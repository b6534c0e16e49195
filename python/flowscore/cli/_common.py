"""What several subcommands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flowscore._text import printable


def tell(kind: str, message: object) -> None:
    """Prints one line to standard error. If that is closed too, the work goes on."""
    line = printable(f"{kind}: {message}")
    # A progress bar may be on the line, and its thread may draw between two writes.
    with suppress(OSError):
        sys.stderr.write(f"\r\x1b[K{line}\n" if "tqdm" in sys.modules and sys.stderr.isatty() else f"{line}\n")


class Once(argparse.Action):
    """Stores an option's value, and refuses a second one, which argparse would put in its place."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if flag and getattr(args, self.dest) is not None:
            parser.error(f"{flag} takes one value, but is given twice")
        setattr(args, self.dest, value)


def check_one_gt(parser: argparse.ArgumentParser, arguments: Sequence[str], args: argparse.Namespace) -> None:
    """In `a b --gt x y`, y is meant as ground truth, and would be taken for one more prediction."""
    preds = getattr(args, "preds", None) or getattr(args, "flows", [])
    for place, word in enumerate(arguments):
        if preds and word.partition("=")[0] == "--gt" and preds[0] in arguments[:place]:
            for after in arguments[place + 1 + (word == "--gt") :][:1]:
                if not after.startswith("-"):
                    parser.error(f"--gt takes one ground truth, but {after} follows it; put predictions before --gt")


def keywords(args: argparse.Namespace, *without: str) -> dict[str, Any]:
    """The arguments as keywords for the library, whose options have the same names."""
    return {name: value for name, value in vars(args).items() if name not in without and value is not None}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def add_threads(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--threads", type=positive, metavar="N", help="the most threads to use (default: all cores)")


def add_overwrite(parser: argparse._ActionsContainer, what: str = "files that exist") -> None:
    parser.add_argument("--overwrite", action="store_true", help=f"replace {what}")


def add_valid(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--valid", metavar="NAME", help="the array in an .npz that marks valid pixels, or none (default: by its name)"
    )


def add_clamp(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--clamp", action="store_true", help="clamp flow that a PNG cannot hold, instead of failing")
