"""A message names Python's arguments in Python, and flags on the command line."""

import ast
import json
import re
import shlex
from pathlib import Path

import made
import numpy as np
import pytest
from hypothesis import given, strategies as st

import flowscore as fs
from flowscore._util.text import argument
from flowscore.cli.printing import with_flags

ROOT = Path(__file__).parents[2]
FLAG = re.compile(r"(?<![\w-])(--[a-z{]|-o\b)")


def messages():
    """The library's strings, but for its docstrings."""
    for path in (ROOT / "python/flowscore").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8")))) if path.parent.name != "cli" else []
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        yield from (text for text in texts if isinstance(text, str))
    for path in (ROOT / "rust/core/src").rglob("*.rs"):
        # Those about archives name the flags of tar and zip.
        if path.parent.name != "source":
            yield from (line for line in path.read_text("utf-8").splitlines() if "//" not in line)


def test_no_message_of_the_library_names_a_flag():
    assert [text for text in messages() if FLAG.search(text)] == []


def test_every_argument_that_a_message_names_has_a_flag():
    named = {one for text in messages() for one in re.findall(r"`[a-z_]+(?:=[^`{}]+)?`", text)}
    assert len(named) > 25
    assert [one for one in named if "`" in with_flags(one)] == []


@given(st.text())
def test_a_value_reaches_the_shell_as_it_is(text):
    assert shlex.split(with_flags(argument(gt_pattern=text, scale=2))) == ["--gt-pattern", text, "--scale", "2"]


@pytest.mark.parametrize("text", ["runs/scale=2/a.flo", "a `b` c", "`scale=x`", "`lr=0.1`"])
def test_a_name_stays_as_it_is(text):
    assert with_flags(text) == text


def test_the_same_error_in_both(here, cli):
    made.tree("gt", 0, ["a/1", "a/2"])
    made.tree("pred", 0, ["a/1"])
    with pytest.raises(fs.FlowscoreError, match=r"; `partial=True` scores the rest$"):
        fs.evaluate("pred", "gt")
    _, out, err = cli("score", "pred", "--gt", "gt", "--json")
    assert err.endswith("; --partial scores the rest\n")
    assert json.loads(out)[0]["error"].endswith("; --partial scores the rest")


def test_the_same_hint_in_both(here, cli):
    flow = np.random.default_rng(0).normal([9, 2], 1, (20, 30, 2))
    files = made.flo("pred.flo", flow[..., ::-1] / 20), made.flo("gt.flo", flow)
    assert fs.evaluate(*files).hints[0].endswith("; in Python, pass `transform='swap', scale=20`")
    err = cli("score", files[0], "--gt", files[1])[2]
    assert "--transform swap --scale 20 would" in err
    assert "Python" not in err
