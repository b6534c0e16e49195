import csv
import io
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader

import flowscore as fs
from flowscore.datasets.sintel import Sintel
from flowscore.errors import FormatError, MismatchError, NotFoundError, OptionError

FEW = Sintel().official()[:5]


def cells(results, **options):
    """The Markdown table as {method: {heading: cell}}."""
    lines = [
        line[2:-2].split(" | ")
        for line in fs.table(results, format="markdown", **options).splitlines()
        if line[:1] == "|"
    ]
    return {row[0]: dict(zip(lines[0][1:], row[1:], strict=True)) for row in lines[2:]}


def column(results, heading="Sintel final train AEE", **options):
    return [row[heading] for row in cells(results, **options).values()]


def test_a_name_joins_its_results_under_the_columns_of_a_paper(made):
    names = ("chairs", "middlebury", "kitti2015", "kitti2012")
    results = [made("net", 1.0 + place, name) for place, name in enumerate(names)]
    table = cells([*results, made("net", 5, parts=["final"]), made("net", 6, parts=["clean"])])
    assert list(table) == ["net"]
    assert list(table["net"].items()) == [
        ("Sintel clean train AEE", "6.000"),
        ("Sintel final train AEE", "5.000"),
        ("KITTI 2012 train AEE", "4.000"),
        ("KITTI 2015 train AEE", "3.000"),
        ("KITTI 2015 train Fl-all (%)", "300.00"),
        ("Middlebury train AEE", "2.000"),
        ("FlyingChairs val AEE", "1.000"),
    ]


def test_the_best_is_bold_and_so_is_a_figure_that_prints_alike(made):
    results = [made("a", 2), made("b", 1.0001), made("c", 1.0002)]
    assert column(results) == ["2.000", "**1.000**", "**1.000**"]
    assert column(results, digits=4) == ["2.0000", "**1.0001**", "<ins>1.0002</ins>"]


def test_higher_is_better_for_density(made):
    results = [made("a", 1, "kitti2015", columns={"holes": 40}), made("b", 1, "kitti2015")]
    assert column(results, "KITTI 2015 train Density (%)", metrics="density") == ["60.00", "**100.00**"]


def test_a_hole_is_never_best(made):
    assert column([made("a", math.nan), made("b", 2), made("c", 3)]) == ["nan", "**2.000**", "3.000"]


def test_a_figure_on_training_data_is_in_parentheses_and_not_ranked(made):
    results = [made("ft", 1, trained_on=["sintel"]), made("a", 2, trained_on=["chairs"]), made("b", 3)]
    assert column(results) == ["(1.000)", "**2.000**", "3.000"]
    assert "trained on this data" in fs.table(results)


def test_training_is_known_from_any_result_of_the_method(made):
    assert column([made("ft", 1, "kitti2015", trained_on=["sintel"]), made("ft", 1)]) == ["(1.000)"]


def test_a_held_out_split_has_a_column_of_its_own_without_parentheses(made):
    results = [made("a", 1, "chairs"), made("a", 0.5, "chairs", options={"split": "train"})]
    row = cells(results, trained_on="chairs")["a"]
    assert row == {"FlyingChairs train AEE": "(0.500)", "FlyingChairs val AEE": "1.000"}


@pytest.mark.parametrize("claim", ["x=1=sintel", ["x*=kitti2015,sintel"], {"x=1": ["sintel"]}])
def test_training_can_be_declared_at_table_time(made, claim):
    assert column([made("x=1", 1), made("y", 2)], trained_on=claim) == ["(1.000)", "2.000"]


@pytest.mark.parametrize(
    ("oddity", "marks"),
    [
        ({"ids": FEW}, "‡§"),
        ({"truth": 1}, "§"),
        ({"options": {"rule": "devkit"}}, "§"),
        ({"options": {"max_flow": 10}, "pixels": 90}, "§"),
    ],
)
def test_a_column_does_not_rank_unlike_results(made, oddity, marks):
    assert column([made("odd", 1, **oddity), made("a", 2), made("b", 3)]) == [f"1.000{marks}", "**2.000**", "3.000"]


def test_partial_results_on_the_same_frames_are_ranked_unless_there_is_a_whole_one(made):
    results = [made("a", 1, ids=FEW), made("b", 2, ids=FEW)]
    assert column(results) == ["**1.000**‡", "2.000‡"]
    assert "Sintel final on 5 of 1041 frames" in fs.table(results)
    assert column([*results, made("whole", 3)]) == ["1.000‡§", "2.000‡§", "3.000"]


def test_masks_matter_only_to_the_figures_of_regions(made):
    def masked(name, aee, pixels):
        return made(name, aee, columns={"in.occluded.pixels": pixels, "in.occluded.error": aee * pixels})

    results = [masked("a", 2, 10), masked("b", 3, 10), masked("c", 1, 20)]
    assert column(results) == ["<ins>2.000</ins>", "3.000", "**1.000**"]
    assert column(results, "Sintel final train EPE unmatched", metrics="aee_unmatched") == [
        "**2.000**",
        "3.000",
        "1.000§",
    ]


def test_generic_ground_truths_get_their_own_columns(made):
    results = [made("a", 1, "generic", ids=["x"], gt="/d/indoor"), made("a", 2, "generic", ids=["y"], gt="/d/street")]
    assert cells(results, metrics="aee") == {"a": {"indoor AEE": "1.000", "street AEE": "2.000"}}


def test_a_runtime_is_shown_only_with_its_framework(made):
    results = [made("a", 1, runtime=0.09, framework="PyTorch 2"), made("b", 2, runtime=0.01)]
    assert column(results, "Runtime on Sintel (ms)") == ["90.0", "-"]
    assert "Runtime" not in fs.table(results[1])


def test_metrics_pick_columns_by_key_pass_and_dataset(made):
    results = [made("a", 1, parts=["clean", "final"]), made("a", 1, "kitti2015"), made("a", 1, "chairs")]
    assert list(cells(results, metrics=["final/aee, kitti2015:fl_all", "kitti2015:aee_pooled"])["a"]) == [
        "Sintel final train AEE",
        "KITTI 2015 train Fl-all (%)",
        "KITTI 2015 train AEE, pooled",
    ]


def test_csv_holds_whole_numbers_and_marks_beside_them(made):
    results = [made("ft", 1.25, trained_on=["sintel"]), made("a", 2.0625), made("b", 3), made("c", 1, ids=FEW)]
    assert list(csv.reader(io.StringIO(fs.table(results, format="csv")))) == [
        ["Method", "Sintel final train AEE", "Sintel final train AEE marks"],
        ["ft", "1.25", "trained on"],
        ["a", "2.0625", "best"],
        ["b", "3.0", ""],
        ["c", "1.0", "partial, other frames or rule"],
    ]


def test_names_stay_text_in_csv(made, awkward_names):
    rows = csv.reader(io.StringIO(fs.table([made(name, 1) for name in awkward_names], format="csv")))
    assert [row[0] for row in rows][1:] == ["'" * (name[0] in "=@") + name for name in awkward_names]


def test_names_stay_text_in_markdown(made, awkward_names):
    table = fs.table([made(name, 1) for name in awkward_names], format="markdown")
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(table)
    firsts = [row[0] for row in ElementTree.fromstring(html).find("tbody")]
    assert [(cell.text, len(cell)) for cell in firsts] == [(name, 0) for name in awkward_names]


@pytest.mark.parametrize("format", ["text", "markdown", "csv", "latex"])
def test_control_characters_do_not_reach_the_output(made, format):
    assert r"x1b" in (table := fs.table(made("a\x1b[2J\nb\udcff", 1), format=format))
    assert all(line.isprintable() for line in table.split("\n"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_names_stay_text(made, awkward_names, tmp_path):
    (tmp_path / "q.csv").write_text(
        "method,dataset,split,metric,value,source\nold,sintel,test,final/aee,5.4,A & B_2 #1\n"
    )
    results = [made(name, 1 + place) for place, name in enumerate(awkward_names)]
    results += [
        made("ft", 1, "kitti2015", trained_on=["kitti2015"], runtime=0.1, framework="a_b"),
        made("few", 1, ids=FEW),
    ]
    table = fs.table(results, format="latex", quoted=tmp_path / "q.csv")
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=40cm\begin{document}"
    (tmp_path / "t.tex").write_text(f"{preamble}\n\\begin{{table}}\n{table}\n\\end{{table}}\\end{{document}}", "utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    text = PdfReader(tmp_path / "t.pdf").pages[0].extract_text().replace(" ", "")
    # LaTeX's default font draws the underscore as a rule, so it is not in the PDF's text.
    for words in ("b & 5% <script>", "=1+1", r"$\frac{1}{$", "[12pt] |", "-- ", "*starred", "{{ 7 * 7 }}", "(1.000)"):
        assert words.replace(" ", "") in text
    assert r"a\_b \& 5\% \textless{}script\textgreater{} & \textbf{1.000}" in table


def test_a_folder_is_read_in_natural_order_and_copies_count_once(made, tmp_path):
    for name in ("ckpt_10", "ckpt_2-ft", "ckpt_2"):
        made(name, 1).save(tmp_path / f"{name}.sintel.json")
    assert list(cells([tmp_path, str(tmp_path / "ckpt_1*.json")])) == [r"ckpt\_2", r"ckpt\_2-ft", r"ckpt\_10"]


def test_a_shard_is_refused_unless_its_merged_result_is_there(made):
    shard = replace(made("a", 2, ids=FEW), shard=[1, 4])
    with pytest.raises(MismatchError, match="only shard 1/4; flowscore merge"):
        fs.table(shard)
    assert column([shard, made("a", 2)]) == ["2.000"]
    with pytest.raises(MismatchError, match="shard 1/4 differs from the whole result"):
        fs.table([shard, made("a", 1)])


def test_bad_input_is_named(made, tmp_path):
    result = made("a", 1)
    with pytest.raises(MismatchError, match=r"two different results on Sintel final \(train\) are named a"):
        fs.table([result, made("a", 2)])
    with pytest.raises(NotFoundError, match="no saved result"):
        fs.table(tmp_path)
    (tmp_path / "scores.json").write_text("[]")
    with pytest.raises(FormatError, match=r"scores\.json: not a result"):
        fs.table(tmp_path)
    for options, message in (
        ({"metrics": "aee,epe"}, "no result has the metric 'epe'; there are aee, fl_all"),
        ({"format": "tex"}, "format must be one of"),
        ({"digits": -1}, "digits must be"),
        ({"trained_on": "b=sintel"}, "names the method 'b'"),
        ({"trained_on": "sintl"}, "not 'sintl'"),
        ({"results": []}, "no result"),
        ({"results": 3}, "of type int"),
    ):
        with pytest.raises(OptionError, match=message):
            fs.table(**{"results": result} | options)


def test_the_command_prints_what_the_function_returns(cli, demo_files):
    status, out, _ = cli("table", demo_files / "results", "--format", "latex", "--metrics", "aee", "--digits", "1")
    assert (status, out) == (0, fs.table(demo_files / "results", format="latex", metrics="aee", digits=1) + "\n")


@pytest.mark.parametrize(("command", "status"), [("table", 0), ("compare", 0), ("report", 1)])
def test_only_the_report_needs_the_extra(demo_files, tmp_path, command, status):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['jinja2', 'matplotlib', 'scipy', 'PIL']));"
        "from flowscore.cli import main; sys.exit(main())"
    )
    arguments = [sys.executable, "-c", program, command, demo_files / "results"]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == status
    assert "needs the extra 'report'" in done.stderr if status else "smooth" in done.stdout


def test_a_redirected_table_is_utf8_in_any_locale(made, tmp_path):
    made("né", 1, ids=FEW).save(tmp_path / "r.json")
    command = [sys.executable, "-m", "flowscore", "table", tmp_path, "--format", "markdown"]
    assert "| né | 1.000‡ |".encode() in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
