"""The commands that go through files without scoring them, and a whole evaluation of a model."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from harness import Race, only, race
from peers import CORES, PNG_SCRIPT, Array, kitti_kernel, png, threaded_sum
from samples import Samples, flo_bytes, libpng_bytes, linked, png_bytes

import flowscore as fs

OPENCV = "NumPy and OpenCV on threads"
KITTI_IDS = [f"{index:06d}_10" for index in range(200)]


def flo_as_png(path: Path) -> bytes:
    flow = cv2.readOpticalFlow(str(path))
    bgr = np.ones((*flow.shape[:2], 3), np.uint16)
    bgr[..., :0:-1] = flow * 64 + 32768.5
    return png_bytes(bgr)


@race("`convert`, 20 `.flo` to PNG", OPENCV, 2)
def convert_tree(samples: Samples, work: Path) -> Race:
    names = samples.flo_tree(work, 20)
    peer = only(lambda: threaded_sum(lambda name: (work / name).write_bytes(flo_as_png(work / "pred" / name)), names))
    return lambda: fs.convert(work / "pred", work / "out", to="png", overwrite=True), peer


@race("`check`, a KITTI 2015 upload", "`cv2.imread` alone, on threads", 2)
def check_kitti(samples: Samples, work: Path) -> Race:
    paths = linked(png_bytes(samples.sparse[0].pred), [work / f"flow/{frame}.png" for frame in KITTI_IDS])
    return lambda: len(fs.check(work, "kitti2015")), lambda: threaded_sum(lambda path: not png(path).size, paths)


@race("`pack`, 200 `.flo` for KITTI 2015", OPENCV, 2)
def pack_kitti(samples: Samples, work: Path) -> Race:
    paths = linked(flo_bytes(samples.kitti_flow()), [work / f"pred/{frame}.flo" for frame in KITTI_IDS])

    def peer() -> None:
        with zipfile.ZipFile(work / "b.zip", "w") as archive, ThreadPoolExecutor(CORES) as pool:
            for path, data in zip(paths, pool.map(flo_as_png, paths), strict=True):
                archive.writestr(f"flow/{path.stem}.png", data)

    def clear() -> None:
        for path in work.glob("*.zip"):
            path.unlink()

    return lambda: fs.pack(work / "pred", "kitti2015", work / "a.zip", overwrite=True), peer, clear


@race("`evaluate_model`, 40 KITTI frames, with an estimator that takes no time", PNG_SCRIPT, 2)
def model(samples: Samples, work: Path) -> Race:
    frame, flow, ids = samples.sparse[0], samples.kitti_flow(), KITTI_IDS[:40]
    noise = np.random.default_rng(0).integers(0, 12, (*flow.shape[:2], 3), np.uint8)
    picture = libpng_bytes(fs.flow_to_image(flow) // 2 + noise)
    images = linked(picture, [work / f"image_2/{name[:-1]}{end}.png" for name in ids for end in "01"])
    occ, noc = (
        linked(data, [work / kind / f"{name}.png" for name in ids])
        for kind, data in (("flow_occ", frame.occ), ("flow_noc", frame.noc))
    )

    def job(index: int) -> Array:
        for path in images[2 * index : 2 * index + 2]:
            png(path)
        return np.array([kitti_kernel(frame.pred.ravel(), png(truth[index]))[0] for truth in (occ, noc)])

    def ours() -> list[float]:
        metrics = fs.evaluate_model(lambda first, second: flow, work, dataset="kitti2015").metrics
        return [metrics["aee"], metrics["aee_noc"]]

    return ours, lambda: threaded_sum(job, range(len(ids))) / len(ids)
