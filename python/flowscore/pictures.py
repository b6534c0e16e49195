"""Flow and its errors as pictures: `(H, W, 3)` arrays of uint8 RGB in which unknown pixels are black."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowscore import _native, datasets
from flowscore._util.arrays import Array, as_flow, optional_mask
from flowscore.datasets.detection import truth_folders_at
from flowscore.errors import OptionError, ShapeError
from flowscore.files.gate import Gate, holds
from flowscore.files.io import read_as
from flowscore.files.tree import extension
from flowscore.options import Encoding, Layout, Order, Path, documented, positive
from flowscore.settings import Decoding

_GAP, _GAP_LEVEL = 4, 128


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
    scale = _native.top_speed(array, layout) if max_speed is None else _speed(max_speed)
    return _native.paint_flow(array, scale, layout)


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
    return _native.paint_errors(as_flow(pred, "pred"), truth, mask, bool(dilate), (pred_layout, gt_layout))


@documented
def show(
    *flows: Any,
    gt: Any = None,
    output: Path | None = None,
    max_speed: float | None = None,
    dilate: bool = False,
    encoding: Encoding | None = None,
    array: str | None = None,
    valid: str | None = None,
    overwrite: bool = False,
) -> Array:
    """One picture with a row for each flow, all on one scale. With `gt`, a row is prediction, ground truth and error.

    `flows` and `gt` are arrays, or files, which may lie inside an archive. With `gt`, `array` and `valid` are about
    that alone.
    """
    if not flows:
        raise OptionError("there is no flow to show")
    if output is not None:
        if extension(os.path.basename(output)) != "png":
            raise OptionError(f"{output}: the picture's name must end in .png")
        gate = Gate(overwrite, filter(_is_path, (*flows, gt)), truth_folders_at(gt if _is_path(gt) else None))
        gate.check(output, _is_own_picture)
    decoding = Decoding(encoding=encoding, valid=valid, array=array)
    fields = [_field(flow, decoding if gt is None else Decoding("prediction", encoding)) for flow in flows]
    truth = None if gt is None else _field(gt, decoding._replace(role="truth"))
    scale = shared_scale(fields, truth) if max_speed is None else _speed(max_speed)
    if truth is None:
        picture = _tiled([[_native.paint_flow(field, scale, "hwc")] for field in fields])
    else:
        doubled, rows = _is_path(gt) and datasets.is_doubled(os.fspath(gt)), []
        for flow, field in zip(flows, fields, strict=True):
            nearest = doubled and truth.shape[:2] == (2 * field.shape[0], 2 * field.shape[1])
            try:
                own = _native.scored_truth(np.nan_to_num(field), truth) if nearest else truth
                rows.append(panels(field, own, scale, dilate))
            except ShapeError as error:
                raise ShapeError(f"{flow}: {error}" if _is_path(flow) else str(error)) from error
        picture = _tiled(rows)
    if output is not None:
        gate.write(output, _native.encode_picture(picture), _is_own_picture)
    return picture


def shared_scale(flows: Sequence[Array], gt: Array | None) -> float:
    """The ground truth sets it where it can, so that one wild vector in a prediction does not bleach the rest."""
    top = 0.0 if gt is None else _native.top_speed(gt, "hwc")
    return top or max(_native.top_speed(flow, "hwc") for flow in flows)


def panels(pred: Array, gt: Array, scale: float, dilate: bool) -> list[Array]:
    """The pictures of the prediction, of the ground truth and of the error, for `(H, W, 2)` arrays."""
    error = error_to_image(pred, gt, dilate=dilate, layout="hwc")
    return [_native.paint_flow(pred, scale, "hwc"), _native.paint_flow(gt, scale, "hwc"), error]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _field(flow: Any, decoding: Decoding) -> Array:
    return read_as(flow, decoding) if _is_path(flow) else _native.to_pairs(as_flow(flow, "flow"), None, None, None)


def _masked(flow: Array, valid: Any, layout: Any) -> tuple[Array, Any]:
    """The flow with NaN where `valid` is zero, and its layout."""
    if valid is None:
        return flow, layout
    return _native.to_pairs(flow, optional_mask(valid, "valid"), layout, None), "hwc"


def _speed(max_speed: Any) -> float:
    if np.ndim(max_speed):
        return _native.top_speed(as_flow(max_speed, "max_speed"), None)
    return positive("max_speed", max_speed)


def _is_own_picture(path: str) -> bool:
    return holds(path, b"tEXtSoftware\0flowscore", 64)


def _tiled(rows: Sequence[Sequence[Array]]) -> Array:
    """Pictures in a grid, with grey between them."""
    width = max(picture.shape[1] for row in rows for picture in row) + _GAP
    height = sum(row[0].shape[0] + _GAP for row in rows)
    canvas, top = np.full((height - _GAP, width * len(rows[0]) - _GAP, 3), _GAP_LEVEL, np.uint8), 0
    for row in rows:
        for place, picture in enumerate(row):
            canvas[top : top + picture.shape[0], place * width : place * width + picture.shape[1]] = picture
        top += row[0].shape[0] + _GAP
    return canvas
