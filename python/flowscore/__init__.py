"""Scores optical flow as its benchmarks do.

    import flowscore as fs

    fs.score(pred, gt).aee                           # arrays or tensors
    fs.evaluate("runs/raft.zip", "data/Sintel")      # files, folders and archives

Each name is imported when it is first used, so that scoring files needs no NumPy and nothing needs PyTorch.
"""

# Not even `typing` is imported here: until the command's `main` runs, Ctrl-C would end in a traceback.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from flowscore import datasets, errors
    from flowscore._native import VERSION as __version__
    from flowscore.accumulator import Accumulator
    from flowscore.conversion import convert
    from flowscore.errors import FlowscoreError, RunsFailedError
    from flowscore.evaluation import evaluate, evaluate_many
    from flowscore.inspection import info
    from flowscore.io import read, write
    from flowscore.merging import merge
    from flowscore.metrics import Score, aee, epe_map, fl_all, score
    from flowscore.model import evaluate_model
    from flowscore.packing import pack
    from flowscore.pictures import error_to_image, flow_to_image, show
    from flowscore.reporting.comparison import compare
    from flowscore.reporting.page import report
    from flowscore.reporting.tables import table
    from flowscore.result import Result
    from flowscore.submission import check

_HOMES = {
    "accumulator": "Accumulator",
    "conversion": "convert",
    "errors": "FlowscoreError RunsFailedError",
    "evaluation": "evaluate evaluate_many",
    "inspection": "info",
    "io": "read write",
    "merging": "merge",
    "metrics": "Score aee epe_map fl_all score",
    "model": "evaluate_model",
    "pictures": "error_to_image flow_to_image show",
    "reporting.comparison": "compare",
    "reporting.page": "report",
    "reporting.tables": "table",
    "result": "Result",
    "packing": "pack",
    "submission": "check",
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
    "compare",
    "convert",
    "datasets",
    "epe_map",
    "error_to_image",
    "errors",
    "evaluate",
    "evaluate_many",
    "evaluate_model",
    "fl_all",
    "flow_to_image",
    "info",
    "merge",
    "pack",
    "read",
    "report",
    "score",
    "show",
    "table",
    "write",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("datasets", "errors"):
            return import_module(f"flowscore.{name}")
        if name == "__version__":
            return import_module("flowscore._native").VERSION
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"flowscore.{module}"), name))
        raise AttributeError(f"module 'flowscore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
