"""Spreading groups of runs over an executor: a Dask cluster, or any of `concurrent.futures`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from typing import Any

from flowscore.errors import FlowscoreError, WorkerError, needs_extra
from flowscore.files.tree import slashed
from flowscore.results.merging import join
from flowscore.scoring.planning import Planner
from flowscore.scoring.runs import Run
from flowscore.scoring.scorer import Outcome, Tick, score_elsewhere

# Every task lists the trees again, so a group is cut into a bounded number of pieces, and none is tiny.
MAX_PIECES = 16
MIN_FRAMES = 32


@contextmanager
def connect(address: str) -> Iterator[Any]:
    with needs_extra("dask", "`scheduler`"):
        from distributed import Client
    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"{address}: no Dask scheduler answers here ({error})") from error
    with client:
        yield client


def as_executor(executor: Any) -> Any:
    """A Dask client is told that no task is pure: it would otherwise answer from memory although files have changed."""
    return executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor


def scatter(
    executor: Any, planner: Planner, groups: Sequence[list[Run]], threads: int, tick: Tick | None
) -> Iterator[list[Outcome]]:
    """Yields the outcomes of each group when its last piece is done."""
    executor = as_executor(executor)
    truth, numbers = planner.truth, planner.numbers
    gt, pending = slashed(truth.tree.path), dict[Future[list[Outcome]], tuple[int, int]]()
    pieces: dict[int, list[list[Outcome] | None]] = {}
    try:
        for index, group in enumerate(groups):
            # Every piece would decompress a stream from its start.
            whole = group[0].stream or truth.tree.is_spooled
            many = 1 if whole else max(1, min(MAX_PIECES, len(numbers) // MIN_FRAMES))
            pieces[index] = [None] * many
            for piece in range(many):
                stride = numbers.start + piece * numbers.step, numbers.step * many
                pending[executor.submit(score_elsewhere, gt, truth.settings, group, threads, stride, True)] = (
                    index,
                    piece,
                )
        for future in as_completed(pending):
            index, piece = pending.pop(future)
            pieces[index][piece] = _outcomes(future, groups[index])
            if tick:
                tick(len(groups[index]) / len(pieces[index]))
            if None not in pieces[index]:
                yield [_join(outcomes) for outcomes in zip(*pieces.pop(index), strict=True)]
    finally:
        for future in pending:
            future.cancel()


def _outcomes(future: Future[list[Outcome]], group: list[Run]) -> list[Outcome]:
    try:
        return future.result()
    except FlowscoreError as error:
        return [Outcome(run, error=error) for run in group]
    except Exception as error:
        return [
            Outcome(run, error=WorkerError(f"{run.path}: the executor gave up: {type(error).__name__}: {error}"))
            for run in group
        ]


def _join(pieces: Sequence[Outcome]) -> Outcome:
    results = [piece.result for piece in pieces if piece.result]
    if len(results) < len(pieces):
        return next(piece for piece in pieces if piece.error)
    try:
        return Outcome(pieces[0].run, join(results))
    except FlowscoreError as error:
        return Outcome(pieces[0].run, error=error)
