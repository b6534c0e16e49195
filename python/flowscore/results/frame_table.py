"""The CSV of `--per-frame`."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flowscore._util.text import spreadsheet_text
from flowscore.errors import OptionError
from flowscore.files.gate import Gate
from flowscore.files.tree import stem
from flowscore.options import Path
from flowscore.results.result import Result

_HEADER = re.compile(rb"run,(dataset,)?partial,(pass,)?frame,scene,pixels,")


class _NothingToWriteError(Exception):
    """Keeps the table of an earlier command from being replaced with an empty one."""


@contextmanager
def frame_table(path: Path, gate: Gate, like: Iterable[Result] = ()) -> Iterator[Callable[[Result], None]]:
    """Yields what adds a result. The columns are those of all results `like` those to come, or else of the first."""
    if stem(str(path)) != str(path):
        raise OptionError(f"`per_frame` takes the name of the CSV to write, but {path} is named as flow or an archive")
    like, writer = list(like), None
    with (
        suppress(_NothingToWriteError),
        gate.pending(path, _is_frame_table) as pending,
        open(pending.path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):

        def add(result: Result) -> None:
            nonlocal writer
            if writer is None:
                writer = csv.DictWriter(file, _columns(like or [result]), extrasaction="ignore")
                writer.writeheader()
            labels = {"run": result.name, "dataset": result.dataset, "partial": result.partial}
            writer.writerows({key: _cell(value) for key, value in (labels | row).items()} for row in result.frames)

        yield add
        if writer is None:
            raise _NothingToWriteError


def _columns(results: list[Result]) -> list[str]:
    dataset = ["dataset"] if len({result.dataset for result in results}) > 1 else []
    part = ["pass"] if any(result.benchmark.passes for result in results) else []
    metrics = dict.fromkeys(key for result in results for key in result.frame_metrics)
    return ["run", *dataset, "partial", *part, "frame", "scene", "pixels", *metrics]


def _cell(value: Any) -> Any:
    return spreadsheet_text(value) if isinstance(value, str) else value


def _is_frame_table(path: str) -> bool:
    with open(path, "rb") as file:
        return _HEADER.match(file.read(64)) is not None
