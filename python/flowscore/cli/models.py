"""The command that runs a model."""

import inspect
import shlex
import sys
from annotationlib import Format
from contextlib import redirect_stdout
from json import dumps
from typing import TYPE_CHECKING, Any

import flowscore as fs
from flowscore._util import imports
from flowscore._util.text import count, fitted
from flowscore.cli.parser import Argument, command
from flowscore.cli.printing import say, tell, with_flags
from flowscore.errors import FlowscoreError, OptionError

if TYPE_CHECKING:
    from flowscore.models.job import Job


@command(
    "evaluate_model",
    Argument("model", "FILE.py:NAME", "an estimator, or a function without arguments that makes one; or MODULE:NAME"),
    Argument("--gt", "GT", "a dataset's download, with its images; may be repeated", repeats=True),
    more=("json",),
    without=("scheduler",),
)
def run(model: str, gt: list[str], json: bool, **options: Any) -> int:
    """run a model on datasets' own images, and print its table

    With several datasets, --save gets a folder for each. With --split test, nothing can be
    scored, and the saved predictions are ready for pack.

    examples:
      flowscore run my_model.py:net --gt data/Sintel --gt data/KITTI -o results
      flowscore run my_model.py:net --gt data/Sintel --save preds --resume
      flowscore run my_model.py:net --gt data/KITTI --split test --save preds
    """
    options = {"name": model.rpartition(":")[2], "progress": sys.stderr.isatty(), **options}
    jobs, results, entries = _jobs(gt, options), list[fs.Result](), list[dict[str, Any]]()
    try:
        # What a model prints must not pass for a result.
        with redirect_stdout(sys.stderr):
            estimator = _estimator(model)
            for job in jobs:
                try:
                    if not job.has_truth:
                        entries.append(job.predict(estimator)._asdict())
                        continue
                    results.append(result := job.evaluate(estimator))
                    entries.append(result.summary())
                    for kind, lines in (("note", result.notes), ("hint", result.hints)):
                        for line in lines:
                            tell(kind, f"{result.benchmark.title}: {line}")
                    results[-1] = job.record(result)
                except OptionError:
                    raise
                except FlowscoreError as error:
                    entries.append(
                        {"name": options["name"], "dataset": job.frames.dataset.name, "error": with_flags(error)}
                    )
                    tell("error", error)
        jobs[0].write_frames(results)
    finally:
        _print(results, entries, json)
    return int(any("error" in entry for entry in entries))


def _jobs(paths: list[str], options: dict[str, Any]) -> list[Job]:
    """Before the model is loaded, so that a mistyped path costs no time."""
    from flowscore.models.job import Job

    jobs = [Job(path, options, own_folder=len(paths) > 1) for path in paths]
    names = [job.frames.dataset.name for job in jobs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise OptionError(
            f"two ground truths are both {twice}; give each a name in its flowscore.toml, or run them one by one"
        )
    for job in jobs:
        if not job.has_truth and job.save is None:
            raise OptionError(
                f"only its server can score the test split of {job.frames.dataset.title}; pass --save DIR"
            )
        job.check_output(options["name"])
    return jobs


def _estimator(reference: str) -> Any:
    found = imports.load(reference)
    if inspect.isfunction(found) or inspect.isclass(found):
        # Annotations may name what only a type checker imports.
        parameters = inspect.signature(found, annotation_format=Format.STRING).parameters.values()
        if all(one.default is not one.empty or one.kind == one.VAR_KEYWORD for one in parameters):
            return found()
    return found


def _print(results: list[fs.Result], entries: list[dict[str, Any]], as_json: bool) -> None:
    from flowscore.results.display import as_text

    if as_json and entries:
        print(dumps(entries, indent=2))
        return
    if results and any(result.shard for result in results):
        print(fitted("\n\n".join(map(as_text, results))))
    elif results:
        print(fitted(fs.table(results)), end="\n\n")
        say(*(f"signature: {result.signature}" for result in results))
    for saved in (entry for entry in entries if "files" in entry):
        name = saved["dataset"]
        upload = f"{name}-upload" + ("" if fs.datasets.server(name)[1].bundler else ".zip")
        say(f"{count(saved['files'], 'prediction')} in {saved['path']}. The upload is made by:")
        say("  " + shlex.join(["flowscore", "pack", saved["path"], "--dataset", name, "-o", upload]))
