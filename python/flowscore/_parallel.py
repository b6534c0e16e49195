"""Python threads around calls that release the GIL."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


class Leash:
    """Ends long work on another thread, which Ctrl-C does not reach, when it next tells of its progress."""

    def __init__(self, tick: Callable[[float], object] | None) -> None:
        self._tick, self.pulled = tick, False

    def tick(self, more: float) -> None:
        if self.pulled:
            raise CancelledError
        if self._tick:
            self._tick(more)


def ahead(
    work: Callable[[Item], Made], items: Iterable[Item], threads: int, leash: Leash | None = None
) -> Generator[Made, None, None]:
    """`map`, on `threads` threads that run only a little ahead, so memory stays bounded and Ctrl-C ends it soon."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Made]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if leash:
            leash.pulled = True
        pool.shutdown(cancel_futures=True)
