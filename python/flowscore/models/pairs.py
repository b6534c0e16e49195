"""A dataset as a sequence of image pairs, for a loop or a DataLoader of one's own."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, overload

import numpy as np

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore._util.text import count, in_part
from flowscore._util.threads import ahead
from flowscore.files.tree import slashed
from flowscore.models.hidden import frames_at
from flowscore.models.images import Item, find_items
from flowscore.options import (
    Encoding,
    Numbers,
    Path,
    Regions,
    Sample,
    SintelPass,
    Unknown,
    Words,
    documented,
    thread_count,
)
from flowscore.scoring.frames import Frames
from flowscore.scoring.planning import Planner
from flowscore.scoring.scorer import Scorer
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings


class Pair(NamedTuple):
    id: str
    """As an accumulator takes it. On Sintel it starts with the pass."""
    scene: str
    """The frame itself, where frames are independent."""
    images: tuple[Array, Array]
    """`(H, W, 3)` RGB of uint8."""
    flow: Array
    """The ground truth in pixels, `(H, W, 2)`, with NaN where it is unknown or masked."""
    regions: dict[str, Array]
    """The dataset's masks, as an accumulator takes them."""


class TestPair(NamedTuple):
    """Its `flow` is no field, since a DataLoader cannot put None into a batch."""

    id: str
    scene: str
    images: tuple[Array, Array]

    @property
    def flow(self) -> None:
        return None


class Pairs(Sequence[Pair | TestPair]):
    """Each pair is read when it is asked for, or a little ahead in a loop. Another process opens the files anew."""

    def __init__(self, path: Path, settings: Settings, threads: int) -> None:
        frames = frames_at(path, settings, threads)
        self._arguments = slashed(path), frames.settings
        self._opened, self._threads = (frames, find_items(frames)[0]), min(threads, 4)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pairs, (*self._arguments, 1)

    def __len__(self) -> int:
        return len(self._opened[1])

    @overload
    def __getitem__(self, index: int) -> Pair | TestPair: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pair | TestPair]: ...
    def __getitem__(self, index: int | slice) -> Pair | TestPair | list[Pair | TestPair]:
        frames, items = self._opened
        return (
            [self._pair(frames, item) for item in items[index]]
            if isinstance(index, slice)
            else self._pair(frames, items[index])
        )

    def __iter__(self) -> Iterator[Pair | TestPair]:
        frames, items = self._opened
        return ahead(partial(self._pair, frames), items, self._threads, self._threads)

    def __repr__(self) -> str:
        return f"<{count(len(self), 'pair')} of {self._opened[0].dataset.label}>"

    @cached_property
    def _job(self) -> _native.Job:
        truth = self._opened[0]
        assert isinstance(truth, Truth)
        return Scorer(Planner(truth, 1)).job

    def _pair(self, frames: Frames, item: Item) -> Pair | TestPair:
        frame = frames.ids[item.number]
        labels = in_part(item.part, frame), frames.dataset.scene(frame) or frame, item.images()
        if not isinstance(frames, Truth):
            return TestPair(*labels)
        flow, valid, regions = self._job.truth(item.number)
        if valid is not None:
            step = len(flow) // len(valid)  # 2 on Spring.
            flow[~valid.repeat(step, 0).repeat(step, 1)] = np.nan
        return Pair(*labels, flow, dict(zip(frames.scheme.masks, regions, strict=True)))


@documented
def pairs(
    gt: Path,
    *,
    dataset: Any = None,
    split: str | None = None,
    frames: Path | Iterable[str] | None = None,
    partial: bool = False,
    sintel_pass: SintelPass | None = None,
    gt_pattern: str | None = None,
    images: Words | None = None,
    valid: str | None = None,
    invalid: str | None = None,
    regions: Regions | None = None,
    gt_array: str | None = None,
    gt_scale: Numbers | None = None,
    gt_unknown: Unknown | None = None,
    gt_sample: Sample | None = None,
    exclude_invalid: bool = False,
    gt_encoding: Encoding | None = None,
    threads: int | None = None,
) -> Pairs:
    """A dataset's pairs, scene by scene. Each has `id`, `scene`, `images`, `flow` and `regions`.

    On a test split, `flow` is None. The sequence can be pickled, so a DataLoader's workers take it.

    Args:
        gt: The dataset's download, as a folder or an archive.
    """
    return Pairs(gt, Settings.of(locals()), thread_count(threads))
