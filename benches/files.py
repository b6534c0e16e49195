"""Reading, writing and converting single files."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from harness import Race, limit, race
from peers import F, threaded_sum
from samples import Samples, flo_bytes, libpng_bytes, place, png_bytes

import flowscore as fs

OPENCV = "`cv2.imread` alone"
FLOOR = 1 / 1.2


def only(action: Callable[[], object]) -> Callable[[], None]:
    """For a peer that does part of the job, and so has no figures to agree on."""
    return lambda: (action(), None)[1]


def reading_png(path: Path) -> Race:
    bgr = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(np.nan_to_num(fs.read(path)), (bgr[..., :0:-1] - F(32768)) / 64 * (bgr[..., :1] > 0))
    return lambda: fs.read(path), only(lambda: cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


def kitti_flow(samples: Samples) -> np.ndarray:
    return np.ascontiguousarray((samples.sparse[0].pred[..., :0:-1] - F(32768)) / 64)


@race("`read`, KITTI ground truth", OPENCV, 3)
def read_png_truth(samples: Samples, work: Path) -> Race:
    return reading_png(place(samples.sparse[0].occ, work / "a.png"))


@race("`read`, a KITTI prediction saved by OpenCV", OPENCV, 2)
def read_png_opencv(samples: Samples, work: Path) -> Race:
    return reading_png(place(png_bytes(samples.sparse[0].pred), work / "a.png"))


@race("the same, saved by libpng", OPENCV, 2)
def read_png_libpng(samples: Samples, work: Path) -> Race:
    return reading_png(place(libpng_bytes(samples.sparse[0].pred), work / "a.png"))


@race("the same, saved by flowscore", OPENCV, 2)
def read_png_own(samples: Samples, work: Path) -> Race:
    fs.write(work / "a.png", kitti_flow(samples))
    return reading_png(work / "a.png")


def reading_plain(samples: Samples, path: Path) -> Race:
    fs.write(path, samples.frame()[0])
    return lambda: fs.read(path), only(lambda: np.fromfile(path, np.uint8))


@race("`read`, a Sintel `.flo`", "`np.fromfile` (the floor)", FLOOR)
def read_flo(samples: Samples, work: Path) -> Race:
    return reading_plain(samples, work / "a.flo")


@race("the same as `.npy`", "`np.fromfile` (the floor)", FLOOR)
def read_npy(samples: Samples, work: Path) -> Race:
    return reading_plain(samples, work / "a.npy")


@race("the same as PFM", "`np.fromfile` (the floor)", FLOOR)
def read_pfm(samples: Samples, work: Path) -> Race:
    return reading_plain(samples, work / "a.pfm")


@race("`write`, a KITTI PNG", "`cv2.imwrite` alone", 2)
def write_png(samples: Samples, work: Path) -> Race:
    flow, bgr = kitti_flow(samples), samples.sparse[0].pred
    return lambda: fs.write(work / "a.png", flow), only(lambda: cv2.imwrite(str(work / "b.png"), bgr))


@limit("the size of that PNG, over OpenCV's", 1.25, "times")
def write_png_size(samples: Samples, work: Path) -> float:
    fs.write(work / "a.png", kitti_flow(samples))
    return (work / "a.png").stat().st_size / len(png_bytes(samples.sparse[0].pred))


@race("`write`, a Sintel `.flo`", "writing its bytes, then renaming (the floor)", FLOOR)
def write_flo(samples: Samples, work: Path) -> Race:
    flow = samples.frame()[0]
    data = flo_bytes(flow)
    return lambda: fs.write(work / "a.flo", flow), only(lambda: place(data, work / "b.tmp").replace(work / "b.flo"))


@race("`convert`, 20 `.flo` to PNG", "NumPy and OpenCV on threads", 2)
def convert_tree(samples: Samples, work: Path) -> Race:
    names = samples.flo_tree(work, 20)

    def job(name: str) -> bool:
        flow = cv2.readOpticalFlow(str(work / "pred" / name))
        bgr = np.ones((*flow.shape[:2], 3), np.uint16)
        bgr[..., :0:-1] = flow * 64 + 32768.5
        return cv2.imwrite(str(work / f"{name}.png"), bgr)

    return lambda: fs.convert(work / "pred", work / "out", to="png", overwrite=True).files, lambda: threaded_sum(
        job, names
    )
