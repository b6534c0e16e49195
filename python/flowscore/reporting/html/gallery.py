"""A result's worst frames, read again from the files that were scored."""

import base64
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowscore import _native, pictures
from flowscore._util.arrays import Array
from flowscore.errors import FlowscoreError, NotFoundError
from flowscore.reporting.entries import Entry
from flowscore.scoring.loading import FrameLoader, FrameUnavailableError

WIDEST = 700
"""Wider pictures are thinned out, so that the page stays small enough to send."""
SPARSE = 0.6
"""Ground truth that is known at a smaller share of its pixels is thickened."""


class Frame(NamedTuple):
    id: str
    aee: str
    fl_all: str
    panels: list[str] = []
    """The prediction, the ground truth and the error, as `data:` addresses. Empty if they could not be drawn."""
    scale: float = 0.0


class Gallery(NamedTuple):
    frames: list[Frame]
    problem: str
    """Why pictures are missing, if any are. It is for the page, and so names no file."""
    detail: str
    """The same for the page's author."""


def gallery(entry: Entry, number: int, loader: FrameLoader) -> Gallery:
    """The frames with the highest AEE. Their figures come from the result, so they are listed even without files."""
    frames, problems = [], []
    for place, frame in _worst(entry, number):
        try:
            frames.append(_drawn(frame, *loader.load(entry.result, entry.subset.part, place)))
        except FlowscoreError as error:
            frames.append(frame)
            problems.append(_worded(error))
    return Gallery(frames, *(problems[0] if problems else ("", "")))


def _worded(error: FlowscoreError) -> tuple[str, str]:
    fate = "are gone" if isinstance(error, NotFoundError) else "can no longer be read as they were"
    return str(error) if isinstance(error, FrameUnavailableError) else f"the files that were scored {fate}", str(error)


def _worst(entry: Entry, number: int) -> Iterator[tuple[int, Frame]]:
    aee, fl_all = (entry.result.definitions[key] for key in ("aee", "fl_all"))
    errors, outliers = (metric.each(entry.result.tallies[entry.subset.part]) for metric in (aee, fl_all))
    for place in aee.worst_first(errors)[:number]:
        yield place, Frame(entry.frames[place], aee.format(errors[place]), fl_all.format(outliers[place]))


def _drawn(frame: Frame, pred: Array, gt: Array) -> Frame:
    known, scale = ~np.isnan(gt[..., 0]), pictures.shared_scale([pred], gt)
    step, sparse = math.ceil(gt.shape[1] / WIDEST), bool(known.mean() < SPARSE)
    predicted, true, error = pictures.panels(pred, gt, scale, dilate=sparse)
    if sparse:  # Each block's brightest pixel, since most of a thinned picture would be black.
        for axis in (0, 1):
            true = np.maximum.reduceat(true, range(0, true.shape[axis], step), axis=axis)
    thinned = predicted[::step, ::step], true if sparse else true[::step, ::step], error[::step, ::step]
    addresses = [address(panel) for panel in thinned]
    return frame._replace(panels=addresses, scale=scale)


def wheel(size: int = 128) -> str:
    """The key to the colours of flow. The page crops it to a disc."""
    steps = np.linspace(-1, 1, size)
    flow = np.stack(np.meshgrid(steps, steps), axis=-1)
    flow /= np.maximum(1.0, 1.001 * np.linalg.norm(flow, axis=-1, keepdims=True))
    return address(pictures.flow_to_image(flow, max_speed=1))


def address(picture: Array) -> str:
    return "data:image/png;base64," + base64.b64encode(_native.encode_picture(np.ascontiguousarray(picture))).decode()
