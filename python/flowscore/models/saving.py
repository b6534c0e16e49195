"""The folder that an estimator's flow is saved in, and which of its files a run may go on from."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

import numpy as np

from flowscore._util.arrays import Array
from flowscore.errors import ExistsError, FormatError, OptionError
from flowscore.files.gate import Gate, holds
from flowscore.files.io import read, write_through
from flowscore.models.images import Item
from flowscore.options import Path

# How far, in pixels on average, an estimator may stray from its own saved flow. Sums on a GPU have no fixed order, so
# more is allowed where the weights are known to be the same.
STRAY, STRAY_WITH_SAME_WEIGHTS = 1e-3, 5e-2
_MARK = "flowscore predictions"


class Saved:
    """A hidden record beside the predictions lists the files of one estimator. It is written before any of them."""

    def __init__(self, folder: Path, job: str, gate: Gate, items: Sequence[Item], resume: bool) -> None:
        """`job` tells the record from those of other datasets, splits and shards in the same folder."""
        self._folder, self._gate, self._items, self._lock = os.fspath(folder), gate, items, Lock()
        self._record = os.path.join(folder, f".predictions.{job}.json")
        self._earlier = self._read() if resume else {}
        self._pending: dict[str, Any] | None = None
        self._current: dict[str, Any] = {}
        self._stale: list[Item] = []
        if len({item.name for item in items}) < len(items):
            raise OptionError("the pattern gives several frames the same name")
        listed = set(self._earlier.get("files", ()))
        self._done = [item for item in items if item.name in listed and os.path.isfile(self.path(item))]
        for item in items:
            if item.name not in listed:
                self._check(item, resume)
        gate.try_folder(folder)

    def path(self, item: Item) -> str:
        return os.path.join(self._folder, item.name)

    @property
    def runtime(self) -> float | None:
        """That of the run that is resumed, if it came to its end."""
        runtime = self._current.get("runtime")
        return runtime if isinstance(runtime, float) else None

    def start(self, identity: dict[str, Any], whole_sequences: bool, estimate: Callable[[Item], Array]) -> list[Item]:
        """Returns the items that need no estimating, after seeing that `estimate` gives the same for one of them."""
        done, names = self._done, {item.name for item in self._done}
        if whole_sequences:
            unfinished = {item.sequence for item in self._items if item.name not in names}
            done = [item for item in done if item.sequence not in unfinished]
        # Only at the start of a sequence does an estimator with a memory give what it gave then.
        first = {item.sequence: item for item in reversed(self._items)}
        probes = [item for item in self._done if not whole_sequences or first[item.sequence] is item]
        earlier = self._earlier if self._done else {}
        if earlier and (cause := self._difference(identity, probes[-1:], estimate)):
            if not self._gate.overwrite:
                advice = "save to another folder, or start again with `overwrite=True`"
                raise ExistsError(
                    f"{self._folder}: the predictions here are not resumed, since {cause}; {advice}", self._folder
                )
            done, earlier = [], {}
        kept = {item.name for item in done}
        self._stale = [item for item in self._items if item.name not in kept]
        files = sorted({*earlier.get("files", ()), *(item.name for item in self._items)})
        self._current = self._pending = {
            "what": _MARK,
            "identity": identity,
            "runtime": earlier.get("runtime"),
            "files": files,
        }
        return done

    def write(self, item: Item, flow: Array) -> None:
        """Before the first file, those that are to be replaced are removed, so that a crash leaves no mixture."""
        with self._lock:
            if self._pending:
                own = set(map(self.path, self._done))
                for stale in self._stale:
                    self._gate.discard(self.path(stale), own.__contains__)
                self._write_record()
                self._pending = None
        write_through(self._gate, self.path(item), flow)

    def finish(self, runtime: float | None) -> None:
        if not self._pending:
            self._current["runtime"] = runtime
            self._write_record()

    def _check(self, item: Item, resume: bool) -> None:
        try:
            self._gate.check(self.path(item))
        except ExistsError as error:
            if "`overwrite=True`" not in str(error):
                raise
            cause = "no record beside it says which estimator made it" if resume else "`resume=True` goes on from it"
            advice = f"{cause}, and `overwrite=True` replaces it"
            raise ExistsError(f"{self.path(item)}: this file exists; {advice}", self.path(item)) from error

    def _difference(
        self, identity: dict[str, Any], probes: list[Item], estimate: Callable[[Item], Array]
    ) -> str | None:
        if unlike := [key for key, value in identity.items() if self._earlier["identity"].get(key) != value]:
            return f"they were made with other {' and '.join(unlike)}"
        for item in probes:
            with suppress(FormatError):
                now, then = estimate(item), read(self.path(item))
                alike = now.shape == then.shape and np.array_equal(np.isnan(now), np.isnan(then))
                stray = float(np.linalg.norm(np.nan_to_num(now - then), axis=-1).mean()) if alike else np.inf
                if stray <= (STRAY_WITH_SAME_WEIGHTS if identity["weights"] else STRAY):
                    continue
            return f"this estimator gives other flow for {item.name}"
        return None

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, LookupError, TypeError), open(self._record, "rb") as file:
            record = json.load(file)
            return {
                "identity": dict(record["identity"]),
                "runtime": record["runtime"],
                "files": list(map(str, record["files"])),
            }
        return {}

    def _write_record(self) -> None:
        self._gate.write(self._record, json.dumps(self._current).encode(), lambda path: holds(path, _MARK.encode(), 64))
