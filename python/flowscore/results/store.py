"""The folder that `-o` names: where each run's result goes, and which earlier result it may replace."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from flowscore.errors import ExistsError, file_errors
from flowscore.files.gate import Gate
from flowscore.options import Path
from flowscore.results.result import Result, saved_at
from flowscore.settings import Settings


class Origin(NamedTuple):
    """What a result answers."""

    name: str
    pred: str | None
    gt: str | None
    settings: Settings
    shard: Sequence[int] | None
    paired: bool = True
    """False while the options lack the images that the run's folders may name."""


class Store:
    def __init__(self, folder: Path, gate: Gate) -> None:
        self.folder, self._gate = folder, gate
        self._written: set[str] = set()
        gate.try_folder(folder)

    def earlier(self, origin: Origin) -> Result | None:
        """The saved result of the same run, if there is one. Refuses if its place may not be taken."""
        path = self._path(origin)
        with file_errors(path):
            saved = saved_at(path)
        self._gate.check(path, lambda _: self._may_replace(path, saved, origin))
        return saved if saved and not _difference(saved, origin) else None

    def save(self, result: Result, keep_trained_on: bool) -> Result:
        """Returns the result as it was saved."""
        origin = Origin(result.name, result.pred, result.gt, result.settings, result.shard)
        if (path := self._path(origin)).casefold() in self._written:
            raise ExistsError(f"{path}: another run of this command has the same name", path)
        with file_errors(path):
            saved = saved_at(path) if keep_trained_on else None
        if saved and saved.trained_on and _is_same_path(saved.pred, result.pred):
            result = result.changed(trained_on=saved.trained_on)
        self._gate.write(
            path, result.encoded(path), lambda _: self._may_replace(path, saved_at(path), origin), durable=True
        )
        self._written.add(path.casefold())
        return result

    def _path(self, origin: Origin) -> str:
        """Characters that some file system forbids, and a leading dot, are written as in a URL."""
        safe = re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda match: f"%{ord(match[0]):02X}", origin.name)
        shard = ".shard-{}-of-{}".format(*origin.shard) if origin.shard else ""
        return os.path.join(self.folder, f"{safe}.{origin.settings.dataset}{shard}.json")

    def _may_replace(self, path: str, saved: Result | None, origin: Origin) -> bool:
        if saved is None or bool(saved.shard) != bool(origin.shard):
            return False
        if not self._gate.overwrite and (other := _difference(saved, origin)):
            raise ExistsError(
                f"{path}: this result came from {other}; use another `name` or `output`, or `overwrite=True`", path
            )
        return True


def _difference(saved: Result, origin: Origin) -> str | None:
    if not _is_same_path(saved.pred, origin.pred):
        return f"the predictions in {saved.pred}"
    if not _is_same_path(saved.gt, origin.gt):
        return f"the ground truth {saved.gt}"
    images = origin.settings.images or (None if origin.paired else saved.settings.images)
    return "other options" if saved.settings != replace(origin.settings, images=images) else None


def _is_same_path(first: str | None, second: str | None) -> bool:
    return first == second or bool(first and second and os.path.realpath(first) == os.path.realpath(second))
