"""Python threads around calls that release the GIL."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")
_TICK_SECONDS = 0.1


class Cancellation:
    """Ends long work on another thread, which Ctrl-C does not reach, when it next tells of its progress."""

    def __init__(self, tick: Callable[[float], object] | None) -> None:
        self._tick, self.is_set = tick, False

    def tick(self, more: float) -> None:
        if self.is_set:
            raise CancelledError
        if self._tick:
            self._tick(more)


def ahead(
    work: Callable[[Item], Made], items: Iterable[Item], threads: int, cancellation: Cancellation | None = None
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
        if cancellation:
            cancellation.is_set = True
        pool.shutdown(cancel_futures=True)


def each(
    work: Callable[[Item], Made], items: Sequence[Item], threads: int, tick: Callable[[float], object] | None = None
) -> list[Made]:
    """`map` into a list, on threads that fetch their own items, so that a short one costs no handing over."""
    made: dict[int, Made] = {}
    waiting, told = deque(enumerate(items)), 0

    def drain() -> None:
        while True:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            made[index] = work(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            busy = {pool.submit(drain) for _ in range(min(threads, len(items)))}
            while busy:
                ended, busy = wait(busy, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                if tick:
                    before, told = told, len(made)
                    tick(told - before)
        finally:
            waiting.clear()
    return [made[index] for index in range(len(items))]
