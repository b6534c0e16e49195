"""A small set of scenes whose motion is known, and two imperfect predictions of it."""

import os
from collections.abc import Iterator

import numpy as np

from flowscore._util.arrays import Array
from flowscore.files.gate import Gate
from flowscore.files.io import write_through

HEIGHT, WIDTH, FRAMES = 144, 256, 3
# For each scene: the camera's shift in x and y, its zoom and its roll in one frame, and the speed of the objects.
SCENES = {
    "crawl": (1, 0, 0, 0, 3),
    "dive": (0, 9, 0.04, 0, 14),
    "drift": (-4, 2, 0, 0.01, 8),
    "pan": (14, 0, 0, 0, 12),
    "race": (-30, 3, 0.05, 0, 50),
    "retreat": (0, -2, -0.09, 0, 10),
    "spin": (0, 0, 0, 0.12, 18),
    "zoom": (2, 1, 0.14, 0, 24),
}
METHODS = ("sharp", "smooth")


def make(folder: str) -> None:
    """Writes `gt/`, and a folder for each of `METHODS`."""
    gate = Gate(overwrite=False, reads=())
    for name, flows in _frames():
        for kind, flow in zip(("gt", *METHODS), flows, strict=True):
            write_through(gate, os.path.join(folder, kind, f"{name}.flo"), np.stack([flow.real, flow.imag], axis=-1))


def _frames() -> Iterator[tuple[str, list[Array]]]:
    """Flow is complex here: u + iv."""
    random = np.random.RandomState(7)  # Its stream is frozen, unlike that of default_rng.
    place = np.arange(WIDTH) - WIDTH / 2 + 1j * (np.arange(HEIGHT)[:, None] - HEIGHT / 2)
    for scene, (right, down, zoom, roll, speed) in SCENES.items():
        centres = random.uniform(-90, 90, 3) + 1j * random.uniform(-40, 40, 3)
        radii, motions = random.uniform(14, 34, 3), speed * np.exp(2j * np.pi * random.uniform(size=3))
        for frame in range(FRAMES):
            gt = right + 1j * down + (zoom + 1j * roll) * place
            for centre, radius, motion in zip(centres, radii, motions, strict=True):
                offset = place - centre - (frame - 1) * motion
                gt = np.where(abs(offset) < radius, motion + 0.05j * offset, gt)
            noise = _blurred(random.normal(size=gt.shape) + 1j * random.normal(size=gt.shape), 5)
            # One keeps the edges of objects but is noisy; the other blurs them and falls short.
            yield (
                f"{scene}/frame_{frame + 1:04d}",
                [gt, _blurred(gt, 1) + noise * (3 + 0.3 * abs(gt)), 0.96 * _blurred(gt, 6) + noise],
            )


def _blurred(field: Array, radius: int) -> Array:
    for _ in range(2):
        sums = np.cumsum(np.pad(field, ((radius + 1, radius), (0, 0)), mode="edge"), axis=0)
        field = (sums[2 * radius + 1 :] - sums[: -2 * radius - 1]).T / (2 * radius + 1)
    return field
