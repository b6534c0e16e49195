"""What the workloads are made from: real files from a folder, or generated ones of the same kind."""

import itertools
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

F = np.float32


class Dense(NamedTuple):
    """A Sintel frame."""

    gt: np.ndarray
    error: np.ndarray
    """What a classical method adds to the ground truth. A tenth of it is what a good network does."""
    occlusions: bytes

    def pred(self, share: float = 0.1) -> np.ndarray:
        return self.gt + F(share) * self.error


class Sparse(NamedTuple):
    """A KITTI frame."""

    occ: bytes
    noc: bytes
    pred: np.ndarray
    """16-bit BGR."""


def flo_bytes(flow: np.ndarray) -> bytes:
    return b"PIEH" + np.int32(flow.shape[1::-1]).tobytes() + flow.astype(F).tobytes()


def png_bytes(pixels: np.ndarray, *settings: int) -> bytes:
    return cv2.imencode(".png", pixels, settings)[1].tobytes()


def libpng_bytes(pixels: np.ndarray) -> bytes:
    """With libpng's own defaults, as the datasets and the KITTI devkit are written."""
    return png_bytes(pixels, cv2.IMWRITE_PNG_COMPRESSION, 6, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_ALL_FILTERS)


def place(data: bytes, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data)
    return target


def linked(data: bytes, paths: Iterable[Path]) -> list[Path]:
    """Many files for the disk space of one."""
    first, *others = paths
    place(data, first)
    for path in others:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(first, path)
    return [first, *others]


def stretched(flow: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.resize(flow, (width, height))


def _noise(random: np.random.Generator, height: int, width: int, cell: int, channels: int = 2) -> np.ndarray:
    coarse = random.normal(size=(height // cell + 2, width // cell + 2, channels)).astype(F)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _scene(seed: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smooth motion with objects in front, an error that is large in places, and the objects' edges."""
    random = np.random.default_rng(seed)
    objects = _noise(random, height, width, 90, 1)
    gt = np.where(
        objects[..., None] > 0.6, 35 * _noise(random, height, width, 400), 12 * _noise(random, height, width, 500)
    )
    error = _noise(random, height, width, 12) * np.exp(1.5 * _noise(random, height, width, 120))
    return gt, error, abs(objects - 0.6) < 0.1


def _levels(flow: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return np.dstack([valid, flow[..., ::-1] * valid[..., None] * 64 + 32768]).astype(np.uint16)


class Samples:
    def __init__(self, data: Path | None) -> None:
        """`data` is laid out as CONTRIBUTING.md describes."""
        self.data = data

    @cached_property
    def dense(self) -> list[Dense]:
        if self.data is None:
            scenes = (_scene(seed, 436, 1024) for seed in range(5))
            return [Dense(gt, 5 * error, libpng_bytes(edges * np.uint8(255))) for gt, error, edges in scenes]
        root, frames = self.data / "sintel/training", []
        for path in sorted(root.glob("flow/*/*.flo")):
            predicted = self.data / "predictions/sintel/dis/final" / path.parent.name / path.name.replace("_", "")
            gt, pred = (cv2.readOpticalFlow(str(one)) for one in (path, predicted))
            frames.append(Dense(gt, pred - gt, (root / f"occlusions/{path.parent.name}/{path.stem}.png").read_bytes()))
        return frames

    @cached_property
    def sparse(self) -> list[Sparse]:
        if self.data is None:
            frames = []
            for seed in range(3):
                gt, error, edges = _scene(seed, 375, 1242)
                valid = (np.random.default_rng(seed).random(edges.shape) < 0.35) & (np.arange(375) > 130)[:, None]
                occ, noc = (libpng_bytes(_levels(gt, known)) for known in (valid, valid & ~edges))
                frames.append(Sparse(occ, noc, _levels(gt + error / 2, np.ones_like(valid))))
            return frames
        root = self.data / "kitti2015/training"
        return [
            Sparse(
                *((root / kind / path.name).read_bytes() for kind in ("flow_occ", "flow_noc")),
                cv2.imread(str(path), -1),
            )
            for path in sorted((self.data / "predictions/kitti2015/dis").iterdir())
        ]

    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """A prediction and its ground truth, (436, 1024, 2)."""
        return self.dense[0].pred(1), self.dense[0].gt.copy()

    def kitti_flow(self) -> np.ndarray:
        """A prediction, (375, 1242, 2)."""
        return np.ascontiguousarray((self.sparse[0].pred[..., :0:-1] - F(32768)) / 64)

    def flo_pairs(self) -> Iterator[tuple[bytes, bytes]]:
        return itertools.cycle([(flo_bytes(frame.pred()), flo_bytes(frame.gt)) for frame in self.dense])

    def flo_tree(self, work: Path, count: int) -> list[str]:
        """Writes pred/ and gt/, and returns the files' names."""
        names = [f"{index:05d}.flo" for index in range(count)]
        for name, (pred, gt) in zip(names, self.flo_pairs(), strict=False):
            place(pred, work / "pred" / name)
            place(gt, work / "gt" / name)
        return names

    def small_tree(self, work: Path, count: int) -> list[str]:
        """The same with frames of 16×16, a thousand to a folder."""
        pred, gt = (flo_bytes(flow[:16, :16]) for flow in (self.dense[0].pred(), self.dense[0].gt))
        names = [f"{index // 1000:03d}/{index:06d}.flo" for index in range(count)]
        for name in names:
            place(pred, work / "pred" / name)
            place(gt, work / "gt" / name)
        return names
