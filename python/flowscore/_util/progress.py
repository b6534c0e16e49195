"""A progress bar on standard error, for work that turns out to take a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Importing tqdm takes longer than most evaluations of one pair.
DELAY = 0.25
_REDRAW_SECONDS = 0.1
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def progress_bar(shown: bool, total: float, label: str) -> Iterator[Callable[[float], None] | None]:
    """Yields the function to tell how much more of `total` is done, if the bar is `shown`."""
    if not shown:
        yield None
        return
    from threading import Event, Thread

    start, done, over = time.monotonic(), 0.0, Event()

    def draw() -> None:
        from tqdm import tqdm

        if over.is_set():
            return
        with tqdm(total=total, initial=done, desc=label, leave=False, bar_format=_FORMAT, miniters=0) as bar:
            while not over.wait(_REDRAW_SECONDS):
                bar.update(max(0, min(done, total - 1e-9) - bar.n))

    # Ctrl-C reaches only the main thread. There it could leave a bar half made, which ends in a traceback.
    drawer = Thread(target=draw, daemon=True)

    def tick(more: float) -> None:
        nonlocal done
        done = min(done + more, total)
        if drawer.ident is None and time.monotonic() - start > DELAY:
            drawer.start()

    try:
        yield tick
    finally:
        over.set()
        if drawer.is_alive():
            drawer.join()
