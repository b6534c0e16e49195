"""The viewer's frames, as pictures small enough to send."""

import base64
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

from PIL import Image

from flowscore import _native
from flowscore._util.arrays import Array
from flowscore.errors import FlowscoreError, NotFoundError
from flowscore.reporting.entries import Entry
from flowscore.reporting.visual.panels import Painter, frame_errors, ranked
from flowscore.scoring.loading import FrameUnavailableError

WIDEST = 1280
_LEAST_ROOM = 8000
# Two qualities of WebP, and about the share of the first one's bytes that the second takes.
_BEST, _LOWER, _SHRINKS_TO = 85, 60, 0.6


class Shot(NamedTuple):
    """One frame. Its pictures are `data:` addresses, and empty where they could not be drawn."""

    id: str
    size: tuple[int, int]
    scale: float
    image: str
    truth: str
    errors: dict[str, float]
    """Each method's AEE."""
    methods: dict[str, tuple[str, str]]
    """Their flow and their error."""
    problems: dict[str, FlowscoreError]


def gallery(entries: Sequence[Entry], number: int, room: int, painter: Painter) -> list[Shot]:
    """In turn the frames where the methods differ most and the hardest ones, with `room` bytes for each picture."""
    rankings = [ranked(entries, by_spread=by_spread) for by_spread in (True, False)]
    frames = list(dict.fromkeys(chain.from_iterable(zip(*rankings, strict=True))))[:number]
    errors, shots, encoder = {entry.name: frame_errors(entry) for entry in entries}, [], _Encoder()
    for frame in frames:
        image, truth, scale, methods, problems = painter.panels(entries, frame)
        pictures = [one for one in (*chain(*methods.values()), truth, image) if one is not None]
        found = iter(encoder.addresses(pictures, max(room, _LEAST_ROOM) * len(pictures)))
        drawn = {name: (next(found), next(found)) for name in methods}
        size = (1, 1) if truth is None else (truth.shape[1], truth.shape[0])
        aees = {name: one[frame] for name, one in errors.items()}
        true, seen = next(found, ""), next(found, "")
        shots.append(Shot(frame, size, scale, seen, true, aees, drawn, problems))
    return shots


def cause(error: FlowscoreError) -> str:
    """Why pictures are missing. It is for the page, and so names no file."""
    fate = "are gone" if isinstance(error, NotFoundError) else "can no longer be read as they were"
    return str(error) if isinstance(error, FrameUnavailableError) else f"the files that were scored {fate}"


class _Encoder:
    """A dataset's frames are alike, so each starts with the quality and size at which the last one fitted."""

    def __init__(self) -> None:
        self._longest, self._quality = WIDEST, _BEST

    def addresses(self, pictures: Sequence[Array], room: int) -> list[str]:
        """All at one quality and size, so that no method looks sharper than another."""
        with ThreadPoolExecutor(_native.cores()) as pool:
            while True:
                found = list(pool.map(partial(address, longest=self._longest, quality=self._quality), pictures))
                if (taken := sum(map(len, found))) <= room:
                    return found
                share = room / taken / (_SHRINKS_TO if self._quality == _BEST else 1)
                if share < 1:
                    self._longest = int(min(self._longest, max(pictures[0].shape)) * min(0.9, share**0.6))
                self._quality = _LOWER


def address(picture: Array, longest: int = WIDEST, quality: int = _BEST) -> str:
    image = Image.fromarray(picture)
    image.thumbnail((longest, longest), Image.Resampling.BOX)
    image.save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
