import csv
import json
import math
import os
import pickle
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import flowscore as fs
from flowscore import errors


@pytest.fixture
def frames(tmp_path):
    return made.sintel_tree(tmp_path)


@pytest.fixture
def result(tmp_path, frames):
    return fs.evaluate(tmp_path / "pred", tmp_path / "gt", trained_on="sintel,chairs")


def test_rows_for_pandas(result, frames):
    by_frame, by_scene = pd.DataFrame(result.frames), pd.DataFrame(result.scenes)
    assert list(by_frame.columns[:5]) == ["pass", "frame", "scene", "pixels", "aee"]
    assert list(by_frame[by_frame["pass"] == "final"].aee) == [fs.aee(frame[1], frame[2]) for frame in frames.values()]
    assert list(by_scene.aee) == pytest.approx(list(by_frame.groupby(["pass", "scene"]).aee.mean()))
    assert [row["aee"] for row in result.worst(3)] == list(by_frame.aee.nlargest(3))


def test_save_and_load(tmp_path, result):
    result.save(tmp_path / "a.json")
    for copy in (fs.Result.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(result))):
        assert copy == result
        assert (copy.metrics, copy.signature, copy.frames, repr(copy)) == (
            result.metrics,
            result.signature,
            result.frames,
            repr(result),
        )
    assert json.loads((tmp_path / "a.json").read_text())["metrics"] == result.metrics


def test_nan_is_saved_as_valid_json(tmp_path):
    accumulator = fs.Accumulator()
    accumulator.update(np.full((3, 3, 2), np.nan), np.zeros((3, 3, 2)))
    accumulator.result().save(tmp_path / "a.json")
    json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    loaded = fs.Result.load(tmp_path / "a.json")
    assert math.isnan(loaded.metrics["aee"])
    assert loaded == accumulator.result()


def test_format_1_still_opens(result):
    """The fixture was saved by 0.1.0 from this same made-up tree, and must never be rewritten."""
    saved = fs.Result.load(Path(__file__).parent / "fixtures/format-1.sintel.json")
    assert (saved.name, saved.dataset, saved.partial, saved.version, saved.trained_on) == (
        "pred",
        "sintel",
        True,
        "0.1.0",
        ["chairs", "sintel"],
    )
    assert saved.signature.startswith("flowscore:0.1.0|dataset:sintel|split:train|frames:clean=6/1041,final=6/1041|")
    assert len(saved.frames) == 12
    assert saved.metrics["final/aee"] == pytest.approx(np.mean([row["aee"] for row in saved.scenes[2:]]))
    assert (saved.tallies, saved.metrics, saved.fingerprints) == (result.tallies, result.metrics, result.fingerprints)


def test_bad_result_files(tmp_path, result):
    path = tmp_path / "a.json"
    result.save(path)
    text = path.read_text()
    for content in (
        text[:-20],
        "[]",
        "{}",
        "[" * 100_000,
        text.replace('"expected"', '"x"'),
        text.replace('"sintel"', '"x"'),
    ):
        path.write_text(content)
        with pytest.raises(errors.FormatError, match=r"a\.json: not a result"):
            fs.Result.load(path)
    for key, value in (
        ("name", 3),
        ("metrics", {"aee": "1"}),
        ("trained_on", None),
        ("fingerprints", {}),
        ("shard", 3),
    ):
        path.write_text(json.dumps(json.loads(text) | {key: value}))
        with pytest.raises(errors.FormatError, match="damaged"):
            fs.Result.load(path)
    path.write_text(text.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(errors.FormatError, match="newer flowscore"):
        fs.Result.load(path)
    path.write_text(text.replace('"error": "eA', '"error": "eAAA'))
    with pytest.raises(errors.FormatError, match="damaged"):
        _ = fs.Result.load(path).frames


def test_output_never_replaces_another_result(tmp_path, frames, cli):
    command = "--gt", tmp_path / "gt", "-o", tmp_path / "out"
    assert (
        cli("score", tmp_path / "pred", *command)[0]
        == cli("score", tmp_path / "pred", *command, "--rule", "paper")[0]
        == 0
    )
    path = tmp_path / "out/pred.sintel.json"
    before = path.read_bytes()
    for arguments, cause in (
        ([tmp_path / "pred", "--scale", "2"], "other options"),
        ([tmp_path / "pred/final", "--name", "pred"], "the PRED"),
    ):
        status, _, err = cli("score", *arguments, *command)
        assert (status, path.read_bytes()) == (1, before)
        assert f"came from {cause}" in err
    assert cli("score", *arguments, *command, "--overwrite")[0] == 0
    assert list(fs.Result.load(path).tallies) == ["final"]
    path.write_text("my notes")
    assert (cli("score", tmp_path / "pred", *command)[0], path.read_text()) == (1, "my notes")


def test_names_stay_text(tmp_path, frames, cli):
    name = "=1+1 <script>/../\x1b[2J"
    status, out, _ = cli(
        "score",
        tmp_path / "pred",
        "--gt",
        tmp_path / "gt",
        "--name",
        name,
        "-o",
        tmp_path / "out",
        "--per-frame",
        tmp_path / "f.csv",
    )
    (file,) = os.listdir(tmp_path / "out")
    result = fs.Result.load(tmp_path / "out" / file)
    assert (status, result.name, "\x1b" in out) == (0, name, False)
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
    with open(tmp_path / "f.csv", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    assert {row["run"] for row in rows} == {f"'{name}"}
    assert [float(row["aee"]) for row in rows] == [row["aee"] for row in result.frames]


def test_where_the_error_is(tmp_path, result, cli):
    command = "score", tmp_path / "pred", "--gt", tmp_path / "gt", "--per-scene", "--worst", 2
    (run,) = json.loads(cli(*command, "--json")[1])
    assert (run["scenes"], run["worst"]) == (result.scenes, result.worst(2))
    lines = cli(*command)[1].splitlines()
    assert [line.split()[:2] for line in lines[-2:]] == [
        [f"{row['pass']}/{row['frame']}", f"{row['aee']:.3f}"] for row in result.worst(2)
    ]
    assert any(line.startswith("clean/ambush_2 ") for line in lines)
