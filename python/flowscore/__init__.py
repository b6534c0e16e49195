"""Scores optical flow as its benchmarks do.

    import flowscore as fs

    fs.score(pred, gt).aee                           # arrays or tensors
    fs.evaluate("runs/raft.zip", "data/Sintel")      # files, folders and archives

Each name is imported when it is first used, so that scoring files needs no NumPy and nothing needs PyTorch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from flowscore import errors
from flowscore._native import VERSION as __version__
from flowscore.errors import FlowscoreError, RunsFailedError

if TYPE_CHECKING:
    from flowscore.accumulator import Accumulator
    from flowscore.conversion import convert
    from flowscore.evaluation import evaluate, evaluate_many
    from flowscore.inspection import info
    from flowscore.io import read, write
    from flowscore.merging import merge
    from flowscore.metrics import Score, aee, epe_map, fl_all, score
    from flowscore.model import evaluate_model
    from flowscore.result import Result
    from flowscore.submission import check, pack

_HOMES = {
    "accumulator": "Accumulator",
    "conversion": "convert",
    "evaluation": "evaluate evaluate_many",
    "inspection": "info",
    "io": "read write",
    "merging": "merge",
    "metrics": "Score aee epe_map fl_all score",
    "model": "evaluate_model",
    "result": "Result",
    "submission": "check pack",
}
__all__ = [
    "Accumulator",
    "FlowscoreError",
    "Result",
    "RunsFailedError",
    "Score",
    "__version__",
    "aee",
    "check",
    "convert",
    "epe_map",
    "errors",
    "evaluate",
    "evaluate_many",
    "evaluate_model",
    "fl_all",
    "info",
    "merge",
    "pack",
    "read",
    "score",
    "write",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"flowscore.{module}"), name))
        raise AttributeError(f"module 'flowscore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
