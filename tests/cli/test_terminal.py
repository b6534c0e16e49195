"""What people see: on a terminal and in a notebook."""

import io
import os
import pickle
import re
import struct
import subprocess
import sys

import made
import numpy as np
import pytest
from PIL import Image

import flowscore as fs

FLOWSCORE = [sys.executable, "-m", "flowscore"]


def screen(*arguments, columns=80):
    pty = pytest.importorskip("pty")
    reader, writer = pty.openpty()
    fcntl, termios = map(pytest.importorskip, ("fcntl", "termios"))
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment, chunks = os.environ | {"PYTHONUTF8": "1"}, []
    with subprocess.Popen([*FLOWSCORE, *arguments], stdout=writer, stderr=subprocess.DEVNULL, env=environment) as done:
        os.close(writer)
        with pytest.raises((OSError, EOFError)):  # noqa: PT012
            while chunk := os.read(reader, 4096):
                chunks.append(chunk)
            raise EOFError
    os.close(reader)
    assert done.returncode == 0
    return b"".join(chunks).decode().replace("\r", "")


@pytest.fixture
def sweep(here):
    for step, error in ((1000, 3), (2000, 1), (3000, 2)):
        for folder, name in (("sintel/clean", "alley_1/frame_0001"), ("sintel/final", "alley_1/frame_0001")):
            made.flo(f"sweep/a_long_name_of_ckpt_{step}/{folder}/{name}.flo", np.full((4, 6, 2), error, np.float32))
        made.flo(f"sweep/a_long_name_of_ckpt_{step}/KITTI-2015/000000_10.flo", np.full((4, 6, 2), error, np.float32))
    made.flo("Sintel/training/flow/alley_1/frame_0001.flo", np.zeros((4, 6, 2), np.float32))
    made.mask("Sintel/training/occlusions/alley_1/frame_0001.png", made.flags(0, height=4, width=6))
    made.kitti("KITTI/training/flow_occ/000000_10.png", np.zeros((4, 6, 2), np.float32))
    return [
        ("score", "sweep/*/sintel", "--gt", "Sintel", "-o", "results"),
        ("score", "sweep/*/KITTI-2015", "--gt", "KITTI", "--dataset", "kitti2015", "-o", "results"),
        ("table", "results", "--metrics", "aee,fl_all,bad_1px"),
        ("compare", "results"),
    ]


@pytest.mark.parametrize("columns", [80, 50])
def test_every_table_fits_a_terminal_and_loses_no_figure(cli, sweep, columns):
    for arguments in sweep:
        piped, shown = cli(*arguments)[1], screen(*arguments, columns=columns)
        assert max(map(len, shown.splitlines())) <= columns < max(map(len, piped.splitlines()))
        assert sorted(re.findall(r"\d+\.\d+", shown)) == sorted(re.findall(r"\d+\.\d+", piped))


def test_a_checkpoint_on_two_datasets_is_one_row_and_the_best_is_marked(cli, sweep):
    for arguments in sweep[:2]:
        assert re.findall(r"^(\S+) \(best\)", cli(*arguments)[1], re.MULTILINE) == ["a_long_name_of_ckpt_2000"]
    assert len(fs.table("results", format="csv").splitlines()) == 1 + 3


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("scroe", "score"),
        ("score pred --gt gt --bugdet", "--budget"),
        ("score pred --gt gt --dataset Sintle", "sintel"),
        ("table --formt=latex", "--format"),
    ],
)
def test_a_typo_gets_a_suggestion(cli, here, arguments, meant):
    made.generic_tree(here)
    status, _, err = cli(*arguments.split())
    assert (status, f"did you mean {meant}?" in err) == (2, True)


@pytest.mark.parametrize(
    ("line", "word"), [("fig", "figure"), ("score --bud", "--budget"), ("score --dataset sin", "sintel")]
)
def test_the_shell_completes(tmp_path, line, word):
    line = f"flowscore {line}"
    asked = {
        "_ARGCOMPLETE": "1",
        "COMP_LINE": line,
        "COMP_POINT": str(len(line)),
        "_ARGCOMPLETE_STDOUT_FILENAME": "words",
    }
    subprocess.run(FLOWSCORE, env=os.environ | asked, cwd=tmp_path, check=True)
    assert (tmp_path / "words").read_text().split() == [word]


@pytest.mark.parametrize("options", [{}, {"like": "raft"}, {"extra": "speeds,wauc,statistics", "budget": True}])
def test_no_label_is_printed_twice(data, options):
    result = fs.evaluate(data / "predictions/kitti2015/dis", data / "kitti2015", **options)
    labels = [line.partition("  ")[0] for line in str(result).splitlines() if line]
    assert len(labels) == len(set(labels))
    assert "1px" not in labels


def test_a_notebook_shows_tables_comparisons_pictures_figures_and_reports(here):
    from IPython.core.formatters import DisplayFormatter

    def shown(value):
        return DisplayFormatter().format(value)[0]

    made.generic_tree(here)
    results = fs.evaluate_many(["pred", "pred"], "gt", name=["<a>", "b"])
    table, picture = fs.table(results), fs.show(made.pair()[0])
    assert (shown(table)["text/plain"], shown(table)["text/markdown"]) == (table, fs.table(results, format="markdown"))
    assert pickle.loads(pickle.dumps(table)) == table
    assert "b against <a>" in shown(fs.compare(results))["text/plain"]
    assert "&amp;lt;a&amp;gt;" in shown(fs.report(results, worst=0))["text/html"]
    assert "image/png" in shown(fs.figure(results))
    np.testing.assert_array_equal(Image.open(io.BytesIO(picture._repr_png_())), picture)
    assert ("image/png" in shown(picture), "image/png" in shown(picture[0])) == (True, False)
    assert type(picture.max()) is np.uint8
