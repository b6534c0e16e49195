"""The options that decide what is scored and how, under the names that the command line uses."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict, get_args

from flowscore import _native
from flowscore.errors import InputError, OptionError, file_errors

Path = str | os.PathLike[str]
Rule = Literal["paper", "devkit", "spring"]
Order = Literal["hwc", "chw"]
Layout = Order | tuple[Order | None, Order | None] | None
Encoding = Literal["kitti", "dsec", "vkitti2", "tartanair"]
Transform = Literal["swap", "negate-u", "negate-v", "negate", "flip", "denormalize"]
SintelPass = Literal["clean", "final"]


class Options(TypedDict, total=False):
    """The keyword arguments that `evaluate`, `evaluate_many` and `evaluate_model` share. `None` is the default."""

    dataset: str | None
    """Detected from the ground truth's tree by default."""
    split: str | None
    """`train`, `val` (or `test`) or `all` for FlyingChairs; `test` or `train` for FlyingThings3D."""
    rule: Rule | None
    """Which ties are outliers. By default the benchmark's own rule."""
    partial: bool
    """Score the frames that have a prediction, instead of failing on those that have none."""
    frames: Path | Iterable[str] | None
    """The frame ids or scenes to score, or a file with one on each line."""
    pattern: str | None
    """How predictions are named, with `{scene}`, `{frame}`, `{index}` and `*`."""
    sintel_pass: SintelPass | None
    """The Sintel pass that the predictions belong to, or the one to pick of two."""
    images: str | None
    """The folder of images that the predictions were made from, where a dataset has several."""
    valid: str | None
    """The array in an `.npz` of ground truth that marks the valid pixels, or `"none"`. By default its name tells."""
    exclude_invalid: bool
    """Leave out the pixels that Sintel's `invalid` masks mark."""
    max_flow: float | None
    """Score only pixels whose true speed is under this."""
    holes: Literal["error", "fill"] | None
    """What to do where a prediction has no value. By default an error, but for flagged PNG pixels on KITTI."""
    gt_encoding: Encoding | None
    """How ground-truth PNGs pack flow. By default as KITTI does."""
    pred_encoding: Encoding | None
    """How predicted PNGs pack flow. By default as the ground truth does."""
    unpad: Literal["center", "end", "kitti"] | None
    """Crop predictions that are padded: on all sides, at the bottom and right, or as RAFT pads for KITTI."""
    transform: str | Iterable[Transform] | None
    """Changes to the predictions, applied in order; a string may list them with commas."""
    scale: float | None
    """Multiply the predictions by this."""
    resize: bool
    """Resample predictions of another size, rescaling u by the width and v by the height."""


CHOICES: dict[str, tuple[str, ...]] = {
    "rule": get_args(Rule),
    "sintel_pass": get_args(SintelPass),
    "holes": ("error", "fill"),
    "gt_encoding": get_args(Encoding),
    "pred_encoding": get_args(Encoding),
    "unpad": ("center", "end", "kitti"),
    "transform": get_args(Transform),
}
_FLAGS = ("partial", "exclude_invalid", "resize")
# The options that alter predictions or masks, in the order in which a signature shows them.
SIGNED = (
    "pattern", "images", "valid", "exclude_invalid", "max_flow", "holes", "gt_encoding", "pred_encoding",
    "unpad", "transform", "scale", "resize",
)  # fmt: skip

Checked = dict[str, Any]
"""`Options` that are known to be good, without defaults, as values that JSON can hold."""


def checked(options: Mapping[str, Any]) -> Checked:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise OptionError(f"there is no option {min(unknown)!r}; the options are {', '.join(Options.__annotations__)}")
    good = {name: value for name, value in options.items() if value is not None and name not in _FLAGS}
    good |= {name: True for name in _FLAGS if options.get(name)}
    if "frames" in good:
        good["frames"] = _frame_list(good["frames"])
    if steps := good.pop("transform", None):
        steps = [step.strip() for step in steps.split(",")] if isinstance(steps, str) else steps
        good["transform"] = [
            one for step in steps for one in (["negate-u", "negate-v"] if step == "negate" else [step])
        ]
    for name in CHOICES.keys() & good.keys():
        for value in good[name] if name == "transform" else [good[name]]:
            check_choice(name, value, CHOICES[name])
    for name in {"scale", "max_flow"} & good.keys():
        good[name] = positive(name, good[name])
    return good


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def thread_count(threads: int | None) -> int:
    if threads is not None and threads not in range(1, 1025):
        raise OptionError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    return int(threads or _native.cores())


def positive(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 1e-30 < number < 1e30:
        raise OptionError(f"{name} must be a positive number, not {value!r}")
    return number


def _frame_list(frames: Path | Iterable[str]) -> list[str]:
    if isinstance(frames, str | os.PathLike):
        path = frames
        try:
            with file_errors(path), open(path, encoding="utf-8-sig") as file:
                frames = [line for line in file if not line.lstrip().startswith("#")]
        except UnicodeError as error:
            raise InputError(f"{path}: the list of frames is not UTF-8 text; save it as UTF-8") from error
    # A spreadsheet may quote a cell and add empty ones.
    entries = {
        str(frame).strip().strip(",;").strip().strip('"').strip().replace("\\", "/").rstrip("/") for frame in frames
    }
    return sorted(entries - {""})
