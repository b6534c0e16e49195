"""The table of options, the signatures, the settings and the command line agree."""

import inspect
import pydoc
from dataclasses import fields
from typing import Any, get_args, get_type_hints

import made
import pytest

import flowscore as fs
from flowscore import datasets, options
from flowscore.settings import Settings

PUBLIC = {name: getattr(fs, name) for name in fs.__all__ if inspect.isfunction(getattr(fs, name))}
METHODS = [one for kind in (fs.Accumulator, fs.Result) for _, one in inspect.getmembers(kind, callable)]
DOCUMENTED = [name for name, function in PUBLIC.items() if "Options:" in function.__doc__]


def test_every_public_signature_is_explicit_and_typed():
    for function in [*PUBLIC.values(), *(one for one in METHODS if "flowscore" in str(getattr(one, "__module__", "")))]:
        parameters = inspect.signature(function).parameters
        if function.__name__ in PUBLIC or not function.__name__.startswith("_"):
            assert get_type_hints(function).keys() == {*parameters, "return"} - {"self"}, function
        if function.__name__ in PUBLIC:
            assert all(one.kind != one.VAR_KEYWORD for one in parameters.values()), function


@pytest.mark.parametrize("name", DOCUMENTED)
def test_keywords_have_the_type_default_and_help_of_the_table(name):
    hints, shown = get_type_hints(PUBLIC[name]), pydoc.render_doc(PUBLIC[name])
    for keyword, default in PUBLIC[name].__kwdefaults__.items():
        option = options.OPTIONS[options.key_of(name, keyword)]
        expected = option.type if default is not None or option.type is Any else option.type | None
        assert (default, hints[keyword] in (expected, Any | None if expected is Any else expected)) == (
            option.default,
            True,
        ), keyword
        assert f"{keyword}: {option.help}" in shown


def test_every_way_to_score_takes_every_scoring_option():
    scoring = options.GROUPS[options.WHAT] | options.GROUPS[options.HOW]
    assert [field.name for field in fields(Settings) if not field.name.startswith("dataset_")] == list(scoring)
    assert fs.evaluate.__kwdefaults__ == fs.evaluate_many.__kwdefaults__
    assert scoring.keys() - fs.evaluate.__kwdefaults__.keys() == set()
    assert fs.evaluate.__kwdefaults__.keys() - fs.evaluate_model.__kwdefaults__.keys() == set()


def test_the_command_line_has_each_functions_keywords(commands, cli):
    for name, command in commands.items():
        shown = cli(name, "--help")[1]
        for keyword in PUBLIC[command.function].__kwdefaults__ if command.function else ():
            assert (f"--{keyword.replace('_', '-')}" in shown) == (
                keyword not in (*options.GROUPS["only in Python"], *command.without)
            )


def test_the_core_knows_every_choice(here):
    path = made.kitti("a.png", made.pair()[0])
    for name in ("rule", "holes", "unpad", "pred_encoding"):
        for choice in set(options.OPTIONS[name].choices) - {"tartanair"}:
            assert fs.evaluate(path, path, **{name: choice}).options[name] == choice
    assert fs.evaluate(path, path, transform=2 * get_args(options.Transform)[:-1]).metrics["aee"] == 0


def test_the_list_of_servers_is_that_of_the_datasets():
    assert list(datasets.SERVERS) == [name for name in datasets.DATASETS if datasets.get(name).submission()]
