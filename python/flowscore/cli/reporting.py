"""The commands that work from saved results."""

import io
import sys
from json import dumps
from typing import Any

import flowscore as fs
from flowscore._util.text import fitted
from flowscore.cli.parser import Argument, command
from flowscore.cli.printing import default_output, say, tell

_SAVED = "a saved result, or a folder of them"


@command("table", Argument("results", "RESULT", _SAVED, "*"))
def table(**options: Any) -> None:
    """make a paper's table from saved results

    Results of the same name share a row. The best figure of each column is marked. Figures on
    training data, on other frames or by another rule are marked and not ranked.

    examples:
      flowscore table results/
      flowscore table results/ --format latex --digits 2 --quoted papers.csv > table.tex
      flowscore table results/ --rows rows.csv --sort final/aee --baseline raft
      flowscore table results/ --metrics aee,kitti2015:fl_all --trained-on raft-ft=sintel,kitti2015
    """
    # LaTeX and Markdown expect UTF-8, whatever the locale of the shell that redirects them to a file.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    text = fs.table(**options)
    print(fitted(text) if options.get("format", "text") == "text" else text)


@command(
    "compare",
    Argument("base", "BASE", "a saved result, or a folder whose first method is the base"),
    Argument("others", "OTHER", _SAVED, "*"),
    more=("json",),
)
def compare(base: str, others: list[str], json: bool, **options: Any) -> None:
    """test whether methods differ from a base by more than the luck of the scenes

    For each metric it prints the difference, its 95 % interval and the p-value of a sign-flip
    test over scenes, with Holm's correction; then the scenes and frames that changed most.

    examples:
      flowscore compare results/raft.sintel.json results/ours.sintel.json
      flowscore compare results/raft.sintel.json results/ --metrics final/aee --json
      flowscore compare before/ after/
    """
    comparison = fs.compare(base, *others, **options)
    print(dumps(comparison.summary(), indent=2) if json else fitted(repr(comparison)))


@command("report", Argument("results", "RESULT", _SAVED, "+"), more=("output",))
def report(output: str = "", **options: Any) -> None:
    """make an HTML report from saved results, as report.html by default

    The page works offline, and holds the table, comparisons, the error budget, a frame viewer and
    charts. Only the viewer needs the predictions and the ground truth; without them the page says so.

    examples:
      flowscore report results/ -o report.html
      flowscore report results/ --quoted papers.csv --worst 5 --title "Ablations, week 12" -o ablations.html
    """
    output = output or default_output("report.html", options["overwrite"])
    for note in fs.report(output=output, **options).notes:
        tell("note", note)
    say(output)


@command("figure", Argument("results", "RESULT", _SAVED, "+"), more=("output",))
def figure(output: str = "", **options: Any) -> None:
    """draw a paper's figure of frames from saved results, as figure.pdf by default

    Each frame shows the ground truth and the image, then each method's flow and error. It needs
    the predictions and the ground truth where they were scored.

    examples:
      flowscore figure results/ -o qualitative.pdf
      flowscore figure raft.sintel.json ours.sintel.json --frame final/cave_2/frame_0010 --zoom 400,120,160,100
    """
    output = output or default_output("figure.pdf", options["overwrite"])
    fs.figure(output=output, **options)
    say(output)
