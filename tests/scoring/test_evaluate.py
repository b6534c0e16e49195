"""Two files, or two trees that are no known dataset."""

import shutil

import made
import numpy as np
import pytest
import reference

import flowscore as fs
from flowscore import errors


@pytest.fixture
def pairs(tmp_path):
    return made.generic_tree(tmp_path)


def scored(root, **options):
    return fs.evaluate(root / "pred", root / "gt", **options)


def test_two_trees(tmp_path, pairs):
    result, expected = scored(tmp_path), reference.common(pairs.values())
    assert (result.name, result.dataset, result.partial, result.notes) == ("pred", "generic", False, [])
    made.assert_figures(result.metrics, expected | {"aee": expected["aee_pooled"], "fl_all": expected["fl_all_pooled"]})
    assert len(result.metrics) == 11
    batch = fs.score(*(np.stack(side) for side in zip(*pairs.values(), strict=True)))
    assert (result.metrics["aee"], result.metrics["fl_all"]) == (batch.aee, batch.fl_all)


def test_bits_do_not_depend_on_format_or_threads(tmp_path):
    pred, gt = made.pair(0, 613, 900)
    gt = made.without(gt, made.flags(0, 0.01, 613, 900))
    results = []
    for format, threads in (
        ("flo", 1),
        ("flo", 2),
        ("flo", 7),
        ("png", 2),
        ("pfm", 2),
        ("npy", 1),
        ("npz", 2),
        ("flo5", 2),
    ):
        fs.write(tmp_path / f"pred.{format}", pred)
        fs.write(tmp_path / f"gt.{format}", gt)
        results.append(fs.evaluate(tmp_path / f"pred.{format}", tmp_path / f"gt.{format}", threads=threads))
        made.assert_same_bits(results[-1], results[0])
    assert results[0].metrics["aee"] == fs.aee(pred, gt)


def test_bits_do_not_depend_on_which_threads_help_with_the_last_frames(tmp_path):
    for index in range(3):
        for side, flow in zip(("pred", "gt"), made.pair(index, 300 + 200 * index, 900), strict=True):
            (tmp_path / side).mkdir(exist_ok=True)
            fs.write(tmp_path / f"{side}/{index}.flo5", flow)
    alone = scored(tmp_path, threads=1)
    for threads in (2, 3, 16):
        made.assert_same_bits(scored(tmp_path, threads=threads), alone)


def test_pooled_and_per_image_are_labelled(tmp_path, cli):
    for name, known, error in (("a", 1, 10), ("b", 3, 0), ("c", 0, 7)):
        made.flo(tmp_path / f"gt/{name}.flo", made.without(np.zeros((1, 3, 2)), np.arange(3)[None] >= known))
        made.flo(tmp_path / f"pred/{name}.flo", np.full((1, 3, 2), [error, 0]))
    metrics = scored(tmp_path).metrics
    assert (metrics["frames"], metrics["fl_all_pooled"], metrics["fl_all_per_image"], metrics["aee_per_image"]) == (
        3,
        25,
        50,
        5,
    )
    status, out, err = cli("score", tmp_path / "pred", "--gt", tmp_path / "gt")
    rows = [line.split()[:5] for line in out.splitlines()]
    assert ["Fl-all", "25.00", "%", "pooled", "fl_all"] in rows
    assert ["Fl-all,", "per", "image", "50.00", "%"] in rows
    assert (status, err) == (0, "note: 1 frame with no valid pixel left out of per-image means: c\n")


def test_ground_truth_without_any_known_pixel_is_refused(tmp_path, pairs):
    with pytest.raises(errors.DatasetError, match="known pixel to score: `max_flow` left none"):
        scored(tmp_path, max_flow=1e-9)
    for name, (_, gt) in pairs.items():
        made.image(tmp_path / f"kubric/{name}.png", (made.kitti_levels(gt) * np.uint16([1, 1, 0]))[..., ::-1].copy())
    with pytest.raises(errors.DatasetError, match=r"kubric: no frame .* B = 0 \(like Kubric's"):
        fs.evaluate(tmp_path / "pred", tmp_path / "kubric")
    shards = [fs.evaluate(tmp_path / "pred", tmp_path / "kubric", shard=(number, 2)) for number in (1, 2)]
    with pytest.raises(errors.DatasetError, match="no frame"):
        fs.merge(shards)


def test_missing_frames(tmp_path, pairs):
    whole = scored(tmp_path)
    (tmp_path / "pred/scene1/003.flo").unlink()
    with pytest.raises(errors.PairingError, match=r"1 of 4 frames: scene1/003; `partial=True`"):
        scored(tmp_path)
    result = scored(tmp_path, partial=True)
    assert (result.partial, result.metrics["frames"]) == (True, 3)
    assert "frames:3/4" in result.signature
    assert "3 of 4 frames [PARTIAL]" in repr(result)
    assert result.fingerprints != whole.fingerprints


def test_wrappers_other_formats_and_clutter(tmp_path, pairs):
    expected = scored(tmp_path)
    shutil.rmtree(tmp_path / "pred")
    root = tmp_path / "pred/run [é 1]/flow"
    for index, (name, (pred, _)) in enumerate(pairs.items()):
        (made.flo, made.kitti)[index % 2](root / f"{name}.{('FLO', 'png')[index % 2]}", pred)
        made.picture(tmp_path / f"pred/viz/{name}.png")
        made.put(tmp_path / f"pred/__MACOSX/{name}.flo", b"junk")
    made.picture(root / "scene0/000.png")
    np.save(root / "scene0/000_mask.npy", made.flags(0))
    for name in ("log.txt", ".DS_Store", "scene0/._000.FLO", ".git/scene0/000.flo"):
        made.put(root / name, b"junk")
    made.flo(root / "scene9/000.flo", pred)
    result = scored(tmp_path)
    made.assert_same_bits(result, expected)
    assert result.notes == [
        "predicted PNGs were read with the kitti encoding; `pred_encoding` names another",
        "1 prediction without ground truth not scored: run [é 1]/flow/scene9/000.flo",
    ]


def test_two_files_for_a_frame(tmp_path, pairs):
    made.kitti(tmp_path / "pred/scene0/000.png", pairs["scene0/000"][1])
    with pytest.raises(errors.PairingError, match=r"scene0/000.flo and scene0/000.png; .*`pattern`"):
        scored(tmp_path)
    made.assert_figures(scored(tmp_path, pattern="{frame}.flo").metrics, reference.common(pairs.values()))
    made.kitti(tmp_path / "gt/scene0/000.png", pairs["scene0/000"][1])
    with pytest.raises(errors.DatasetError, match="two ground-truth files"):
        scored(tmp_path)


def test_two_runs_under_one_pred(tmp_path, pairs):
    made.flo(tmp_path / "runs/a/scene0/000.flo", pairs["scene0/000"][0])
    made.flo(tmp_path / "runs/b/scene1/001.flo", pairs["scene1/001"][0])
    with pytest.raises(
        errors.PairingError, match=r"more than one run, as in a/scene0/000.flo and b/scene1/001.flo; name"
    ):
        fs.evaluate(tmp_path / "runs", tmp_path / "gt", partial=True)


def test_a_file_against_a_tree_and_the_reverse(tmp_path, pairs):
    expected = fs.aee(*pairs["scene0/002"])
    assert (
        fs.evaluate(tmp_path / "pred/scene0/002.flo", tmp_path / "gt/scene0", partial=True).metrics["aee"] == expected
    )
    assert fs.evaluate(tmp_path / "pred/scene0/002.flo", tmp_path / "gt", partial=True).metrics["aee"] == expected
    assert fs.evaluate(tmp_path / "pred", tmp_path / "gt/scene0/002.flo").metrics["aee"] == expected


@pytest.mark.parametrize("hole", [np.nan, np.inf, 1e10])
def test_holes_fail_a_file_unless_filled(tmp_path, hole):
    pred, gt = made.pair(0, 150, 200)
    pred[120, 7, 1] = pred[149, 199, 0] = pred[0, 0, 0] = hole
    gt[0, 0] = np.nan
    paths = made.flo(tmp_path / "pred.flo", pred), made.flo(tmp_path / "gt.flo", gt)
    with pytest.raises(errors.HoleError, match=r"pred\.flo: 2 scored pixel.*x=7, y=120; `holes='fill'`"):
        fs.evaluate(*paths)
    result = fs.evaluate(*paths, holes="fill")
    assert result.metrics["aee"] == fs.aee(reference.fill(made.without(pred, ~reference.known(pred))), gt)
    assert "|holes:fill|" in result.signature


def test_the_first_bad_frame_is_reported_whatever_the_threads(tmp_path):
    made.generic_tree(tmp_path, 60)
    for index in range(10, 60, 2):
        made.put(tmp_path / f"pred/scene0/{index:03d}.flo", b"PIEH")
    for threads in (1, 2, 7):
        with pytest.raises(errors.FormatError, match=r"pred/scene0/010\.flo: the file is cut short"):
            scored(tmp_path, threads=threads)


def test_eight_bit_predictions_are_named_as_the_cause(tmp_path, pairs):
    for name in pairs:
        made.picture(tmp_path / f"pictures/{name}.png")
    with pytest.raises(errors.PairingError, match="flow saved in 8 bits"):
        fs.evaluate(tmp_path / "pictures", tmp_path / "gt", partial=True)


def test_wrong_paths(tmp_path, pairs):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fs.evaluate(tmp_path / "nowhere", tmp_path / "gt")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fs.evaluate(tmp_path / "pred", tmp_path / "nowhere")
    made.put(tmp_path / "other/notes.txt", b"")
    with pytest.raises(errors.DatasetError, match=r"other: no ground truth here; looked for flow files"):
        fs.evaluate(tmp_path / "pred", tmp_path / "other")
    with pytest.raises(errors.PairingError, match=r"looked for names like scene0/000.flo and found no flow file"):
        fs.evaluate(tmp_path / "other", tmp_path / "gt")
    with pytest.raises(errors.FormatError, match="7z and RAR archives are not read"):
        fs.evaluate(made.put(tmp_path / "run.7z", b"7z\xbc\xaf\x27\x1c"), tmp_path / "gt")
    made.picture(tmp_path / "kitti/testing/image_2/000000_10.png")
    with pytest.raises(errors.DatasetError, match="only its server can score it"):
        fs.evaluate(tmp_path / "pred", tmp_path / "kitti/testing")


def test_dsec_size_needs_an_encoding(tmp_path):
    pred, gt = (flow / 2 for flow in made.pair(0, 480, 640))
    paths = made.flo(tmp_path / "pred.flo", pred), made.kitti(tmp_path / "gt.png", gt, scale=128)
    with pytest.raises(errors.FormatError, match="`gt_encoding="):
        fs.evaluate(*paths)
    result = fs.evaluate(*paths, gt_encoding="dsec")
    assert result.metrics["aee"] == fs.aee(pred, gt)
    assert "|gt_encoding:dsec|" in result.signature
    # A DSEC submission may leave B at 0.
    made.image(tmp_path / "pred.png", (made.kitti_levels(pred, 128) * np.uint16([1, 1, 0]))[..., ::-1].copy())
    as_png = fs.evaluate(tmp_path / "pred.png", paths[1], gt_encoding="dsec")
    made.assert_same_bits(as_png, result)
    assert "read with the dsec encoding" in as_png.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "kitti"}, "rule must be one of"),
        ({"threads": 0}, "threads must be"),
        ({"scale": 0}, "positive number"),
        ({"scale": float("nan")}, "positive number"),
        ({"transform": "swap,mirror"}, "not 'mirror'"),
        ({"dataset": "kitti"}, "dataset must be one of"),
        ({"split": "val"}, "no meaning"),
        ({"exclude_invalid": True}, "is for Sintel"),
        ({"pattern": "{name}.flo"}, "no field"),
        ({"pattern": "a.flo"}, "does not identify a frame"),
        ({"resume": True}, "needs `output`"),
        ({"shard": "3/2"}, "shard must be"),
        ({"trained_on": "imagenet"}, "dataset must be one of"),
    ],
)
def test_bad_options(tmp_path, pairs, options, message):
    with pytest.raises(errors.OptionError, match=message):
        scored(tmp_path, **options)


def test_false_options_are_off(tmp_path, pairs):
    assert scored(tmp_path, partial=0, resize=np.False_, transform=[], rule=None) == scored(tmp_path)


def test_the_signature_shows_what_changes_a_number(tmp_path, pairs):
    signatures = {
        scored(tmp_path, **options).signature for options in ({}, {"rule": "devkit"}, {"scale": 2}, {"max_flow": 9})
    }
    made.flo(tmp_path / "gt/scene0/000.flo", -pairs["scene0/000"][1])
    assert len(signatures | {scored(tmp_path).signature}) == 5
