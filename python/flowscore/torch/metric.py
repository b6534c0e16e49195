"""The accumulator as a torchmetrics metric."""

import json
from copy import deepcopy
from typing import Any

import torch

from flowscore.accumulator import Accumulator, Batch
from flowscore.errors import needs_extra
from flowscore.options import GROUPS, HOW, WHAT, Layout
from flowscore.results.result import Result

with needs_extra("torch", "FlowMetric"):
    from torchmetrics import Metric
    from torchmetrics.utilities import dim_zero_cat

_OWN = {*GROUPS[WHAT], *GROUPS[HOW], "name", "trained_on", "threads"}


class FlowMetric(Metric):
    """Gives the figures of `flowscore.evaluate` for the frames of all ranks, each frame counted once.

    Args:
        dataset: As for `flowscore.Accumulator`.
        **options: Those of `flowscore.Accumulator`, and those of `torchmetrics.Metric`.
    """

    is_differentiable = False
    full_state_update = False
    batches: list[torch.Tensor]
    """Each update's tallies as the bytes of a line of JSON, which is what torchmetrics can gather."""

    def __init__(self, dataset: Any = "generic", **options: Any) -> None:
        super().__init__(**{name: value for name, value in options.items() if name not in _OWN})
        self._empty = Accumulator(dataset, **{name: value for name, value in options.items() if name in _OWN})
        self.add_state("batches", default=[], dist_reduce_fx="cat")

    def update(
        self, pred: Any, gt: Any, valid: Any = None, *, ids: Any = None, regions: Any = None, layout: Layout = None
    ) -> None:
        """As `flowscore.Accumulator.update`."""
        rows, names = self._empty.tally(pred, gt, valid, ids=ids, regions=regions, layout=layout)
        rank = (
            torch.distributed.get_rank()
            if torch.distributed.is_available() and torch.distributed.is_initialized()
            else 0
        )
        listed = [[part, frame if isinstance(frame, str) else [*frame], row.hex()] for (part, frame), row in rows]
        # With the options, a MetricCollection never takes two unlike metrics for one.
        line = json.dumps([rank, sorted(names), listed, self._empty.options]) + "\n"
        # In the metric's own type, which is that of the empty state of a rank without frames.
        self.batches.append(torch.frombuffer(bytearray(line.encode()), dtype=torch.uint8).to(self.device, self.dtype))

    def compute(self) -> dict[str, torch.Tensor]:
        """Every key of `Result.metrics` that has a value: an empty region is left out."""
        if not len(self.batches):
            return {}
        figures, dtype = self._result().metrics, torch.float32 if self.device.type == "mps" else torch.float64
        return {
            key: torch.tensor(value, dtype=dtype, device=self.device)
            for key, value in figures.items()
            if value is not None
        }

    def result(self) -> Result:
        """The whole result, to save or to tabulate. Like `compute`, it must be called on every rank."""
        with self.sync_context(should_sync=self._to_sync, should_unsync=self._should_unsync):
            return self._result()

    def _result(self) -> Result:
        ranks: dict[int, Accumulator] = {}
        lines = (
            dim_zero_cat(self.batches).to("cpu", torch.uint8).numpy().tobytes().splitlines()
            if len(self.batches)
            else []
        )
        for rank, names, listed, _ in map(json.loads, lines):
            rows = [
                ((part, frame if isinstance(frame, str) else bytes(frame)), bytes.fromhex(row))
                for part, frame, row in listed
            ]
            if rank not in ranks:
                ranks[rank] = deepcopy(self._empty)
            ranks[rank].add(Batch(rows, frozenset(names)))
        return deepcopy(self._empty).merge(ranks.values()).result()
