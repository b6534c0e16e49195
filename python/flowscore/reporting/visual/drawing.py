"""Laying panels out as a figure that spans both columns of a paper. Lengths are in inches."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore._util.text import printable
from flowscore.errors import OptionError
from flowscore.reporting.visual.panels import ERROR_EDGES, Panels, wheel

_WIDTH, _GAP, _HEADING, _CAPTION, _KEY = 7.0, 0.025, 0.17, 0.14, 0.5
# Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
_STYLE: Any = ["default", {"text.parse_math": False, "font.size": 6.5, "pdf.fonttype": 42, "svg.hashsalt": "flowscore"}]
_TAG = {"facecolor": "black", "alpha": 0.65, "linewidth": 0, "pad": 1.2}
_BOX_COLOUR = "#00e000"


class _Shown(Figure):
    """A notebook shows it even before pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return encoded(self, "png", None)


class Row(NamedTuple):
    label: str
    panels: Panels
    errors: Mapping[str, float | None]
    """Each method's AEE."""
    box: Sequence[float]
    """x, y, width and height of what the inset shows, if there is one."""

    @property
    def size(self) -> tuple[int, int]:
        height, width = next(iter(self.panels.methods.values()))[0].shape[:2]
        return width, height


def draw(rows: Sequence[Row], names: Sequence[str]) -> Figure:
    """Each frame has the ground truth beside the flows, and under them the image beside the errors."""
    wide = (_WIDTH - _GAP * len(names)) / (len(names) + 1)
    talls = [wide * min(row.size[1] / row.size[0], 2) for row in rows]
    height = _HEADING + sum(2 * tall + _GAP + _CAPTION for tall in talls) + _KEY
    with style.context(_STYLE):
        # Every pixel of a panel is kept, as far as print can show it.
        figure = _Shown((_WIDTH, height), dpi=round(np.clip(max(row.size[0] for row in rows) / wide, 200, 400)))
        inches, top = figure.dpi_scale_trans, height - _HEADING
        for column, name in enumerate(["Ground truth and image", *names]):
            middle, size = column * (wide + _GAP) + wide / 2, min(8, 115 * wide / max(len(name), 1))
            figure.text(middle, top + 0.05, printable(name), ha="center", size=size, transform=inches)
        for row, tall in zip(rows, talls, strict=True):
            columns = [(row.panels.truth, row.panels.image), *(row.panels.methods.get(name, ()) for name in names)]
            for column, (name, pair) in enumerate(zip(["", *names], columns, strict=True)):
                for line, picture in enumerate(pair):
                    if picture is not None:
                        axes = _axes(figure, column * (wide + _GAP), top - tall - line * (tall + _GAP), wide, tall)
                        aee = row.errors.get(name) if line and column else None
                        _panel(axes, picture, row, "" if aee is None else f"AEE {aee:.2f}")
            top -= 2 * tall + _GAP + _CAPTION
            figure.text(0, top + 0.045, printable(row.label), size=6, transform=inches)
            scale = f"full colour at {row.panels.scale:.1f} px"
            figure.text(_WIDTH, top + 0.045, scale, size=6, ha="right", color="0.35", transform=inches)
        _key(figure)
    return figure


def encoded(figure: Figure, kind: str, metadata: Any) -> bytes:
    with style.context(_STYLE):
        figure.savefig(file := io.BytesIO(), format=kind, metadata=metadata)
    return file.getvalue()


def _axes(figure: Figure, left: float, bottom: float, wide: float, tall: float) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, bottom / height, wide / width, tall / height), xticks=[], yticks=[])


def _panel(axes: Axes, picture: Array, row: Row, tag: str) -> None:
    width, height = row.size
    axes.imshow(picture, extent=(0, width, height, 0))
    axes.spines[:].set(linewidth=0.3, color="0.6")
    on_the_left = bool(row.box) and row.box[0] + row.box[2] / 2 > width / 2
    if tag:
        x, side = (0.985, "right") if on_the_left else (0.015, "left")
        axes.text(x, 0.96, tag, color="white", ha=side, va="top", bbox=_TAG, transform=axes.transAxes)
    if row.box:
        x, y, wide, tall = row.box
        if x + wide > width or y + tall > height:
            raise OptionError(f"the zoom {x:g},{y:g},{wide:g},{tall:g} leaves {row.label}, which is {width}x{height}")
        axes.add_patch(Rectangle((x, y), wide, tall, fill=False, color=_BOX_COLOUR, linewidth=0.7))
        beside = (x if on_the_left else width - x - wide) - 0.01 * width
        factor = min(np.clip(beside, 0.25 * width, 0.4 * width) / wide, 0.75 * height / tall)
        across, up = factor * wide / width, factor * tall / height
        inset = axes.inset_axes((0 if on_the_left else 1 - across, 0, across, up))
        inset.imshow(picture, extent=(0, width, height, 0), interpolation="nearest")
        inset.set(xlim=(x, x + wide), ylim=(y + tall, y), xticks=[], yticks=[])
        inset.spines[:].set(linewidth=0.7, color=_BOX_COLOUR)


def _key(figure: Figure) -> None:
    inches, disc = figure.dpi_scale_trans, _axes(figure, 0.55, 0.04, 0.4, 0.4)
    disc.imshow(wheel()).set_clip_path(Circle((0.5, 0.5), 0.5, transform=disc.transAxes))
    disc.set_axis_off()
    figure.text(1.02, 0.24, "Flow: hue is direction,\nsaturation is speed", va="center", transform=inches)
    ramp, colours = _axes(figure, 2.55, 0.25, 2.3, 0.11), np.array([list(map(list, _native.ERROR_COLOURS))], np.uint8)
    ramp.imshow(colours, extent=(-1, len(ERROR_EDGES), 0, 1), aspect="auto", interpolation="nearest")
    ramp.set_xticks(range(len(ERROR_EDGES)), ERROR_EDGES, size=5.5)
    ramp.tick_params(length=1.5, width=0.3, pad=1)
    ramp.spines[:].set_visible(False)
    words = "Error in px; above a true speed of\n60 px, 3 stands for 5 % of it.\nBlack is not scored."
    figure.text(4.95, 0.24, words, va="center", transform=inches)
