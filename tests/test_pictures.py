import shutil

import flow_vis
import made
import numpy as np
import pytest
from PIL import Image, ImageSequence

import flowscore as fs
from flowscore import _native
from flowscore.errors import ExistsError, FlowscoreError, OptionError, ShapeError

KITTI = np.array(
    [
        [49, 69, 116, 171, 224, 254, 253, 244, 215, 165],
        [54, 117, 173, 217, 243, 224, 174, 109, 48, 0],
        [149, 180, 209, 233, 248, 144, 97, 67, 39, 38],
    ]
).T


def noise(shape, speed=20, seed=0):
    return np.random.default_rng(seed).normal(0, speed, (*shape, 2)).astype(np.float32)


def levels_apart(ours, theirs):
    return np.abs(ours.astype(int) - theirs).max()


@pytest.fixture(params=_native.simd_levels())
def every_instruction_set(request):
    _native.use_simd(request.param)
    yield
    _native.use_simd(_native.simd_levels()[0])


@pytest.mark.usefixtures("every_instruction_set")
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (17, 259), (436, 1024)])
def test_flow_colours_equal_flow_vis_within_one_level(shape):
    flow = noise(shape)
    flow[::3] = flow[::3].round()  # Among them flow along the axes, with zeros of both signs.
    picture = fs.flow_to_image(flow)
    assert (picture.shape, picture.dtype) == ((*shape, 3), np.uint8)
    assert levels_apart(picture, flow_vis.flow_to_color(flow.astype(float))) <= 1
    assert (
        levels_apart(fs.flow_to_image(flow, max_speed=16.3), flow_vis.flow_uv_to_colors(*flow.T / 16.3).swapaxes(0, 1))
        <= 1
    )


def test_real_flow_equals_flow_vis_within_one_level(data):
    paths = [*data.glob("sintel/training/flow/*/*.flo"), *data.glob("kitti2015/training/flow_occ/*.png")]
    assert len(paths) == 8
    for flow in map(fs.read, paths):
        known = ~np.isnan(flow[..., :1])
        assert (
            levels_apart(fs.flow_to_image(flow), flow_vis.flow_to_color(np.nan_to_num(flow).astype(float)) * known) <= 1
        )


def test_the_wheel_has_middleburys_directions_and_rest_is_white():
    picture = fs.flow_to_image([[[1.0, 0], [0, 1], [-1, 0], [0, -1], [0, 0]]])
    assert levels_apart(picture[0], [(255, 0, 0), (255, 229, 0), (0, 209, 255), (88, 0, 255), (255, 255, 255)]) <= 1
    assert (fs.flow_to_image(np.zeros((3, 3, 2))) == 255).all()


def test_unknown_flow_is_black_and_does_not_set_the_scale():
    flow = np.float32([[[1, 0], [np.nan, 0], [0, 1e10], [np.inf, 0], [50, 0]]])
    given = flow.copy()
    assert fs.flow_to_image(flow, [[1, 1, 1, 1, 0]]).tolist() == [[[255, 0, 0], *[[0, 0, 0]] * 4]]
    np.testing.assert_array_equal(flow, given)


def test_another_flow_sets_the_scale():
    pred, gt = noise((9, 9), 5), np.full((9, 9, 2), (30, 40))
    np.testing.assert_array_equal(fs.flow_to_image(pred, max_speed=gt), fs.flow_to_image(pred, max_speed=50))


def test_layout_and_type_do_not_change_a_picture():
    pred, gt, valid = noise((9, 11)).round(), noise((9, 11), seed=1).round(), noise((9, 11), seed=2)[..., 0] > 0
    flow, error = fs.flow_to_image(pred, valid), fs.error_to_image(pred, gt, valid)
    for change in (np.float16, np.float64, np.asfortranarray, lambda a: a.transpose(2, 0, 1)[None]):
        np.testing.assert_array_equal(fs.flow_to_image(change(pred), valid), flow)
        np.testing.assert_array_equal(fs.error_to_image(pred, change(gt), valid), error)


@pytest.mark.usefixtures("every_instruction_set")
def test_error_colours_are_kittis():
    gt = noise((70, 1001), 80)
    pred = gt + noise((70, 1001), 1, 1) * np.geomspace(0.01, 300, 1001, dtype=np.float32)[:, None]
    error, speed = np.linalg.norm(pred - gt, axis=-1), np.linalg.norm(gt, axis=-1)
    bins = np.digitize(np.minimum(error / 3, 20 * error / speed), 2.0 ** np.arange(-4, 5))
    assert len(np.unique(bins)) == 10
    np.testing.assert_array_equal(fs.error_to_image(pred, gt), KITTI[bins])
    occluded = gt[..., 0] > 0
    np.testing.assert_array_equal(
        fs.error_to_image(pred, gt, occluded=occluded), KITTI[bins] // (1 + occluded[..., None])
    )


def test_error_edges_holes_and_unknown_pixels():
    gt = np.float32([[[0, 0], [0, 0], [100, 0], [100, 0], [1, 1], [np.nan, 0], [1, 1]]])
    pred = np.float32([[[0, 0], [3, 0], [104, 0], [105, 0], [np.nan, 1], [0, 0], [1, 1]]])
    picture = fs.error_to_image(pred, gt, [[1, 1, 1, 1, 1, 1, 0]])
    assert picture[0].tolist() == [*KITTI[[0, 5, 4, 5, 9]].tolist(), [0, 0, 0], [0, 0, 0]]


def test_dilation_paints_blocks_in_order_and_skips_the_border():
    gt = np.full((4, 7, 2), np.nan)
    gt[1, 1], gt[2, 2], gt[0, 6] = (0, 0), (50, 0), (0, 0)
    expected = np.zeros((4, 7, 3))
    expected[0:3, 0:3], expected[1:4, 1:4] = KITTI[0], KITTI[9]
    np.testing.assert_array_equal(fs.error_to_image(np.zeros_like(gt), gt, dilate=True), expected)


@pytest.mark.parametrize("size", [(1, 5), (5, 2), (3, 3), (37, 51)], ids=str)
def test_dilation_equals_the_devkits_loop(size):
    pred, gt = made.pair(0, *size)
    valid, occluded = made.flags(1, 0.3, *size), made.flags(2, 0.5, *size)
    plain = fs.error_to_image(pred, gt) * valid[..., None] >> occluded[..., None]
    expected = np.zeros_like(plain)
    for y, x in np.argwhere(valid[1:-1, 1:-1]) + 1:
        expected[y - 1 : y + 2, x - 1 : x + 2] = plain[y, x]
    np.testing.assert_array_equal(fs.error_to_image(pred, gt, valid, occluded=occluded, dilate=True), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda flow: fs.flow_to_image(flow[..., 0]),
        lambda flow: fs.flow_to_image(np.stack([flow, flow])),
        lambda flow: fs.flow_to_image("a.flo"),
        lambda flow: fs.flow_to_image(flow, max_speed=0),
        lambda flow: fs.flow_to_image(flow, max_speed=np.nan),
        lambda flow: fs.flow_to_image(flow, max_speed="fast"),
        lambda flow: fs.flow_to_image(flow, np.full((4, 5), 0.5)),
        lambda flow: fs.flow_to_image(flow, layout="whc"),
        lambda flow: fs.error_to_image(flow, flow[1:]),
        lambda flow: fs.error_to_image(flow, flow, occluded=np.ones((5, 4))),
        lambda flow: fs.show(),
    ],
)
def test_bad_input_raises_a_flowscore_error(call):
    with pytest.raises(FlowscoreError):
        call(noise((4, 5)))


def test_show_puts_prediction_truth_and_error_side_by_side_on_one_scale(cli, tmp_path):
    flows = {"a": noise((6, 8), 40), "b": noise((6, 8), 3, 1), "gt": noise((6, 8), 10, 2)}
    for name, flow in flows.items():
        fs.write(tmp_path / f"{name}.flo", flow)
    assert (
        cli("show", tmp_path / "a.flo", tmp_path / "b.flo", "--gt", tmp_path / "gt.flo", "-o", tmp_path / "x.png")[0]
        == 0
    )
    picture, gt = np.asarray(Image.open(tmp_path / "x.png")), flows["gt"]
    labels = np.r_[:20, 30:50]
    np.testing.assert_array_equal(np.delete(picture, labels, axis=0), fs.show(flows["a"], flows["b"], gt=gt))
    for row, pred in ((picture[20:26], flows["a"]), (picture[-6:], flows["b"])):
        np.testing.assert_array_equal(row[:, :8], fs.flow_to_image(pred, max_speed=gt))
        np.testing.assert_array_equal(row[:, 12:20], fs.flow_to_image(gt))
        np.testing.assert_array_equal(row[:, 24:], fs.error_to_image(pred, gt))


def test_show_labels_rows_with_what_tells_their_files_apart(here):
    for name in ("runs/a/1.flo", "runs/b/1.flo", "other/a/1.flo"):
        made.flo(here / name, noise((4, 200)))
    both, others = fs.show("runs/a/1.flo", "runs/b/1.flo"), fs.show("other/a/1.flo", here / "runs/b/1.flo")
    np.testing.assert_array_equal(both, others)
    assert (both[:20] == 255).any()
    assert (both[:20] != both[28:48]).any()
    assert (both[:20] != fs.show("runs/a/1.flo")[:20]).any()


@pytest.mark.parametrize("kind", ["png", "gif"])
def test_show_animates_a_scene_on_one_scale(cli, here, kind):
    flows = {number: np.full((6, 120, 2), number, np.float32) for number in (1, 2, 10)}
    for number, flow in flows.items():
        made.flo(here / f"run/cave/frame{number}.flo", flow + 4), made.flo(here / f"gt/frame_{number:04d}.flo", flow)
    shutil.make_archive("run", "zip", "run")
    for _ in range(2):
        assert cli("show", "run.zip/cave", "--gt", "gt", "-o", f"cave.{kind}")[0] == 0
    written = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(f"cave.{kind}"))]
    np.testing.assert_array_equal(written, fs.show("run/cave", gt="gt"))
    for frame, flow in zip(written, flows.values(), strict=True):
        np.testing.assert_array_equal(frame[20:], fs.show(flow + 4, gt=flow, max_speed=flows[10]))
    (here / "gt/frame_0002.flo").unlink()
    assert "gt has no file with the numbers of frame2.flo" in cli("show", "run/cave", "--gt", "gt")[2]
    assert "the folder of one scene" in cli("show", "run")[2]
    assert "not both" in cli("show", "run/cave", "--gt", "gt/frame_0001.flo")[2]


def test_show_takes_the_nearest_of_springs_four_vectors(tmp_path):
    pred, gt = noise((3, 4)), noise((6, 8), seed=1)
    gt[1::2, ::2], gt[0, 1] = pred, np.nan
    fs.write(tmp_path / "gt.flo5", gt)
    expected = np.full((3, 4, 3), KITTI[0])
    expected[0, 0] = 0
    np.testing.assert_array_equal(fs.show(pred, gt=tmp_path / "gt.flo5")[:, -4:], expected)
    fs.write(tmp_path / "pred.flo", pred)
    with pytest.raises(ShapeError, match=r"pred\.flo"):
        fs.show(tmp_path / "pred.flo", gt=gt)


def test_show_replaces_only_a_picture_that_was_named(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fs.write("flow.png", noise((4, 5)))
    before = (tmp_path / "flow.png").read_bytes()
    assert cli("show", "flow.png")[:2] == (0, "flow.show.png\n")
    assert "--overwrite" in cli("show", "flow.png")[2]
    assert cli("show", "flow.png", "-o", "flow.show.png")[0] == 0
    (tmp_path / "notes.png").write_text("not a PNG")
    for taken in ("flow.png", "notes.png"):
        with pytest.raises(ExistsError, match=r"one of the inputs|not an earlier output"):
            fs.show("flow.png", output=taken)
    with pytest.raises(OptionError, match=r"must end in \.png"):
        fs.show("flow.png", output="flow.flo")
    assert (tmp_path / "flow.png").read_bytes() == before
