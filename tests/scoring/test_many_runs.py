"""Several runs at once: names, failures, resuming, shards and executors."""

import json
import multiprocessing
import os
import pickle
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import made
import numpy as np
import pandas as pd
import pytest

import flowscore as fs
from flowscore import datasets, errors


@pytest.fixture
def runs(tmp_path):
    """Twenty runs, which is more than one group. The error of run n is n / 64."""
    for name, (_, gt) in made.generic_tree(tmp_path).items():
        for step in range(20):
            made.flo(tmp_path / f"runs/ckpt_{step}/{name}.flo", gt + np.float32([step / 64, 0]))
    return [tmp_path / f"runs/ckpt_{step}" for step in range(20)]


def test_results_come_in_the_order_given(tmp_path, runs, cli):
    given = [shutil.make_archive(runs[3], "gztar", runs[3]), *runs[:3:-1], shutil.make_archive(runs[2], "zip", runs[2])]
    results = fs.evaluate_many(given, tmp_path / "gt")
    assert [result.metrics["aee"] * 64 for result in results] == [3, *range(19, 3, -1), 2]
    assert results[1] == fs.evaluate(runs[19], tmp_path / "gt")
    assert [fs.evaluate_many(given, tmp_path / "gt", threads=threads) for threads in (1, 5)] == [results, results]
    table = cli("score", *given, "--gt", tmp_path / "gt")[1]
    assert [line.split()[0] for line in table.splitlines()[4:-2]] == [f"ckpt_{step}" for step in range(2, 20)]
    assert [result.name for result in fs.evaluate_many(tmp_path / "runs/ckpt_1*", tmp_path / "gt")][:3] == [
        "ckpt_1",
        "ckpt_10",
        "ckpt_11",
    ]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/preds", "b/preds", "c/other"], ["a-preds", "b-preds", "other"]),
        (["a/out/preds", "b/out/preds"], ["a-preds", "b-preds"]),
        (["a/preds", "b/preds", "a-preds"], None),
        (["x/run", "y/RUN"], ["x-run", "y-RUN"]),
        (["v1.5", "v1.5"], ["v1.5", "v1.5-2"]),
    ],
)
def test_names_are_short_and_unique(tmp_path, paths, names):
    made.generic_tree(tmp_path)
    for path in paths:
        shutil.copytree(tmp_path / "pred", tmp_path / path, dirs_exist_ok=True)
    results = fs.evaluate_many([tmp_path / path for path in paths], tmp_path / "gt", output=tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == sorted(f"{result.name}.generic.json" for result in results)
    assert names in (None, [result.name for result in results])


def test_bad_runs_do_not_stop_the_others(tmp_path, runs, cli):
    (runs[1] / "scene0/000.flo").unlink()
    made.flo(runs[2] / "scene1/003.flo", np.full((20, 30, 2), np.nan))
    runs[2] = shutil.make_archive(runs[2], "zip", runs[2])
    runs[3] = shutil.make_archive(runs[3], "gztar", runs[3])
    os.truncate(runs[3], 9000)
    shutil.rmtree(runs[4])
    status, out, err = cli("score", *runs, "--gt", tmp_path / "gt", "--json", "-o", tmp_path / "out")
    entries = json.loads(out)
    assert (status, len(os.listdir(tmp_path / "out")), err.count("\n")) == (1, 16, 4)
    assert [entry["name"] for entry in entries if entry.keys() == {"name", "error"}] == [
        f"ckpt_{step}" for step in (1, 2, 3, 4)
    ]
    assert "ckpt_2.zip/scene1/003.flo: 600 scored" in entries[2]["error"]
    assert "ckpt_3.tar.gz: " in entries[3]["error"]
    assert "scene" in entries[3]["error"]
    assert ["ckpt_1", "failed"] in [
        line.split() for line in cli("score", *runs, "--gt", tmp_path / "gt")[1].splitlines()
    ]
    with pytest.raises(fs.RunsFailedError, match="4 of 20 runs failed") as caught:
        fs.evaluate_many(runs, tmp_path / "gt")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (len(error.results), type(error.errors["ckpt_2"])) == (16, errors.HoleError)


def rescored(tmp_path, preds, **options):
    """The names of the results that a resumed evaluation writes again."""

    def files():
        return {path.name.partition(".")[0]: path.stat().st_ino for path in (tmp_path / "out").glob("*.json")}

    before = files()
    # Holding the old files open keeps their inodes from being used again.
    held = [path.open() for path in (tmp_path / "out").glob("*.json")]
    results = fs.evaluate_many(preds, tmp_path / "gt", output=tmp_path / "out", resume=True, **options)
    after = files()
    for file in held:
        file.close()
    assert [result.metrics for result in results] == [
        result.metrics for result in fs.evaluate_many(preds, tmp_path / "gt", **options)
    ]
    return sorted(name for name in after if after[name] != before.get(name))


def test_resume(tmp_path, runs):
    runs = [*runs[:2], shutil.make_archive(runs[2], "gztar", runs[2])]
    everything = ["ckpt_0", "ckpt_1", "ckpt_2"]
    assert rescored(tmp_path, runs) == everything
    assert rescored(tmp_path, runs, threads=1) == []
    made.flo(runs[1] / "scene0/000.flo", made.pair()[0])
    os.utime(runs[2], (1, 1))
    assert rescored(tmp_path, runs) == everything[1:]
    os.utime(tmp_path / "gt/scene1/001.flo", (1, 1))
    assert rescored(tmp_path, runs) == everything
    with pytest.raises(fs.RunsFailedError, match="other options"):
        rescored(tmp_path, runs, rule="devkit")
    assert rescored(tmp_path, runs, rule="devkit", overwrite=True) == everything


def test_resume_of_a_glob_into_a_compressed_tar(tmp_path, runs):
    pattern = shutil.make_archive(tmp_path / "all", "gztar", tmp_path / "runs") + "/ckpt_[0-2]"
    assert rescored(tmp_path, pattern) == ["ckpt_0", "ckpt_1", "ckpt_2"]
    assert rescored(tmp_path, pattern) == []
    (tmp_path / "out/ckpt_1.generic.json").unlink()
    assert "ckpt_1" in rescored(tmp_path, pattern)


@pytest.mark.parametrize(("numbers", "archive"), [((1, 2, 3, 4), "gztar"), ((0, 1, 2, 3), "zip"), (range(1, 9), "tar")])
def test_shards_merge_to_the_same_bits(tmp_path, cli, numbers, archive):
    made.sintel_tree(tmp_path)
    made.picture(tmp_path / "pred/clean/alley_1/frame1.png")
    pred = shutil.make_archive(tmp_path / "pred", archive, tmp_path / "pred")
    for number in numbers:
        assert (
            cli(
                "score", pred, "--gt", tmp_path / "gt", "--shard", f"{number}/{len(numbers)}", "-o", tmp_path / "shards"
            )[0]
            == 0
        )
    status, out, _ = cli("merge", tmp_path / "shards", "-o", tmp_path / "out", "--json")
    whole = fs.evaluate(pred, tmp_path / "gt", output=tmp_path / "direct")
    assert (status, json.loads(out)) == (0, [whole.summary()])
    assert fs.Result.load(tmp_path / "out/pred.sintel.json") == whole


def test_merge_refuses(tmp_path):
    made.generic_tree(tmp_path)

    def shard(number, total=2, **options):
        return fs.evaluate(tmp_path / "pred", tmp_path / "gt", shard=(number, total), **options)

    first = shard(1)
    assert first.partial
    assert not fs.merge([shard(2), first]).partial
    for others, message in (
        ([], "missing shards: 2/2"),
        ([shard(2), shard(0)], "repeated shards: 2/2"),
        ([shard(2, 3)], "number of shards"),
        ([shard(2, rule="devkit")], "options"),
        ([shard(2, name="other")], "name"),
        ([fs.evaluate(tmp_path / "pred", tmp_path / "gt")], "not a shard"),
    ):
        with pytest.raises(errors.MismatchError, match=message):
            fs.merge([first, *others])
    for side, message in (("pred", "predictions"), ("gt", "ground truth")):
        made.flo(tmp_path / side / "scene0/000.flo", made.pair(9)[0])
        with pytest.raises(errors.MismatchError, match=message):
            fs.merge([first, shard(2)])


@pytest.fixture
def job(tmp_path):
    """Enough frames to be cut into pieces; a folder, a zip and a stream; and the results of scoring them here."""
    made.sintel_tree(tmp_path, datasets.get("sintel").official()[:130])
    preds = [
        tmp_path / "pred",
        *(shutil.make_archive(tmp_path / kind, kind, tmp_path / "pred") for kind in ("zip", "gztar")),
    ]
    return preds, tmp_path / "gt", fs.evaluate_many(preds, tmp_path / "gt")


def assert_all_same(results, expected):
    for result, one in zip(results, expected, strict=True):
        made.assert_same_bits(result, one)


@pytest.mark.parametrize(
    "make", [ThreadPoolExecutor, lambda workers: ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))]
)
def test_executors(job, make):
    preds, gt, expected = job
    with make(2) as executor:
        assert_all_same(fs.evaluate_many(preds, gt, executor=executor), expected)
        shards = [fs.evaluate(preds[0], gt, executor=executor, shard=(number, 2)) for number in (1, 2)]
        made.assert_same_bits(fs.merge(shards), expected[0])
        made.put(preds[0] / "final/alley_2/frame_0007.flo", b"")
        with pytest.raises(fs.RunsFailedError, match=r"frame_0007\.flo: the file is empty") as caught:
            fs.evaluate_many(preds, gt, executor=executor)
        assert_all_same(caught.value.results, expected[1:])


def test_a_dask_cluster_that_loses_a_worker(tmp_path, job, cli):
    distributed = pytest.importorskip("distributed")
    preds, gt, expected = job
    marker = tmp_path / "killed"

    class KillOnce(distributed.WorkerPlugin):
        """Ends the first worker that starts a task after it has finished one."""

        finished = False

        def transition(self, key, start, finish, **details):
            if self.finished and finish == "executing":
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(9)
            self.finished |= finish == "memory"

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path / "dask"),
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        status, out, _ = cli("score", *preds, "--gt", gt, "--scheduler", cluster.scheduler_address, "--json")
        assert (status, json.loads(out)) == (0, [result.summary() for result in expected])
        client.register_plugin(KillOnce())
        assert_all_same(fs.evaluate_many(preds, gt, executor=client), expected)
    assert marker.exists()


def unpacked(folder, error):
    """As an archive with fixed dates leaves a checkpoint."""
    for path in made.tree(folder, error).rglob("*.flo"):
        os.utime(path, (1e9, 1e9))


def test_resume_sees_another_checkpoint_with_the_same_dates(here, cli):
    command = "score", "pred", "--gt", made.tree("gt"), "-o", "out", "--resume", "--json"
    unpacked("other", 3)
    for change, aee in (
        (lambda: unpacked("pred", 1), 1),
        (lambda: (time.sleep(0.02), unpacked("pred", 2)), 2),  # Some systems keep times in steps of 10 ms.
        (lambda: (shutil.rmtree("pred"), os.rename("other", "pred")), 3),
    ):
        change()
        for reused in (False, True):
            _, out, err = cli(*command)
            assert (json.loads(out)[0]["metrics"]["aee"], "pred: the saved result was reused" in err) == (aee, reused)
    assert "reused" in fs.evaluate("pred", "gt", output="out", resume=True).notes[0]


def test_shards_of_two_checkpoints_are_not_merged_but_those_of_a_copy_are(here):
    made.tree("gt"), unpacked("pred", 1)
    first = fs.evaluate("pred", "gt", shard="1/2")
    for folder in ("pred", "gt"):
        shutil.copytree(folder, f"node/{folder}")
    assert fs.merge([first, fs.evaluate("node/pred", "node/gt", shard="2/2")]).metrics["aee"] == 1
    unpacked("pred", 2)
    with pytest.raises(errors.MismatchError, match="predictions"):
        fs.merge([first, fs.evaluate("pred", "gt", shard="2/2")])


@pytest.mark.parametrize("again", [(), ("--resume",), ("--overwrite", "--rule", "devkit")])
def test_trained_on_is_kept_until_it_is_changed(here, cli, again):
    made.sintel_tree(here)
    command = "score", "pred", "--gt", "gt", "-o", "out"
    cli(*command, "--trained-on", "sintel")
    for given, expected in (((), ["sintel"]), (("--trained-on", "chairs"), ["chairs"]), (("--trained-on", "none"), [])):
        assert cli(*command, *again, *given)[0] == 0
        assert fs.Result.load("out/pred.sintel.json").trained_on == expected


def test_a_merged_result_beside_newer_shards(here, cli):
    def shards(error, *options):
        made.tree("pred", error)
        for number in (1, 2):
            cli("score", "pred", "--gt", "gt", "--shard", f"{number}/2", "-o", "out", *options)

    made.tree("gt"), shards(1, "--trained-on", "generic"), cli("merge", "out", "-o", "out")
    assert "(1.000)" in fs.table("out")
    shards(2, "--trained-on", "none")
    with pytest.raises(errors.MismatchError, match="merge again"):
        fs.table("out")
    cli("merge", "out", "-o", "out")
    assert "(2.000)" in fs.table("out")


def test_merging_a_folder_and_several_datasets(here, cli):
    made.sintel_tree(here / "a"), made.kitti_tree(here / "b")
    whole = fs.evaluate("a/pred", "a/gt")
    for number in (1, 2):
        fs.evaluate("a/pred", "a/gt", shard=(number, 2), output="shards")
    for given in ("shards", here / "shards", ["shards"], "shards/pred.*"):
        made.assert_same_bits(fs.merge(given), whole)
    kitti = fs.evaluate("b/pred", "b/gt", shard="1/1", output="shards")
    with pytest.raises(errors.MismatchError, match=r"name or dataset .*pred\.kitti2015\.shard-\*"):
        fs.merge("shards")
    assert cli("merge", "shards", "--per-frame", "a.csv")[0] == 0
    rows = pd.read_csv("a.csv").set_index("dataset")
    assert list(rows.fl_fg["kitti2015"]) == pytest.approx([row["fl_fg"] for row in kitti.frames])
    assert list(rows.aee_matched["sintel"]) == pytest.approx([row["aee_matched"] for row in whole.frames])


def test_a_sweep_has_the_bits_of_its_runs_alone(tmp_path):
    """More predictions than go through a band together, on disk and in memory, over several bands."""
    gt, runs = made.pair(0, 150, 300)[1], []
    made.flo(tmp_path / "gt/a.flo", made.without(gt, made.flags(0, 0.1, 150, 300)))
    for step in range(40):
        runs.append(tmp_path / f"run{step}")
        (made.flo5 if step % 5 == 0 else made.flo)(runs[-1] / ("a.flo" if step % 5 else "a.flo5"), gt + step / 8)
    for result, run in zip(fs.evaluate_many(runs, tmp_path / "gt"), runs, strict=True):
        made.assert_same_bits(result, fs.evaluate(run, tmp_path / "gt"))


def test_no_region_column_is_counted_without_a_metric(tmp_path):
    made.sintel_tree(tmp_path)
    columns = fs.evaluate(tmp_path / "pred", tmp_path / "gt").tallies["clean"]
    assert {column.rpartition(".")[2] for column in columns if "." in column} == {"pixels", "error"}
