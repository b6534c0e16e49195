"""A pairing is taken only on evidence: of the frame, of the scene, and of the pass."""

import os
import shutil

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors

pytestmark = pytest.mark.usefixtures("here")
either_way = pytest.mark.parametrize("packed", [False, True], ids=["folder", "stream"])
THINGS = "TEST/A/0000/into_future/left/OpticalFlowIntoFuture_{:04d}_L"


def aee(pred="pred", gt="gt", packed=False, **options):
    return fs.evaluate(shutil.make_archive(pred, "gztar", pred) if packed else pred, gt, **options).metrics["aee"]


@pytest.mark.parametrize("options", [{}, {"scale": 2}])
def test_ground_truth_is_never_a_prediction(options):
    made.tree("work/truth"), made.tree("work/method", 1, ["a/0001_est"])
    os.symlink("work/truth", "linked")
    archives = [shutil.make_archive("work", kind, "work") for kind in ("zip", "gztar")]
    pairs = [("work", "work/truth"), ("work/truth", "work/truth"), ("linked", "work/truth")]
    for pred, gt in (
        *pairs,
        *((archive, f"{archive}/truth") for archive in archives),
        ("work/truth/a", "work/truth/a/0002.flo"),
    ):
        with pytest.raises(errors.PairingError, match="this is the ground truth itself"):
            aee(pred, gt, **options)


def test_one_link_to_the_ground_truth_is_found_but_copies_are_predictions():
    made.tree("gt"), made.tree("pred", 1)
    os.remove("pred/a/0002.flo")
    os.symlink(os.path.abspath("gt/a/0002.flo"), "pred/a/0002.flo")
    with pytest.raises(errors.PairingError, match=r"pred/a/0002\.flo: this is the ground truth"):
        aee()
    assert aee(shutil.copytree("gt", "copy", copy_function=os.link)) == aee("gt/a/0001.flo", "gt/a/0001.flo") == 0


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(
    ("folder", "name", "numbers"),
    [
        ("", "s/{:04d}".format, range(1, 6)),
        ("", "{}".format, range(8, 12)),
        ("", lambda number: f"{number:06d}_{number + 1:06d}_flow", range(1, 6)),
        ("", lambda number: f"{10 * number}/flow2", range(1, 6)),
        ("optical_flow", THINGS.format, range(6, 15)),
        ("hd1k_flow_gt/flow_occ", "000002_{:04d}".format, range(10, 18)),
    ],
)
def test_numbered_one_off_on_any_dataset(folder, name, numbers, shift, partial):
    made.tree(f"gt/{folder}", names=map(name, [*numbers, *[numbers.stop] * bool(folder)]))
    made.tree("pred/wrapper", names=[name(number + shift) for number in numbers])
    with pytest.raises(errors.PairingError, match=r"numbered one off.*`frames`"):
        aee(partial=partial)
    assert fs.evaluate("pred", "gt", frames=list(map(name, numbers[1:-1]))).metrics["frames"] == len(numbers) - 2


def test_spare_and_missing_frames_alone_are_no_shift():
    made.tree("gt", names=["1", "2", "3"]), made.tree("pred", 1, ["1", "2", "3", "4", "0"])
    assert aee() == 1
    os.remove("pred/2.flo")
    assert aee(partial=True) == 1


SCENES = {"east": 2, "west": 4}


def indexed(names, folder="gt", frame="{}/truth_{:04d}"):
    """Writes the ground truth, and for each frame in order the prediction of that name, if it has one."""
    made.tree(folder, names=[frame.format(scene, number + 1) for scene in SCENES for number in range(SCENES[scene])])
    for seed, name in enumerate(names.split()):
        if name != "-":
            made.flo(f"pred/{name}.flo", made.off(made.pair(seed)[1], 1))


@either_way
@pytest.mark.parametrize(
    "names",
    [
        "east/e0 east/e1 west/e0 west/e1 west/e2 west/e3",
        "- - west/e0 west/e1",
        "east/e0 east/e1 west/e2 west/e3 west/e4 west/e5",
        "- - - - west/e4",
    ],
)
def test_an_index_counts_within_its_scene_or_runs_through_all(names, packed):
    indexed(names)
    assert aee(packed=packed, pattern="{scene}/e{index}", partial=True) == 1


@pytest.mark.parametrize(
    ("names", "message"),
    [("- - west/e2 west/e3", "within each scene or through all"), ("east/e1 east/e2", "runs from 0 to 1 in east")],
)
def test_an_index_that_is_ambiguous_or_fits_neither_way(names, message):
    indexed(names)
    with pytest.raises(errors.PairingError, match=message):
        aee(pattern="{scene}/e{index}", partial=True)


def test_an_index_within_nested_scenes_and_those_of_benchmarks():
    indexed("- - out/day/west/e0 out/day/west/e1", frame="day/{}/{}")
    assert aee(pattern="{scene}/e{index}", partial=True) == 1
    made.tree("sintel/flow", names=["alley_1/frame_0001", "cave_2/frame_0001"])
    made.tree("run", 1, ["alley_1/e0", "cave_2/e0"])
    assert aee("run", "sintel", pattern="{scene}/e{index}") == 1


def test_a_frames_own_number_goes_before_an_index():
    made.tree("gt", names=["a", "b"]), made.tree("pred", 1, ["1_a", "0_b"])
    assert aee(pattern="{index}_{frame}") == 1


def test_the_second_image_of_a_kitti_pair_names_that_pair(here):
    made.kitti_tree(here, frames=12)
    assert fs.evaluate("pred", "gt", frames=["000000_11"]).tallies[""].ids == ["000000_10"]


def sintel(*folders):
    made.tree("gt/flow", names=["alley_1/frame_0001"])
    for error, folder in enumerate(folders, 1):
        made.tree(folder, error, ["alley_1/frame_0001"])


@either_way
@pytest.mark.parametrize("folder", ["{}", "{}/flows", "sintel-{}/flows", "Sintel_{}", "final/{}/raft/out"])
def test_a_pass_anywhere_in_the_run(folder, packed):
    sintel(*(f"pred/{folder.format(part)}" for part in ("clean", "final")))
    pred = shutil.make_archive("pred", "gztar", "pred") if packed else "pred"
    metrics = fs.evaluate(pred, "gt").metrics
    assert (metrics["clean/aee"], metrics["final/aee"]) == (1, 2)
    assert list(fs.evaluate(f"{pred}/{folder.format('clean')}", "gt").tallies) == ["" if "raft" in folder else "clean"]


@pytest.mark.parametrize(
    ("folder", "pred"), [("dis_clean",) * 2, ("model_final/flows",) * 2, ("run/raft-final", "run")]
)
def test_a_name_that_may_be_a_checkpoints_gets_a_question(folder, pred):
    sintel(folder)
    with pytest.raises(errors.PairingError, match=r"a pass or a checkpoint.*`sintel_pass="):
        aee(pred)
    assert fs.evaluate(pred, "gt", sintel_pass="clean").metrics["clean/aee"] == 1


def test_names_that_say_nothing_of_the_pass():
    sintel("final_project/run", "finalist", "model_final/clean")
    assert (aee("final_project/run"), aee("finalist")) == (1, 2)
    results = fs.evaluate_many(["finalist", "model_final"], "gt")
    table = fs.table(results, format="markdown")
    assert "| Sintel (pass not stated) train AEE | Sintel clean train AEE |" in table
    with pytest.raises(errors.MismatchError, match="pass not stated"):
        fs.compare(*results)


def test_a_pass_that_contradicts_the_folder():
    sintel("final")
    with pytest.raises(errors.PairingError, match="`sintel_pass` is clean, but the folder final says"):
        aee("final", sintel_pass="clean")


def test_the_images_of_things_are_in_the_signature(cli):
    made.tree("gt/optical_flow", names=[THINGS.format(6)])
    results = []
    for level, part in enumerate(("clean", "final")):
        for number in (6, 7):
            made.image(f"gt/frames_{part}pass/TEST/A/0000/left/{number:04d}.png", np.full((20, 30, 3), level, "u1"))
        results.append(
            fs.evaluate_model(lambda a, _: a[..., :2], "gt", images=f"frames_{part}pass", name=part, save="saved")
        )
        assert f"|images:frames_{part}pass|" in results[-1].signature
        made.assert_same_bits(fs.evaluate("saved", "gt", images=part), results[-1])
    with pytest.raises(errors.MismatchError, match="FlyingThings3D final"):
        fs.compare(*results)
    assert "*" not in fs.table(results)
    with pytest.raises(errors.PairingError, match="pick one with `images`"):
        aee("saved")
    for reused in (False, True):
        named = fs.evaluate("saved/frames_finalpass", "gt", output="out", resume=True)
        assert (named.signature, named.reused) == (results[1].signature, reused)


@pytest.mark.parametrize(
    "command",
    [
        "score pred --gt gt --gt other",
        "score pred --gt gt other",
        "score pred --gt=gt other",
        "score pred --gt gt --scale 2 --scale 3",
        "score pred --gt gt -o a --output b",
        "score pred --gt gt --transform swap --transform flip",
        "show a.flo b.flo --gt x.flo y.flo",
        "table a --quoted a.csv --quoted b.csv",
    ],
)
def test_a_second_value_is_a_usage_error(cli, command):
    status, _, err = cli(*command.split())
    assert (status, " takes one " in err) == (2, True)


def test_options_may_stand_anywhere(cli):
    made.tree("gt"), made.tree("a", 1), made.tree("b", 2)
    for command in ("--gt gt a b", "a --json b --gt gt", "a b --gt gt --name x --name y"):
        assert cli("score", *command.split())[0] == 0
