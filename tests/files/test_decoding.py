"""An encoding, a channel order or a mask is assumed only on evidence, by every command alike."""

import cv2
import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors

pytestmark = pytest.mark.usefixtures("here")


def png(path, *channels):
    return made.image(path, np.dstack(np.broadcast_arrays(*channels))[..., ::-1].astype(np.uint16))


def dsec(path, flow, valid=1):
    return png(path, *np.moveaxis(flow * 128 + 32768, -1, 0), valid)


def virtual_kitti(path, flow):
    return png(path, *np.moveaxis(np.round((flow / (np.array(flow.shape[1::-1]) - 1) + 1) * 65535 / 2), -1, 0), 65535)


def tartanair(path, flow):
    codes = np.random.default_rng(0).choice([0, 1, 10, 100], flow.shape[:2])
    return png(path, codes, *np.moveaxis(flow[..., ::-1] * 64 + 32768, -1, 0))


DOUBTFUL = {
    "dsec": ("a.png", dsec, (480, 640)),
    "vkitti2": ("Scene01/clone/frames/forwardFlow/Camera_0/flow_00000.png", virtual_kitti, (200, 300)),
    "tartanair": ("a.png", tartanair, (200, 300)),
}


@pytest.mark.parametrize("encoding", DOUBTFUL)
@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("score one.flo --gt {}", "--gt-encoding"),
        ("score {} --gt one.flo", "--pred-encoding"),
        ("info {}", "--encoding"),
        ("show {}", "--encoding"),
        ("show one.flo --gt {}", "--encoding"),
        ("convert {} out.flo", "--src-encoding"),
    ],
)
def test_every_command_asks_for_a_doubtful_encoding(cli, encoding, command, option):
    path, write, size = DOUBTFUL[encoding]
    write(path, flow := made.pair(0, *size)[1].clip(-150, 150))
    made.flo("one.flo", flow)
    status, _, err = cli(*command.format(path).split())
    assert (status, f"{option} {encoding}" in err) == (1, True), err
    assert cli(*command.format(path).split(), option, encoding)[0] == 0


@pytest.mark.parametrize("encoding", DOUBTFUL)
def test_read_asks_too_and_the_answer_gives_the_flow(encoding):
    path, write, size = DOUBTFUL[encoding]
    write(path, flow := made.pair(0, *size)[1].clip(-150, 150))
    with pytest.raises(errors.FormatError, match=f"encoding='{encoding}'"):
        fs.read(path)
    np.testing.assert_allclose(fs.read(path, encoding=encoding), flow, atol=0.005 if encoding == "vkitti2" else 0)


def test_a_benchmark_settles_the_encoding():
    flow = made.pair(0, 480, 640)[1].clip(-500, 500)
    made.flo("gt/other-gt-flow/Urban2/flow10.flo", flow), made.kitti("pred/Urban2.png", made.off(flow, 1))
    assert fs.evaluate("pred", "gt").metrics["aee"] == 1


def test_tartanairs_encoding_fits_no_other_file():
    with pytest.raises(errors.FormatError, match="not TartanAir's channel order"):
        fs.read(made.kitti("a.png", made.pair()[0]), encoding="tartanair")
    with pytest.raises(errors.FormatError, match="only read"):
        fs.write("b.png", made.pair()[0], encoding="tartanair")


def test_a_dsec_upload_keeps_its_flow_and_dsec_ground_truth_its_gaps():
    flow, known = made.pair()[1].clip(-200, 200), made.flags(0)
    dsec("in/upload.png", flow, 0), dsec("in/truth.png", flow, known)
    fs.convert("in", "out", to="flo", src_encoding="dsec")
    np.testing.assert_array_equal(fs.read("out/upload.flo"), flow)
    np.testing.assert_array_equal(fs.read("out/truth.flo"), made.without(flow, ~known))


def test_flow_under_a_blank_third_channel_is_not_taken_for_holes(here):
    pred = made.kitti_tree(here, frames=1)["000000_10"][0]
    path = png("pred/000000_10.png", *np.moveaxis(made.kitti_levels(pred)[..., :2], -1, 0), 0)
    for call in (lambda: fs.evaluate("pred", "gt"), lambda: fs.convert(path, "a.flo"), lambda: fs.read(path)):
        with pytest.raises(errors.FormatError, match="B is 0 everywhere"):
            call()


def with_mask(name):
    """The prediction's error is 1 on the valid pixels, and 9 on the others."""
    valid, gt = made.flags(0), made.pair()[1]
    np.savez("gt.npz", flow=gt, **{name: ~valid if "invalid" in name else valid})
    made.flo("pred.flo", np.where(valid[..., None], made.off(gt, 1), made.off(gt, 9)))
    return 9 - 8 * valid.mean()


@pytest.mark.parametrize("name", ["valid", "valid_mask", "flow_valid", "validMask", "is_valid", "invalid_mask"])
def test_a_mask_whose_name_says_what_it_marks_is_applied(name):
    everywhere = with_mask(name)
    assert fs.evaluate("pred.flo", "gt.npz").metrics["aee"] == 1
    assert fs.evaluate("pred.flo", "gt.npz", valid="none").metrics["aee"] == pytest.approx(everywhere)


@pytest.mark.parametrize("name", ["mask", "flow_mask", "depth_valid", "fg_mask"])
def test_another_mask_gets_a_question(cli, name):
    with_mask(name)
    for command in ("score pred.flo --gt gt.npz", "convert gt.npz a.flo", "info gt.npz", "show pred.flo --gt gt.npz"):
        assert f"--valid {name} if it does, or --valid none" in cli(*command.split())[2]
        assert cli(*command.split(), "--valid", name)[0] == 0
    result = fs.evaluate("pred.flo", "gt.npz", valid=name)
    assert (result.metrics["aee"], f"|valid:{name}|" in result.signature) == (1, True)
    assert fs.evaluate("gt.npz", "a.flo").metrics["aee"] == 0  # In a prediction, it would change nothing.
    for gt in ("gt.npz", "a.flo"):
        with pytest.raises(errors.FormatError, match='"typo"'):
            fs.evaluate("pred.flo", gt, valid="typo")


@pytest.mark.parametrize("name", ["occlusion_mask", "covisible_mask_fwd", "valid_bwd", "depth"])
def test_a_mask_of_something_else_is_left_alone(name):
    everywhere = with_mask(name)
    assert fs.evaluate("pred.flo", "gt.npz").metrics["aee"] == pytest.approx(everywhere)


@pytest.mark.parametrize("third", [0, 1])
def test_a_pfm_in_opencvs_order(third):
    flow = made.pair(0, 150, 150)[1]
    cv2.imwrite("a.pfm", np.dstack([flow, np.full((150, 150), third, "f4")]))
    with pytest.raises(errors.FormatError, match="channel order is reversed"):
        fs.read("a.pfm")
    for sound in (flow * [0, 1], flow * 0):
        fs.write("b.pfm", sound)
        np.testing.assert_array_equal(fs.read("b.pfm"), sound)


def test_planes_beside_the_flow_are_not_frames():
    for side, error in (("gt", 0), ("pred", 1)):
        made.tree(side, error)
        cv2.imwrite(f"{side}/a/0001_weights.pfm", np.ones((20, 30), "f4"))
        np.save(f"{side}/a/0001_depth.npy", np.ones((20, 30, 1), "f4"))
    cv2.imwrite("pred/a/0001.pfm", np.ones((20, 30), "f4"))
    metrics = fs.evaluate("pred", "gt").metrics
    assert (metrics["frames"], metrics["aee"]) == (4, 1)


def test_a_third_channel_of_0_and_255_is_not_depth():
    np.save("a.npy", np.dstack([made.pair()[1], np.float32(255 * made.flags(0))]))
    with pytest.raises(errors.FormatError, match="may be validity"):
        fs.read("a.npy")
