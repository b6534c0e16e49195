"""Spring, FlyingThings3D and HD1K, on files that h5py and OpenCV write."""

import made
import numpy as np
import pytest
import reference
from reference import mean, percent

import flowscore as fs
from flowscore import errors

SIZE = 140, 150


def spring_frame(root, seed, direction="FW", camera="left"):
    """Writes a frame with NaN, ties and every region. Returns its prediction, ground truth and regions."""
    random, (pred, centre) = np.random.default_rng(seed), made.pair(seed, *SIZE)
    gt = centre.repeat(2, 0).repeat(2, 1) + random.normal(size=(2 * SIZE[0], 2 * SIZE[1], 2)) * random.choice(
        [0, 2], (2 * SIZE[0], 1, 1)
    )
    gt[random.random(gt.shape) < 0.01] = np.nan
    for x, (true, predicted) in enumerate([(100, 105), (10, 13), (0, 1), (40, 40.25), (10, 10), (0, 5), (80, 84.0625)]):
        gt[:2, 2 * x : 2 * x + 2], pred[0, x] = (true, 0), (predicted, 0)
    gt, view, number = gt.astype(np.float16), f"{direction}_{camera}", f"{seed + 2:04d}"
    made.flo5(root / f"gt/spring/train/0001/flow_{view}/flow_{view}_{number}.flo5", gt)
    made.flo5(root / f"pred/0001/flow_{view}/flow_{view}_{number}.flo5", pred)
    made.picture(root / f"pred/0001/flow_{view}/flow_{view}_{number}.png")
    maps = {
        f"detailmap_flow_{view}": made.flags(seed, 0.2, *SIZE) * np.uint8(255),
        f"matchmap_flow_{view}": (random.random((*SIZE, 3)) < 0.2) * np.uint8(255),
        f"rigidmap_{view}": made.flags(seed + 1, 0.4, *gt.shape[:2]) * np.uint8(255),
        f"skymap_{camera}": made.flags(seed + 2, 0.3, *gt.shape[:2]),
    }
    for name, pixels in maps.items():
        path = root / f"gt/spring/train/0001/maps/{name}/{name}_{number}.png"
        if pixels.dtype == bool:
            made.put(
                path, made.png_bytes(*pixels.shape[::-1], 1, 0, made.filtered(np.packbits(pixels, axis=1), 1, [0]))
            )
        else:
            made.image(path, pixels)
    detail, match, rigid, sky = maps.values()
    non_rigid, sky = ((big > 0).reshape(SIZE[0], 2, -1, 2).mean(axis=(1, 3)) >= 0.5 for big in (rigid, sky))
    return pred, gt, {"detail": detail > 0, "occluded": match[..., 1:].any(axis=-1), "non_rigid": non_rigid, "sky": sky}


def spring_figures(frames):
    pred, gt = (np.stack([frame[side] for frame in frames]).astype(np.float32) for side in (0, 1))
    four = np.stack([gt[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
    scored = ~np.isnan(four).any(axis=(0, -1))
    e, m = np.linalg.norm(four - pred, axis=-1).min(axis=0)[scored], np.linalg.norm(four, axis=-1)[:, scored]
    outlier, speed = (e > 3) & (e > 0.05 * m.max(axis=0)), m.mean(axis=0)
    regions = {
        "": np.ones(len(e), bool),
        "_s0_10": speed < 10,
        "_s10_40": (speed >= 10) & (speed < 40),
        "_s40_plus": speed >= 40,
    }
    for mask, inside, outside in (
        ("detail", "high_detail", "low_detail"),
        ("occluded", "unmatched", "matched"),
        ("non_rigid", "non_rigid", "rigid"),
        ("sky", "sky", "not_sky"),
    ):
        flags = np.stack([frame[2][mask] for frame in frames])[scored]
        regions |= {f"_{inside}": flags, f"_{outside}": ~flags}
    counted, summed, weights = {"pixels": len(e)}, {}, 1 - np.arange(100) / 100
    for suffix, where in regions.items():
        counted |= {f"bad_1px{suffix}": percent(e[where] > 1), f"fl_all{suffix}": percent(outlier[where])}
        within = (e[where, None].astype(float) <= np.arange(1, 101) / 20).sum(axis=0)
        summed[f"aee{suffix}"] = mean(e[where])
        counted[f"wauc{suffix}"] = 100 * (weights * within).sum() / (where.sum() * weights.sum())
    return counted, summed


def test_spring(tmp_path):
    frames = [spring_frame(tmp_path, 0, "BW", "right"), spring_frame(tmp_path, 1), spring_frame(tmp_path, 2)]
    result = fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    counted, summed = spring_figures(frames)
    assert (result.dataset, result.rule, result.partial, result.notes) == ("spring", "spring", True, [])
    assert "|views:BW_right,FW_left|" in result.signature
    made.assert_figures(result.metrics, counted, rel=1e-12)
    made.assert_figures(result.metrics, summed)

    accumulator = fs.Accumulator("spring")
    for frame, (pred, gt, regions) in zip(result.tallies[""].ids, frames, strict=True):
        accumulator.update(pred, gt, ids=frame, regions=regions)
    made.assert_same_bits(accumulator.result(), result)

    # A run may hold only some views, but must hold those whole.
    forward = tmp_path / "pred/0001/flow_FW_left"
    made.assert_figures(fs.evaluate(forward, tmp_path / "gt").metrics, spring_figures(frames[1:])[1])
    (forward / "flow_FW_left_0003.flo5").unlink()
    with pytest.raises(errors.PairingError, match="1 of 2 frames"):
        fs.evaluate(forward, tmp_path / "gt")


def test_spring_refuses_holes_and_the_wrong_resolution(tmp_path):
    pred, gt, _ = spring_frame(tmp_path, 0)
    path = tmp_path / "pred/0001/flow_FW_left/flow_FW_left_0002.flo5"
    made.flo5(path, np.nan_to_num(gt))
    with pytest.raises(errors.ShapeError, match="is 300x280, but the ground truth needs 150x140"):
        fs.evaluate(tmp_path / "pred", tmp_path / "gt")
    pred[0, 1] = np.nan
    made.flo5(path, pred)
    with pytest.raises(errors.HoleError, match="x=1, y=0"):
        fs.evaluate(tmp_path / "pred", tmp_path / "gt")


def test_things(tmp_path):
    pairs = {}
    for split in ("TEST", "TRAIN"):
        for direction in ("future", "past"):
            for number in range(6, 16):
                name = f"A/0000/into_{direction}/left/OpticalFlowInto{direction.title()}_{number:04d}_L"
                pred, gt = pairs[split, direction, number] = made.pair(len(pairs))
                made.image(tmp_path / f"gt/optical_flow/{split}/{name}.pfm", np.dstack([0 * gt[..., 0], gt[..., ::-1]]))
                made.flo(tmp_path / f"pred/{split}/{name}.flo", pred)
    for split in ("TEST", "TRAIN"):
        used = [pair for key, pair in pairs.items() if key[0] == split and key[1:] not in (("future", 15), ("past", 6))]
        result = fs.evaluate(tmp_path / "pred", tmp_path / "gt", split=None if split == "TEST" else "train")
        made.assert_figures(result.metrics, reference.common(used))
    capped = fs.evaluate(tmp_path / "pred", tmp_path / "gt", split="train", max_flow=40)
    made.assert_figures(
        capped.metrics, reference.common([(pred, gt, np.linalg.norm(gt, axis=-1) < 40) for pred, gt in used])
    )
    assert "|max_flow:40.0|" in capped.signature
    assert fs.evaluate(tmp_path / "pred", tmp_path / "gt").expected == {"": 7866}


def test_hd1k(tmp_path):
    pairs = []
    for seed in range(6):
        name, (pred, gt) = f"{2 + seed // 3:06d}_{16 + seed % 3:04d}", made.pair(seed)
        gt = made.without(gt, made.flags(seed, 0.1 * seed))
        made.kitti(tmp_path / f"gt/hd1k_flow_gt/flow_occ/{name}.png", gt)
        if seed % 3 < 2:
            made.kitti(tmp_path / f"pred/{name}.png", pred)
            pairs.append((pred, gt))
    result, expected = fs.evaluate(tmp_path / "pred", tmp_path / "gt"), reference.common(pairs)
    made.assert_figures(
        result.metrics, expected | {"aee": expected["aee_per_image"], "fl_all": expected["fl_all_pooled"]}
    )
    assert (result.dataset, len(result.scenes)) == ("hd1k", 2)
    assert result.notes[0].startswith("2 frames left out as not in the split train: 000002_0018, 000003_0018")
    for sequence in "23":
        (tmp_path / f"gt/hd1k_flow_gt/flow_occ/00000{sequence}_0018.png").unlink()
    made.assert_same_bits(fs.evaluate(tmp_path / "pred", tmp_path / "gt"), result)
    paths = tmp_path / "pred/000002_0016.png", tmp_path / "gt/hd1k_flow_gt/flow_occ/000002_0016.png"
    assert fs.evaluate(*paths, dataset="hd1k").metrics["aee"] == fs.aee(*pairs[0])
