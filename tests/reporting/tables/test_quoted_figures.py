import pytest

import flowscore as fs
from flowscore.errors import FormatError, MismatchError, NotFoundError

HEADER = "method,dataset,split,metric,value,source\n"
CLEAN = HEADER + "Müller,sintel,test,final/aee,5.38,server\nNet 2,kitti2015,test,fl_all,9.4,server\n"


@pytest.fixture
def quoting(tmp_path):
    def table(content, results=(), **options):
        path = tmp_path / "quoted.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fs.table(results, quoted=path, **{"format": "markdown"} | options)

    return table


def test_quoted_figures_are_marked_and_keep_their_digits(quoting):
    assert quoting(CLEAN).splitlines() == [
        "| Method | Sintel final test AEE | KITTI 2015 test Fl-all (%) |",
        "| :-- | --: | --: |",
        "| Müller† | 5.38 | - |",
        "| Net 2† | - | 9.4 |",
        "",
        "† Quoted, not scored here: server.",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("5.38", '"5,38"').replace("9.4", "9.4 %"),
        "Results so far,,,,,\n,,,,,\n" + CLEAN + ",,,,,\n\n# checked twice\n",
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
        "".join(" , ".join(reversed(line.split(","))) + "\n" for line in CLEAN.splitlines()),
        CLEAN.replace(HEADER, HEADER.title()).replace("Net 2", "Net\u00a02"),
        CLEAN.replace("kitti2015,test,fl_all", "KITTI 2015,Testing,Fl-all").replace("final/aee", "Final EPE"),
        CLEAN + CLEAN,
    ],
)
def test_a_file_as_spreadsheets_save_it_gives_the_same_table(quoting, saved):
    assert quoting(saved) == quoting(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("", "has no column method"),
        (CLEAN.replace("value", "score"), "has no column value;"),
        (CLEAN.replace("source", "value"), "the column value twice"),
        (HEADER, "no figure"),
        (HEADER + "a,sintel,test,final/aee,5,38\n", "line 2: 5,38 may be one number or two cells"),
        (HEADER + 'a,sintel,test,final/aee,"1,234"\n', "decimals or thousands"),
        (HEADER + "a,sintel,test,final/aee,-1.35\n", "negative; a spreadsheet turns"),
        (HEADER + "a,sintel,test,final/aee,05-Mar\n", "must be a number"),
        (HEADER + "a,sintel,test,final/aee,nan\n", "must be a number"),
        (HEADER + "a,sintel,test,final/aee,5%\n", r"must be a number \(in px\)"),
        (HEADER + "a,kitti2015,test,fl_all,938\n", "over 100 %"),
        (HEADER + "a,sintel,test,aee,5.0\n", "needs the pass in the metric, as in final/aee"),
        (HEADER + "a,kitti,test,aee,5.0\n", "dataset must be one of"),
        (HEADER + "a,kitti2015,,aee,5.0\n", "must be test or train"),
        (HEADER + "a,kitti2015,test,wauc,5.0\n", "has no metric 'wauc'"),
        (HEADER + "\n,kitti2015,test,aee,5.0\n", "line 3: there is no method"),
        (HEADER + "a,kitti2015,test,aee,5.0,Hui, Tang\n", "more cells than columns"),
        (HEADER + 'a,kitti2015,test,aee,5.0,"open\nb,kitti2015,test,aee,4.0,x\n', "line 2: .*quotation marks"),
        (CLEAN + "Net 2,kitti2015,test,fl_all,9.5\n", "line 4: an earlier line gives 9.4"),
        (HEADER.replace("source", "runtime") + "a,kitti2015,test,aee,5.0,0.1\n", "only with its framework"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(quoting, content, message):
    with pytest.raises(FormatError, match=message):
        quoting(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"none\.csv"):
        fs.table(quoted=tmp_path / "none.csv")


def test_a_server_figure_joins_the_row_of_its_method_and_training_marks_only_the_train_split(quoting, made):
    table = quoting(HEADER + "ft,sintel,test,final/aee,5.38\n", made("ft", 1, trained_on=["sintel"]))
    assert "| Method | Sintel final train AEE | Sintel final test AEE |" in table
    assert "| ft | (1.000) | 5.38† |" in table


def test_quoted_figures_rank_with_official_results_only(quoting, made):
    content = HEADER.replace("source", "trained on") + "a,sintel,train,final/aee,4.0\nb,sintel,train,final/aee,(1.0)\n"
    content += "c,sintel,train,final/aee,1.5,Sintel + KITTI 2015\n"
    rows = quoting(content, [made("ours", 5), made("other rule", 2, options={"rule": "devkit"})]).splitlines()[2:7]
    assert rows == [
        "| a† | **4.0** |",
        "| b† | (1.0) |",
        "| c† | (1.5) |",
        "| ours | 5.000 |",
        "| other rule | 2.000§ |",
    ]


def test_a_quoted_runtime_comes_with_its_framework(quoting):
    content = "method,dataset,split,metric,value,runtime,framework\na,sintel,test,final/aee,5.0,0.09 s,Caffe\n"
    assert "| a† | 5.0 | 90.0 |\n\n† Quoted, not scored here.\n\nRuntime for a pair, measured with Caffe." in quoting(
        content
    )


def test_a_figure_cannot_be_both_scored_and_quoted(quoting, made):
    with pytest.raises(MismatchError, match="both a scored and a quoted"):
        quoting(HEADER + "a,sintel,train,final/aee,4.0\n", made("a", 1))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("Trained", "sintel"), ("Trained?", "yes"), ("Training data", "Sintel"), ("Fine-tuned on", "sintel")],
)
def test_other_headings_for_trained_on(quoting, heading, cell):
    rows = f"method,dataset,split,metric,value,{heading}\na,sintel,train,final/aee,1.5,{cell}\n"
    assert "| a† | (1.5) |" in quoting(rows)
    with pytest.raises(FormatError, match=r"line 2: in the column of what the method was trained on, .*'C'"):
        quoting(rows.replace(f"1.5,{cell}", "1.5,C+T"))


@pytest.mark.parametrize(("heading", "cell"), [("Runtime (s)", "0.25"), ("runtime_ms", "250"), ("Time [ms]", "250 ms")])
def test_other_headings_for_the_runtime(quoting, heading, cell):
    rows = f"method,dataset,split,metric,value,{heading},framework\na,sintel,train,final/aee,1.5,{cell},JAX\n"
    assert "| a† | 1.5 | 250.0 |" in quoting(rows)
