"""Every option, once. The command line, the docstrings and the checks are made from this table."""

import math
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args, get_origin

from flowscore import _native
from flowscore.errors import OptionError

Path = str | os.PathLike[str]
Words = str | Iterable[str]
"""A string may list them with commas."""
Rule = Literal["paper", "devkit", "spring", "raft"]
Order = Literal["hwc", "chw"]
Layout = Order | tuple[Order | None, Order | None] | None
Encoding = Literal["kitti", "dsec", "vkitti2", "tartanair"]
Transform = Literal["swap", "negate-u", "negate-v", "negate", "flip", "denormalize"]
SintelPass = Literal["clean", "final"]
Holes = Literal["error", "fill"]
Averaging = Literal["pooled", "per-image", "mixed"]
Unknown = Literal["zero", "as-zero"]
Like = Literal["raft", "torchvision", "mmflow", "ptlflow", "gmflow", "sea-raft", "memflow", "arflow"]
Extra = Literal["speeds", "wauc", "statistics"]
Sample = Literal["nearest", "top-left"]
Numbers = float | str | Iterable[float]
"""A string may list them with commas."""
Regions = Mapping[str, str] | Iterable[str]
"""A pattern for each name, or entries like `water=PATTERN`."""
Unpad = Literal["center", "end", "kitti"]
TableFormat = Literal["text", "markdown", "csv", "latex"]


class Option(NamedTuple):
    type: Any
    metavar: str
    help: str
    default: Any = None
    """With None, the option also takes None."""
    repeats: bool = False
    """Whether the command line takes it several times."""

    @property
    def choices(self) -> tuple[str, ...] | None:
        return get_args(self.type) if get_origin(self.type) is Literal else None


def _flag(help: str) -> Option:
    return Option(bool, "", help, False)


WHAT, HOW = "what is scored", "how it is scored (all of these go into the signature)"
# A key such as `pack:holes` holds for that function, in place of the plain one.
# fmt: off
GROUPS = {
    WHAT: {
        "dataset": Option(Any, "NAME", "a benchmark, a description in a .toml file, or a Dataset class, on the command "
                          "line as FILE.py:NAME or MODULE:NAME (default: detected)"),
        "split": Option(str, "S", "train, val, test or all, where several have public ground truth, or a paper's "
                        "held-out split such as val-irr"),
        "frames": Option(Path | Iterable[str], "FILE", "score only these frame ids or scenes, one on each line"),
        "partial": _flag("score the frames that have a prediction, and mark the result as partial"),
        "sintel_pass": Option(SintelPass, "", "the pass that the predictions belong to, or the one to pick of two"),
    },
    HOW: {
        "like": Option(Like, "", "the figures that this code base prints, in place of the benchmark's own"),
        "extra": Option(Words, "E[,E...]", f"more figures: {', '.join(get_args(Extra))}", repeats=True),
        "budget": _flag("split the error among pixels that leave, are occluded, lie near a boundary or are fast"),
        "rule": Option(Rule, "", "which ties are outliers (default: the benchmark's own rule)"),
        "pattern": Option(str, "P", "how predictions are named, with {scene}, {frame}, {index} and *"),
        "gt_pattern": Option(str, "P", "where the ground truth lies in GT, such as '{scene}/flow/{frame}.npy'"),
        "images": Option(Words, "I", "the folder of the images that the predictions are of, where a dataset has "
                         "several kinds; or the patterns of a frame's two images", repeats=True),
        "valid": Option(str, "P", "the pattern of masks of valid pixels, the array beside the flow that is one, or "
                        "none (default: an array, by its name)"),
        "invalid": Option(str, "P", "the pattern of masks of pixels to leave out, or none"),
        "regions": Option(Regions, "NAME=P", "a region to score by itself, and the pattern of its masks", repeats=True),
        "thresholds": Option(Numbers, "PX[,PX...]", "also give the percentage of errors above each", repeats=True),
        "averaging": Option(Averaging, "", "of aee and fl_all; mixed is per image for aee alone (default: the "
                            "benchmark's, or pooled)"),
        "gt_array": Option(str, "NAME", "the array in an .npz, HDF5 or MATLAB file, or two planes as u,v"),
        "pred_array": Option(str, "NAME", "the same for the predictions"),
        "gt_scale": Option(Numbers, "X[,Y]", "multiply the ground truth's u and v by this"),
        "gt_unknown": Option(Unknown, "", "zero: a true (0, 0) was not measured; as-zero: unknown counts as (0, 0)"),
        "gt_sample": Option(Sample, "", "on Spring, which of four true vectors counts (default: nearest)"),
        "exclude_invalid": _flag("leave out the pixels that the dataset's invalid masks mark"),
        "max_flow": Option(float, "PX", "score only pixels whose true speed is under this"),
        "max_component": Option(float, "PX", "score only pixels whose true |u| and |v| are under this"),
        "holes": Option(Holes, "", "where a prediction has no value: fail, or fill as the KITTI devkit does"),
        "gt_encoding": Option(Encoding, "", "how ground-truth PNGs pack flow (default: kitti)"),
        "pred_encoding": Option(Encoding, "", "how predicted PNGs pack flow (default: as the ground truth)"),
        "unpad": Option(Unpad, "", "crop padding: from all sides, from the bottom and right, or as RAFT's for KITTI"),
        "transform": Option(Words, "T[,T...]", f"change the predictions, in order: {', '.join(get_args(Transform))}"),
        "scale": Option(float, "X", "multiply the predictions by this"),
        "resize": _flag("resample predictions of another size, rescaling u by the width and v by the height"),
    },
    "options": {
        "name": Option(str | Sequence[str], "NAME", "the method's name, or one for each run", repeats=True),
        "evaluate_model:name": Option(str, "NAME", "the method's name (default: the estimator's)"),
        "trained_on": Option(Words, "DATASET", "a dataset that the method was trained on, or all of one but a split, "
                             "as sintel-without-val-irr; tables mark it (default: as last saved; none clears that)",
                             repeats=True),
        "output": Option(Path, "DIR", "save each result in this folder, as <name>.<dataset>.json"),
        "per_frame": Option(Path, "FILE.csv", "write each frame's figures to this file"),
        "overwrite": _flag("replace files that are not an earlier output of this same job, but never an input"),
        "json": _flag("print JSON"),
        "per_scene": _flag("print each scene's figures"),
        "worst": Option(int, "N", "print the N frames with the highest AEE"),
        "framework": Option(str, "TEXT", "what the estimator runs on; its time is shown only with this label, which a "
                            "Network fills in"),
        "save": Option(Path, "DIR", "keep the predictions in this folder as .flo files, as they were scored"),
        "encoding": Option(Encoding, "", "how PNGs pack flow (default: kitti, unless something speaks for another)"),
        "array": Option(str, "NAME", "the array in an .npz, HDF5 or MATLAB file, or two planes as u,v"),
        **dict.fromkeys(("info:valid", "show:valid", "convert:valid"), Option(
            str, "NAME", "the array beside the flow that marks valid pixels, or none (default: by its name)")),
        "src_encoding": Option(Encoding, "", "how the PNGs that are read pack flow (default: kitti)"),
        "dst_encoding": Option(Encoding, "", "how the PNGs that are written pack flow (default: kitti)"),
        "to": Option(str, "FORMAT", "the format to convert a tree to"),
        "clamp": _flag("clamp flow that a PNG cannot hold, instead of failing"),
        "pack:holes": Option(Holes, "", "pixels without a value: fail, or leave them to KITTI's server to fill "
                             "(default: fill only in PNGs)"),
        "pack:pred_encoding": Option(Encoding, "", "how predicted PNGs pack flow (default: as the benchmark's)"),
        "pack:pred_array": Option(str, "NAME", "the array in an .npz, HDF5 or MATLAB file, or two planes as u,v"),
        "show:gt": Option(Any, "FILE", "the ground truth of the same frame or scene"),
        "show:output": Option(Path, "FILE.png", "save the picture here; an animation may be a .gif"),
        "max_speed": Option(float, "PX", "the fully saturated speed (default: the top speed of the truth)"),
        "dilate": _flag("draw errors as 3x3 blocks, for sparse ground truth"),
        "format": Option(TableFormat, "", "latex needs the package booktabs", "text"),
        "metrics": Option(Words, "KEY[,KEY...]", "keys such as aee, final/aee or kitti2015:fl_bg "
                          "(default: those that papers print)", repeats=True),
        "quoted": Option(Path, "FILE.csv", "figures of others, with the columns method,dataset,split,metric,value"),
        **dict.fromkeys(("table:trained_on", "compare:trained_on", "report:trained_on"), Option(
            Words | Mapping[str, Words], "[NAME=]DATASET", "a dataset that the methods NAME (a glob), or all scored "
            "ones, were trained on; this adds to what the results record", repeats=True)),
        "digits": Option(int, "N", "the decimals of scored figures (default: 3, and 2 for percentages)"),
        "rows": Option(Path, "FILE.csv", "the order in a column method; also group, label, latex and your own"),
        "sort": Option(str, "KEY[@SPLIT]", "put each group's best first, by a column such as final/aee or "
                       "kitti2015:fl_all@test"),
        "baseline": Option(str, "NAME", "give each figure's difference from this method's"),
        "hide_runtime": _flag("leave out the column of runtimes"),
        "top": Option(int, "N", "list the N scenes and frames that gained and lost most", 3),
        "seed": Option(int, "N", "fixes the test's random signs, where there are too many units to try all", 0),
        "title": Option(str, "TEXT", "the page's heading", "Optical flow results"),
        "report:worst": Option(int, "N", "put N frames of each dataset in the viewer", 3),
        "sweep": Option(Words, "GLOB", "names that are checkpoints although they lack a word such as ckpt, step or "
                        "epoch", repeats=True),
        "frame": Option(str | Sequence[str], "ID", "a frame to draw, such as final/cave_2/frame_0010 (default: "
                        "where the methods differ most)", repeats=True),
        "zoom": Option(Numbers, "X,Y,W,H", "enlarge this box in an inset: one for all frames, or one for each",
                       repeats=True),
        "figure:output": Option(Path, "FILE", "save the figure here, as .pdf, .svg or .png"),
        "report:output": Option(Path, "FILE.html", "save the page here"),
        "threads": Option(int, "N", "the most cores to compute on (default: all, or 1 for each task on a cluster)"),
    },
    "large jobs": {
        "resume": _flag("skip runs whose saved result has the same options and files"),
        **dict.fromkeys(("evaluate_model:resume", "predict:resume"), _flag(
            "go on from the frames that this same estimator has saved")),
        "shard": Option(str | tuple[int, int], "I/N", "score every N-th frame, for merge; I is 1 to N, and 0 is N"),
        "scheduler": Option(str, "ADDRESS", "run on the Dask cluster at this address"),
    },
    "only in Python": {
        "executor": Option(Any, "", "a Dask client or a concurrent.futures executor whose workers see the same paths"),
        "progress": _flag("show a progress bar on standard error"),
    },
}
# fmt: on
OPTIONS = {key: option for group in GROUPS.values() for key, option in group.items()}


def key_of(function: str, name: str) -> str:
    return f"{function}:{name}" if f"{function}:{name}" in OPTIONS else name


def documented[Function: Callable[..., Any]](function: Function) -> Function:
    """Adds the help of each keyword-only argument to a docstring."""
    lines = (f"{name}: {OPTIONS[key_of(function.__name__, name)].help}" for name in function.__kwdefaults__ or ())
    text = textwrap.indent("\n".join(lines), " " * 8)
    function.__doc__ = f"{(function.__doc__ or '').rstrip()}\n\n    Options:\n{text}\n"
    return function


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}{did_you_mean(value, choices)}")


def did_you_mean(typed: object, choices: Iterable[str]) -> str:
    """The end of a message, or nothing if no choice is close."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    return "".join(f"; did you mean {by_lower[one]}?" for one in get_close_matches(str(typed).lower(), by_lower, 1))


def whole_number(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Real) or not least <= float(value) <= most or value % 1:
        raise OptionError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def thread_count(threads: int | None) -> int:
    return _native.cores() if threads is None else whole_number("threads", threads, 1, 1024)


def positive(name: str, value: Any) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not 1e-30 < number < 1e30:
        raise OptionError(f"{name} must be a positive number, not {value!r}")
    return number


def numbers(name: str, given: Numbers) -> list[float]:
    entries: Any = given.tolist() if hasattr(given, "tolist") else given
    entries = list(entries) if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]
    try:
        values = [float(word) for word in words(map(str, entries))]
    except ValueError:
        values = [math.nan]
    if not all(abs(value) < 1e30 for value in values):
        raise OptionError(f"{name} must be numbers with commas between them, not {given!r}")
    return values


def words(given: Words | None) -> list[str]:
    entries = [given] if isinstance(given, str) else given or ()
    return [word.strip() for entry in entries for word in entry.split(",") if word.strip()]
