"""The qualitative figure of a paper: which frames and methods it shows, and its file."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from flowscore._util.text import count, some
from flowscore.errors import InputError, MismatchError, OptionError, needs_extra
from flowscore.files.gate import holds
from flowscore.files.tree import extension
from flowscore.options import Numbers, Path, documented, numbers, positive
from flowscore.reporting.entries import Entry, Subset, entries_of, training
from flowscore.reporting.loading import Results, files_of, gate_of, load
from flowscore.reporting.visual.panels import Painter, frame_errors, ranked

MOST_METHODS, MOST_FRAMES, USUAL_FRAMES = 8, 16, 3
_MARK = "Figure by flowscore"
_METADATA = {
    "pdf": {"Creator": _MARK, "CreationDate": None},
    "svg": {"Creator": _MARK, "Date": None},
    "png": {"Software": _MARK},
}
Choice = tuple[list[Entry], str]
"""A frame, and the methods that were scored on it."""


@documented
def figure(
    results: Results,
    output: Path | None = None,
    *,
    frame: str | Sequence[str] | None = None,
    zoom: Numbers | None = None,
    max_speed: float | None = None,
    overwrite: bool = False,
) -> Any:
    """For each frame, the image and the ground truth beside each method's flow and error, as a Matplotlib figure.

    It needs the extra `report`, and the files that were scored.

    Args:
        results: Results, saved ones, or folders of saved ones. Each name gets a column.
        output: A `.pdf`, `.svg` or `.png` file to write. It replaces an earlier figure, and another file only with
            `overwrite`.
    """
    kind = "" if output is None else extension(os.path.basename(output))
    if output is not None and kind not in _METADATA:
        raise OptionError(f"{output}: the figure's name must end in .pdf, .svg or .png")
    scale = None if max_speed is None else positive("max_speed", max_speed)
    with needs_extra("report", "a figure"):
        from flowscore.reporting.visual import drawing

    loaded = load(given := list(files_of(results)))
    names = list(dict.fromkeys(result.name for result in loaded))
    if not 0 < len(names) <= MOST_METHODS:
        raise OptionError(f"a figure has room for 1 to {MOST_METHODS} methods, not {len(names)}; name their results")
    if output is not None:
        (gate := gate_of(given, loaded, overwrite)).check(output, _is_figure)
    groups = _by_subset(entries_of(loaded, training(loaded, None)))
    wishes = [frame] if isinstance(frame, str) else list(map(str, frame or ()))
    chosen = [one for wish in wishes for one in _named(groups, wish)] or _telling(groups)
    if len(chosen) > MOST_FRAMES:
        raise OptionError(f"a figure has room for {MOST_FRAMES} frames, not {len(chosen)}")
    painter, rows = Painter(), []
    for (entries, name), box in zip(chosen, _boxes(zoom, len(chosen)), strict=True):
        panels = painter.panels(entries, name, scale)
        for method, error in panels.problems.items():
            raise InputError(f"{method} cannot be drawn: {error}") from error
        label = f"{entries[0].subset.title}: {name}" if len(groups) > 1 else name
        rows.append(drawing.Row(label, panels, {one.name: frame_errors(one).get(name) for one in entries}, box))
    drawn = drawing.draw(rows, names)
    if output is not None:
        gate.write(output, drawing.encoded(drawn, kind, _METADATA[kind]), _is_figure)
    return drawn


def _by_subset(entries: Sequence[Entry]) -> list[list[Entry]]:
    groups: dict[Subset, dict[str, Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.subset.order()):
        if groups.setdefault(entry.subset, {}).setdefault(entry.name, entry) is not entry:
            raise MismatchError(f"two results on {entry.subset.label} are named {entry.name}; leave one out")
    return [list(group.values()) for group in groups.values()]


def _named(groups: Sequence[list[Entry]], wish: str) -> Iterator[Choice]:
    """The frame on every dataset and pass that has it, unless `wish` starts with one."""
    found = False
    for group in groups:
        subset = group[0].subset
        frame = (
            wish.replace("\\", "/").removeprefix(f"{subset.dataset}:").removeprefix(f"{subset.part or subset.images}/")
        )
        if entries := [entry for entry in group if frame in entry.frames]:
            found = True
            yield entries, frame
    if not found:
        examples = some(dict.fromkeys(group[0].frames[0] for group in groups))
        raise OptionError(f"no result has the frame {wish!r}; their frames are named like {examples}")


def _telling(groups: Sequence[list[Entry]]) -> list[Choice]:
    each = max(1, USUAL_FRAMES // len(groups))
    chosen = [(group, frame) for group in groups for frame in ranked(group, by_spread=True)[:each]]
    if not chosen:
        raise MismatchError("these results have no scored frame in common")
    return chosen


def _boxes(zoom: Numbers | None, frames: int) -> list[Sequence[float]]:
    """For each frame x, y, width and height, or nothing."""
    values = [] if zoom is None else numbers("zoom", zoom)
    boxes = [values[start : start + 4] for start in range(0, len(values), 4)] or [[]]
    if (
        len(values) % 4
        or len(boxes) not in (1, frames)
        or any(box and (min(box) < 0 or min(box[2:]) < 1) for box in boxes)
    ):
        raise OptionError(f"zoom takes x,y,width,height in pixels, once or for each of {count(frames, 'frame')}")
    return [*boxes * (frames // len(boxes))]


def _is_figure(path: str) -> bool:
    return any(holds(path, _MARK.encode(), within) for within in (1024, -(1 << 17)))
