"""Charts as SVG for the page, whose style sheet gives their text and lines the colours of its theme."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from flowscore._util.text import printable
from flowscore.reporting.html.breakdowns import Breakdown

Line = Sequence[tuple[float, float]]

_WIDTH, _LONGEST_LABEL, _MOST_BARS = 4.8, 22, 48
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "flowscore",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.axisbelow": True,
    "axes.edgecolor": "#88888888",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#888888",
    "grid.alpha": 0.22,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


@contextmanager
def _axes(height: float, svg: io.StringIO) -> Iterator[Axes]:
    """Yields axes to draw on, then writes them to `svg`. The user's own matplotlib settings have no say."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((_WIDTH, height), layout="constrained")
        yield figure.add_subplot()
        figure.savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )


def _element(svg: io.StringIO) -> str:
    """Without the XML prologue, which has no place inside a page."""
    return "".join(svg.getvalue().partition("<svg")[1:])


def _short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= _LONGEST_LABEL else "…" + label[1 - _LONGEST_LABEL :]


def categories(breakdown: Breakdown, colours: Sequence[str]) -> str:
    """Labelled bars, or dots where there would be too many of those. Each method has one of `colours`."""
    return (_bars if len(breakdown.values) * len(colours) <= _MOST_BARS else _dots)(breakdown, colours)


def _dots(breakdown: Breakdown, colours: Sequence[str]) -> str:
    """A row for each category. The axis is logarithmic where the hardest would squeeze the others together."""
    rows, svg = np.array(list(breakdown.values.values()), dtype=float), io.StringIO()
    with _axes(0.55 + 0.24 * len(rows), svg) as axes:
        for values, colour, shift in zip(rows.T, colours, np.linspace(-0.15, 0.15, len(colours)), strict=True):
            axes.plot(values, np.arange(len(rows)) + shift, "o", color=colour, markersize=4.5)
        axes.set_yticks(range(len(rows)), map(_short, breakdown.values))
        axes.set(xlabel=breakdown.axis, ylim=(len(rows) - 0.5, -0.5))
        known = rows[np.isfinite(rows)]
        if known.size and known.max() > 20 * known.min() > 0:
            axes.set(xscale="log", xlabel=f"{breakdown.axis}, logarithmic")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        axes.grid()
    return _element(svg)


def _bars(breakdown: Breakdown, colours: Sequence[str]) -> str:
    rows, methods, svg = list(breakdown.values.values()), len(colours), io.StringIO()
    thickness = 1 / (methods + 0.7)
    with _axes(0.55 + len(rows) * (0.145 * methods + 0.11), svg) as axes:
        for method, colour in enumerate(colours):
            places = [place + (method - (methods - 1) / 2) * thickness for place in range(len(rows))]
            values = [row[method] for row in rows]
            lengths = [value if value is not None and math.isfinite(value) else 0.0 for value in values]
            drawn = axes.barh(places, lengths, 0.88 * thickness, color=colour)
            axes.bar_label(drawn, [breakdown.metric.format(value) for value in values], padding=3, fontsize=8)
        axes.set_yticks(range(len(rows)), map(_short, breakdown.values))
        axes.margins(x=0.15)
        axes.set(xlabel=breakdown.axis, ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.spines["bottom"].set_visible(False)
        axes.grid(axis="x")
    return _element(svg)


def curves(sweeps: Mapping[str, Line], rivals: Mapping[str, float], axis: str, higher_is_better: bool) -> str:
    """A line for each sweep with its best point ringed, and a dashed level for each other method, by their colours."""
    svg = io.StringIO()
    with _axes(2.7, svg) as axes:
        for colour, line in sweeps.items():
            axes.plot(*zip(*line, strict=True), color=colour, marker="o" if len(line) <= 40 else "", markersize=3.5)
            best = (max if higher_is_better else min)(line, key=lambda point: point[1])
            axes.plot(*best, color=colour, marker="o", markersize=10, fillstyle="none")
        for colour, level in rivals.items():
            axes.axhline(level, color=colour, linestyle="--", linewidth=1.2)
        whole = all(step.is_integer() for line in sweeps.values() for step, _ in line)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.margins(y=0.1)
        axes.set(xlabel="Checkpoint", ylabel=printable(axis))
        axes.grid()
    return _element(svg)
