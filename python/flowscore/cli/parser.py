"""Builds each command's parser from the keywords of its function in the library, and the table of options."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, NamedTuple

import flowscore
from flowscore.files.tree import WRITABLE
from flowscore.options import GROUPS, Option, did_you_mean, key_of

Run = Callable[..., int | None]
# The lists that belong to layers above the table of options.
_CHOICES = {"to": WRITABLE}


class Argument(NamedTuple):
    """A positional argument, or with dashes before its name an option that is required."""

    name: str
    metavar: str
    help: str
    nargs: str | None = None
    choices: Sequence[str] | None = None
    repeats: bool = False

    @property
    def usage(self) -> str:
        forms = {"+": "{0} [{0} ...]", "*": "[{0} ...]", "?": "[{0}]", None: "{1} {0}" if "-" in self.name else "{0}"}
        return forms[self.nargs].format(self.metavar, self.name)


class Command(NamedTuple):
    run: Run
    """Takes the arguments as keywords. Its docstring is the command's help, and starts with a summary."""
    function: str
    """The library function whose keywords it takes, if any."""
    arguments: tuple[Argument, ...]
    more: tuple[str, ...]
    """Further options."""
    without: tuple[str, ...]
    """Keywords of the function that are no options."""


COMMANDS: dict[str, Command] = {}


def command(
    function: str, *arguments: Argument, more: tuple[str, ...] = (), without: tuple[str, ...] = ()
) -> Callable[[Run], Run]:
    return lambda run: COMMANDS.setdefault(run.__name__, Command(run, function, arguments, more, without)).run


class _Once(argparse.Action):
    """Stores an option's value, and refuses a second one, which argparse would put in its place."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if flag and getattr(args, self.dest) is not None:
            parser.error(f"{flag} takes one value, but is given twice")
        setattr(args, self.dest, value)


def parser_of(name: str) -> argparse.ArgumentParser:
    run, function, arguments, more, without = COMMANDS[name]
    description, _, examples = cleandoc(run.__doc__ or "").partition("examples:")
    style, epilog = argparse.RawDescriptionHelpFormatter, f"examples:{examples}"
    usage = " ".join(["%(prog)s", *(one.usage for one in arguments), "[options]"])
    parser = argparse.ArgumentParser(f"flowscore {name}", usage, description, epilog, [], style, allow_abbrev=False)
    parser.register("action", None, _Once)
    for one in arguments:
        details: dict[str, Any] = {"required": True} if one.name.startswith("-") else {"nargs": one.nargs}
        details |= {"action": "append"} if one.repeats else {}
        parser.add_argument(*_flags(one.name), metavar=one.metavar, help=one.help, choices=one.choices, **details)
    keys = {
        key_of(function, one) for one in (*(getattr(flowscore, function).__kwdefaults__ if function else ()), *more)
    }
    keys -= set(without)
    for title, options in GROUPS.items():
        if title != "only in Python" and not keys.isdisjoint(options):
            group = (
                parser.add_argument_group(title) if function.startswith("evaluate") and title != "options" else parser
            )
            for key in filter(keys.__contains__, options):
                action = group.add_argument(
                    *_flags("--" + key.rpartition(":")[2].replace("_", "-")), **_details(key, options[key])
                )
                if key == "dataset":
                    vars(action)["completer"] = _complete_dataset
    return parser


def _complete_dataset(prefix: str, **_: object) -> list[str]:
    from argcomplete.completers import FilesCompleter

    return [*flowscore.datasets.DATASETS, *FilesCompleter(("toml", "py"))(prefix)]


def keywords(name: str, words: Sequence[str]) -> dict[str, Any]:
    """The arguments that the command `name` was given."""
    parser = parser_of(name)
    flags = parser._option_string_actions
    # Before parsing, which would first complain of the required option that was mistyped.
    for word in itertools.takewhile(lambda word: word != "--", words):
        if word.startswith("--") and (flag := word.partition("=")[0]) not in flags and " " not in flag:
            parser.error(f"there is no option {flag}{did_you_mean(flag, flags)}")
    given = {name: value for name, value in vars(parser.parse_intermixed_args(words)).items() if value is not None}
    _check_one_gt(parser, words, given.get("preds") or given.get("flows") or [])
    return given


def _flags(name: str) -> tuple[str, ...]:
    return {"--output": ("-o", name), "--regions": (name, "--region")}.get(name, (name,))


def _details(key: str, option: Option) -> dict[str, Any]:
    if option.type is bool:
        return {"action": "store_true", "help": option.help}
    return {
        "action": "append" if option.repeats else None,
        "type": option.type if option.type in (int, float) else None,
        "choices": option.choices or _CHOICES.get(key),
        "metavar": None if key in _CHOICES else option.metavar or None,
        "help": option.help
        + f" (default: {option.default})" * (option.default is not None)
        + "; may be repeated" * option.repeats,
    }


def _check_one_gt(parser: argparse.ArgumentParser, words: Sequence[str], preds: list[str]) -> None:
    """In `a b --gt x y`, y is meant as ground truth, and would be taken for one more prediction."""
    for place, word in enumerate(words):
        if preds and word.partition("=")[0] == "--gt" and preds[0] in words[:place]:
            for after in words[place + 1 + (word == "--gt") :][:1]:
                if not after.startswith("-"):
                    parser.error(f"--gt takes one ground truth, but {after} follows it; put predictions before --gt")
