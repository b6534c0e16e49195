"""Which frames are worth a look, and their pictures, from the files that were scored."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from flowscore import _native, pictures
from flowscore._util.arrays import Array
from flowscore.errors import FlowscoreError
from flowscore.models.images import Item, find_items
from flowscore.reporting.entries import Entry
from flowscore.scoring.loading import FrameLoader
from flowscore.scoring.truth import Truth

SPARSE = 0.6
"""Ground truth that is known at a smaller share of its pixels is thickened."""
ERROR_EDGES = [f"{3 * 2.0**step:.2g}" for step in range(-4, 5)]
"""Where one colour of an error picture gives way to the next, in pixels."""


class Panels(NamedTuple):
    """One frame. All of its flow is on one scale."""

    image: Array | None
    truth: Array | None
    scale: float
    methods: dict[str, tuple[Array, Array]]
    """The flow and the error of each method whose files could be read."""
    problems: dict[str, FlowscoreError]
    """Why those of the others could not."""


class Painter:
    """Keeps what it has opened, for other frames."""

    def __init__(self) -> None:
        self._loader, self._items = FrameLoader(), dict[Truth, dict[tuple[str, str], Item]]()

    def panels(self, entries: Sequence[Entry], frame: str, max_speed: float | None = None) -> Panels:
        pairs, problems = {}, {}
        for entry in entries:
            try:
                pairs[entry.name] = self._loader.load(entry.result, entry.subset.part, entry.frames.index(frame))
            except FlowscoreError as error:
                problems[entry.name] = error
        if not pairs:
            return Panels(None, None, 0.0, {}, problems)
        first = next(entry for entry in entries if entry.name in pairs)
        gt = pairs[first.name][1]
        scale = max_speed or pictures.shared_scale([pred for pred, _ in pairs.values()], gt)
        sparse, truth = bool(np.isnan(gt[..., 0]).mean() > 1 - SPARSE), _native.paint_flow(gt, scale, "hwc")
        methods = {
            name: (
                _native.paint_flow(pred, scale, "hwc"),
                pictures.error_to_image(pred, own, dilate=sparse, layout="hwc"),
            )
            for name, (pred, own) in pairs.items()
        }
        return Panels(self._image(first, frame), _native.dilated(truth) if sparse else truth, scale, methods, problems)

    def _image(self, entry: Entry, frame: str) -> Array | None:
        """The first of the pair. Where no pass was stated, that of the last one."""
        truth = self._loader.truth(entry.result)
        with suppress(FlowscoreError):
            if truth not in self._items:
                items = self._items[truth] = {}
                for item in find_items(truth, partial=True)[0]:
                    items[item.part, truth.ids[item.number]] = items["", truth.ids[item.number]] = item
            if found := self._items[truth].get((entry.subset.part, frame)):
                return found.images()[0]
        return None


def frame_errors(entry: Entry) -> dict[str, float]:
    """The AEE of each frame that has one."""
    errors = entry.result.definitions["aee"].each(entry.result.tallies[entry.subset.part])
    return {frame: one for frame, one in zip(entry.frames, errors, strict=True) if one is not None}


def ranked(entries: Sequence[Entry], *, by_spread: bool) -> list[str]:
    """The frames of all entries, those first where their AEEs differ most, or else are highest.

    Neighbouring frames look alike, so every scene comes once before any comes twice.
    """
    errors = [frame_errors(entry) for entry in entries]
    rows = {frame: [one[frame] for one in errors] for frame in errors[0] if all(frame in one for one in errors)}
    weights = {frame: max(row) - min(row) if by_spread and len(row) > 1 else sum(row) for frame, row in rows.items()}
    seen, turns = dict[str, int](), dict[str, int]()
    for frame in sorted(weights, key=lambda frame: -math.inf if math.isnan(weights[frame]) else -weights[frame]):
        scene = entries[0].result.scene_of(frame)
        turns[frame] = seen[scene] = seen.get(scene, 0) + 1
    return sorted(turns, key=turns.__getitem__)


def wheel(size: int = 128) -> Array:
    """The key to the colours of flow. It is meant to be cropped to a disc."""
    steps = np.linspace(-1, 1, size)
    flow = np.stack(np.meshgrid(steps, steps), axis=-1)
    flow /= np.maximum(1.0, 1.001 * np.linalg.norm(flow, axis=-1, keepdims=True))
    return pictures.flow_to_image(flow, max_speed=1)
