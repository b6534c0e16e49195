"""The `flowscore` command. It parses, calls the library, and prints."""

import sys


def main(arguments: list[str] | None = None) -> int:
    """Returns 0; 1 if an input is bad or a run failed; 2 for a usage error; 130 after Ctrl-C."""
    try:
        # Nothing is imported before this, where Ctrl-C would end in a traceback.
        from flowscore.cli.launcher import guarded

        return guarded(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        if sys.stderr:
            sys.stderr.write("error: interrupted\n")
        return 130
