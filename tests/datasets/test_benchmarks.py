"""Sintel, KITTI, Middlebury and FlyingChairs on small made-up trees."""

import os
import shutil

import made
import numpy as np
import pytest
import reference
from reference import mean, percent

import flowscore as fs
from flowscore import datasets, errors


def scored(root, **options):
    return fs.evaluate(root / "pred", root / "gt", **options)


def rename(folder, new_name):
    for index, path in enumerate(sorted(folder.rglob("*.*"))):
        made.put(folder / new_name(path.relative_to(folder).as_posix(), index), path.read_bytes())
        path.unlink()


@pytest.mark.parametrize("exclude_invalid", [False, True])
def test_sintel(tmp_path, exclude_invalid):
    frames = made.sintel_tree(tmp_path).values()
    result = scored(tmp_path, exclude_invalid=exclude_invalid)
    assert (result.dataset, result.partial, "exclude_invalid" in result.signature) == ("sintel", True, exclude_invalid)
    clean, final, gt, occluded, invalid = (np.stack(side) for side in zip(*frames, strict=True))
    for part, pred in (("clean", clean), ("final", final)):
        valid = ~(invalid & exclude_invalid)
        e, m, _ = reference.errors(pred, gt, valid)
        regions = {
            "matched": ~occluded[valid],
            "unmatched": occluded[valid],
            "s0_10": m < 10,
            "s10_40": (m >= 10) & (m < 40),
            "s40_plus": m >= 40,
        }
        expected = reference.common(zip(pred, gt, valid, strict=True)) | {
            f"aee_{name}": mean(e[where]) for name, where in regions.items()
        }
        made.assert_figures(
            result.metrics, {f"{part}/{key}": value for key, value in (expected | {"aee": mean(e)}).items()}
        )


def test_speed_bins_include_their_lower_edge(tmp_path):
    gt = np.float32([[[0, 0], [6, 8], [0, -40]]])
    made.flo(tmp_path / "gt/flow/alley_1/frame_0001.flo", gt)
    made.flo(tmp_path / "pred/alley_1/frame_0001.flo", gt + np.float32([[1, 0], [2, 0], [3, 0]]))
    result = scored(tmp_path)
    assert [result.metrics[f"aee_{key}"] for key in ("s0_10", "s10_40", "s40_plus")] == [1, 2, 3]
    assert "aee_matched" not in result.metrics
    assert "occlusions/alley_1/frame_0001.png are missing" in result.notes[0]
    with pytest.raises(errors.DatasetError, match="`exclude_invalid` needs masks"):
        scored(tmp_path, exclude_invalid=True)


def test_sintel_passes(tmp_path):
    made.sintel_tree(tmp_path)
    both = scored(tmp_path).metrics
    final = {key: value for key, value in both.items() if key.startswith("final/")}
    assert fs.evaluate(tmp_path / "pred/final", tmp_path / "gt").metrics == final
    assert scored(tmp_path, sintel_pass="final").metrics == final
    shutil.copytree(tmp_path / "pred/final", tmp_path / "final/out")
    assert fs.evaluate(tmp_path / "final/out", tmp_path / "gt").metrics["aee"] == both["final/aee"]
    assert fs.evaluate(tmp_path / "final/out", tmp_path / "gt", sintel_pass="final").metrics == final
    (tmp_path / "pred/clean/alley_1/frame_0002.flo").unlink()
    with pytest.raises(errors.PairingError, match="1 of 6 clean frames: alley_1/frame_0002"):
        scored(tmp_path)


@pytest.mark.parametrize(
    ("new_name", "options"),
    [
        (lambda name, _: "sintel_submission/" + name.replace("frame_", "frame"), {}),
        (lambda name, _: "sintel/" + name.replace(".flo", ".FLO"), {}),
        (lambda name, _: name.replace("/frame_000", "-"), {"pattern": "{scene}-{frame}.flo"}),
        (lambda name, index: f"{name[:5]}/liteflownet-{index % 6:07d}.flo", {"pattern": "liteflownet-{index:07d}"}),
    ],
)
def test_sintel_as_tools_write_it(tmp_path, new_name, options):
    made.sintel_tree(tmp_path)
    expected = scored(tmp_path)
    rename(tmp_path / "pred", new_name)
    for number in (0, 1, 2):
        made.picture(tmp_path / f"pred/sintel_submission/clean/alley_1/frame{number}.png")
    assert scored(tmp_path, **options).metrics == expected.metrics
    if options:
        with pytest.raises(errors.PairingError, match="`pattern"):
            scored(tmp_path)


@pytest.mark.parametrize("year", [2012, 2015])
@pytest.mark.parametrize("sparse", [False, True])
def test_kitti(tmp_path, year, sparse):
    frames, estimated = made.kitti_tree(tmp_path, year), []
    for seed, (name, (pred, occ, *rest)) in enumerate(frames.items()):
        holes = made.flags(seed + 9) & sparse
        holes[[0, 7, -1]] = sparse
        made.kitti(tmp_path / f"pred/{name}.png", made.without(pred, holes))
        frames[name] = reference.fill(made.without(pred, holes)), occ, *rest
        estimated.append(~holes[reference.known(occ)])
    result = scored(tmp_path)
    expected = reference.common([frame[:2] for frame in frames.values()], "devkit")
    expected |= {"aee": expected["aee_per_image"], "fl_all": expected["fl_all_pooled"]}
    for suffix, index in (("", 1), ("_noc", 2)):
        found = [(*reference.errors(frame[0], frame[index]), frame[3]) for frame in frames.values()]
        expected[f"aee{suffix}"] = mean([mean(e) for e, *_ in found])
        if year == 2012:
            for limit, end in ((2, "_2px"), (3, ""), (4, "_4px"), (5, "_5px")):
                expected[f"out{suffix or '_all'}{end}"] = mean([percent(e > limit) for e, *_ in found])
            expected["density"] = mean([percent(flags) for flags in estimated])
        else:
            out = np.concatenate([reference.outliers(e, m, "devkit") for e, m, *_ in found])
            front = np.concatenate([foreground[where] for *_, where, foreground in found])
            expected |= {
                f"fl_all{suffix}": percent(out),
                f"fl_bg{suffix}": percent(out[~front]),
                f"fl_fg{suffix}": percent(out[front]),
            }
            expected["density"] = percent(np.concatenate(estimated))
    expected |= reference.occluded([frame[:3] for frame in frames.values()])
    assert (result.dataset, result.metrics.keys()) == (f"kitti{year}", expected.keys())
    made.assert_figures(result.metrics, expected)


def test_the_devkits_filling(tmp_path):
    pred = np.full((5, 6, 2), np.nan, np.float32)
    pred[1, 1], pred[1, 4], pred[3, 2] = (2, -1), (-5, 3), (7, 7)
    top = [(2, -1), (2, -1), (-5, -1), (-5, -1), (-5, 3), (-5, 3)]
    made.kitti(tmp_path / "gt/flow_occ/000000_10.png", np.float32([top, top, [(0, 0)] * 6, [(7, 7)] * 6, [(7, 7)] * 6]))
    made.kitti(tmp_path / "pred/000000_10.png", pred)
    metrics = scored(tmp_path, dataset="kitti2015").metrics
    assert (metrics["aee"], metrics["density"]) == (0, 10)
    with pytest.raises(errors.HoleError):
        scored(tmp_path, dataset="kitti2015", holes="error")
    made.kitti(tmp_path / "pred/000000_10.png", pred * np.nan)
    assert scored(tmp_path, dataset="kitti2015").metrics["aee"] == fs.aee(
        np.zeros_like(pred), fs.read(tmp_path / "gt/flow_occ/000000_10.png")
    )
    (tmp_path / "pred/000000_10.png").unlink()
    made.flo(tmp_path / "pred/000000_10.flo", pred)
    with pytest.raises(errors.HoleError, match="27 scored"):
        scored(tmp_path, dataset="kitti2015")


def test_the_devkits_ties(tmp_path):
    made.kitti(tmp_path / "gt/flow_occ/000000_10.png", np.float32([[(u, 0) for u in (100, 80, 60, 10, 0, 0)]]))
    made.kitti(tmp_path / "pred/000000_10.png", np.float32([[(u, 0) for u in (105, 84, 63, 13, 3, 4)]]))
    assert [scored(tmp_path, dataset="kitti2015", rule=rule).metrics["fl_all"] for rule in (None, "paper")] == [50, 100]


def test_two_files_by_a_datasets_rules(tmp_path):
    pred, gt = made.pair()
    holes = made.without(pred, made.flags(0))
    paths = made.kitti(tmp_path / "flow_est.png", holes), made.kitti(tmp_path / "flow_gt.png", gt)
    result = fs.evaluate(*paths, dataset="kitti2015")
    assert (result.partial, result.metrics["fl_all"]) == (True, fs.fl_all(reference.fill(holes), gt, rule="devkit"))
    for dataset in ("sintel", "kitti2012", "middlebury", "chairs", "things", "hd1k"):
        assert fs.evaluate(paths[1], paths[1], dataset=dataset).frames[0]["aee"] == 0


def test_telling_the_kitti_years(tmp_path):
    made.kitti_tree(tmp_path, 2015)
    shutil.rmtree(tmp_path / "gt/training/image_2")
    assert scored(tmp_path).dataset == "kitti2015"
    assert "does not look like KITTI 2012" in scored(tmp_path, dataset="kitti2012").notes[0]
    shutil.rmtree(tmp_path / "gt/training/obj_map")
    with pytest.raises(errors.DatasetError, match="pass `dataset='kitti2012'` or `dataset='kitti2015'`"):
        scored(tmp_path)
    result = scored(tmp_path, dataset="kitti2015")
    assert "fl_fg" not in result.metrics
    assert "obj_map" in result.notes[0]


def test_where_gt_may_point(tmp_path):
    made.kitti_tree(tmp_path / "kitti", 2015)
    made.sintel_tree(tmp_path / "sintel")
    for name, flow in (("kitti", "flow_occ"), ("sintel", "flow")):
        expected = scored(tmp_path / name)
        for inside in ("training", f"training/{flow}", f"training/{flow}/"):
            made.assert_same_bits(fs.evaluate(tmp_path / name / "pred", f"{tmp_path}/{name}/gt/{inside}"), expected)
    assert fs.evaluate(tmp_path / "kitti/pred", tmp_path / "kitti/gt/training/flow_noc").dataset == "generic"
    with pytest.raises(errors.DatasetError, match="flow_noc lacks the occluded pixels"):
        fs.evaluate(tmp_path / "kitti/pred", tmp_path / "kitti/gt/training/flow_noc", dataset="kitti2015")
    with pytest.raises(errors.DatasetError, match="several datasets"):
        fs.evaluate(tmp_path / "kitti/pred", tmp_path)
    with pytest.raises(errors.OptionError, match="only its server"):
        scored(tmp_path / "kitti", split="test")
    for side in ("gt/flow", "pred"):
        made.flo(tmp_path / f"own/{side}/kitchen/frame_0001.flo", made.pair()[0])
    assert fs.evaluate(tmp_path / "own/pred", tmp_path / "own/gt/flow").dataset == "generic"
    (tmp_path / "kitti/gt/training/flow_occ").rename(tmp_path / "kitti/gt/training/renamed")
    assert (
        "fl_fg_noc"
        in fs.evaluate(tmp_path / "kitti/pred", tmp_path / "kitti/gt/training/renamed", dataset="kitti2015").metrics
    )


def test_the_other_years_predictions(tmp_path):
    made.kitti_tree(tmp_path, 2015)
    made.kitti(tmp_path / "pred/000001_10.png", made.pair(0, 19, 29)[0])
    with pytest.raises(errors.ShapeError, match=r"000001_10.png: the prediction is 29x19.*30x20.*KITTI 2012.*split"):
        scored(tmp_path)
    (tmp_path / "pred/000002_10.png").unlink()
    with pytest.raises(errors.PairingError, match=r"1 of 3 frames.*KITTI 2012.*`partial=True`"):
        scored(tmp_path)


@pytest.mark.parametrize("name", ["{}.flo", "{}/frame10.flo", "{}/flow10.flo"])
def test_middlebury(tmp_path, name):
    rows = {}
    for seed, sequence in enumerate(["Grove2", "Venus"]):
        pred, gt = made.pair(seed, 140, 130 + seed)
        gt[made.flags(seed, 0.1, 140, 130 + seed)] = 1666666752.0
        made.flo(tmp_path / f"gt/other-gt-flow/{sequence}/flow10.flo", gt)
        made.flo(tmp_path / "pred" / name.format(sequence), pred)
        e, _, where = reference.errors(pred, gt)
        p, g = (np.c_[flow[where].astype(float), np.ones(len(e))] for flow in (pred, gt))
        rows[sequence] = {
            "aee": mean(e),
            "aae": mean(np.degrees(np.arctan2(np.linalg.norm(np.cross(p, g), axis=1), (p * g).sum(axis=1)))),
            "ee_sd": e.std(dtype=float),
            **{f"r{limit:.1f}".replace(".", "_"): percent(e > limit) for limit in (0.5, 1, 2)},
            **{f"a{share}": float(np.percentile(e, share, method="inverted_cdf")) for share in (50, 75, 95)},
        }
    result = scored(tmp_path)
    made.assert_figures(result.metrics, {key: mean([row[key] for row in rows.values()]) for key in rows["Venus"]})
    for found, (sequence, row) in zip(result.scenes, rows.items(), strict=True):
        made.assert_figures(found, row)
        assert f"\n{sequence} " in repr(result)


def test_the_angular_error_is_accurate_near_zero(tmp_path):
    made.flo(tmp_path / "gt/other-gt-flow/Venus/flow10.flo", np.full((3, 3, 2), [1, 0]))
    made.flo(tmp_path / "pred/Venus.flo", np.full((3, 3, 2), [1 + 2**-20, 0]))
    assert scored(tmp_path).metrics["aae"] == pytest.approx(np.degrees(2**-21), rel=1e-5)


@pytest.mark.parametrize("name", ["{:05d}.flo", "{:05d}_img1.flo", "{:05d}_flow.flo"])
def test_chairs_splits(tmp_path, name):
    for number in (5, 6, 17, 18, 19):
        for path, flow in zip(
            (f"pred/{name}", "gt/FlyingChairs_release/data/{:05d}_flow.flo"), made.pair(number), strict=True
        ):
            made.flo(tmp_path / path.format(number), flow)
    for split, numbers, expected in (
        (None, [6, 18], 640),
        ("test", [6, 18], 640),
        ("train", [5, 17, 19], 22232),
        ("all", [5, 6, 17, 18, 19], 22872),
    ):
        result = scored(tmp_path, split=split)
        assert ([int(row["frame"]) for row in result.frames], result.expected) == (numbers, {"": expected})
        left_out = [f"{5 - len(numbers)} frames left out as not in the split {result.split}"]
        assert [note.partition(":")[0] for note in result.notes] == left_out * (split != "all")
        made.assert_figures(result.metrics, reference.common(map(made.pair, numbers)))
    assert sum(map(int, datasets.get("chairs").official())) == 3915653


@pytest.mark.parametrize(
    ("dataset", "gt", "pred"),
    [
        ("sintel", "flow/alley_1/frame_0001", "alley_1/frame0000"),
        ("sintel", "flow/ambush_2/frame_0020", "ambush_2/frame_0021"),
        ("kitti2015", "flow_occ/000199_10", "000200_10"),
        ("kitti2012", "flow_occ/000193_10", "000194_10"),
        ("chairs", "data/00006_flow", "00000"),
    ],
)
def test_frames_numbered_one_off(tmp_path, dataset, gt, pred):
    for path in (f"gt/{gt}", f"pred/{pred}", f"pred/{gt.partition('/')[2]}"):
        made.flo(tmp_path / f"{path}.flo", made.pair()[0])
    with pytest.raises(errors.PairingError, match=f"numbered one off: there is {pred}"):
        scored(tmp_path, dataset=dataset, partial=True)


def test_a_running_index_from_one(tmp_path):
    made.kitti_tree(tmp_path)
    rename(tmp_path / "pred", lambda _, index: f"net-{index + 1}.png")
    with pytest.raises(errors.PairingError, match="numbered one off"):
        scored(tmp_path, pattern="net-{index}.png", partial=True)


@pytest.mark.parametrize(
    "text",
    [
        "alley_1/frame_0002\nambush_2\n",
        "\ufeff alley_1/frame_0002 \r\n\r\n\tambush_2/\r\n",
        "# validation\rambush_2\ralley_1\\frame0002.flo\rambush_2/frame_0001",
        '"ambush_2",\n"training/clean/alley_1/frame_0002.png",\n,\n',
    ],
)
def test_frame_lists_as_people_save_them(tmp_path, text):
    made.sintel_tree(tmp_path)
    (tmp_path / "pred/clean/alley_1/frame_0001.flo").unlink()
    result = scored(tmp_path, frames=made.put(tmp_path / "my list [é].txt", text.encode()))
    assert result.tallies["clean"].ids == result.tallies["final"].ids == [made.SINTEL_IDS[1], *made.SINTEL_IDS[3:]]
    assert result.notes == []


def test_bad_frame_lists(tmp_path):
    made.kitti_tree(tmp_path)
    assert scored(tmp_path, frames=[2, "000000"]).tallies[""].ids == ["000000_10", "000002_10"]
    for content, message in (
        (b"000000_10\n000007_10", "'000007_10', which the ground truth does not have"),
        (b"\n", "lists nothing"),
        ("0".encode("utf-16"), "not UTF-8"),
    ):
        with pytest.raises(errors.InputError, match=message):
            scored(tmp_path, frames=made.put(tmp_path / "list.txt", content))


@pytest.mark.parametrize(
    ("dataset", "folder", "name", "split", "frames"),
    [
        ("sintel", "training/flow", "{}", None, 1041),
        ("kitti2015", "training/flow_occ", "{}", None, 200),
        ("kitti2012", "training/flow_occ", "{}", None, 194),
        ("middlebury", "other-gt-flow", "{}/flow10", None, 8),
        ("chairs", "data", "{}_flow", "all", 22872),
        ("hd1k", "hd1k_flow_gt/flow_occ", "{}", None, 1047),
    ],
)
def test_whole_trees_are_complete(tmp_path, dataset, folder, name, split, frames):
    data = made.flo_bytes(np.ones((1, 1, 2)))
    for frame in datasets.get(dataset, split).official():
        last = made.put(tmp_path / "gt" / folder / f"{name.format(frame)}.flo", data)
    shutil.copytree(tmp_path / "gt" / folder, tmp_path / "pred", copy_function=os.link)
    result = scored(tmp_path, split=split)
    assert (result.dataset, result.partial, result.metrics["frames"]) == (dataset, False, frames)
    last.unlink()
    assert scored(tmp_path, split=split, dataset=dataset).partial


def test_tables_use_the_leaderboards_names(tmp_path):
    for year, names in (
        (2012, ["Out-Noc", "Out-All", "Avg-Noc", "Avg-All", "Density"]),
        (2015, ["Fl-bg", "Fl-fg", "Fl-all", "Density", "EPE"]),
    ):
        made.kitti_tree(tmp_path / str(year), year)
        assert [line.split()[0] for line in repr(scored(tmp_path / str(year))).splitlines()[3:8]] == names
