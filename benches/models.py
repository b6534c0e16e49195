"""What flowscore adds to the time of an estimator."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import limit
from samples import Samples, flo_bytes, libpng_bytes, linked
from scale import peak_megabytes

import flowscore as fs
from flowscore import datasets

SECONDS = 0.02
MODEL = "import numpy\nflow = numpy.zeros((436, 1024, 2), 'f4')\nnet = lambda first, second: flow\n"


def sintel(samples: Samples, work: Path, frames: int) -> None:
    """With a real image if there is one, since that takes longer to decode."""
    one, ids = samples.dense[0], datasets.get("sintel").official()[:frames]
    noise = np.random.default_rng(0).integers(0, 12, (436, 1024, 3), np.uint8)
    real = samples.data and min(samples.data.glob("sintel/training/final/*/*.png")).read_bytes()
    images = {f"{frame[:-4]}{int(frame[-4:]) + step:04d}" for frame in ids for step in (0, 1)}
    linked(real or libpng_bytes(fs.flow_to_image(one.gt) // 2 + noise), (work / f"final/{name}.png" for name in images))
    linked(flo_bytes(one.gt), (work / f"flow/{frame}.flo" for frame in ids))
    linked(one.occlusions, (work / f"occlusions/{frame}.png" for frame in ids))


def overhead(samples: Samples, work: Path, returned: Callable[[np.ndarray], np.ndarray]) -> float:
    sintel(samples, work / "gt", 1041)
    flow = samples.dense[0].pred()

    def estimator(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        end = time.perf_counter() + SECONDS
        made = returned(flow)
        time.sleep(max(0, end - time.perf_counter()))
        return made

    os.sync()
    start = time.perf_counter()
    for _ in range(50):
        estimator(flow, flow)
    alone, start = 1041 * (time.perf_counter() - start) / 50, time.perf_counter()
    fs.evaluate_model(estimator, work / "gt", save=work / "saved", output=work / "results")
    return 100 * ((time.perf_counter() - start) / alone - 1)


@limit("time added to an estimator that takes 20 ms, mostly waiting, on a pass of Sintel, saving included", 5, "%")
def model_overhead(samples: Samples, work: Path) -> float:
    return overhead(samples, work, np.copy)


@limit("the same if it returns one buffer each time, which must then be copied", 5, "%")
def model_overhead_reused(samples: Samples, work: Path) -> float:
    return overhead(samples, work, lambda flow: flow)


@limit("peak memory of `run --save` on 1,000 Sintel frames, over that on 100", 1.15, "times")
def model_memory(samples: Samples, work: Path) -> float:
    (work / "model.py").write_text(MODEL)
    peaks = []
    for frames in (100, 1000):
        sintel(samples, gt := work / f"gt{frames}", frames)
        command = "run", f"{work}/model.py:net", "--gt", gt, "--save", work / "saved", "--overwrite"
        # A peak varies by a tenth with how the threads' frames overlap.
        peaks.append(statistics.median(peak_megabytes(*command)[0] for _ in range(3)))
    return peaks[1] / peaks[0]
