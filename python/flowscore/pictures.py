"""Flow and its errors as pictures: `(H, W, 3)` arrays of uint8 RGB in which unknown pixels are black."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flowscore import _native
from flowscore._util.arrays import Array, as_flow, optional_mask
from flowscore.options import Layout, Order, positive


class Picture(np.ndarray[Any, Any]):
    """An array of RGB pixels. A notebook shows it as a picture, and several as an animation."""

    def _repr_png_(self) -> bytes | None:
        if self.dtype != np.uint8 or self.ndim not in (3, 4) or self.shape[-1] != 3 or not self.size:
            return None
        pixels = np.ascontiguousarray(self)
        return _native.encode_picture(pixels) if self.ndim == 3 else _native.encode_animation(pixels, False)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """What is computed from it is a plain array or number."""
        return np.asarray(array)[()]


def flow_to_image(flow: Any, valid: Any = None, *, max_speed: Any = None, layout: Order | None = None) -> Array:
    """One frame in Middlebury's colours: hue for the direction, and saturation for the speed.

    Args:
        flow: `(H, W, 2)` or `(2, H, W)`, an array or a tensor.
        valid: Nonzero where the flow is known.
        max_speed: The speed in pixels that is fully saturated; faster flow is darker. By default the top speed of
            `flow`. Another flow stands for its top speed, so `max_speed=gt` puts a prediction on the scale of `gt`.
        layout: `"hwc"` or `"chw"`, where the shape does not tell.
    """
    array, layout = _masked(as_flow(flow, "flow"), valid, layout)
    scale = _native.top_speed(array, layout) if max_speed is None else speed_of(max_speed)
    return _native.paint_flow(array, scale, layout).view(Picture)


def error_to_image(
    pred: Any, gt: Any, valid: Any = None, *, occluded: Any = None, dilate: bool = False, layout: Layout = None
) -> Array:
    """One frame's errors in KITTI's colours: blue for inliers, and yellow to red for outliers.

    Each colour covers a doubling of min(e / 3, e / (0.05 |gt|)), which is 1 at the outlier threshold. A hole in the
    prediction has the darkest red.

    Args:
        pred: The prediction, `(H, W, 2)` or `(2, H, W)`.
        gt: The ground truth, of the same size.
        valid: Nonzero where a pixel is scored.
        occluded: Nonzero where a pixel is to be half as bright, as KITTI draws those that leave the image.
        dilate: Draw each pixel as a 3×3 block, as KITTI does to make sparse ground truth visible.
        layout: `"hwc"`, `"chw"`, or a pair for `pred` and `gt`.
    """
    pred_layout, gt_layout = layout if isinstance(layout, tuple | list) and len(layout) == 2 else (layout, layout)
    truth, gt_layout = _masked(as_flow(gt, "gt"), valid, gt_layout)
    mask = optional_mask(occluded, "occluded")
    return _native.paint_errors(as_flow(pred, "pred"), truth, mask, bool(dilate), (pred_layout, gt_layout)).view(
        Picture
    )


def shared_scale(flows: Sequence[Array], gt: Array | None) -> float:
    """The ground truth sets it where it can, so that one wild vector in a prediction does not bleach the rest."""
    top = 0.0 if gt is None else _native.top_speed(gt, "hwc")
    return top or max(_native.top_speed(flow, "hwc") for flow in flows)


def _masked(flow: Array, valid: Any, layout: Any) -> tuple[Array, Any]:
    """The flow with NaN where `valid` is zero, and its layout."""
    if valid is None:
        return flow, layout
    return _native.to_pairs(flow, optional_mask(valid, "valid"), layout, None), "hwc"


def speed_of(max_speed: Any) -> float:
    """A number of pixels, or the top speed of a flow."""
    if np.ndim(max_speed):
        return _native.top_speed(as_flow(max_speed, "max_speed"), None)
    return positive("max_speed", max_speed)
