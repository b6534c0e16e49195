"""Picks the command, and turns its errors into one line."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flowscore._util.text import WIDTH
from flowscore.cli.printing import tell
from flowscore.errors import FlowscoreError, OptionError
from flowscore.options import did_you_mean

EXAMPLES = """\
examples:
  flowscore demo
  flowscore score pred.flo --gt truth.flo
  flowscore score runs/raft.zip --gt data/Sintel
  flowscore COMMAND --help"""


def guarded(arguments: Sequence[str]) -> int:
    if sys.stdout is None or sys.stderr is None:  # Closed by whoever started the process.
        nowhere = open(os.devnull, "w")  # noqa: SIM115
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A terminal that was never given a size has 0 columns.
    is_terminal = sys.stdout.isatty() and sys.stdout is sys.__stdout__
    WIDTH.set(max(40, os.get_terminal_size().columns or 80) if is_terminal else 0)
    try:
        try:
            with _watching_ctrl_c():
                return _run(arguments)
        finally:
            sys.stdout.flush()
    except FlowscoreError as error:
        tell("error", error)
        return 2 if isinstance(error, OptionError) else 1
    except MemoryError:
        tell("error", "there is not enough memory")
        return 1
    except KeyboardInterrupt:
        tell("error", "interrupted")
        return 130
    except OSError as error:  # Every other file's errors are FlowscoreErrors.
        # Otherwise the interpreter tries the same write again as it exits, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        tell("error", f"{error.filename or 'standard output'}: {error.strerror}")
        return 1


@contextmanager
def _watching_ctrl_c() -> Iterator[None]:
    """Takes any error after Ctrl-C for an interruption: NumPy's import and argparse turn one into other errors."""
    pressed, before = False, signal.getsignal(signal.SIGINT)

    def press(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    # A shell has its background jobs ignore the signal.
    signal.signal(signal.SIGINT, press if before is signal.default_int_handler else before)
    try:
        yield
    except Exception:
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, before)


def _run(arguments: Sequence[str]) -> int:
    from flowscore import __version__
    from flowscore.cli import files, models, reporting, scoring  # noqa: F401 (they enter their commands)
    from flowscore.cli.parser import COMMANDS, keywords, parser_of

    completing = "_ARGCOMPLETE" in os.environ
    if arguments and arguments[0] in COMMANDS:
        return COMMANDS[arguments[0]].run(**keywords(arguments[0], arguments[1:])) or 0
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "flowscore", description="Scores optical flow as its benchmarks do.", epilog=EXAMPLES, formatter_class=style
    )
    parser.add_argument("--version", action="version", version=f"flowscore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in sorted(COMMANDS.items()):
        summary = (command.run.__doc__ or "").partition("\n")[0]
        commands.add_parser(
            name, help=summary, parents=[parser_of(name)] if completing else [], add_help=not completing
        )
    if completing:
        from argcomplete import autocomplete

        autocomplete(parser, always_complete_options=False)
    if arguments and not arguments[0].startswith("-"):
        parser.error(
            f"there is no command {arguments[0]!r}{did_you_mean(arguments[0], COMMANDS) or '; --help lists them'}"
        )
    parser.parse_args(arguments)
    return 2
