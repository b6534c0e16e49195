"""DSEC, and the datasets that are shipped as descriptions."""

import os
import shutil
import zipfile
from pathlib import Path

import cv2
import made
import numpy as np
import pytest
import reference
from reference import mean, percent

import flowscore as fs
from flowscore import datasets, errors

DSEC = datasets.get("dsec").submission().ids


def test_dsec_is_detected_and_scored(here):
    frames = []
    for seed, name in enumerate(["thun_00_a/000002", "thun_00_a/000004", "zurich_city_11_c/000002"]):
        pred, gt = made.pair(seed)
        frames.append(
            (pred := np.clip(pred, -250, 250), gt := made.without(np.clip(gt, -250, 250), made.flags(seed, 0.2 * seed)))
        )
        for way in ("forward", "backward"):
            made.kitti(f"gt/train/{name.replace('/', f'/flow/{way}/')}.png", gt, 128)
        made.image(f"pred/{name}.png", made.kitti_levels(pred, 128)[..., ::-1] * np.uint16([0, 1, 1]))
    result = fs.evaluate("pred", "gt")
    pred, gt = (
        np.concatenate([np.dstack([one[side], np.ones((20, 30))])[reference.known(one[1])] for one in frames])
        for side in (0, 1)
    )
    e, cosine = (
        np.linalg.norm(pred - gt, axis=1),
        (pred * gt).sum(1) / np.linalg.norm(pred, axis=1) / np.linalg.norm(gt, axis=1),
    )
    expected = {"aee": mean(e), "aae": mean(np.degrees(np.arccos(np.minimum(cosine, 1))))}
    made.assert_figures(result.metrics, expected | {f"bad_{limit}px": percent(e > limit) for limit in (1, 2, 3)}, 1e-5)
    assert (result.dataset, result.partial, result.notes) == ("dsec", True, [])
    assert all(f"\n{label} " in repr(result) for label in ("EPE", "1PE", "2PE", "3PE", "AE"))


def test_dsecs_upload(here):
    flow = np.zeros((480, 640, 2), np.float32) + np.float32([1.5, -200.0078125])
    first, scenes = made.flo("first.flo", flow), [frame.partition("/")[0] for frame in DSEC]
    for place, scene in enumerate(scenes):
        Path("pred", scene).mkdir(parents=True, exist_ok=True)
        os.link(first, f"pred/{scene}/{place - scenes.index(scene)}.flo")
    assert fs.pack("pred", "dsec", "up.zip", pattern="{scene}/{index}").files == 416
    with zipfile.ZipFile("up.zip") as upload:
        names = upload.namelist()
        upload.extractall("up")
    assert [scenes.count(scene) for scene in dict.fromkeys(scenes)] == [57, 108, 18, 75, 75, 11, 72]
    assert (names[0], names[100], names[-1]) == (
        "interlaken_00_b/000820.png",
        "interlaken_01_a/000500.png",
        "zurich_city_15_a/001230.png",
    )
    assert (cv2.imread(f"up/{names[0]}", -1) == (1, 32768 - 25601, 32768 + 192)).all()
    assert fs.check("up.zip", "dsec") == []
    # The server ignores the names and B.
    os.remove("up/thun_01_a/000020.png")
    made.image("up/thun_01_a/000000.png", levels := made.kitti_levels(flow, 128)[..., ::-1] * np.uint16([0, 1, 1]))
    assert fs.check("up", "dsec") == []
    made.image("up/thun_01_a/000000.png", levels + np.uint16([2, 0, 0]))
    os.rename("up/thun_01_b/000140.png", "up/thun_01_b/140.png")
    os.rename("up/zurich_city_14_c/001080.png", "up/.DS_Store")
    problems = "\n".join(fs.check("up", "dsec"))
    assert all(
        cause in problems
        for cause in ("B is above 1", "pad the numbers", "10 files, but the server wants 11", ".DS_Store")
    )
    os.remove("pred/thun_01_a/0.flo")
    made.flo("pred/thun_01_a/0.flo", made.without(flow, made.flags(0, 0.1, 480, 640)))
    with pytest.raises(errors.InputError, match="NaN"):
        fs.pack("pred", "dsec", "other.zip", pattern="{scene}/{index}")


def vkitti(path, flow):
    levels = np.dstack([np.ones(flow.shape[:2]), (flow[..., ::-1] / [19, 29] + 1) * 65535 / 2])
    made.image(path, np.round(levels).astype(np.uint16))


def viper(path, flow):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, u=np.float16(flow[..., 0]), v=np.float16(flow[..., 1]))


def tartanair2(path, flow):
    made.image(path, made.kitti_levels(flow))


SHIPPED = {
    "tartanair": (
        "house/Easy/P001/flow/{0:06d}_{1:06d}_flow.npy",
        made.npy,
        "house/Easy/P001/flow/{0:06d}_{1:06d}_mask.npy",
        "house/Easy/P001/image_left/{0:06d}_left.png",
    ),
    "tartanair2": (
        "House/Data_easy/P000/flow_lcam_front/{0:06d}_{1:06d}_flow.png",
        tartanair2,
        None,
        "House/Data_easy/P000/image_lcam_front/{0:06d}_lcam_front.png",
    ),
    "vkitti2": (
        "Scene01/fog/frames/forwardFlow/Camera_0/flow_{0:05d}.png",
        vkitti,
        None,
        "Scene01/fog/frames/rgb/Camera_0/rgb_{0:05d}.jpg",
    ),
    "things-subset": (
        "val/flow/left/into_future/{0:07d}.flo",
        made.flo,
        "val/flow_occlusions/left/into_future/{0:07d}.png",
        "val/image_clean/left/{0:07d}.png",
    ),
    "chairs2": (
        "val/{0:07d}-flow_01.flo",
        made.flo,
        "val/{0:07d}-occ_01.png",
        "val/{0:07d}-img_0.png val/{0:07d}-img_1.png",
    ),
    "chairs-occ": (
        "data/{0:05d}_flow.flo",
        made.flo,
        "data/{0:05d}_occ1.png",
        "data/{0:05d}_img1.png data/{0:05d}_img2.png",
    ),
    "viper": ("val/flow/001/001_{0:05d}.npz", viper, None, "val/img/001/001_{0:05d}.jpg"),
}


@pytest.mark.parametrize("name", datasets.DESCRIBED)
def test_shipped_descriptions(here, name):
    flow, save, mask, images = SHIPPED[name]
    frames = [(*(np.clip(one, -15, 15) for one in made.pair(seed)), made.flags(seed)) for seed in range(2)]
    for number, (pred, gt, occluded) in enumerate(frames, 6):
        save(f"gt/{flow.format(number, number + 1)}", gt)
        made.flo(Path("pred", flow.format(number, number + 1)).with_suffix(".flo"), pred)
        if mask:
            (made.npy if mask.endswith("npy") else made.mask)(
                f"gt/{mask.format(number, number + 1)}", occluded * np.uint8(1)
            )
        for image in images.split():
            made.picture(f"gt/{image.format(number)}")
            made.picture(f"gt/{image.format(number + 1)}")
    result = fs.evaluate("pred", "gt", output="results")
    expected = {"aee": reference.common([one[:2] for one in frames])["aee_pooled"]}
    expected |= {"aee_occluded": reference.common(frames)["aee_pooled"]} if mask else {}
    made.assert_figures(result.metrics, expected, 1e-3 if name == "vkitti2" else 1e-6)
    assert (result.dataset, result.split, result.notes) == (name, "val" * flow.startswith("val/"), [])
    assert datasets.get(name).title in fs.table("results")
    answers = (one[0] for one in frames)
    made.assert_same_bits(
        fs.evaluate_model(lambda *_: next(answers), shutil.make_archive("gt", "zip", ".", "gt")), result
    )
    assert fs.evaluate("pred", Path("gt", flow).parent).metrics == result.metrics


def test_splits_in_folders_and_another_direction(here):
    for split, error in (("train", 1), ("val", 2)):
        for way in ("01", "10"):
            made.tree("gt", names=[f"{split}/0000000-flow_{way}"])
        made.tree(split, error, ["0000000"])
        made.mask(f"gt/{split}/0000000-occ_01.png", made.flags(0))
    assert [fs.evaluate(one, "gt", split=one).metrics["aee_occluded"] for one in ("train", "val")] == [1, 2]
    assert [fs.evaluate("val", gt).split for gt in ("gt", "gt/train", shutil.copytree("gt/val", "copy"))] == [
        "val",
        "train",
        "",
    ]
    backward = fs.evaluate("val", "gt", dataset="chairs2", gt_pattern="{frame}-flow_10.flo")
    assert "aee_occluded" not in backward.metrics
    with pytest.raises(errors.DatasetError, match="no split val of FlyingChairs2, only train"):
        fs.evaluate("val", "gt/train", split="val")


def test_real_files_score_as_numpy_says(data, here):
    formats, chairs = data / "formats", data / "chairs2"
    levels = cv2.imread(str(formats / "tartanair2/000000_000001_flow.png"), -1)
    for name, source, place, gt in (
        (
            "tartanair",
            path := formats / "npy/tartanair_000380_000381_flow.npy",
            "a/Hard/P000/flow/000380_000381_flow.npy",
            np.load(path),
        ),
        (
            "tartanair2",
            formats / "tartanair2/000000_000001_flow.png",
            "P000/flow_lcam_front/000000_000001_flow.png",
            (np.float32(levels[..., :2]) - 32768) / 64,
        ),
        ("chairs2", None, "0000000-flow_01.flo", cv2.readOpticalFlow(str(chairs / "0000000-flow_01.flo"))),
    ):
        if source:
            made.put(f"{name}/{place}", source.read_bytes())
        made.flo(Path(f"pred-{name}", place).with_suffix(".flo"), pred := gt * np.float32(0.9) + 1)
        result = fs.evaluate(f"pred-{name}", name if source else chairs)
        assert result.dataset == name
        made.assert_figures(result.metrics, reference.common([(pred, gt)]))
    occluded = cv2.imread(str(chairs / "0000000-occ_01.png"), 0)
    assert result.metrics["aee_occluded"] == pytest.approx(reference.common([(pred, gt, occluded)])["aee_pooled"])
