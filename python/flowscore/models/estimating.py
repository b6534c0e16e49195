"""Calling an estimator on pair after pair, while other threads decode the next images."""

import statistics
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol, runtime_checkable

import numpy as np

from flowscore._util.arrays import Array, as_flow
from flowscore.errors import OptionError
from flowscore.models.images import Images, Item, decoded

Estimator = Callable[[Array, Array], Any]


@runtime_checkable
class Batched(Protocol):
    """What `flowscore.torch.Network` has beyond a function."""

    batch_size: int

    def estimate(self, pairs: Sequence[Images], padding: str) -> tuple[Sequence[Array], float]:
        """The flow of pairs of one size, in memory of its own, and the seconds that the model took for all."""

    def fingerprint(self) -> str: ...

    def framework(self) -> str: ...


class Runner:
    def __init__(self, estimator: Estimator, padding: str, array: str | None, threads: int) -> None:
        """`array` picks the flow out of a mapping that the estimator returns."""
        # A module can only exist if its caller has imported PyTorch.
        if (torch := sys.modules.get("torch")) and isinstance(estimator, torch.nn.Module):
            advice = "wrap it as flowscore.torch.Network(model, pixels=(0, 255)), with the range that it expects"
            raise OptionError(
                f"an estimator takes two RGB arrays, and {type(estimator).__name__} is a PyTorch module; {advice}"
            )
        if not callable(estimator):
            raise OptionError(
                f"the estimator must take two images and return flow, but is of type {type(estimator).__name__}"
            )
        self._estimator, self._padding, self._array, self._threads = estimator, padding, array, threads
        self._batched = estimator if isinstance(estimator, Batched) else None
        self._reset = getattr(estimator, "reset", None)
        self.has_state = callable(self._reset)
        self.batch_size = self._batched.batch_size if self._batched and not self.has_state else 1
        self.name = str(getattr(estimator, "__name__", type(estimator).__name__))
        self._times: list[float] = []

    def fingerprint(self) -> str:
        """Equal for the same weights, and empty if those cannot be seen."""
        return self._batched.fingerprint() if self._batched else ""

    def framework(self) -> str | None:
        return self._batched.framework() if self._batched else None

    def runtime(self) -> float | None:
        """The median seconds for a pair. The first call warms up, and counts only if there is no other."""
        return statistics.median(self._times[1:] or self._times) if self._times else None

    def flows(self, items: Sequence[Item]) -> Generator[tuple[Item, Array, tuple[int, int]]]:
        """Each item with its flow, and the width and height of its images."""
        threads, sequence = min(self._threads, 4), None
        with closing(decoded(items, threads, 2 * max(threads, self.batch_size))) as loaded:
            for batch in _batches(zip(items, loaded, strict=True), self.batch_size):
                pairs = [images for _, images in batch]
                # A network's first call takes many times as long as the others.
                for _ in range(2 if self._batched and len(batch) == len(items) and not self._times else 1):
                    if self._reset and self.has_state and (batch[0][0].sequence != sequence or len(items) == 1):
                        self._reset()
                    flows = self._estimated(pairs)
                sequence, size = batch[0][0].sequence, (pairs[0][0].shape[1], pairs[0][0].shape[0])
                yield from ((item, flow, size) for (item, _), flow in zip(batch, flows, strict=True))

    def once(self, item: Item) -> tuple[Item, Array, tuple[int, int]]:
        """The same for one item, as the start of a sequence."""
        images = item.images()
        if self._reset and self.has_state:
            self._reset()
        return item, self._estimated([images])[0], (images[0].shape[1], images[0].shape[0])

    def _estimated(self, pairs: list[Images]) -> Sequence[Array]:
        if self._batched:
            flows, seconds = self._batched.estimate(pairs, self._padding)
            self._times.append(seconds / len(pairs))
            return flows
        start = time.perf_counter()
        flow = self._picked(self._estimator(*pairs[0]))  # This waits for a GPU.
        self._times.append(time.perf_counter() - start)
        # The estimator may use its buffer again, unless it has kept no reference to it.
        # Both are counted from one tuple, since the interpreter may or may not count a variable that it passes on.
        unshared = object()
        references, fewest = map(sys.getrefcount, (flow, unshared))
        return [flow if flow.flags.owndata and references == fewest else flow.copy("K")]

    def _picked(self, output: Any) -> Array:
        if not self._array or not hasattr(output, "keys"):
            return as_flow(output, "the estimator's flow")
        if missing := [name for name in self._array.split(",") if name not in output]:
            raise OptionError(f"pred_array names {missing[0]!r}, but the estimator returned {list(output)}")
        arrays = [as_flow(output[name], name) for name in self._array.split(",")]
        return arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=-1)


def _batches(loaded: Iterable[tuple[Item, Images]], size: int) -> Iterator[list[tuple[Item, Images]]]:
    """Of up to `size` pairs in a row whose images are equally large."""
    batch: list[tuple[Item, Images]] = []
    for item, images in loaded:
        if batch and images[0].shape != batch[0][1][0].shape:
            yield batch
            batch = []
        batch.append((item, images))
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch
