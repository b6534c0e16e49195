"""The options that decide a result, checked and with their defaults resolved."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from flowscore.errors import InputError, file_errors
from flowscore.options import GROUPS, HOW, WHAT, Path, Transform, check_choice, positive, words

_SCORING = GROUPS[WHAT] | GROUPS[HOW]


class Decoding(NamedTuple):
    """What is known about files where their bytes do not say. The core asks for what it cannot tell."""

    role: Literal["truth", "prediction", "unknown"] = "unknown"
    encoding: str | None = None
    option: str = "--encoding {}"
    """How the caller would name an encoding."""
    valid: str | None = None


@dataclass(frozen=True)
class Settings:
    """A field for each option in `WHAT` and `HOW`, as it was given. `Dataset.resolve` fills in the dataset's part."""

    dataset: str | None = None
    split: str | None = None
    frames: tuple[str, ...] | None = None
    partial: bool = False
    sintel_pass: str | None = None
    rule: str | None = None
    pattern: str | None = None
    images: str | None = None
    valid: str | None = None
    exclude_invalid: bool = False
    max_flow: float | None = None
    holes: str | None = None
    gt_encoding: str | None = None
    pred_encoding: str | None = None
    unpad: str | None = None
    transform: tuple[str, ...] = ()
    scale: float | None = None
    resize: bool = False

    dataset_holes: str = "error"
    dataset_encoding: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Settings":
        """Checks the scoring options among a function's `keywords`, or those that a result has saved."""
        given = {name: keywords[name] for name in _SCORING if keywords.get(name) is not None}
        return cls(**{name: _checked(name, value) for name, value in given.items()})

    @property
    def fill(self) -> str:
        return self.holes or self.dataset_holes

    @property
    def gt_decoding(self) -> Decoding:
        return Decoding("truth", self.gt_encoding or self.dataset_encoding, "--gt-encoding {}", self.valid)

    @property
    def pred_decoding(self) -> Decoding:
        return Decoding("prediction", self.pred_encoding or self.gt_decoding.encoding, "--pred-encoding {}")

    def saved(self) -> dict[str, Any]:
        """The options that were given or filled in, as JSON holds them."""
        given = {name: getattr(self, name) for name in _SCORING if getattr(self, name) != getattr(Settings, name)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}

    def signed(self) -> dict[str, Any]:
        """Those that altered the predictions or the scored pixels."""
        usual = {"gt_encoding": "kitti", "pred_encoding": self.gt_encoding or "kitti", "holes": self.dataset_holes}
        return {name: value for name, value in self.saved().items() if name in GROUPS[HOW] and value != usual.get(name)}


def _checked(name: str, value: Any) -> Any:
    option = _SCORING[name]
    if name == "frames":
        return _frame_list(value)
    if name == "transform":
        for step in (steps := words(value)):
            check_choice(name, step, get_args(Transform))
        return tuple(one for step in steps for one in (("negate-u", "negate-v") if step == "negate" else (step,)))
    if option.choices:
        check_choice(name, value, option.choices)
    return bool(value) if option.type is bool else positive(name, value) if option.type is float else value


def _frame_list(frames: Path | Iterable[str]) -> tuple[str, ...]:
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
