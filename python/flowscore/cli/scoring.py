"""The commands that give results."""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

from flowscore.cli.outcomes import show
from flowscore.cli.parser import Argument, command
from flowscore.errors import ExistsError, FlowscoreError, file_errors
from flowscore.results.result import Result
from flowscore.scoring.evaluation import score_runs
from flowscore.scoring.runs import Run
from flowscore.scoring.scorer import Outcome

_PRINTING = ("json", "per_scene", "worst")


@command(
    "evaluate_many",
    Argument("preds", "PRED", "the predictions of one run", "+"),
    Argument("--gt", "GT", "the ground truth: a download's root, its training folder or its flow folder"),
    more=_PRINTING,
)
def score(json: bool = False, per_scene: bool = False, worst: int | None = None, **options: Any) -> int:
    """score predictions against ground truth, as the benchmark does

    PRED and GT are each a flow file, a folder, a zip or tar archive, or a folder inside
    one (all.zip/ckpt_07). Each PRED is one run, and a quoted glob makes a run of each match.

    examples:
      flowscore score pred.flo --gt truth.flo
      flowscore score preds/ --gt data/KITTI --json
      flowscore score preds/ --gt data/Sintel --partial --worst 5
      flowscore score 'all.zip/ckpt_*' runs/*.tar.gz --gt MPI-Sintel-complete.zip -o results --resume
    """
    return show(score_runs(progress=sys.stderr.isatty(), **options), json, per_scene, worst)


@command(
    "",
    Argument("shards", "RESULT", "a saved shard, or a folder of them", "+"),
    more=("output", "per_frame", "overwrite", *_PRINTING),
)
def merge(json: bool, per_scene: bool, worst: int | None = None, **options: Any) -> int:
    """join the shards that `score --shard I/N -o DIR` saved

    Shards are grouped by run and dataset. Those that are missing, repeated or unlike are refused.

    examples:
      flowscore merge shards/ -o results
      flowscore merge shards/raft.sintel.shard-*.json --json
    """
    return show(_merged(**options), json, per_scene, worst)


def _merged(shards: list[str], overwrite: bool, output: str = "", per_frame: str = "") -> Generator[Outcome]:
    from flowscore.datasets.detection import truth_folders_at
    from flowscore.files.gate import Gate
    from flowscore.results import frame_table, merging, store

    files = [path for given in shards for path in merging.shard_files(given)]
    groups: dict[tuple[str, str], list[str]] = {}
    like: dict[object, Result] = {}
    preds = set()
    for path in files:
        shard = Result.load(path)
        groups.setdefault((shard.name, shard.dataset), []).append(path)
        like.setdefault((shard.gt, shard.dataset, *shard.definitions), shard)
        preds.add(shard.pred)
    truths = {(shard.gt, shard.settings) for shard in like.values()} if output or per_frame else set()
    folders = [folder for truth in truths for folder in truth_folders_at(*truth)]
    gate = Gate(overwrite, [*files, *preds, *(gt for gt, _ in truths)], folders)
    saved = store.Store(output, gate) if output else None
    with ExitStack() as stack:
        add_frames = per_frame and stack.enter_context(frame_table.frame_table(per_frame, gate, like.values()))
        for position, ((name, _), paths) in enumerate(groups.items()):
            outcome = Outcome(Run(position, name, ""))
            try:
                outcome = outcome._replace(result=(result := merging.merge(paths)))
                if add_frames:
                    add_frames(result)
                if saved:
                    outcome = outcome._replace(result=saved.save(result, keep_trained_on=not result.trained_on))
            except FlowscoreError as error:
                outcome = outcome._replace(error=error)
            yield outcome


@command("", Argument("folder", "DIR", "keep the files in this new or empty folder", "?"))
def demo(folder: str = "") -> int:
    """score a small synthetic scene set, to see what flowscore does

    examples:
      flowscore demo
      flowscore demo demo-data
    """
    import tempfile

    from flowscore.datasets import synthetic

    with file_errors(folder):
        if os.path.exists(folder) and os.listdir(folder):
            raise ExistsError(f"{folder}: this folder is not empty; name a new one", folder)
    with ExitStack() as stack:
        synthetic.make(folder := folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="flowscore-demo-")))
        status = score(preds=[os.path.join(folder, name) for name in synthetic.METHODS], gt=os.path.join(folder, "gt"))
    print("\nTo do the same on your own files, folders or archives:\n  flowscore score PRED_1 PRED_2 --gt GROUND_TRUTH")
    return status or 0
