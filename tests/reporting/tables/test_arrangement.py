import csv
import io
import re
import shutil
import subprocess

import pytest
from pypdf import PdfReader

import flowscore as fs
from flowscore.errors import FormatError, OptionError

ROWS = """\
method,group,label,latex,Params (M),Warping
c,Theirs,C,"C~\\cite{x,y}",5.3,✓
a,Ours,=A & co,,1.0,✗
b,Ours,,,,
"""


@pytest.fixture
def results(made):
    return [made("a", 3), made("b", 1), made("c", 2), made("d", 0.5, trained_on=["sintel"])]


def spreadsheet(results, **options):
    return list(csv.DictReader(io.StringIO(fs.table(results, format="csv", **options))))


def test_a_file_gives_order_groups_labels_and_columns(results, tmp_path):
    (rows := tmp_path / "rows.csv").write_text(ROWS, "utf-8")
    assert [list(row.values())[:4] for row in spreadsheet(results, rows=rows)] == [
        ["C", "Theirs", "5.3", "✓"],
        ["'=A & co", "Ours", "1.0", "✗"],
        ["b", "Ours", "", ""],
        ["d", "", "", ""],
    ]
    latex = fs.table(results, format="latex", rows=rows)
    assert r"{C~\cite{x,y}} & 5.3 & $\surd$ & \underline{2.000} \\" in latex
    assert r"=A \& co & 1.0" in latex
    assert all("cite" not in fs.table(results, format=other, rows=rows) for other in ("text", "markdown"))
    assert [row["Method"] for row in spreadsheet(results, rows=rows, sort="final/aee")] == ["C", "b", "'=A & co", "d"]


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        "# the order\n" + ROWS.replace("method,group", "Method, Group").replace("\na,", "\n\n# ours\n a ,"),
        ROWS.replace(",", ";").replace("x;y", "x,y"),
    ],
)
def test_the_file_as_people_save_it(results, tmp_path, typed):
    (tmp_path / "clean.csv").write_text(ROWS, "utf-8")
    (tmp_path / "typed.csv").write_bytes(typed.encode())
    assert len({fs.table(results, format="latex", rows=tmp_path / name) for name in ("clean.csv", "typed.csv")}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method\nA\n", "line 2: no result or quoted figure is of the method 'A'; did you mean a"),
        ("method\na\na\n", "line 3: a is listed twice"),
        ("method,latex,size\na,\\cite{x,y}\n", "a brace of"),
        ("name,label\na,A\n", "no column method"),
    ],
)
def test_mistakes_in_the_file_are_named(results, tmp_path, text, message):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(FormatError, match=message):
        fs.table(results, rows=tmp_path / "rows.csv")


def test_sorting_and_differences_leave_out_what_is_not_ranked(results, made):
    rows = spreadsheet([*results, made("e", 0.1, truth=1)], sort="aee", baseline="c")
    assert [(row["Method"], row["Sintel final train AEE difference"]) for row in rows] == [
        ("b", "-1.000"),
        ("c", ""),
        ("a", "1.000"),
        ("d", ""),
        ("e", ""),
    ]
    for wrong in ({"baseline": "z"}, {"sort": "fl_all"}, {"sort": "aee@test"}):
        with pytest.raises(OptionError):
            fs.table(results, **wrong)


def test_runtimes_are_of_one_dataset(made):
    results = [
        made("a", 1, "kitti2015", runtime=0.5, framework="X"),
        made("b", 1, "kitti2015", runtime=0.4, framework="Y"),
    ]
    assert [row["Runtime on KITTI 2015 (ms)"] for row in spreadsheet(results)] == ["500.0", "400.0"]
    assert "measured with X for a; Y for b." in fs.table(results)
    results.append(made("a", 1, runtime=0.1, framework="X"))
    assert [row["Runtime on Sintel (ms)"] for row in spreadsheet(results)] == ["100.0", ""]
    assert "Runtime" not in fs.table(results, hide_runtime=True)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_of_five_datasets_compiles_and_fits_a_two_column_page(made, cli, here):
    public = ["sintel,clean/aee", "sintel,final/aee", "kitti2012,aee", "kitti2015,fl_all", "middlebury,aee"]
    lines = [
        f"{name},{column.replace(',', f',{split},')},{2 + rank + place / 7:.2f},{0.1 + rank},Caffe"
        for rank, name in enumerate(("Classic", "First", "Second"))
        for place, column in enumerate(public)
        for split in ("train", "test")
    ]
    lines += [f"ours-ft,{column.replace(',', ',test,')},1.75,," for column in public]
    (here / "quoted.csv").write_text("\n".join(["method,dataset,split,metric,value,runtime,framework", *lines]))
    for name, aee, trained_on in (("ours", 2.5, []), ("ours-ft", 1.25, ["sintel", "kitti2012", "kitti2015"])):
        for dataset in ("sintel", "kitti2012", "kitti2015", "middlebury", "chairs"):
            fields = {
                "trained_on": trained_on,
                "runtime": 0.09,
                "framework": "PyTorch",
                "columns": {"outliers": 4 * aee},
            }
            parts = ["clean", "final"] if dataset == "sintel" else None
            made(name, aee, dataset, parts=parts, **fields).save(here / f"{name}.{dataset}.json")
    rows = (
        "method,group,latex",
        r"Classic,Conventional,Classic~\cite{a}",
        r"First,Networks,First~\cite{a}",
        r"Second,Networks,Second~\cite{a}",
    )
    (here / "rows.csv").write_text("\n".join([*rows, "ours,Ours", "ours-ft,Ours"]))
    table = cli("table", ".", "--quoted", "quoted.csv", "--rows", "rows.csv", "--digits", "2", "--format", "latex")[1]
    assert table.count(r"\dag") == 3 + 5 + 1
    page = (
        r"\documentclass[10pt,twocolumn]{article}\usepackage{booktabs,graphicx}\textwidth=6.875in\oddsidemargin=-0.19in"
        rf"\begin{{document}}\twocolumn[\centering {table}\bigskip]"
        r"\begin{thebibliography}{9}\bibitem{a}A paper.\end{thebibliography}\end{document}"
    )
    (here / "page.tex").write_text(page, "utf-8")
    for _ in range(2):
        done = subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, re.findall(b"Overfull.*", done.stdout)) == (0, [])
    text = PdfReader(here / "page.pdf").pages[0].extract_text().replace(" ", "")
    assert all(words in text for words in ("Conventional", "First[1]", "(1.25)", "FlyingChairs", "Runtime"))
