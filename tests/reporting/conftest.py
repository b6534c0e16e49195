from array import array

import numpy as np
import pytest

import flowscore as fs
from flowscore import datasets
from flowscore.datasets import synthetic
from flowscore.datasets.scheme import metrics_of
from flowscore.settings import Settings
from flowscore.tallies import Tallies


@pytest.fixture(scope="session")
def made():
    """Builds a result from each frame's AEE, or from one AEE for all. By default it covers the whole split."""

    def make(name, aee, dataset="sintel", *, ids=None, parts=None, pixels=100, truth=0, options=None, **fields):
        benchmark = datasets.get(dataset, (options or {}).get("split"))
        ids = sorted(ids or benchmark.official())
        pixels = np.broadcast_to(pixels, len(ids))
        error = pixels * np.broadcast_to(aee, len(ids))
        columns = {"pixels": pixels, "error": error, "gt_u": truth, "outliers": np.nan_to_num(error), "holes": 0}
        columns |= dict.fromkeys(("width", "height", "gt_v", "gt_speed"), 10) | fields.pop("columns", {})
        packed = {
            key: array("d", np.broadcast_to(value, len(ids)).astype(float).tobytes()) for key, value in columns.items()
        }
        parts = parts or benchmark.passes[-1:] or [""]
        options = {"dataset": dataset, "split": benchmark.split, "rule": benchmark.rule, **(options or {})}
        expected = dict.fromkeys(parts, benchmark.expected(ids))
        defined = [one for one in metrics_of(benchmark, Settings(), fields.get("regions", ())) if one.top in packed]
        return fs.Result(name, options, {part: Tallies(ids, packed) for part in parts}, expected, defined, **fields)

    return make


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    """The demo's `gt`, `sharp` and `smooth`, and their saved `results`. Tests leave them as they are."""
    folder = tmp_path_factory.mktemp("reporting")
    synthetic.make(str(folder))
    fs.evaluate_many([folder / "sharp", folder / "smooth"], folder / "gt", output=folder / "results")
    return folder


@pytest.fixture(scope="session")
def awkward_names():
    return [
        "a_b & 5% <script>",
        "=1+1",
        r"$\frac{1}{$ ^~#}",
        "[12pt] | *x* `y` \"z\" -- 'w'",
        "*starred",
        "</td></svg><img src=x onerror=alert(1)>",
        "@SUM(A1) é \u03b1=0.1",
        "{{ 7 * 7 }}",
    ]
