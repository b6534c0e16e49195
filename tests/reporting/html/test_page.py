import base64
import io
import re
import shutil

import matplotlib
import numpy as np
import pytest
from PIL import Image

import flowscore as fs
from flowscore.reporting.entries import entries_of
from flowscore.reporting.html import sweeps
from flowscore.reporting.visual.panels import Painter


def panels(html):
    """The pictures by their descriptions. Of those that share one, the last."""
    found = re.findall(r' alt="([^"]+ of [^"]+)" src="data:image/webp;base64,([^"]+)"', html)
    return {alt: np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))) for alt, data in found}


def assert_looks_like(picture, expected):
    """But for what compression changes."""
    assert np.abs(picture.astype(int) - expected).mean() < 4


def drawn_frames(html):
    return [alt.removeprefix("Ground truth of ") for alt in panels(html) if alt.startswith("Ground truth")]


def charts(html):
    """Each chart's texts, by its title."""
    figures = re.findall(r"<figcaption><h3>(.*?)</h3>(.*?)</svg>", html, re.DOTALL)
    return {title: re.findall(r"<text[^>]*>([^<]*)</text>", svg) for title, svg in figures}


@pytest.fixture
def own_files(demo_files, tmp_path):
    for name in ("gt", "sharp"):
        shutil.copytree(demo_files / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_the_worst_frames_are_drawn_as_they_were_scored(demo_files, tmp_path, packing):
    archive = shutil.make_archive(tmp_path / "run", packing, demo_files / "smooth")
    result = fs.evaluate(archive, demo_files / "gt", scale=1.25, max_flow=45)
    made = fs.report(result, worst=2)
    drawn, worst = panels(made.html), [row["frame"] for row in result.worst(2)]
    assert made.notes == []
    kinds = "Flow of run on", "Error of run on", "Ground truth of"
    assert list(drawn) == [f"{what} {frame}" for frame in drawn_frames(made.html) for what in kinds]
    assert drawn_frames(made.html)[0] == worst[0]
    assert len({frame.partition("/")[0] for frame in drawn_frames(made.html)}) == 2
    pred, gt = 1.25 * fs.read(demo_files / f"smooth/{worst[0]}.flo"), fs.read(demo_files / f"gt/{worst[0]}.flo")
    gt[np.linalg.norm(gt, axis=-1) >= 45] = np.nan
    assert_looks_like(drawn[f"Flow of run on {worst[0]}"], fs.flow_to_image(pred, max_speed=gt))
    assert_looks_like(drawn[f"Ground truth of {worst[0]}"], fs.flow_to_image(gt))
    assert_looks_like(drawn[f"Error of run on {worst[0]}"], fs.error_to_image(pred, gt))
    exact = Painter().panels(entries_of([result], {"run": ()}), worst[0])
    np.testing.assert_array_equal(
        exact.methods["run"], [fs.flow_to_image(pred, max_speed=gt), fs.error_to_image(pred, gt)]
    )
    np.testing.assert_array_equal(exact.truth, fs.flow_to_image(gt))


@pytest.mark.parametrize("gone", ["gt", "sharp"])
def test_without_the_files_the_page_is_made_and_says_so(cli, own_files, gone):
    fs.evaluate(own_files / "sharp", own_files / "gt").save(own_files / "r.json")
    shutil.rmtree(own_files / gone)
    status, _, err = cli("report", own_files / "r.json", "-o", own_files / "r.html")
    html = (own_files / "r.html").read_text("utf-8")
    assert (status, panels(html)) == (0, {})
    assert "note: pictures of sharp are left out" in err
    assert "Pictures of sharp are left out" in html
    assert "race/frame_0002" in html
    assert "Error by scene" in charts(html)


@pytest.mark.parametrize("side", ["gt", "sharp"])
def test_a_frame_whose_file_has_changed_is_not_drawn(own_files, side):
    result = fs.evaluate(own_files / "sharp", own_files / "gt")
    worst, second = drawn_frames(fs.report(result, worst=2).html)
    path = own_files / side / f"{worst}.flo"
    fs.write(path, fs.read(path) + 0.01)
    made = fs.report(result, worst=2)
    assert made.notes == [f"pictures of sharp are left out: the files of {worst} have changed since they were scored"]
    assert drawn_frames(made.html) == [second]


def test_charts_show_the_figures_of_the_results(demo_files):
    result = fs.Result.load(demo_files / "results/sharp.generic.json")
    texts = charts(fs.report(result, worst=0).html)
    assert list(texts) == ["Error by scene", "Error by speed"]
    hardest = sorted(result.scenes, key=lambda row: -row["aee"])
    assert texts["Error by scene"][-16:] == [row["scene"] for row in hardest] + [f"{row['aee']:.3f}" for row in hardest]
    assert "20 to 40 px (3)" in texts["Error by speed"]


def test_many_scenes_and_methods_share_rows_on_a_logarithmic_axis(made):
    results = [made(name, np.geomspace(0.1, 50, 1041) * factor) for factor, name in enumerate("abc", 1)]
    texts = charts(fs.report(results, worst=0).html)["Error by scene"]
    assert {"0.3", "1", "10", "AEE (px), logarithmic"} <= set(texts)
    assert texts[-23::22] == ["temple_3", "alley_1"]


def test_springs_frames_are_drawn_at_the_size_of_the_prediction(tmp_path):
    gt = np.random.default_rng(0).normal(0, 9, (12, 16, 2)).astype(np.float32)
    for side, flow in (("train", gt), ("pred", gt[1::2, ::2])):
        (tmp_path / side / "0001/flow_FW_left").mkdir(parents=True)
        fs.write(tmp_path / side / "0001/flow_FW_left/flow_FW_left_0001.flo5", flow)
    result = fs.evaluate(tmp_path / "pred", tmp_path / "train")
    drawn = Painter().panels(entries_of([result], {"pred": ()}), result.frames[0]["frame"])
    assert drawn.truth.shape == (6, 8, 3)
    np.testing.assert_array_equal(drawn.methods["pred"][0], drawn.truth)


def test_a_sweep_is_a_curve_and_its_best_checkpoint_stands_for_it(made):
    results = [made("old", 2), *(made(f"ckpt_{step}", 1 + abs(step - 20) / 10) for step in (5, 10, 20, 40))]
    html = fs.report(results, worst=0).html
    assert "Checkpoint" in charts(html)["AEE across checkpoints"]
    assert 'ckpt_20 <span class="quiet">(lowest AEE of 4 in ckpt_*)' in html
    assert "ckpt_20 is better" in html
    assert "picked on these same frames" in html


def test_an_ablation_is_no_sweep_unless_it_is_said_to_be_and_no_sweep_hides_the_comparison(made):
    results = [made(f"iters{number}", 1 + 4 / number) for number in (4, 12, 32)]
    plain, swept = (fs.report(results, worst=0, sweep=sweep).html for sweep in (None, "iters*"))
    assert ("AEE across checkpoints" in charts(plain), "AEE across checkpoints" in charts(swept)) == (False, True)
    assert all("<strong>iters32</strong> is better than iters4" in html for html in (plain, swept))
    with pytest.raises(fs.errors.OptionError, match="fits no three names"):
        fs.report(results, sweep="itres*")


def test_tests_without_a_winner_fold_into_one_line(made):
    ids = [f"{scene}/1" for scene in "abcdef"]
    html = fs.report([made(name, aee, "generic", ids=ids) for aee, name in enumerate("pqr", 1)], worst=0).html
    assert re.search(r"<summary>\s*No winner in 4 of 4 tests:\s*too few scenes\s*</summary>", html)
    assert "could be chance" not in html


def test_four_methods_on_five_real_datasets_fit_in_5_mb_with_their_budgets_and_images(data):
    runs = {
        name: data / "predictions" / name / "dis"
        for name in ("sintel", "kitti2012", "kitti2015", "middlebury", "chairs")
    }
    options = {"partial": True, "budget": True, "split": "train"}
    results = [
        fs.evaluate(pred, data / name, name=f"times {scale}", scale=scale, **options)
        for name, pred in runs.items()
        for scale in (1, 0.95, 1.05, 1.1)
    ]
    page = fs.report(results)
    assert page.notes == []
    assert len(page.html.encode()) < 5e6
    assert str(data) not in page.html
    assert re.findall('<section id="([a-z]+)', page.html)[:4] == ["results", "budget", "frames", "data"]
    assert f'title="occluded: {results[0].metrics["final/budget_occluded"]:.2f}"' in page.html
    assert page.html.count('alt="Image of') == page.html.count('alt="Ground truth of') == 16


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("ckpt10 ckpt2 ckpt1 other", {"ckpt*": [1, 2, 10]}),
        ("iters4 iters12 iters32", {}),
        ("ckpt5_iters4 ckpt5_iters12 ckpt5_iters32", {}),
        ("Checkpoints/1 Checkpoints/2 Checkpoints/3", {"Checkpoints/*": [1, 2, 3]}),
        ("FlowNet2 LiteFlowNet2 LiteFlowNet3", {}),
        ("e=1-step=50 e=2-step=100 e=3-step=150", {"e=*-step=*": [50, 100, 150]}),
        (
            " ".join(f"s{seed}_{k}k_steps" for seed in "12" for k in "567"),
            {f"s{seed}_*k_steps": [5, 6, 7] for seed in "12"},
        ),
    ],
)
def test_sweeps_are_told_by_their_names(names, expected):
    assert {key: list(steps.values()) for key, steps in sweeps.find(names.split()).items()} == expected


def test_unlike_results_share_no_chart_or_test(made):
    html = fs.report([made("a", 1), made("b", 2, truth=1)], worst=0).html
    assert "<h2>Sintel final (train): a</h2>" in html
    assert "<h2>Sintel final (train): b</h2>" in html
    assert 'id="differences"' not in html


def test_many_methods_holes_and_empty_frames_still_make_a_page(made):
    ids, pixels = ["a", "b", "c"], [0, 5, 5]
    results = [made(name, aee, "generic", ids=ids, pixels=pixels) for aee, name in enumerate("pqrstuv")]
    page = fs.report([made("holes", np.nan, "generic", ids=ids, pixels=pixels), *results])
    assert "the table has 2 more" in page.html
    assert page.notes[0] == "pictures of p are left out: its predictions were scored in memory, not from files"
    assert "nan" in charts(fs.report(made("holes", np.nan, "generic", ids=ids, pixels=pixels)).html)["Error by frame"]


def test_the_page_does_not_depend_on_the_users_matplotlib_settings(demo_files):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        styled = fs.report(demo_files / "results", worst=0).html
        assert matplotlib.rcParams["font.size"] == 30
    assert styled == fs.report(demo_files / "results", worst=0).html


def test_only_a_page_that_was_named_is_replaced(cli, demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "report", demo_files / "results/sharp.generic.json", "--worst", "0"
    for name in ("report.html", "r.json"):
        (tmp_path / name).write_text("mine")
    assert (cli(*command)[0], cli(*command, "-o", "r.json")[0]) == (1, 2)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine"}
    assert cli(*command, "-o", "report.html", "--overwrite")[:2] == (0, "report.html\n")
    assert (cli(*command)[0], cli(*command, "-o", "report.html")[0]) == (1, 0)
    assert (tmp_path / "report.html").read_text("utf-8").startswith("<!doctype html>")


def test_real_sintel_has_regions_speeds_and_pictures_without_excluded_pixels(data):
    result = fs.evaluate(data / "predictions/sintel/dis/final", data / "sintel", partial=True, exclude_invalid=True)
    page = fs.report(result, worst=5)
    texts = charts(page.html)
    assert page.notes == []
    assert f"{result.metrics['final/aee_unmatched']:.3f}" in texts["Error by region"]
    assert f"{result.metrics['final/aee_s40_plus']:.3f}" in texts["Error by speed"]
    for row in result.frames:
        excluded = np.asarray(Image.open(data / f"sintel/training/invalid/{row['frame']}.png").convert("L")) > 0
        error = Painter().panels(entries_of([result], {result.name: ()}), row["frame"]).methods[result.name][1]
        np.testing.assert_array_equal(~error.any(axis=-1), excluded)


def test_real_kitti_has_outliers_by_region(data):
    result = fs.evaluate(data / "predictions/kitti2015/dis", data / "kitti2015")
    page = fs.report(result)
    assert f"{result.metrics['fl_all_noc']:.2f}" in charts(page.html)["Outliers by region"]
    assert len(panels(page.html)) == 12
