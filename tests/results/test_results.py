import csv
import json
import math
import os
import pickle
import shutil
from pathlib import Path

import made
import numpy as np
import pandas as pd
import pytest

import flowscore as fs
from flowscore import errors
from flowscore.tallies import Tallies

FIXTURES = Path(__file__).parent / "fixtures"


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


def assert_holds_all_of(saved, new):
    """The saved files also have columns that no metric uses."""
    assert (saved.metrics, saved.fingerprints) == (new.metrics, new.fingerprints)
    for part, tallies in new.tallies.items():
        assert Tallies(saved.tallies[part].ids, {name: saved.tallies[part][name] for name in tallies}) == tallies


def test_format_1_still_opens(result):
    """The fixture was saved by 0.1.0 from this same made-up tree, and must never be rewritten."""
    saved = fs.Result.load(FIXTURES / "format-1.sintel.json")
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
    assert_holds_all_of(saved, result)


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
    path.write_text(text.replace('"format_version": 3', '"format_version": 4'))
    with pytest.raises(errors.FormatError, match="newer flowscore"):
        fs.Result.load(path)
    path.write_text(text.replace('"error": "eA', '"error": "eAAA'))
    with pytest.raises(errors.FormatError, match="damaged"):
        fs.Result.load(path)
    path.write_text(text.replace('"dataset": "sintel",', '"dataset": "sintel"', 1))
    with pytest.raises(errors.FormatError, match="error at line 5, column 2"):
        fs.Result.load(path)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_labels_may_be_edited_but_not_figures(tmp_path, version):
    saved = json.loads((FIXTURES / f"format-{version}.sintel.json").read_text(), parse_float=tidied)
    path = made.put(
        tmp_path / "a.json", json.dumps(saved | {"name": "mine", "trained_on": []}, sort_keys=True).encode()
    )
    assert fs.Result.load(path).name == "mine"
    saved["metrics"]["final/aee"] -= 0.1
    path.write_text(json.dumps(saved))
    with pytest.raises(errors.FormatError, match=r"metrics.* were edited"):
        fs.Result.load(path)


def tidied(text):
    """As JavaScript and jq write numbers."""
    return int(float(text)) if float(text).is_integer() else float(text)


@pytest.mark.parametrize("version", [1, 2])
def test_saved_results_tabulate_and_compare_with_new_ones(tmp_path, result, version):
    path = FIXTURES / f"format-{version}.sintel.json"
    saved, new = fs.Result.load(path), result.changed(name="new")
    assert_holds_all_of(saved, new)
    assert saved.signature == json.loads(path.read_text())["signature"]
    assert "§" not in fs.table([saved, new])
    assert {one.difference for one in fs.compare(path, new).differences} == {0}
    saved.save(tmp_path / "again.json")
    again = fs.Result.load(tmp_path / "again.json")
    assert (again, again.signature) == (saved, saved.signature)


def test_format_1_keeps_the_images_of_things():
    saved = fs.Result.load(FIXTURES / "format-1.things.json")
    assert (saved.options["images"], "images" in saved.signature) == ("frames_finalpass", False)
    assert "FlyingThings3D final" in fs.table(saved)


@pytest.mark.parametrize(
    ("results", "gt", "pred_as", "gt_as"),
    [
        ("home/me/project/results", "home/me/project/gt", "../pred", "../gt"),
        ("home/me/project/results", "home/me/data", "../pred", "~/data"),
        ("home/me/results", "home/me/data", "~/project/pred", "~/data"),
        ("scratch/results", "scratch/gt", "~/project/pred", "../gt"),
    ],
)
def test_a_saved_result_spells_out_no_home(here, monkeypatch, results, gt, pred_as, gt_as):
    monkeypatch.setenv("HOME", str(here / "home/me"))
    pred, gt = made.tree(here / "home/me/project/pred", 1), made.tree(here / gt)
    result = fs.evaluate(pred, gt, output=results)
    text = Path(results, "pred.generic.json").read_text()
    assert (json.loads(text)["pred"], json.loads(text)["gt"], "me/" in text) == (pred_as, gt_as, False)
    assert fs.Result.load(f"{results}/pred.generic.json") == result


def test_globs_and_frame_lists_leave_no_path_behind(here):
    made.sintel_tree(here / "someone")
    packed = shutil.make_archive(here / "someone/all", "gztar", here / "someone", "pred")
    frames = [here / "someone/gt/training/flow/alley_1/frame_0001.flo"]
    fs.evaluate(f"{packed}/p*", "someone/gt", frames=frames, output="someone/results")
    assert "someone" not in Path("someone/results/pred.sintel.json").read_text()


def test_a_moved_project_resumes_and_draws_and_its_report_names_no_folder(here):
    fs.evaluate(made.tree("old/pred", 1), made.tree("old/gt"), output="old/results")
    os.renames("old", "someone/new")
    assert fs.evaluate("someone/new/pred", "someone/new/gt", output="someone/new/results", resume=True).reused
    assert fs.report("someone/new/results").notes == []
    for spoil in (lambda: made.put("someone/new/pred/a/0001.flo", b"junk"), lambda: shutil.rmtree("someone/new/pred")):
        spoil()
        page = fs.report("someone/new/results", worst=4)
        assert ("Pictures of pred are left out" in page.html, "someone" in page.html) == (True, False)
        assert "someone/new/pred" in page.notes[0]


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
        ([tmp_path / "pred/final", "--name", "pred"], "the predictions in"),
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
