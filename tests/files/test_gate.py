"""No output replaces an input or an unrelated file, or lands among the ground truth."""

import ast
import errno
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from inspect import signature
from pathlib import Path
from threading import Barrier
from typing import NamedTuple

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors
from flowscore.cli import main
from flowscore.files.gate import Gate

FRAME = "alley_1/frame_0001"
PRED, TRUTH = f"pred/clean/{FRAME}.flo", f"gt/training/flow/{FRAME}.flo"
MASK, IMAGE = f"gt/training/occlusions/{FRAME}.png", f"gt/training/clean/{FRAME}.png"
SHARD, RESULT = "shards/pred.sintel.shard-1-of-1.json", "results/pred.sintel.json"
SCORED = ("pred.zip", TRUTH, MASK)


class Writer(NamedTuple):
    call: object
    """A command line, or a function of the output and `overwrite`."""
    output: str
    file: str
    """One file that it writes."""
    inputs: tuple[str, ...]
    knows_truth: bool = True
    knows_its_own: bool = True


def estimator(first, second):
    return np.zeros((*first.shape[:2], 2))


WRITERS = {
    "score -o": Writer(
        "score pred.zip --gt gt --frames list.txt -o", "out", "out/pred.sintel.json", (*SCORED, "list.txt")
    ),
    "score --per-frame": Writer(
        "score pred.zip pred --gt gt --frames list.txt --per-frame", "a.csv", "a.csv", (*SCORED, PRED, "list.txt")
    ),
    "merge -o": Writer("merge shards -o", "out", "out/pred.sintel.json", (*SCORED, SHARD)),
    "merge --per-frame": Writer("merge shards --per-frame", "a.csv", "a.csv", (*SCORED, SHARD)),
    "report": Writer(
        "report results --worst 0 --quoted quoted.csv -o", "a.html", "a.html", (*SCORED, RESULT, "quoted.csv")
    ),
    "figure": Writer(f"figure results --frame final/{FRAME} -o", "a.pdf", "a.pdf", (*SCORED, RESULT)),
    "show": Writer(
        f"show {PRED} pred.zip/clean/{FRAME}.flo --gt {TRUTH} -o", "a.png", "a.png", (PRED, "pred.zip", TRUTH)
    ),
    "convert a file": Writer(f"convert {PRED}", "a.flo", "a.flo", (PRED,), False, False),
    "convert a tree": Writer("convert --to flo pred", "out", f"out/final/{FRAME}.flo", (PRED,), False, False),
    "pack": Writer("pack test --dataset middlebury -o", "a.zip", "a.zip", ("test/Army.flo",), False, False),
    "evaluate_model": Writer(
        lambda save, overwrite: fs.evaluate_model(estimator, "gt", frames=[FRAME], save=save, overwrite=overwrite),
        "out",
        f"out/clean/{FRAME}.flo",
        (TRUTH, MASK),
        knows_its_own=False,
    ),
    "predict": Writer(
        lambda save, overwrite: fs.predict(estimator, "gt", save, frames=[FRAME], overwrite=overwrite),
        "out",
        f"out/clean/{FRAME}.flo",
        (TRUTH, MASK, IMAGE),
        knows_its_own=False,
    ),
    "run --save": Writer(
        "run test_gate:estimator --gt gt --frames list.txt --save",
        "out",
        f"out/clean/{FRAME}.flo",
        (TRUTH, MASK, IMAGE),
        knows_its_own=False,
    ),
    "run -o": Writer(
        "run test_gate:estimator --gt gt --frames list.txt -o",
        "out",
        "out/estimator.sintel.json",
        (TRUTH, MASK, "list.txt"),
    ),
    "run --per-frame": Writer(
        "run test_gate:estimator --gt gt --frames list.txt --per-frame",
        "a.csv",
        "a.csv",
        (TRUTH, MASK, IMAGE, "list.txt"),
    ),
    "Result.save": Writer(
        lambda path, overwrite: fs.Result.load(RESULT).save(path, overwrite=overwrite), "a.json", "a.json", SCORED
    ),
}
READ_ONLY = {"table", "compare", "info", "check"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    made.sintel_tree(root, [FRAME])
    for number in (1, 2):
        made.picture(root / f"gt/training/clean/alley_1/frame_{number:04d}.png")
    shutil.make_archive(root / "pred", "zip", root / "pred")
    fs.evaluate(root / "pred.zip", root / "gt", output=root / "results")
    fs.evaluate(root / "pred.zip", root / "gt", output=root / "shards", shard="1/1")
    made.put(root / "list.txt", b"alley_1")
    made.put(root / "quoted.csv", b"method,dataset,split,metric,value\na,sintel,test,final/aee,1")
    rules = fs.datasets.get("middlebury").submission()
    for name in rules.ids:
        made.flo(root / f"test/{name}.flo", np.zeros((*rules.sizes(name)[0][::-1], 2)))
    return root


@pytest.fixture
def write(project, here):
    """Runs a writer in a copy of the project, and tells whether it succeeded."""
    shutil.copytree(project, here, dirs_exist_ok=True)

    def run(writer, output, overwrite):
        if isinstance(writer.call, str):
            return main([*writer.call.split(), output, *["--overwrite"] * overwrite]) == 0
        with suppress(fs.FlowscoreError):
            writer.call(output, overwrite)
            return True
        return False

    return run


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and not path.is_symlink()}


def link(path, target):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).unlink(missing_ok=True)
    os.symlink(os.path.abspath(target), path)


every_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
both_ways = pytest.mark.parametrize("overwrite", [False, True])


@every_writer
@both_ways
def test_no_input_is_ever_replaced(write, writer, overwrite):
    """Each is named as the output, and reached through a link that has the name of a proper output."""
    before = contents()
    for victim in writer.inputs:
        assert not write(writer, victim, overwrite), victim
        link(writer.file, victim)
        assert not write(writer, writer.output, overwrite), victim
        assert contents() == before, victim


@pytest.mark.parametrize("writer", [name for name, writer in WRITERS.items() if writer.knows_truth])
@both_ways
def test_nothing_is_ever_written_among_the_ground_truth(write, writer, overwrite):
    writer, before = WRITERS[writer], sorted(Path("gt").rglob("*"))
    link("elsewhere", "gt/training/flow")
    for folder in ("flow", "flow/alley_1", "occlusions/alley_1", "invalid", "../../elsewhere"):
        assert not write(writer, f"gt/training/{folder}/{writer.output}", overwrite), folder
    assert sorted(Path("gt").rglob("*")) == before
    assert write(writer, f"gt/{writer.output}", overwrite)


@every_writer
@pytest.mark.parametrize("content", [b"item,cost\ndisk,200\n", b'{"a": 1}', b"<!doctype html>", IMAGE, TRUTH])
def test_an_unrelated_file_is_replaced_only_on_request(write, writer, content):
    made.put(writer.file, content if isinstance(content, bytes) else Path(content).read_bytes())
    before = contents()
    assert (write(writer, writer.output, False), contents()) == (False, before)
    assert write(writer, writer.output, True)
    assert contents()[Path(writer.file)] != before[Path(writer.file)]


@every_writer
def test_an_earlier_output_is_replaced_if_its_content_tells_it(write, writer):
    assert write(writer, writer.output, False)
    assert write(writer, writer.output, False) == writer.knows_its_own
    assert write(writer, writer.output, True)
    assert not list(Path().rglob(".flowscore*"))


def test_every_command_and_function_that_writes_is_tested_here(commands, cli):
    # `demo` takes only an empty folder, and `write` replaces the one file that it is told to.
    assert {name.split()[0] for name in WRITERS} | READ_ONLY | {"demo"} == {
        *commands,
        "evaluate_model",
        "predict",
        "Result.save",
    }
    for name in READ_ONLY:
        assert not re.search("--(output|overwrite|per-frame|save)", cli(name, "--help")[1])
    functions = {name: getattr(fs, name) for name in fs.__all__ if callable(getattr(fs, name)) and "Error" not in name}
    writing = {name for name, one in functions.items() if {"output", "save", "dst"} & signature(one).parameters.keys()}
    assert writing <= {name.split()[0] for name in WRITERS} | {"evaluate", "evaluate_many"}


def test_only_the_gate_touches_the_file_system():
    changing = {
        "PendingFile",
        "makedirs",
        "mkdir",
        "mkdtemp",
        "remove",
        "rename",
        "rmtree",
        "unlink",
        "write_bytes",
        "write_text",
    }
    found = set()
    for path in Path(fs.__file__).parent.rglob("*.py"):
        for call in (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)):
            name, arguments = ast.unparse(call.func), list(map(ast.unparse, call.args))
            opens = name.endswith(("open", "ZipFile")) and any(
                set(mode) & set("wax+") for mode in arguments[1:2] if "'" in mode
            )
            copies = name == "os.replace" or name.startswith(("shutil.", "np.save"))
            if (
                copies
                or name.rpartition(".")[2] in changing
                or (opens and arguments[0] not in ("pending.path", "os.devnull"))
            ):
                found.add((path.stem, name) if path.stem != "gate" else "the gate")
    assert found == {"the gate", ("io", "_native.PendingFile"), ("containers", "np.save")}  # The last is into memory.


@both_ways
def test_per_frame_typed_as_a_flag_spares_the_first_archive(write, overwrite):
    shutil.copy("pred.zip", "second.zip")
    before = contents()
    assert main(["score", "--per-frame", "pred.zip", "second.zip", "--gt", "gt", *["--overwrite"] * overwrite]) == 2
    assert contents() == before


def test_a_missing_mask_folder_and_a_generic_tree_are_guarded_too(here):
    made.kitti_tree(here)
    shutil.rmtree("gt/training/flow_noc")
    made.tree("own/flow"), made.tree("run/flow", 1)
    for pred, gt, output in (("pred", "gt", "gt/training/flow_noc"), ("run", "own", "own/flow/results")):
        with pytest.raises(errors.AccessDeniedError, match="folder of the ground truth"):
            fs.evaluate(pred, gt, output=output)
        assert not os.path.exists(output)
    fs.evaluate("run", "own", output="own/results")
    fs.evaluate("run/flow/a/0001.flo", shutil.copy("own/flow/a/0001.flo", "gt.flo"), output=".", per_frame="a.csv")


@pytest.mark.parametrize("start", [None, b"free"])
def test_of_many_writers_at_once_one_wins(here, start):
    def attempt(number):
        with suppress(errors.ExistsError):
            with Gate(False, ()).pending("a", is_free) as pending:
                Path(pending.path).write_text(str(number))
                together.wait()
            return number
        return None

    def is_free(path):
        free = Path(path).read_bytes() == b"free"
        time.sleep(0.005)
        return free

    together = Barrier(8)
    if start:
        made.put("a", start)
    with ThreadPoolExecutor(8) as pool:
        winners = [number for number in pool.map(attempt, range(8)) if number is not None]
    assert (winners, os.listdir()) == ([int(Path("a").read_text())], ["a"])


def test_two_jobs_whose_runs_have_one_name(here):
    def job(error):
        with suppress(fs.FlowscoreError):
            return fs.evaluate(f"{error}/preds", "gt", output=f"out{attempt}").metrics["aee"]

    made.tree("gt"), made.tree("1/preds", 1), made.tree("2/preds", 2)
    for attempt in range(30):
        with ThreadPoolExecutor(2) as pool:
            saved = list(filter(None, pool.map(job, (1, 2))))
        assert saved == [fs.Result.load(f"out{attempt}/preds.generic.json").metrics["aee"]]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no hidden scratch folders")
def test_pack_clears_what_a_killed_one_left_but_not_what_a_running_one_uses(write):
    script = """
import os, flowscore as fs, flowscore.files.gate as gate
gate.Gate.move = lambda *_: os.kill(os.getpid(), 9)
fs.pack("test", "middlebury", "a.zip")"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    (left,) = Path().glob(".flowscore*")
    assert (left / "upload.zip").exists()
    assert write(WRITERS["pack"], "a.zip", False)
    assert not list(Path().glob(".flowscore*"))
    with Gate(False, ()).scratch("b.zip") as running:
        assert write(WRITERS["pack"], "c.zip", False)
        assert os.path.isdir(running)


def test_a_write_protected_file_stays(here):
    made.put("a.flo", b"mine").chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        fs.write("a.flo", made.pair()[0])
    assert Path("a.flo").read_bytes() == b"mine"


def test_file_errors_carry_what_the_built_in_ones_do(here):
    shutil.make_archive("a", "zip", made.tree("gt"))
    for call, path in ((fs.read, "x.flo"), (fs.read, "a.zip/x.flo"), (fs.Result.load, "x.json"), (fs.merge, "gt")):
        with pytest.raises(FileNotFoundError) as caught:
            call(path)
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
            assert (error.errno, error.filename, str(error).startswith(f"{path}: ")) == (errno.ENOENT, path, True)
