"""Registers workloads, and times each beside its peer in one run."""

import itertools
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[], Any]
Race = tuple[Call, ...]
"""flowscore's call and the peer's. Both return the same figures, or the peer None if it computes none.

A third call, if there is one, is made before each timing.
"""
CLEANUP = ExitStack()
"""Closed after each workload."""


class Unavailable(Exception):
    """Says why this machine cannot run a workload."""


class Workload(NamedTuple):
    name: str
    what: str
    peer: str
    target: float
    unit: str
    """"x" for the peer's time over flowscore's, which must reach the target; else a figure that must stay under it."""
    prepare: Callable[[Any, Path], Any]


WORKLOADS: dict[str, Workload] = {}


def _register(what: str, peer: str, target: float, unit: str) -> Callable[[Any], Any]:
    def register(prepare: Any) -> Any:
        WORKLOADS[prepare.__name__] = Workload(prepare.__name__, what, peer, target, unit, prepare)
        return prepare

    return register


def race(what: str, peer: str, target: float) -> Callable[[Any], Any]:
    """Marks a function of (samples, scratch folder) that returns a `Race`."""
    return _register(what, peer, target, "x")


def limit(what: str, target: float, unit: str) -> Callable[[Any], Any]:
    """Marks a function of (samples, scratch folder) that returns a figure, such as peak memory."""
    return _register(what, "", target, unit)


def only(action: Callable[[], object]) -> Callable[[], None]:
    """For a peer that has no figures to agree on."""
    return lambda: (action(), None)[1]


def seconds(call: Call) -> float:
    """The mean time of a call that is repeated for at least 50 ms."""
    start = time.perf_counter()
    for count in itertools.count(1):
        call()
        if (spent := time.perf_counter() - start) > 0.05:
            return spent / count
    raise AssertionError


def time_both(
    name: str, rounds: int, ours: Call, peer: Call, before: Call = lambda: None
) -> tuple[float, float, list[float]]:
    """Checks that the two agree, then alternates them. Returns their median times and each round's ratio, sorted."""
    mine, theirs = ours(), peer()
    if theirs is not None and not np.allclose(np.ravel(mine), np.ravel(theirs), rtol=1e-4, atol=1e-3, equal_nan=True):
        raise SystemExit(f"{name}: flowscore says {mine}, the peer {theirs}")
    times = [[(before(), seconds(call))[1] for call in (ours, peer)] for _ in range(rounds)]
    a, b = (statistics.median(side) for side in zip(*times, strict=True))
    return a, b, sorted(b / a for a, b in times)
