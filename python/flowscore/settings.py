"""The options that decide a result, checked and with their defaults resolved."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from flowscore import patterns
from flowscore.errors import InputError, OptionError, file_errors
from flowscore.options import GROUPS, HOW, WHAT, Extra, Path, Transform, check_choice, numbers, positive, words

SCORING = GROUPS[WHAT] | GROUPS[HOW]
MOST_THRESHOLDS = 100


class Decoding(NamedTuple):
    """What is known about files where their bytes do not say. The core asks for what it cannot tell."""

    role: Literal["truth", "prediction", "upload", "unknown"] = "unknown"
    encoding: str | None = None
    option: str = "encoding"
    """The caller's argument for that, which messages name."""
    valid: str | None = None
    array: str | None = None
    array_option: str = "array"


@dataclass(frozen=True)
class Settings:
    """A field for each option in `WHAT` and `HOW`, as it was given. `Dataset.resolve` fills in the dataset's part."""

    dataset: Any = None
    split: str | None = None
    frames: tuple[str, ...] | None = None
    partial: bool = False
    sintel_pass: str | None = None
    like: str | None = None
    extra: tuple[str, ...] = ()
    budget: bool = False
    rule: str | None = None
    pattern: str | None = None
    gt_pattern: str | None = None
    images: str | tuple[str, ...] | None = None
    valid: str | None = None
    invalid: str | None = None
    regions: tuple[tuple[str, str], ...] = ()
    thresholds: tuple[float, ...] = ()
    averaging: str | None = None
    gt_array: str | None = None
    pred_array: str | None = None
    gt_scale: tuple[float, float] | None = None
    gt_unknown: str | None = None
    gt_sample: str | None = None
    exclude_invalid: bool = False
    max_flow: float | None = None
    max_component: float | None = None
    holes: str | None = None
    gt_encoding: str | None = None
    pred_encoding: str | None = None
    unpad: str | None = None
    transform: tuple[str, ...] = ()
    scale: float | None = None
    resize: bool = False

    dataset_holes: str = "error"
    dataset_encoding: str | None = None
    dataset_object: Any = field(default=None, compare=False)
    """The `Dataset`, once that is settled. Other processes then need no description's file."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Settings:
        """Checks the scoring options among a function's `keywords`, or those that a result has saved."""
        given = {name: value for name, value in keywords.items() if value is not None and name in SCORING}
        return cls(**{name: _checked(name, one) for name, one in given.items() if not isinstance(one, str) or one})

    def over(self, described: Mapping[str, Any]) -> Settings:
        """With a description's options wherever none was given. The regions of both count."""
        if not described:
            return self
        under = Settings.of(described)
        filled = {name: getattr(under, name) for name in SCORING if getattr(self, name) == getattr(Settings, name)}
        if self.valid == "none":
            filled.pop("invalid", None)
        filled["regions"] = tuple(sorted(dict(under.regions + self.regions).items()))
        return replace(self, **filled)

    @property
    def fill(self) -> str:
        return self.holes or self.dataset_holes

    def unadjusted(self) -> Settings:
        """For predictions that were saved as they were scored."""
        return replace(self, unpad=None, transform=(), scale=None, resize=False, pred_array=None)

    @property
    def masks(self) -> dict[str, str]:
        """The patterns that `valid` and `invalid` give."""
        given = {"valid": self.valid if patterns.is_pattern(self.valid or "") else None, "invalid": self.invalid}
        return {name: pattern for name, pattern in given.items() if pattern and pattern != "none"}

    @property
    def gt_decoding(self) -> Decoding:
        valid = None if "valid" in self.masks else self.valid
        encoding = self.gt_encoding or self.dataset_encoding
        return Decoding("truth", encoding, "gt_encoding", valid, self.gt_array, "gt_array")

    @property
    def pred_decoding(self) -> Decoding:
        encoding = self.pred_encoding or self.gt_encoding or self.dataset_encoding
        return Decoding("prediction", encoding, "pred_encoding", None, self.pred_array, "pred_array")

    def saved(self) -> dict[str, Any]:
        """The options that were given or filled in, as JSON holds them."""
        given = {
            name: value for name, value in vars(self).items() if name in SCORING and value != getattr(Settings, name)
        }
        listed = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
        return listed | ({"regions": dict(self.regions)} if self.regions else {})

    def signed(self) -> dict[str, Any]:
        """Those that altered the predictions or the scored pixels. Masks go by their content, not by where they lie."""
        usual = {
            "gt_encoding": "kitti",
            "pred_encoding": self.gt_encoding or "kitti",
            "holes": self.dataset_holes,
            "gt_sample": "nearest",
        }
        unsigned = ("regions", "averaging", *(["images"] if isinstance(self.images, tuple) else []))
        given = {name: value for name, value in self.saved().items() if name in GROUPS[HOW] and name not in unsigned}
        return {name: value for name, value in given.items() if value != usual.get(name)} | dict.fromkeys(
            self.masks, "masks"
        )


def _checked(name: str, value: Any) -> Any:
    option = SCORING[name]
    if name in _CHECKS:
        return _CHECKS[name](name, value)
    if option.choices:
        check_choice(name, value, option.choices)
    if option.type is str:
        return _text(name, value)
    return bool(value) if option.type is bool else positive(name, value) if option.type is float else value


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not (text := os.fspath(value)):
        raise OptionError(f"{name} must be text, not {value!r}")
    return str(text)


def _pattern(name: str, value: Any) -> str:
    return patterns.parse(os.path.expanduser(_text(name, value).strip())).text


def _gt_pattern(name: str, value: Any) -> str:
    pattern = patterns.parse(_pattern(name, value))
    if patterns.is_absolute(pattern.text) or ".." in pattern.text.split("/"):
        raise OptionError(f"gt_pattern starts at the ground truth's folder and stays inside it, unlike {value!r}")
    if not pattern.names or "index" in pattern.names:
        raise OptionError(f"gt_pattern needs {{frame}}, and cannot have {{index}}, but it is {value!r}")
    return pattern.text


def _images(name: str, value: Any) -> str | tuple[str, ...]:
    entries = [_text(name, one) for one in (value if isinstance(value, list | tuple) else [value])]
    if len(entries) == 1 and not patterns.is_pattern(entries[0]):
        return entries[0]
    entries = re.split(r",(?![^{]*\})", entries[0]) if len(entries) == 1 else entries
    if len(entries) != 2:
        raise OptionError(f"images takes one folder, or the patterns of a frame's two images, not {value!r}")
    return tuple(_pattern(name, one) for one in entries)


def _regions(name: str, value: Any) -> tuple[tuple[str, str], ...]:
    listed = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    entries = list(value.items()) if isinstance(value, Mapping) else [str(one).partition("=")[::2] for one in listed]
    if not all(
        isinstance(one, str) and one.strip() and isinstance(path, str | os.PathLike) and path for one, path in entries
    ):
        raise OptionError(
            f"each region needs a name and a pattern, as in water={{scene}}/water/{{frame}}.png, not {value!r}"
        )
    regions = {one.strip(): _pattern(name, pattern) for one, pattern in entries}
    if len(regions) < len(entries):
        raise OptionError("two regions have the same name")
    return tuple(sorted(regions.items()))


def checked_thresholds(name: str, value: Any) -> tuple[float, ...]:
    limits = {f"{limit:g}": abs(limit) for limit in numbers(name, value)}
    if len(limits) > MOST_THRESHOLDS or any(text.startswith("-") for text in limits):
        raise OptionError(f"{name} takes up to {MOST_THRESHOLDS} numbers of pixels, none negative, not {value!r}")
    return tuple(sorted(limits.values()))


def _gt_scale(name: str, value: Any) -> tuple[float, float]:
    factors = numbers(name, value)
    if len(factors) not in (1, 2) or not all(abs(factor) > 1e-30 for factor in factors):
        raise OptionError(f"{name} takes one factor, or one for u and one for v, none of them 0, not {value!r}")
    return factors[0], factors[-1]


def _extra(name: str, value: Any) -> tuple[str, ...]:
    for word in (chosen := words(value)):
        check_choice(name, word, get_args(Extra))
    return tuple(word for word in get_args(Extra) if word in chosen)


def _transform(name: str, value: Any) -> tuple[str, ...]:
    for step in (steps := words(value)):
        check_choice(name, step, get_args(Transform))
    return tuple(one for step in steps for one in (("negate-u", "negate-v") if step == "negate" else (step,)))


def _frame_list(_: str, frames: Path | Iterable[str]) -> tuple[str, ...]:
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
    return tuple(sorted(entries - {""}))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "frames": _frame_list,
    "extra": _extra,
    "gt_pattern": _gt_pattern,
    "images": _images,
    "valid": lambda name, value: _pattern(name, value) if patterns.is_pattern(_text(name, value)) else value,
    "invalid": _pattern,
    "regions": _regions,
    "thresholds": checked_thresholds,
    "gt_scale": _gt_scale,
    "transform": _transform,
}
