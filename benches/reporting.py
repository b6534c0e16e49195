"""The speed of tables and comparisons."""

import json
import statistics
import subprocess
import sys
import time
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from harness import limit

import flowscore as fs
from flowscore import datasets
from flowscore.datasets.scheme import scheme_of
from flowscore.settings import Settings
from flowscore.tallies import Tallies


@limit("flowscore table of 500 Sintel results", 2, "s")
def table_of_500(samples: Any, work_dir: Path) -> float:
    folder = work_dir / "table_of_500"
    folder.mkdir(exist_ok=True)
    first = folder / "ckpt_0.sintel.json"
    _sintel_result(0).save(first)
    saved = json.loads(first.read_text())
    for number in range(1, 500):
        (folder / f"ckpt_{number}.sintel.json").write_text(json.dumps(saved | {"name": f"ckpt_{number}"}, indent=1))
    return _command_seconds(["table", str(folder)], expect="ckpt_499")


@limit("flowscore compare of two Sintel results", 1, "s")
def compare_two(samples: Any, work_dir: Path) -> float:
    paths = [str(work_dir / f"compare_{number}.json") for number in (0, 1)]
    for number, path in enumerate(paths):
        _sintel_result(number).save(path)
    return _command_seconds(["compare", *paths], expect="Sintel final (train): 23 scenes")


def _sintel_result(seed: int) -> fs.Result:
    """Both passes, with every frame and column. The values are random, so they pack no better than real ones."""
    sintel = datasets.get("sintel")
    scheme = scheme_of(sintel, sintel.resolve(Settings()), ["occluded"], with_noc=False)
    ids, names = list(sintel.official()), scheme.columns
    truth, errors = np.random.default_rng(0), np.random.default_rng(1 + seed)

    def column(name: str) -> array[float]:
        random = truth if name.endswith(("pixels", "width", "height")) or name.startswith("gt_") else errors
        values = random.uniform(1e5, 4e5, len(ids))
        return array("d", values if name.endswith("error") or name.startswith("gt_") else values.round())

    tallies = {part: Tallies(ids, {name: column(name) for name in names}) for part in sintel.passes}
    options = {"dataset": "sintel", "split": "train", "rule": "paper"}
    return fs.Result(f"ckpt_{seed}", options, tallies, dict.fromkeys(tallies, len(ids)), scheme.metrics)


def _command_seconds(arguments: list[str], expect: str) -> float:
    """The median time of the whole command, from the start of Python."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "flowscore", *arguments], capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        if expect not in done.stdout:
            raise SystemExit(f"flowscore {arguments[0]} did not print {expect!r}: {done.stderr}")
    return statistics.median(times)
