"""Scores OpenCV's DIS optical flow on a dataset's own images.

python examples/opencv_dis.py data/KITTI
"""

import sys

import cv2
import numpy as np

import flowscore as fs

dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)


def estimate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return dis.calc(cv2.cvtColor(first, cv2.COLOR_RGB2GRAY), cv2.cvtColor(second, cv2.COLOR_RGB2GRAY), None)


print(fs.evaluate_model(estimate, sys.argv[1], name="DIS", framework=f"OpenCV {cv2.__version__}, CPU"))
