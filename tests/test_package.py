"""The package as a whole: its stub, its imports, and every example in its docs."""

import ast
import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import made
import pytest

import flowscore as fs
from flowscore import _native

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def names_in(parent):
    return {
        getattr(node, "name", None) or node.target.id: node
        for node in parent.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.AnnAssign)
    }


def test_the_stub_covers_the_native_module():
    stub = ast.parse(Path(fs.__file__).with_name("_native.pyi").read_text())
    declared = names_in(stub)
    assert declared.keys() == {name for name in dir(_native) if not name.startswith("_")}
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            methods = {method for method in vars(getattr(_native, name)) if not method.startswith("_")}
            assert names_in(node).keys() - {"__new__"} == methods


def test_imports_run_one_way():
    package = Path(fs.__file__).parent
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    del files["flowscore"]  # It imports nothing until asked, and names everything for type checkers.
    graph = {}
    for module, path in files.items():
        statements = [
            node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.ImportFrom)
        ]
        wanted = [(f"{node.module}.{alias.name}", node.module) for node in statements for alias in node.names]
        graph[module] = {inner if inner in files else outer for inner, outer in wanted} & files.keys()
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert (
        order.index("flowscore.errors") < order.index("flowscore.results.result") < order.index("flowscore.cli.scoring")
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Stands in for a cluster: each job is a process on this machine, and everything listens on loopback."""
    if sys.platform != "linux":
        pytest.skip("the stand-in for SLURM needs Linux")
    pytest.importorskip("dask_jobqueue")
    import dask

    commands = {
        "sbatch": 'setsid bash -c "$(cat "$1")" >/dev/null 2>&1 &\necho "Submitted batch job $!"',
        "scancel": 'kill -- "-$1"',
    }
    for name, script in commands.items():
        made.put(tmp_path / "bin" / name, f"#!/usr/bin/env bash\n{script}\n".encode()).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    settings = {
        "jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "jobqueue.slurm.worker-extra-args": ["--host", "127.0.0.1", "--no-dashboard"],
    }
    with dask.config.set(settings):
        yield


@pytest.mark.skipif(os.name != "posix", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, cli, request):
    """Runs a page's blocks in order, beside the demo's data. In a command's output, a line `...` stands for any."""
    if "import torch" in page.read_text(encoding="utf-8"):
        pytest.importorskip("torchmetrics")
        pytest.importorskip("torchvision")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    assert cli("demo", "demo-data")[0] == 0
    if "SLURMCluster" in page.read_text(encoding="utf-8"):
        request.getfixturevalue("slurm")
    if page.name == "own-data.md":
        made.lab(re.search(r"```toml\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[1])
    if "Network(" in page.read_text(encoding="utf-8"):
        made.downloads("data")
    if page.name in ("papers.md", "scoring.md"):
        made.sintel_tree(tmp_path)
        os.rename("pred", "raft")
        os.rename("gt", "Sintel")
        for error, name in enumerate(("clean", "fog", "rain")):
            made.tree(f"robust/{name}", error, [f"test/0003/flow_FW_left/flow_FW_left_000{frame}" for frame in (1, 2)])
    namespace = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, namespace)
            continue
        for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            pattern = "".join(
                r"(?:.*\n)*" if line == "..." else f"{re.escape(line)}\n" for line in expected.splitlines()
            )
            assert not expected or re.fullmatch(pattern, done.stdout), f"{command}\n{done.stdout}"
    if page.name == "papers.md":
        assert (namespace["totals"]["aee"], namespace["totals"]["bad_1px"]) == (1.5, 50)


def test_the_site_builds_strictly_with_its_references(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "--hide-runtime" in (tmp_path / "commands.html").read_text("utf-8")
    api = (tmp_path / "api.html").read_text("utf-8")
    assert all(
        name in api for name in ("Accumulator.update", "hide_runtime: leave", "FlowMetric.compute", "pixels: The")
    )
