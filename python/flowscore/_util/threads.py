"""A pipeline of Python threads, around calls that release the GIL."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def ahead[Item, Made](
    work: Callable[[Item], Made], items: Iterable[Item], threads: int, lead: int, finish: bool = False
) -> Generator[Made]:
    """`map`, on `threads` threads that run at most `lead` items ahead, so memory stays bounded and Ctrl-C ends it soon.

    With `finish`, the items that were taken are worked on even if the next one fails.
    """
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Made]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > lead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=not finish)
