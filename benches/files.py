"""Reading and writing single files."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from harness import FLOOR, Race, limit, only, race
from peers import F
from samples import Samples, flo_bytes, libpng_bytes, place, png_bytes, stretched

import flowscore as fs

OPENCV = "`cv2.imread` alone"


def reading_png(path: Path) -> Race:
    bgr = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(np.nan_to_num(fs.read(path)), (bgr[..., :0:-1] - F(32768)) / 64 * (bgr[..., :1] > 0))
    return lambda: fs.read(path), only(lambda: cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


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
    fs.write(work / "a.png", samples.kitti_flow())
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


@race("the same as `.npy`, channels first", "`np.fromfile` (the floor)", FLOOR)
def read_planes(samples: Samples, work: Path) -> Race:
    np.save(path := work / "a.npy", samples.frame()[0].transpose(2, 0, 1).copy())
    return lambda: fs.read(path), only(lambda: np.fromfile(path, np.uint8))


@race("`write`, a KITTI PNG", "`cv2.imwrite` alone", 2)
def write_png(samples: Samples, work: Path) -> Race:
    flow, bgr = samples.kitti_flow(), samples.sparse[0].pred
    return lambda: fs.write(work / "a.png", flow), only(lambda: cv2.imwrite(str(work / "b.png"), bgr))


@limit("the size of that PNG, over OpenCV's", 1.25, "times")
def write_png_size(samples: Samples, work: Path) -> float:
    fs.write(work / "a.png", samples.kitti_flow())
    return (work / "a.png").stat().st_size / len(png_bytes(samples.sparse[0].pred))


@race("`write`, a PNG of ten times as many pixels", "`cv2.imwrite` alone", 2)
def write_png_large(samples: Samples, work: Path) -> Race:
    flow = stretched(samples.dense[0].pred(), 1373, 3251)
    fs.write(work / "a.png", flow)
    bgr = cv2.imread(str(work / "a.png"), cv2.IMREAD_UNCHANGED)
    return lambda: fs.write(work / "a.png", flow), only(lambda: cv2.imwrite(str(work / "b.png"), bgr))


@race("`write`, a Sintel `.flo`", "writing its bytes, then renaming (the floor)", FLOOR)
def write_flo(samples: Samples, work: Path) -> Race:
    flow = samples.frame()[0]
    data = flo_bytes(flow)
    return lambda: fs.write(work / "a.flo", flow), only(lambda: place(data, work / "b.tmp").replace(work / "b.flo"))


@race("`write`, a new `.npy` of ten times as many pixels", "`np.save` (the floor)", FLOOR)
def write_npy_large(samples: Samples, work: Path) -> Race:
    flow, path = stretched(samples.dense[0].pred(), 1373, 3251), work / "a.npy"
    return lambda: (fs.write(path, flow), path.unlink()), only(lambda: (np.save(path, flow), path.unlink()))
