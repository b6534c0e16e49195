"""People's own data: descriptions as options, files and classes, in every way to score."""

import json
import os
import pickle
import shlex
import shutil
import unicodedata
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import made
import numpy as np
import pytest
import reference
from hypothesis import given, settings, strategies as st
from made import npy

import flowscore as fs
from flowscore import errors

HARBOUR = """\
name = "harbour"
title = "Harbour & Co"
gt_pattern = "{scene}/flow/{frame}.npy"
valid = "{scene}/valid/{frame}.png"
images = ["{scene}/rgb/{frame}.png", "{scene}/rgb/{frame+1}.png"]
thresholds = [0.5, 2]
averaging = "per-image"

[regions]
water = "{scene}/water/{frame}.npy"
"""
OPTIONS = {
    "gt_pattern": "{scene}/flow/{frame}.npy",
    "valid": "{scene}/valid/{frame}.png",
    "regions": {"water": "{scene}/water/{frame}.npy"},
    "thresholds": [0.5, 2],
    "averaging": "per-image",
}


class Harbour(fs.Dataset):
    name, title = "harbour", "Harbour & Co"
    gt_pattern, valid, regions, thresholds, averaging = OPTIONS.values()


@pytest.fixture
def lab(here):
    """Writes lab/ and pred/, and returns pred, gt, valid and water by id."""
    frames = {}
    for seed, (scene, number) in enumerate((scene, number) for scene in ("dock", "pier_2") for number in range(3)):
        frames[f"{scene}/{number:03d}"] = *made.pair(seed), made.flags(seed, 0.4 + seed / 12), made.flags(seed + 9, 0.3)
        pred, gt, valid, water = frames[f"{scene}/{number:03d}"]
        npy(f"lab/{scene}/flow/{number:03d}.npy", gt)
        npy(f"lab/{scene}/water/{number:03d}.npy", water)
        made.mask(f"lab/{scene}/valid/{number:03d}.png", valid)
        made.flo(f"pred/{scene}/{number:03d}.flo", pred)
        for image in (number, number + 1):
            made.image(f"lab/{scene}/rgb/{image:03d}.png", np.full((made.HEIGHT, made.WIDTH, 3), image, np.uint8))
    return frames


def describe(text=HARBOUR, path="lab/flowscore.toml"):
    return made.put(path, text.encode() if isinstance(text, str) else text)


def expected(frames, regions, thresholds, averaging):
    """`frames` holds pred, gt and valid, and `regions` each region's mask for each of them."""
    figures = reference.common(frames)
    each = [reference.errors(*frame) for frame in frames]
    e, m = (np.concatenate([one[side] for one in each]) for side in (0, 1))
    figures["aee"] = figures["aee_pooled" if averaging == "pooled" else "aee_per_image"]
    figures["fl_all"] = figures["fl_all_per_image" if averaging == "per-image" else "fl_all_pooled"]
    figures |= {f"bad_{limit:g}px": reference.percent(e > np.float32(limit)) for limit in thresholds}
    for name, masks in regions.items():
        inside = np.concatenate([mask[scored] for mask, (_, _, scored) in zip(masks, each, strict=True)])
        figures[f"aee_{name}"] = reference.mean(e[inside])
        figures[f"fl_all_{name}"] = reference.percent(reference.outliers(e, m)[inside])
        figures[f"bad_1px_{name}"] = reference.percent(e[inside] > 1)
    return figures


def right(lab):
    return expected(
        [one[:3] for one in lab.values()], {"water": [one[3] for one in lab.values()]}, [0.5, 2], "per-image"
    )


def test_options_a_file_and_a_class_agree(lab, cli):
    by_options = fs.evaluate("pred", "lab", **OPTIONS)
    assert by_options.metrics == pytest.approx(right(lab), rel=1e-6)
    by_class = fs.evaluate("pred", "lab", dataset=Harbour)
    by_name = fs.evaluate("pred", "lab", dataset=describe(path="h.toml"))
    describe()
    for result in (by_class, by_name, fs.evaluate("pred", "lab")):
        assert (result.metrics, result.tallies, result.dataset) == (by_options.metrics, by_options.tallies, "harbour")
        assert result.signature == by_options.signature.replace("generic", "harbour")
    assert [row["scene"] for row in by_class.scenes] == ["dock", "pier_2"]
    assert (
        "harbour" not in cli("score", "pred", "--gt", "lab", "--dataset", "generic", "--valid", "none", "--partial")[1]
    )


LAYOUTS = [
    ("{scene}/flow/{frame}", "{scene}/NAME/{frame}"),
    ("flow/{scene}/frame_{frame}", "NAME/{scene}/NAME_{frame}"),
    ("{scene}_{frame}_flow", "{scene}_{frame}_NAME"),
    ("{scene}/{frame}_{frame+1}_flow", "masks/NAME/{scene}_{frame+1}"),
    ("{scene}/{scene}-{frame}", "../NAME/{scene}/{frame:06d}"),
    ("{scene}/*/{frame}", "{scene}/NAME/{frame}_*"),
]


def filled(pattern, scene, number, width):
    for field, text in {
        "{scene}": scene,
        "{frame}": f"{number:0{width}d}",
        "{frame+1}": f"{number + 1:0{width}d}",
        "{frame:06d}": f"{number:06d}",
        "*": f"x{number % 2}",
    }.items():
        pattern = pattern.replace(field, text)
    return pattern


@settings(max_examples=60)
@given(data=st.data())
def test_random_descriptions_against_numpy(tmp_path_factory, data):
    root, draw = tmp_path_factory.mktemp("random"), data.draw
    layout, beside = draw(st.sampled_from(LAYOUTS))
    scenes = draw(st.lists(st.sampled_from(["a", "alley_1", "b-2", "7", "été"]), min_size=1, max_size=3, unique=True))
    numbers, width = draw(st.lists(st.integers(0, 11), min_size=1, max_size=3, unique=True)), draw(st.integers(1, 4))
    size, kinds = (
        draw(st.sampled_from([(5, 7), (17, 16), (130, 131)])),
        draw(st.sets(st.sampled_from(["valid", "invalid"]))),
    )
    names, ending = draw(st.sets(st.sampled_from(["sky", "far away", "x.y"]))), draw(st.sampled_from([".png", ".npy"]))
    thresholds = draw(st.lists(st.sampled_from([0, 0.1, 0.5, 1, 2, 3, 12.25]), max_size=3))
    averaging, naming = (
        draw(st.sampled_from(["pooled", "per-image", "mixed"])),
        draw(st.sampled_from([None, "p{frame}/{scene}"])),
    )
    frames, regions = [], {name: [] for name in names}
    for seed, (scene, number) in enumerate((scene, number) for scene in scenes for number in numbers):
        pred, gt = made.pair(seed, *size)
        masks = {name: made.flags(9 * seed + place, 0.6, *size) for place, name in enumerate(sorted(kinds | names))}
        made.flo(root / "gt" / f"{filled(layout, scene, number, width)}.flo", gt)
        made.flo(root / "pred" / f"{filled(naming or '{scene}/{frame}', scene, number, width)}.flo", pred)
        for name, mask in masks.items():
            path = os.path.normpath(root / "gt" / (filled(beside, scene, number, width).replace("NAME", name) + ending))
            (npy if ending == ".npy" else made.mask)(path, mask)
        everywhere = np.ones(size, bool)
        frames.append((pred, gt, masks.get("valid", everywhere) & ~masks.get("invalid", ~everywhere)))
        for name in names:
            regions[name].append(masks[name])
    patterns = {name: beside.replace("NAME", name) + ending for name in kinds | names}
    result = fs.evaluate(
        root / "pred",
        root / "gt",
        gt_pattern=f"{layout}.flo",
        pattern=naming,
        regions={name: patterns[name] for name in names},
        thresholds=thresholds,
        averaging=averaging,
        **{kind: patterns[kind] for kind in kinds},
    )
    figures = expected(frames, regions, thresholds, averaging)
    assert result.metrics == pytest.approx(figures, rel=1e-6)
    counted = [key for key in figures if key.startswith(("bad", "pixels", "fl_all_pooled"))]
    assert {key: result.metrics[key] for key in counted} == pytest.approx(
        {key: figures[key] for key in counted}, rel=1e-14
    )


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_with_the_description_inside(lab, kind):
    describe()
    plain = fs.evaluate("pred", "lab")
    for gt in (shutil.make_archive("top", kind, ".", "lab"), shutil.make_archive("bare", kind, "lab")):
        made.assert_same_bits(fs.evaluate(shutil.make_archive("pred", kind, ".", "pred"), gt), plain)


def test_masks_elsewhere_count_but_their_folder_is_never_named(lab, here, cli):
    plain = fs.evaluate("pred", "lab", **OPTIONS)
    for scene in ("dock", "pier_2"):
        os.renames(f"lab/{scene}/valid", f"private/{scene}")
    shutil.make_archive("secret", "zip", "private")
    for place in ("private", "secret.zip"):
        options = OPTIONS | {"valid": f"{here}/{place}/{{scene}}/{{frame}}.png"}
        result = fs.evaluate("pred", "lab", output=place[:3], **options)
        made.assert_same_bits(result, plain)
        assert str(here) not in Path(place[:3], "pred.generic.json").read_text()
        assert fs.evaluate("pred", "lab", output=place[:3], resume=True, **options).reused
        assert cli("report", place[:3], "-o", "r.html")[0] == 0
        assert place not in (page := Path("r.html").read_text("utf-8"))
        assert "data:image" in page
    with pytest.raises(errors.AccessDeniedError):
        fs.evaluate("pred", "lab", per_frame="private/dock/a.csv", **OPTIONS | {"valid": "../private/{scene}/{frame}"})


def test_resume_sees_a_changed_mask_or_description(lab):
    describe()
    fs.evaluate("pred", "lab", output="lab/results")
    assert fs.evaluate("pred", "lab", output="lab/results", resume=True).reused
    npy("lab/dock/water/001.npy", made.flags(77))
    assert not fs.evaluate("pred", "lab", output="lab/results", resume=True).reused
    describe(HARBOUR.replace("0.5, 2", "4"))
    with pytest.raises(errors.ExistsError, match="other options"):
        fs.evaluate("pred", "lab", output="lab/results", resume=True)
    with pytest.raises(errors.ExistsError, match="one of the inputs"):
        fs.evaluate("pred", "lab", per_frame="lab/flowscore.toml", overwrite=True)


CLASS = """
import flowscore as fs
from flowscore.tallies import error

class Odd(fs.Dataset):
    name, gt_pattern, valid = "odd", "{scene}/flow/{frame}.npy", "none"
    regions = {"water": "{scene}/water/{frame}.npy"}
    headline = usual = ("aee", "aee_land")

    def select(self, ids):
        return [frame for frame in ids if int(frame[-1]) != 1]

    def scene(self, frame):
        return frame[0]

    def own_metrics(self):
        return [error("aee_land", "On land", "out.water.")]
"""


def test_a_class_from_a_file_and_a_result_that_needs_neither(lab, cli):
    Path("odd_rules.py").write_text(CLASS)
    for shard in ("1/2", "2/2"):
        assert cli("score", "pred", "--gt", "lab", "--dataset", "odd_rules.py:Odd", "--shard", shard, "-o", "s")[0] == 0
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        remote = fs.evaluate("pred", "lab", dataset="odd_rules.py:Odd", executor=pool)
    shutil.rmtree("lab")
    os.remove("odd_rules.py")
    assert cli("merge", "s", "-o", "results")[0] == 0
    result = fs.Result.load("results/pred.odd.json")
    made.assert_same_bits(result, remote)
    land = [(pred, gt, ~water) for name, (pred, gt, _, water) in lab.items() if name[-1] != "1"]
    assert result.metrics["aee_land"] == pytest.approx(reference.common(land)["aee_pooled"])
    assert "aee_water" not in result.metrics
    assert [row["scene"] for row in result.scenes] == ["d", "p"]
    assert "On land" in cli("table", "results")[1]
    assert pickle.loads(pickle.dumps(result)) == result


def test_dask_needs_only_the_data(lab):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "n_workers": 1,
    }
    Path("odd_rules.py").write_text(CLASS)
    with distributed.Client(**options) as client:
        for dataset in (describe(path="h.toml"), "odd_rules.py:Odd"):
            made.assert_same_bits(
                *(fs.evaluate("pred", "lab", dataset=dataset, executor=one) for one in (client, None))
            )


def test_tables_comparisons_and_two_datasets_in_one_folder(lab, cli):
    describe()
    shutil.copytree("pred", "other")
    describe(HARBOUR.replace('"harbour"', '"quay"').replace('title = "Harbour & Co"', ""), "quay.toml")
    assert cli("score", "pred", "other", "--gt", "lab", "-o", "r", "--trained-on", "harbour")[0] == 0
    assert cli("score", "pred", "other", "--gt", "lab", "-o", "r", "--dataset", "quay.toml")[0] == 0
    shutil.rmtree("lab")
    Path("q.csv").write_text("method,dataset,split,metric,value\nTheirs,quay,,aee_water,7.5\n")
    table = cli("table", "r", "--quoted", "q.csv", "--format", "latex")[1]
    figure = f"{right(lab)['aee_water']:.3f}"
    assert all(text in table for text in (r"Harbour \& Co", "quay", f"({figure})", "7.5", "0.5px"))
    assert "AEE water" in cli("compare", "r")[1]
    assert cli("report", "r", "-o", "r.html")[0] == 0


def test_what_was_not_made_alike_is_not_compared(lab):
    for frame in lab:
        npy(f"lab/{frame.replace('/', '/mirrored/')}.npy", lab[frame][3][::-1])
    base = fs.evaluate("pred", "lab", name="base", **OPTIONS)
    for change, cause in (
        ({"averaging": "pooled"}, "`averaging`"),
        ({"valid": "none"}, "ground truth differs"),
        ({"gt_scale": 2}, "ground truth differs"),
        ({"regions": {"water": "{scene}/valid/{frame}"}}, "masks behind aee_water"),
    ):
        other = fs.evaluate("pred", "lab", **OPTIONS | change)
        assert other.signature != base.signature
        with pytest.raises(errors.MismatchError, match=cause):
            fs.compare(base, other)
    halves = [
        fs.evaluate("pred", "lab", **OPTIONS | {"valid": "none", "regions": {"w": f"{{scene}}/{one}/{{frame}}"}})
        for one in ("water", "mirrored")
    ]
    assert halves[0].tallies[""]["in.w.pixels"] == halves[1].tallies[""]["in.w.pixels"]
    assert halves[0].signature != halves[1].signature
    more = fs.evaluate(
        "pred", "lab", **OPTIONS | {"regions": {"land": "{scene}/mirrored/{frame}", **OPTIONS["regions"]}}
    )
    assert "§" not in fs.table([base, more])


def test_the_accumulator_and_a_model(lab):
    path = describe()
    whole, accumulator = fs.evaluate("pred", "lab"), fs.Accumulator(path)
    for frame, (pred, gt, valid, water) in lab.items():
        accumulator.update(
            pred, gt, valid, ids=f"/data/lab/{frame.replace('/', '/flow/')}.npy", regions={"water": water}
        )
    made.assert_same_bits(pickle.loads(pickle.dumps(accumulator)).result(), whole)
    with pytest.raises(errors.InputError, match="pass them as valid"):
        accumulator.update(pred, gt, regions={"water": water})
    answers, seen = iter(lab.values()), []

    def estimator(first, second):
        seen.append((first.max(), second.max()))
        return next(answers)[0]

    made.assert_same_bits(fs.evaluate_model(estimator, "lab", save="saved"), whole)
    assert seen == 2 * [(0, 1), (1, 2), (2, 3)]
    made.assert_same_bits(fs.evaluate("saved", "lab"), whole)


def test_other_units_and_zero_for_unknown(here):
    pred, gt = made.pair()
    gt[:5] = 0
    npy("gt/0.npy", stored := gt / np.float32([16, -8]))
    made.flo("pred/0.flo", pred)
    options = {"gt_scale": "16,-8", "gt_unknown": "zero"}
    result = fs.evaluate("pred", "gt", **options)
    made.assert_figures(result.metrics, reference.common([(pred, gt, gt.any(axis=-1))]))
    assert "|gt_scale:16,-8|gt_unknown:zero|" in result.signature
    accumulator = fs.Accumulator(**options)
    accumulator.update(pred, stored.transpose(2, 0, 1), ids="0")
    made.assert_same_bits(accumulator.result(), result)
    with pytest.raises(errors.OptionError, match="gt_scale=1 if"):
        fs.Accumulator(describe("gt_scale = [16, -8]", "a.toml"))


def test_regions_and_thresholds_add_to_a_benchmark(here):
    frames = made.sintel_tree(here)
    plain = fs.evaluate("pred", "gt", name="plain")
    for gt, pattern in (
        ("gt", "training/invalid/{scene}/frame_{frame}.png"),
        ("gt/training/flow", "invalid/{scene}/frame_{frame}"),
    ):
        result = fs.evaluate("pred", gt, regions=[f"odd={pattern}"], thresholds=0.25)
        assert plain.metrics.items() < result.metrics.items()
        figures = expected(
            [one[1:3] for one in frames.values()], {"odd": [one[4] for one in frames.values()]}, [0.25], "pooled"
        )
        made.assert_figures(result.metrics, {f"final/{key}": value for key, value in figures.items()})
    assert "§" not in fs.table([plain, result], metrics="aee,aee_matched")
    describe("thresholds = 0.25", "gt/flowscore.toml")
    assert fs.evaluate("pred", "gt").metrics["final/bad_0.25px"] == result.metrics["final/bad_0.25px"]


def test_options_override_the_file(lab):
    describe(HARBOUR.replace("valid = ", "invalid = "))
    result = fs.evaluate(
        "pred", "lab", valid="none", thresholds=7, averaging="pooled", regions={"sky": "{scene}/valid/{frame}"}
    )
    masks = {name: [one[place] for one in lab.values()] for name, place in (("water", 3), ("sky", 2))}
    assert result.metrics == pytest.approx(expected([one[:2] for one in lab.values()], masks, [7], "pooled"), rel=1e-6)


def test_scenes_several_folders_deep_and_one_mask_for_all(here):
    made.tree("gt", names=("town1/rain/flow/0", "town1/sun/flow/0", "town2/sun/flow/0"))
    made.tree("pred", 1, ("town1/rain/0", "town1/sun/0", "town2/sun/0"))
    made.mask("gt/roi.png", roi := made.flags(0))
    result = fs.evaluate("pred", "gt", gt_pattern="{scene}/flow/{frame}.flo", valid="roi.png", output="results")
    assert (result.metrics["aee"], result.metrics["pixels"], len(result.scenes)) == (1, 3 * roi.sum(), 3)
    single = fs.evaluate("pred/town1/sun/0.flo", "gt/town1/sun/flow/0.flo", invalid="gt/roi.png")
    assert single.metrics["pixels"] == (~roi).sum()


def test_predictions_by_id_by_path_and_by_another_padding(lab):
    whole = fs.evaluate("pred", "lab", **OPTIONS)
    for frame, (pred, *_) in lab.items():
        scene, number = frame.split("/")
        made.flo(f"by_path/run/{scene}/flow/{number}.flo", pred)
        made.flo(f"second/{scene}_to_{int(number) + 1}.flo", pred)
    for folder, pattern in (("by_path", None), ("second", "{scene}_to_{frame+1}")):
        assert fs.evaluate(folder, "lab", pattern=pattern, **OPTIONS).tallies == whole.tallies
    with pytest.raises(errors.PairingError, match="numbered one off"):
        fs.evaluate("second", "lab", pattern="{scene}_to_{frame}", partial=True, **OPTIONS)


@pytest.mark.parametrize(
    ("gt", "mask", "advice"),
    [
        (
            "{s}/flow/{n}",
            "gt/{s}/valid/{n}.png",
            "--gt-pattern '{scene}/flow/{frame}.flo' --valid '{scene}/valid/{frame}.png'",
        ),
        ("{s}/{n}", "gt/{s}/{n}_validMask.npy", "pass --valid '{scene}/{frame}_validMask.npy'"),
        ("{s}/{n}", "gt/invalid/{s}_{n}.png", "pass --invalid 'invalid/{scene}_{frame}.png'"),
        ("{s}/{n}", "valid/{s}/{n}.png", "pass --valid '../valid/{scene}/{frame}.png'"),
        ("{s}/{n}", "gt/{s}/valid.png", "pass --valid '{scene}/valid.png'"),
        ("valid/{s}/{n}", "gt/valid/{s}/{n}_rgb.png", None),
    ],
)
def test_masks_of_valid_pixels_are_not_passed_over(here, cli, gt, mask, advice):
    places = [{"s": scene, "n": number} for scene in ("dock", "pier") for number in ("01", "02")]
    for root, error in (("gt", 0), ("pred", 1)):
        made.tree(root, error, [gt.format(**place) for place in places])
    for place in places:
        (npy if mask.endswith("npy") else made.mask)(mask.format(**place), np.arange(600).reshape(20, 30) < 300)
    status, _, error = cli("score", "pred", "--gt", "gt")
    assert status == bool(advice)
    if advice:
        assert advice in error
        options = shlex.split(advice.removeprefix("pass "))
        for arguments, pixels in ((options, 1200), (["--valid", "none"], 2400)):
            assert (
                json.loads(cli("score", "pred", "--gt", "gt", "--json", *arguments)[1])[0]["metrics"]["pixels"]
                == pixels
            )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("/", "\\\\"),
        lambda text: text.replace("/", "\\").replace('"', "'"),
        lambda text: text.replace('"{', '"./{').replace("[0.5, 2]", '"0.5, 2"'),
    ],
    ids=["bom", "crlf", "doubled backslashes", "single quotes", "loose"],
)
def test_a_description_as_people_save_it(lab, saved):
    describe(saved(HARBOUR))
    assert fs.evaluate("pred", "lab").metrics == pytest.approx(right(lab), rel=1e-6)


@pytest.mark.parametrize("on_disk", ["NFC", "NFD"])
def test_accents_in_either_form(lab, on_disk):
    for scene in ("dock", "pier_2"):
        for old, new in (("flow", "vérité"), ("water", "marée")):
            os.rename(f"lab/{scene}/{old}", f"lab/{scene}/{unicodedata.normalize(on_disk, new)}")
    describe(
        HARBOUR.replace("/flow/", "/vérité/")
        .replace("/water/", "/marée/")
        .replace("harbour", unicodedata.normalize(on_disk, "côte"))
    )
    result = fs.evaluate("pred", "lab", output="r")
    assert result.metrics == pytest.approx(right(lab), rel=1e-6)
    assert fs.Result.load("r/pred.côte.json") == result


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("thresholds", "treshold", "line 6: a description has no key 'treshold'; did you mean thresholds?"),
        ("[regions]", "[region]", "line 9: a description has no key 'region'; did you mean regions?"),
        ("gt_pattern", "gt-pattern", "line 3: a description has no key 'gt-pattern'; did you mean gt_pattern?"),
        ("per-image", "per image", "line 7: averaging must be one of"),
        ("[0.5, 2]", "[-1]", "line 6: thresholds"),
        ("[0.5, 2]", "true", "line 6: thresholds cannot be true or false"),
        ("water =", "invalid =", "line 10: invalid stands under [regions]"),
        ("water =", "pooled =", "line 10: a region cannot be named 'pooled'"),
        ("/valid/{frame}", "/valid/{frame", "line 4: the pattern"),
        ("/flow/", "\\flow\\", "line 3: Unescaped '\\' in a string"),
        ("/valid/{frame}", "\\tv{frame}", "line 4: valid holds a control character; in double quotes a backslash"),
        ('"harbour"', "\u201charbour\u201d", "straight quotes"),
        ('"harbour"', "harbour", "line 1: Invalid value"),
        ('"harbour"', '"Sintel"', "line 1: the name Sintel is that of a built-in dataset"),
        ('"harbour"', '"../x"', "line 1: a dataset's name takes"),
        ('name = "harbour"\ntitle = "Harbour & Co"', 'dataset = "rules.py:Class"', "line 1: dataset must be one of"),
        ("/valid/{frame}", "/valid/{fram}", "--valid has no field {fram}; use {scene}, {frame}"),
        ("/water/", "/waters/", "the region water needs masks that are missing: dock/waters/000.npy"),
        ("/flow/", "/flows/", "no file here is named like {scene}/flows/{frame}.npy; there are dock/"),
    ],
)
def test_a_typo_is_named(lab, cli, old, new, message):
    describe(HARBOUR.replace(old, new))
    status, out, error = cli("score", "pred", "--gt", "lab")
    assert (bool(status), out, error.count("\n")) == (True, "", 1)
    assert message in error


def test_descriptions_that_cannot_be_read_or_would_be_missed(lab):
    for data, message in ((HARBOUR.encode("utf-16"), "not UTF-8"), (b"#" * 2**21, "over the limit")):
        describe(data)
        with pytest.raises(fs.FlowscoreError, match=message):
            fs.evaluate("pred", "lab")
    with pytest.raises(errors.DatasetError, match=r"further down, lab/flowscore\.toml"):
        fs.evaluate("pred", ".")
    with pytest.raises(FileNotFoundError, match=r"harbor\.toml"):
        fs.evaluate("pred", "lab", dataset="harbor.toml")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.ones((20, 31)), "the mask is 31x20"),
        (np.full((20, 30), 0.5), "not weights"),
        (np.ones((20, 30, 2)), "shape"),
    ],
)
def test_a_bad_mask_is_named(lab, mask, message):
    npy("lab/dock/water/001.npy", mask)
    with pytest.raises(errors.InputError, match=f"dock/water/001.npy: .*{message}"):
        fs.evaluate("pred", "lab", **OPTIONS)


def test_info_prints_a_description_that_works(lab, cli):
    draft = fs.info("lab")["description"]
    assert draft in cli("info", "lab")[1]
    assert 'images = ["{scene}/rgb/{frame}.png", "{scene}/rgb/{frame+1}.png"]' in draft
    describe(draft.replace("# regions", "regions"))
    result = fs.evaluate("pred", "lab", thresholds=[0.5, 2], averaging="per-image")
    assert result.metrics == pytest.approx(right(lab), rel=1e-6)
    assert (result.dataset, fs.info("lab")["dataset"]) == ("lab", "lab")


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_thresholds_of_arrays(real):
    pred, gt = (np.stack(side).astype(real) for side in zip(made.pair(0), made.pair(1), strict=True))
    pred[0, 0, :3], gt[0, 0, :3] = [[0.1, 0], [2, 0], [np.nan, 0]], 0
    valid = np.stack([made.flags(0), made.flags(1)])
    for hole in (False, True):
        valid[0, 0, :3] = True, True, hole
        score, e = fs.score(pred, gt, valid, thresholds=[2, 0.1, 1]), reference.errors(pred, gt, valid)[0]
        assert score.bad == {limit: reference.percent(~(e <= real(limit))) for limit in (0.1, 1, 2)}
        assert str(tuple(score)) == str(tuple(fs.score(pred, gt, valid)))
    assert pickle.loads(pickle.dumps(score)).bad == score.bad
