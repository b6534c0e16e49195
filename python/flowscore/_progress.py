"""A progress bar on standard error, for work that turns out to take a while."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Importing tqdm takes longer than most evaluations of one pair.
DELAY = 0.25
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def progress_bar(shown: bool, total: float, label: str) -> Iterator[Callable[[float], None] | None]:
    """Yields the function to tell how much more of `total` is done, if the bar is `shown`."""
    start, done = time.monotonic(), 0.0
    bar: Any = None

    def tick(more: float) -> None:
        nonlocal bar, done
        done = min(done + more, total)
        if bar is None and time.monotonic() - start > DELAY:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, desc=label, leave=False, bar_format=_FORMAT, miniters=0)
        elif bar is not None:
            bar.update(max(0, min(done, total - 1e-9) - bar.n))

    try:
        yield tick if shown else None
    finally:
        if bar is not None:
            bar.close()
