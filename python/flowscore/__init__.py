"""Scores optical flow as its benchmarks do.

    import flowscore as fs

    fs.score(pred, gt).aee                           # arrays or tensors
    fs.evaluate("runs/raft.zip", "data/Sintel")      # files, folders and archives

Each name is imported when it is first used, so that scoring files needs no NumPy and nothing needs PyTorch.
"""

# Not even `typing` is imported here: until the command's `main` runs, Ctrl-C would end in a traceback.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from flowscore import datasets as datasets, errors as errors
    from flowscore.accumulator import Accumulator as Accumulator
    from flowscore.datasets.base import Dataset as Dataset
    from flowscore.datasets.inspection import info as info
    from flowscore.errors import FlowscoreError as FlowscoreError, RunsFailedError as RunsFailedError
    from flowscore.files.conversion import convert as convert
    from flowscore.files.io import read as read, write as write
    from flowscore.metrics import Score as Score, aee as aee, epe_map as epe_map, fl_all as fl_all, score as score
    from flowscore.models.evaluation import evaluate_model as evaluate_model, predict as predict
    from flowscore.models.pairs import pairs as pairs
    from flowscore.pictures import error_to_image as error_to_image, flow_to_image as flow_to_image
    from flowscore.reporting.comparison.comparing import compare as compare
    from flowscore.reporting.html.page import report as report
    from flowscore.reporting.tables.table import table as table
    from flowscore.reporting.visual.figure import figure as figure
    from flowscore.results.merging import merge as merge
    from flowscore.results.result import Result as Result
    from flowscore.scoring.evaluation import evaluate as evaluate, evaluate_many as evaluate_many
    from flowscore.showing import show as show
    from flowscore.submissions.checking import check as check
    from flowscore.submissions.packing import pack as pack

    __version__: str

_HOMES = {
    "accumulator": "Accumulator",
    "datasets.base": "Dataset",
    "datasets.inspection": "info",
    "errors": "FlowscoreError RunsFailedError",
    "files.conversion": "convert",
    "files.io": "read write",
    "metrics": "Score aee epe_map fl_all score",
    "models.evaluation": "evaluate_model predict",
    "models.pairs": "pairs",
    "pictures": "error_to_image flow_to_image",
    "reporting.comparison.comparing": "compare",
    "reporting.html.page": "report",
    "reporting.tables.table": "table",
    "reporting.visual.figure": "figure",
    "results.merging": "merge",
    "results.result": "Result",
    "scoring.evaluation": "evaluate evaluate_many",
    "showing": "show",
    "submissions.checking": "check",
    "submissions.packing": "pack",
}

if not TYPE_CHECKING:
    __all__ = ["__version__", "datasets", "errors", *" ".join(_HOMES.values()).split()]

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("datasets", "errors", "torch"):
            return import_module(f"flowscore.{name}")
        if name == "__version__":
            return import_module("flowscore._native").VERSION
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"flowscore.{module}"), name))
        raise AttributeError(f"module 'flowscore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
