"""The outcome of scoring one run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from flowscore.datasets.base import Dataset
from flowscore.datasets.scheme import Scheme
from flowscore.errors import DatasetError, FormatError, file_errors
from flowscore.options import Path
from flowscore.results import display
from flowscore.results.figures import Figures, Row
from flowscore.settings import Settings
from flowscore.tallies import Tallies

# Saved with the tallies, so that a table of many results unpacks none of them.
_READY_MADE = ("metrics", "signature", "fingerprints", "mask_fingerprints")


class Result(Figures):
    """A run's figures, how they were made, and each frame's tallies, so that the predictions are never needed again."""

    @classmethod
    def of_rows(
        cls, settings: Settings, scheme: Scheme, rows: Mapping[str, tuple[list[str], bytes]], **labels: Any
    ) -> Result:
        """From each part's sorted frame ids, and the core's rows for them."""
        tallies = {part: Tallies.from_rows(ids, scheme.columns, values) for part, (ids, values) in rows.items()}
        described = _described(settings.dataset_object, [frame for ids, _ in rows.values() for frame in ids])
        return cls(
            options=settings.saved(),
            tallies=tallies,
            defined=scheme.metrics,
            described=described,
            regions=scheme.regions,
            **labels,
        )

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the whole result as JSON. It replaces an earlier result, and another file only with `overwrite`."""
        from flowscore.datasets.detection import truth_folders_at
        from flowscore.files.gate import Gate

        gate = Gate(overwrite, [self.pred, self.gt], truth_folders_at(self.gt, self.settings))
        gate.write(path, self.encoded(path), lambda old: saved_at(old) is not None, durable=True)

    def encoded(self, path: Path) -> bytes:
        """What `save` would write to `path`."""
        from flowscore.results import file

        ready = {key: getattr(self, key) for key in _READY_MADE}
        with file_errors(path):
            return file.encode(path, self.summary() | self._state() | ready)

    @classmethod
    def load(cls, path: Path) -> Result:
        """Reads what `save` or `-o` wrote."""
        from flowscore.results import file

        with file.read(path) as data:
            result = cls(**{field.name: data[field.name] for field in fields(cls) if field.compare})
            # Format 1 has no checksum.
            if data["format_version"] == 1 and not all(
                _same(result.metrics[key], one) for key, one in data["metrics"].items()
            ):
                raise file.edited(path)
            vars(result).update({key: data[key] for key in _READY_MADE})
            _ = (
                result.partial,
                result.settings,
                result.definitions["aee"],
            )  # These fail now if the fields do not fit together.
        return result

    def changed(self, **labels: Any) -> Result:
        """A copy with other labels, such as `name`. It keeps the signature that it was saved with."""
        copy = replace(self, **labels)
        vars(copy).update({key: value for key, value in vars(self).items() if key in _READY_MADE})
        return copy

    def _state(self) -> Row:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.compare}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._state() == other._state()

    def __repr__(self) -> str:
        return "\n".join([display.as_text(self), *display.asides(self)])

    def _repr_html_(self) -> str:
        return display.as_html(self)


def _described(dataset: Dataset, ids: list[str]) -> Row:
    if dataset.is_built_in or dataset.is_generic:
        return {}
    scenes = {frame: dataset.scene(frame) or frame for frame in ids if type(dataset).scene is not Dataset.scene}
    return {"title": dataset.title, "headline": list(dataset.headline), "usual": list(dataset.usual), "scenes": scenes}


def saved_at(path: str) -> Result | None:
    """The result in a file, or None if there is no such file or it holds something else."""
    from flowscore.files.gate import holds

    with suppress(FormatError):
        if os.path.isfile(path) and holds(path, b"{", 16):
            return Result.load(path)
    return None


def check_has_pixels(result: Result) -> None:
    """A whole run in which no pixel was scored has no figures, and its ground truth was probably misread."""
    if result.shard is None and not any(any(tallies["pixels"]) for tallies in result.tallies.values()):
        narrowed = [
            f"`{name}`"
            for name in ("max_flow", "max_component", "exclude_invalid", "gt_unknown", *result.settings.masks)
            if getattr(result.settings, name)
        ]
        cause = "it is all NaN, beyond 1e9 or masked, or is PNG with B = 0 (like Kubric's, which cannot be read)"
        cause = f"{' and '.join(narrowed)} left none, or {cause}" if narrowed else cause
        raise DatasetError(f"{result.gt}: no frame of the ground truth has a known pixel to score: {cause}")


def _same(first: float | None, second: float | None) -> bool:
    return first == second or (first != first and second != second)
