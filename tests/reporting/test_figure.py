import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import flowscore as fs
from flowscore.errors import InputError, OptionError


def texts(figure):
    return [text.get_text() for text in (*figure.texts, *(text for axes in figure.axes for text in axes.texts))]


def pictures(figure):
    """Column by column for each frame, without the key."""
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes[:-2]]


def test_it_shows_the_image_the_truth_and_each_method_on_one_scale(data):
    runs, sintel = data / "predictions/sintel/dis", data / "sintel"
    results = [fs.evaluate(runs, sintel, partial=True, name=name, scale=scale) for name, scale in (("a", 1), ("b", 2))]
    figure = fs.figure(results, frame="final/market_5/frame_0002")
    gt, pred = fs.read(sintel / "training/flow/market_5/frame_0002.flo"), fs.read(runs / "final/market_5/frame0002.flo")
    expected = [fs.flow_to_image(gt), Image.open(sintel / "training/final/market_5/frame_0002.png").convert("RGB")]
    for flow in (pred, 2 * pred):
        expected += [fs.flow_to_image(flow, max_speed=gt), fs.error_to_image(flow, gt)]
        assert f"AEE {fs.aee(flow, gt):.2f}" in texts(figure)
    np.testing.assert_array_equal(pictures(figure), expected)
    assert {"a", "b", "Sintel final: market_5/frame_0002"} <= set(texts(figure))
    assert len(pictures(fs.figure(results, frame="market_5/frame_0002"))) == 12


def test_unasked_it_picks_the_scenes_where_the_methods_differ_most(demo_files):
    first, second = (fs.Result.load(path).frames for path in (demo_files / "results").iterdir())
    spreads = {a["frame"]: abs(a["aee"] - b["aee"]) for a, b in zip(first, second, strict=True)}
    by_scene = {}
    for frame in sorted(spreads, key=spreads.get, reverse=True):
        by_scene.setdefault(frame.partition("/")[0], frame)
    assert [text for text in texts(fs.figure(demo_files / "results")) if text in spreads] == [*by_scene.values()][:3]


def test_each_frame_may_have_its_own_inset(demo_files):
    frames = ["race/frame_0001", "crawl/frame_0002"]
    figure = fs.figure(demo_files / "results", frame=frames, zoom=["10,20,30,15", "200,5,40,40"])
    insets = [(inset.get_xlim(), inset.get_ylim()) for axes in figure.axes for inset in axes.child_axes]
    assert insets == [((10, 40), (35, 20))] * 5 + [((200, 240), (45, 5))] * 5


@pytest.mark.parametrize(("kind", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_each_format_is_written_and_replaces_its_own_kind(cli, demo_files, here, kind, start):
    for _ in range(2):
        assert cli("figure", demo_files / "results", "--frame", "race/frame_0002", "-o", f"f.{kind}")[0] == 0
    assert (here / f"f.{kind}").read_bytes().startswith(start)
    assert b"Type3" not in (here / f"f.{kind}").read_bytes()


def test_names_stay_text(demo_files, awkward_names, tmp_path):
    result = fs.Result.load(demo_files / "results/sharp.generic.json")
    figure = fs.figure(
        [replace(result, name=name) for name in awkward_names], tmp_path / "f.pdf", frame="race/frame_0002"
    )
    assert set(awkward_names) <= set(texts(figure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": "race/2"}, "no result has the frame 'race/2'; their frames are named like"),
        ({"zoom": "1,2,3"}, "x,y,width,height"),
        ({"zoom": (0, 0, 0, 5)}, "x,y,width,height"),
        ({"zoom": (250, 0, 20, 5)}, "which is 256x"),
        ({"output": "f.jpg"}, r"must end in \.pdf"),
    ],
)
def test_mistakes_are_named(demo_files, here, options, message):
    with pytest.raises(OptionError, match=message):
        fs.figure(demo_files / "results", **options)


def test_no_figure_is_made_of_files_that_have_changed(demo_files, tmp_path):
    result = fs.evaluate(shutil.copytree(demo_files / "sharp", tmp_path / "sharp"), demo_files / "gt")
    fs.write(path := tmp_path / "sharp/race/frame_0002.flo", fs.read(path) + 1)
    with pytest.raises(InputError, match="sharp cannot be drawn: the files of race/frame_0002 have changed"):
        fs.figure(result, frame="race/frame_0002")
