import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from flowscore import _native
from flowscore.cli import main
from flowscore.cli.parser import COMMANDS

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Samples of the public datasets, which the project may not ship. CONTRIBUTING.md describes the folder."""
    if not os.environ.get("FLOWSCORE_DATA"):
        pytest.skip("FLOWSCORE_DATA does not name a folder of real data")
    return Path(os.environ["FLOWSCORE_DATA"]).resolve()


@pytest.fixture(scope="session")
def each_instruction_set():
    """A loop whose body runs once on each instruction set that the CPU has."""

    def loop():
        try:
            for level in _native.simd_levels():
                assert _native.use_simd(level)
                yield level
        finally:
            _native.use_simd(_native.simd_levels()[0])

    return loop


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def commands(cli):
    """The commands by name, once the launcher has loaded them."""
    cli("--help")
    return COMMANDS


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Runs a test in an empty folder, so that it can use short paths."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns its exit status, standard output and standard error."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch finds no GPU")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
