"""The quick look at flow: one picture of some frames, or an animation of a scene."""

import os
import posixpath
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from flowscore import _native, datasets
from flowscore._util.arrays import Array, as_flow
from flowscore._util.text import natural, printable, some
from flowscore.datasets.detection import truth_folders_at
from flowscore.errors import InputError, OptionError, PairingError, ShapeError
from flowscore.files.gate import Gate, holds
from flowscore.files.io import read_as
from flowscore.files.tree import Tree, extension, is_flow_name, of_one_kind, slashed, split_archive, stem
from flowscore.options import Encoding, Path, documented
from flowscore.pictures import Picture, error_to_image, shared_scale, speed_of
from flowscore.settings import Decoding

_GAP, _GAP_LEVEL, _LABEL, _LABEL_LEVEL = 4, 128, 20, 48
_MOST_BYTES = 1 << 31


class _Input(NamedTuple):
    """An array, a file, or a file of a scene."""

    given: Any
    decoding: Decoding
    tree: Tree | None = None
    name: str = ""

    @property
    def path(self) -> str:
        return posixpath.join(slashed(self.given), self.name).rstrip("/") if _is_path(self.given) else ""

    def read(self) -> Array:
        if self.tree:
            return self.tree.source.read(self.tree.root + self.name, self.decoding, None)[0]
        return (
            read_as(self.given, self.decoding)
            if self.path
            else _native.to_pairs(as_flow(self.given, "flow"), None, None, None)
        )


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

    `flows` and `gt` are arrays, or files, which may lie inside an archive. A file's row is labelled. Folders of one
    scene give an animation, as `(N, H, W, 3)`. With `gt`, `array` and `valid` are about that alone.
    """
    if not flows:
        raise OptionError("there is no flow to show")
    animated, kind = _is_scene(flows[0]), "" if output is None else extension(os.path.basename(output))
    if output is not None:
        if kind not in ("png", "gif")[: 1 + animated]:
            raise OptionError(f"{output}: the picture's name must end in .png, or for a folder in .gif")
        gate = Gate(overwrite, filter(_is_path, (*flows, gt)), truth_folders_at(gt if _is_path(gt) else None))
        gate.check(output, _is_own_picture)
    decoding = Decoding(encoding=encoding, valid=valid, array=array)
    inputs = [_Input(flow, decoding if gt is None else Decoding("prediction", encoding)) for flow in flows]
    inputs += [] if gt is None else [_Input(gt, decoding._replace(role="truth"))]
    if any(_is_scene(one.given) != animated for one in inputs):
        raise OptionError("show takes either single frames or the folders of one scene, not both")
    scale = None if max_speed is None else speed_of(max_speed)
    if animated:
        picture = _animation(_frames(inputs), gt is not None, scale, dilate)
    else:
        picture = _picture(inputs, gt is not None, scale, dilate)
    if output is not None:
        data = _native.encode_animation(picture, kind == "gif") if animated else _native.encode_picture(picture)
        gate.write(output, data, _is_own_picture)
    return picture.view(Picture)


def _is_scene(given: Any) -> bool:
    """Whether it is a folder, on disk or in an archive."""
    if not _is_path(given) or os.path.isfile(given):
        return False
    return os.path.isdir(given) or (not is_flow_name(inner := split_archive(given)[1]) and bool(inner))


def _frames(scenes: Sequence[_Input]) -> list[list[_Input]]:
    """Each frame of the first folder in all of them. Files with the same numbers in their names belong together."""
    found: list[dict[object, _Input]] = []
    for scene in scenes:
        tree = Tree(scene.given, spool=True)
        names = sorted(
            (one for one in of_one_kind(tree.names or [], bool(scene.decoding.array)) if "/" not in one), key=natural
        )
        keys = [tuple(map(int, re.findall(r"[0-9]{1,18}", stem(name)))) or stem(name) for name in names]
        found.append({key: scene._replace(tree=tree, name=name) for key, name in zip(keys, names, strict=True)})
        if not 0 < len(found[-1]) == len(names):
            raise InputError(
                f"{scene.path}: an animation needs the folder of one scene, with one flow file for each frame"
            )
        if missing := [one.name for key, one in found[0].items() if key not in found[-1]]:
            raise PairingError(f"{scene.path} has no file with the numbers of {some(missing)}")
    return [[files[key] for files in found] for key in found[0]]


def _animation(frames: Sequence[Sequence[_Input]], has_gt: bool, scale: float | None, dilate: bool) -> Array:
    shape = _picture(frames[0], has_gt, scale, dilate).shape
    if len(frames) * np.prod(shape) > _MOST_BYTES:
        raise OptionError(f"{len(frames)} pictures of {shape[1]}x{shape[0]} are over an animation's limit of 2 GiB")
    if scale is None:
        tops = (max(_native.top_speed(one.read(), "hwc") for one in frame[-1 if has_gt else 0 :]) for frame in frames)
        scale = max(tops) or None
    pictures = np.empty((len(frames), *shape), np.uint8)
    for place, frame in enumerate(frames):
        if (picture := _picture(frame, has_gt, scale, dilate)).shape != shape:
            raise ShapeError(f"{frame[0].path}: this frame has another size than the first of the animation")
        pictures[place] = picture
    return pictures


def _picture(inputs: Sequence[_Input], has_gt: bool, scale: float | None, dilate: bool) -> Array:
    fields = [one.read() for one in inputs]
    truth = fields.pop() if has_gt else None
    scale, rows = shared_scale(fields, truth) if scale is None else scale, []
    for one, field in zip(inputs, fields, strict=False):
        rows.append([_native.paint_flow(field, scale, "hwc")])
        if truth is not None:
            doubled = truth.shape[:2] == (2 * field.shape[0], 2 * field.shape[1]) and datasets.is_doubled(
                inputs[-1].path
            )
            try:
                own = _native.scored_truth(np.nan_to_num(field), truth) if doubled else truth
                error = error_to_image(field, own, dilate=dilate, layout="hwc")
            except ShapeError as problem:
                raise ShapeError(f"{one.path}: {problem}" if one.path else str(problem)) from problem
            rows[-1] += [_native.paint_flow(own, scale, "hwc"), error]
    return _tiled(rows, _labels([one.path for one in inputs[: len(rows)]]))


def _labels(paths: Sequence[str]) -> list[str]:
    """The files' names, with as many folders as tell them apart."""
    parts = [path.split("/") for path in paths]
    depths = range(1, max(map(len, parts)) + 1)
    depth = next(depth for depth in depths if len({tuple(one[-depth:]) for one in parts}) == len(set(paths)))
    return [printable("/".join(one[-depth:])) for one in parts]


def _tiled(rows: Sequence[Sequence[Array]], labels: Sequence[str]) -> Array:
    """Pictures in a grid, with grey between them, and a strip of text above the rows that have a label."""
    width = max(picture.shape[1] for row in rows for picture in row) + _GAP
    height = sum(row[0].shape[0] + _GAP + _LABEL * bool(label) for row, label in zip(rows, labels, strict=True))
    canvas, top = np.full((height - _GAP, width * len(rows[0]) - _GAP, 3), _GAP_LEVEL, np.uint8), 0
    for row, label in zip(rows, labels, strict=True):
        for left, picture, text in zip(range(0, 3 * width, width), row, (label, "ground truth", "error"), strict=False):
            strip = [_native.labelled(np.full((_LABEL, picture.shape[1], 3), _LABEL_LEVEL, np.uint8), text)] * bool(
                label
            )
            cell = np.concatenate([*strip, picture])
            canvas[top : top + cell.shape[0], left : left + cell.shape[1]] = cell
        top += row[0].shape[0] + _GAP + _LABEL * bool(label)
    return canvas


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_own_picture(path: str) -> bool:
    return holds(path, b"Software\0flowscore", 128)
