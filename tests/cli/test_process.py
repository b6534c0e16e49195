"""flowscore as a process: start-up, signals, forks, terminals, and a machine that runs out of things."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import made
import numpy as np
import pytest

import flowscore as fs

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, limits or devices")


def start(*arguments, before="", **options):
    script = f"import sys, os\n{before}\nfrom flowscore.cli import main\nsys.exit(main())"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], **streams | options)


def run(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def limited(name, value):
    return f"import resource; resource.setrlimit(resource.{name}, ({value}, {value}))"


def assert_one_line(outcome, text):
    status, _, err = outcome
    assert (status, err.count("\n"), text in err) == (1, 1, True), err


@pytest.fixture
def command(tmp_path):
    made.generic_tree(tmp_path)
    return "score", tmp_path / "pred", "--gt", tmp_path / "gt"


def test_version_help_and_usage(cli, commands):
    assert cli("--version")[:2] == (0, f"flowscore {fs.__version__}\n")
    assert all(f"\n    {name} " in cli("--help")[1] for name in commands)
    for name in commands:
        status, out, _ = cli(name, "--help")
        assert (status, f"examples:\n  flowscore {name}" in out) == (0, True)
    for arguments in (
        [],
        ["scoer"],
        ["score", "a"],
        ["score", "a", "--gt", "b", "--threads", "0"],
        ["score", "a", "--gt", "b", "--scale", "-1"],
    ):
        assert cli(*arguments)[:2] == (2, "")


def test_the_demo_keeps_no_files_and_replaces_none(tmp_path, cli):
    status, out, err = run("demo", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (status, err, os.listdir(tmp_path)) == (0, "", [])
    assert cli("demo", tmp_path / "kept")[1] == out
    assert f"{fs.evaluate(tmp_path / 'kept/sharp', tmp_path / 'kept/gt').metrics['aee']:.3f}" in out
    assert_one_line(cli("demo", tmp_path / "kept"), "not empty")


def test_what_is_not_imported(command):
    heavy = {"numpy", "tqdm", "torch", "h5py", "matplotlib", "distributed"}
    loaded = f"import atexit; atexit.register(lambda: print(*{heavy} & sys.modules.keys(), file=sys.stderr))"
    assert run(*command, before=loaded)[::2] == (0, "\n")
    assert run("info", command[1], before=loaded)[::2] == (0, "\n")
    everything = "import flowscore; [getattr(flowscore, name) for name in flowscore.__all__]"
    assert run(*command, before=f"{loaded}\n{everything}")[::2] == (0, "numpy\n")


def test_json_of_a_failed_run(command, cli):
    status, out, err = cli("score", "nowhere", *command[2:], "--json")
    assert (status, json.loads(out)) == (1, [{"name": "nowhere", "error": err.removeprefix("error: ").strip()}])


@linux
def test_names_that_are_not_utf8(tmp_path, command):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    (tmp_path / "pred").rename(odd)
    for side in (odd, tmp_path / "gt"):
        (side / "scene0").rename(side / os.fsdecode(b"\xff"))
    status, out, _ = run(
        "score", odd, *command[2:], "--per-scene", "-o", tmp_path / "out", "--per-frame", tmp_path / "f.csv"
    )
    assert (status, "4 frames" in out) == (0, True)
    assert fs.Result.load(next((tmp_path / "out").iterdir())).metrics == fs.evaluate(odd, tmp_path / "gt").metrics
    fs.write(odd / "a.flo", made.pair()[0])
    assert fs.read(odd / "a.flo").shape == (20, 30, 2)


def test_a_nul_in_a_path(tmp_path):
    good, bad = made.flo(tmp_path / "a.flo", made.pair()[0]), str(tmp_path / "a\0/b.flo")
    for call in (
        lambda: fs.read(bad),
        lambda: fs.write(bad, made.pair()[0]),
        lambda: fs.convert(good, bad),
        lambda: fs.evaluate(bad, good),
        lambda: fs.evaluate(good, bad),
        lambda: fs.evaluate(good, good, output=bad),
        lambda: fs.evaluate(good, good).save(bad),
        lambda: fs.Result.load(bad),
    ):
        with pytest.raises(fs.errors.FileError, match="NUL") as refusal:
            call()
        assert "damaged" not in str(refusal.value)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Ground truth that takes many seconds to score against the copy in `.copy`."""
    root = tmp_path_factory.mktemp("slow")
    first = made.kitti(root / "0.png", made.pair(0, 700, 700)[0])
    for number in range(1, 20_020):
        (root / str(number // 1000)).mkdir(exist_ok=True)
        os.link(first, root / f"{number // 1000}/{number}.png")
    shutil.copytree(root, root / ".copy", copy_function=os.link)
    return root


def on_terminal(*arguments, before=""):
    """The process, and the terminal that is its standard error."""
    import fcntl
    import pty
    import termios

    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    listening = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(*arguments, "--threads=2", stderr=theirs, before=f"{listening}\n{before}")
    os.close(theirs)
    return process, ours


def assert_interrupted(process, terminal):
    # Far less than the job would take; benches/ has the time itself.
    assert (process.wait(timeout=10), process.stdout.read()) == (130, "")
    shown = b""
    with suppress(OSError):  # A terminal that has been read to its end says so with an error.
        while more := os.read(terminal, 10000):
            shown += more
    os.close(terminal)
    assert (shown.endswith(b"error: interrupted\r\n"), shown.count(b"\n")) == (True, 1), shown


@linux
@pytest.mark.parametrize("job", ["one run", "groups of runs", "convert"])
def test_the_progress_bar_and_ctrl_c(tmp_path, slow, job):
    arguments = {
        "one run": ["score", slow / ".copy", "--gt", slow],
        "groups of runs": ["score", *[slow / ".copy/1"] * 40, "--gt", slow / "1"],
        "convert": ["convert", slow, tmp_path, "--to", "png"],
    }[job]
    process, terminal = on_terminal(*arguments)
    shown = b""
    while b"%|" not in shown:
        shown += os.read(terminal, 1000)
    process.send_signal(signal.SIGINT)
    assert_interrupted(process, terminal)


@linux
def test_the_bar_cannot_draw_over_a_message(tmp_path, command):
    # The worst that the bar's thread can do is to draw after every write.
    before = """
write = sys.stderr.write
sys.stderr.write = lambda text: write(text + "\\rbar")
"""
    process, terminal = on_terminal("score", tmp_path / "nowhere", *command[2:], before=before)
    assert process.wait(timeout=120) == 1
    message = os.read(terminal, 10000).partition(b"\r\n")[0]
    assert message.decode() == f"error: {tmp_path}/nowhere: No such file or directory"


CTRL_C_IN = """
import time, flowscore._util.progress, flowscore.cli.outcomes
def interrupting(*arguments, original={0}, **options):
    {0} = original
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.2)
    return original(*arguments, **options)
{0} = interrupting
"""


@linux
def test_ctrl_c_between_two_results(slow):
    before = CTRL_C_IN.format("flowscore.cli.outcomes._digest") + "flowscore._util.progress.DELAY = 0"
    assert_interrupted(*on_terminal("score", *[slow / ".copy/20"] * 400, "--gt", slow / "20", before=before))


@linux
def test_ctrl_c_that_a_library_turns_into_another_error(command):
    # NumPy's compiled part imports datetime, and reports whatever that raises as an ImportError.
    before = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, about: (event, about[:1]) == ("import", ("datetime",)) and os.kill(os.getpid(), 2))
"""
    flow = next(command[1].rglob("*.flo"))
    assert run("show", flow, "-o", flow.with_suffix(".png"), before=before) == (130, "", "error: interrupted\n")


@linux
@pytest.mark.parametrize(
    "module", ["argparse", "typing", "flowscore.errors", "flowscore._native", "flowscore.cli.scoring"]
)
def test_ctrl_c_during_start_up(command, module):
    before = f"""
class Press:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            os.kill(os.getpid(), {int(signal.SIGINT)})
sys.modules.pop({module!r}, None)
sys.meta_path.insert(0, Press())"""
    outcome = run(*command, before=before, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert outcome == (130, "", "error: interrupted\n")


def test_modules_are_there_after_a_bare_import():
    script = "import flowscore as fs; print(fs.datasets.get('hd1k').title, fs.errors.HoleError.__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "HD1K HoleError\n"


@linux
def test_a_full_temporary_folder_is_not_blamed_on_the_archive(tmp_path, command):
    gt = shutil.make_archive(tmp_path / "gt", "gztar", tmp_path / "gt")
    before = f"import signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); {limited('RLIMIT_FSIZE', 1000)}"
    outcome = run(*command[:3], gt, before=before, env=os.environ | {"TMPDIR": str(tmp_path / "pred")})
    assert_one_line(outcome, f"{tmp_path / 'pred'} (the temporary folder, TMPDIR")
    assert "gt.tar.gz" not in outcome[2]


def test_signals_reach_python_during_array_work():
    def stop(*_):
        raise TimeoutError

    endless = np.broadcast_to(np.float32(0), (10**6, 1000, 1000, 2))
    previous = signal.signal(signal.SIGALRM, stop)
    # The timer's thread can only run if the GIL has been released.
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGALRM)).start()
    with pytest.raises(TimeoutError):
        fs.score(endless, endless)
    signal.signal(signal.SIGALRM, previous)


@linux
def test_a_child_forked_while_the_parent_scores(tmp_path, command):
    script = """
import os, signal, sys, threading, numpy as np, flowscore as fs
pred, gt = np.random.default_rng(0).random((2, 800, 800, 2), np.float32)
both = lambda: (fs.score(pred, gt, threads=3), fs.evaluate(*sys.argv[1:]).metrics)
expected, done = both(), threading.Event()
busy = threading.Thread(target=lambda: [fs.score(pred, gt, threads=3) for _ in iter(done.is_set, True)])
busy.start()
statuses = []
for _ in range(20):
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(both() != expected)
    statuses.append(os.waitpid(child, 0)[1])
done.set()
sys.exit(any(statuses))
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "pred", tmp_path / "gt"], check=True, timeout=120)


def test_many_python_threads(tmp_path, command):
    pred, gt = made.pair(0, 700, 700)

    def both(number):
        return fs.score(pred, gt, threads=1 + number % 5), fs.evaluate(tmp_path / "pred", tmp_path / "gt").metrics

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(both, range(60))) == [both(0)] * 60


@linux
def test_a_closed_pipe_or_a_full_disk_on_standard_output(tmp_path, command):
    reader, writer = os.pipe()
    os.close(reader)
    assert_one_line(run(*command, "-o", tmp_path / "a", stdout=writer), "standard output: Broken pipe")
    with open("/dev/full", "w") as full:
        assert_one_line(run(*command, "-o", tmp_path / "b", "--json", stdout=full), "standard output: No space left")
    assert run(*command, preexec_fn=lambda: os.closerange(1, 3))[0] == 0
    assert fs.Result.load(tmp_path / "a/pred.generic.json") == fs.Result.load(tmp_path / "b/pred.generic.json")


@linux
def test_a_full_disk_loses_no_result(tmp_path, command):
    path = tmp_path / "out/pred.generic.json"
    assert run(*command, "-o", path.parent)[0] == 0
    before, full = path.read_bytes(), limited("RLIMIT_FSIZE", 300)
    outcome = run(*command, "-o", path.parent, "--json", before=full)
    assert_one_line(outcome, f"{path}: File too large")
    assert json.loads(outcome[1])[0]["metrics"] == fs.Result.load(path).metrics
    outcome = run(*command, "--per-frame", path.parent / "f.csv", before=full)
    assert_one_line(outcome, "f.csv: File too large")
    assert "AEE" in outcome[1]
    for format in ("flo", "png", "npz", "flo5"):
        assert_one_line(
            run("convert", tmp_path / "gt/scene0/000.flo", path.parent / f"a.{format}", before=full),
            f"a.{format}: File too large",
        )
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_an_unwritable_output_is_found_before_the_work(tmp_path, command, cli):
    blocked = made.put(tmp_path / "file", b"")
    made.put(tmp_path / "pred/scene0/000.flo", b"")  # Scoring would report this instead.
    for option, path in (
        ("-o", blocked),
        ("-o", blocked / "out"),
        ("--per-frame", blocked / "f.csv"),
        ("--per-frame", tmp_path),
    ):
        assert_one_line(cli(*command, option, path), f"error: {path}: ")


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    path, stop = made.flo(tmp_path / "a.flo", np.zeros((1000, 1000, 2))), threading.Event()

    def meddle():
        while not stop.is_set():
            for length in (12, 8_000_012):
                os.truncate(path, length)
                time.sleep(0.0002)

    thread = threading.Thread(target=meddle)
    thread.start()
    message = ""
    try:
        for _ in range(5000):
            try:
                assert fs.evaluate(path, path).metrics["aee"] == 0
            except fs.FlowscoreError as error:
                if "shrank" in (message := str(error)):
                    break
    finally:
        stop.set()
        thread.join()
    assert message == f"{path}: the file shrank while it was being read"


@linux
def test_huge_claims_are_refused_without_memory(tmp_path, command):
    side, gt = 11000, tmp_path / "gt/scene0/000.flo"
    claims = {
        "a.flo": b"PIEH" + struct.pack("<ii", side, side),
        "a.png": made.png_bytes(side, side, 16, 2, b"\0"),
        "b.png": made.png_bytes(2**31 - 1, 2**31 - 1, 16, 2, b"\0"),
        "a.pfm": b"PF\n11000 11000\n-1\n",
        "a.npy": b"\x93NUMPY\1\0\x50\0"
        + b"{'descr': '<f8', 'fortran_order': False, 'shape': (11000, 11000, 2)}".ljust(80),
    }
    small = limited("RLIMIT_AS", 400 << 20)
    for name, data in claims.items():
        assert_one_line(
            run("score", gt, "--gt", made.put(tmp_path / name, data), before=small),
            "the limit" if name == "b.png" else "cut short",
        )
    # Sound by its own length, and refused for the ground truth's size.
    os.truncate(tmp_path / "a.flo", 12 + 8 * side * side)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(tmp_path / "a.flo", "000.flo")
    for pred in ("a.flo", "a.zip"):
        assert_one_line(run("score", tmp_path / pred, "--gt", gt, before=small), "the prediction is 11000x11000")
    assert_one_line(run("score", gt, "--gt", tmp_path / "a.zip", before=small), "not enough memory")


@pytest.fixture
def many(tmp_path, command):
    for number in range(500):
        with zipfile.ZipFile(made.put(tmp_path / f"runs/{number}.zip", b""), "w") as archive:
            for path in (tmp_path / "pred").rglob("*.flo"):
                archive.write(path, path.relative_to(tmp_path))
    return "score", tmp_path / "runs/*.zip", *command[2:], "-o", tmp_path / "out", "--resume", "--json"


@linux
def test_500_runs_with_few_open_files(many):
    status, out, _ = run(*many, "--threads", 64, before=limited("RLIMIT_NOFILE", 256))
    assert (status, len(json.loads(out))) == (0, 500)


def test_being_killed_leaves_only_whole_results(tmp_path, many):
    for saved in (1, 40, 90, 170):
        process = start(*many, stdout=subprocess.DEVNULL, stderr=None)
        while len(list(tmp_path.glob("out/*.json"))) < saved:
            assert process.poll() is None
        process.kill()
        process.wait()
        assert {fs.Result.load(path).frames[3]["pixels"] for path in tmp_path.glob("out/*.json")} == {600}
    assert len(list(tmp_path.glob("out/*.json"))) < 500
    assert run(*many)[0] == 0
    assert len(list(tmp_path.glob("out/*.json"))) == 500
