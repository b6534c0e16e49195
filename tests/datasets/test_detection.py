"""A tree is taken for a benchmark only on evidence, and a benchmark's figure covers its own frames."""

import os
import shutil
import tarfile

import made
import numpy as np
import pytest

import flowscore as fs
from flowscore import errors

pytestmark = pytest.mark.usefixtures("here")
MIDDLEBURY = fs.datasets.get("middlebury").official()


def chairs_like(numbers, size=(20, 30), images=False):
    """The error of each frame is its number."""
    for number in numbers:
        made.flo(f"gt/{number:05d}_flow.flo", np.zeros((*size, 2)))
        made.flo(f"pred/{number:05d}_flow.flo", made.off(np.zeros((*size, 2)), number))
        if images:
            made.put(f"gt/{number:05d}_img1.ppm", b"")


def figures(pred="pred", gt="gt", **options):
    result = fs.evaluate(pred, gt, **options)
    return result.dataset, result.metrics["frames"], result.metrics["aee"]


@pytest.mark.parametrize("images", [False, True])
def test_own_files_named_like_chairs_are_all_scored(images):
    chairs_like(range(1, 101), images=images)
    assert figures() == ("generic", 100, 50.5)


def test_one_such_file_in_a_generic_tree():
    chairs_like([6])
    made.tree("gt"), made.tree("pred", 1)
    assert figures() == ("generic", 5, 2)


def test_the_size_of_chairs_alone_gets_a_question():
    chairs_like([5, 6, 7], (384, 512))
    with pytest.raises(errors.DatasetError, match=r"`dataset='chairs'` .* `dataset='generic'`"):
        figures()
    assert (figures(dataset="generic"), figures(split="train")) == (("generic", 3, 6), ("chairs", 2, 6))


def test_a_part_of_chairs_is_detected_by_its_size_and_images():
    chairs_like([5, 6, 8], (384, 512), images=True)
    assert figures() == figures(gt=shutil.make_archive("gt", "zip", "gt")) == ("chairs", 1, 6)
    assert fs.evaluate("pred", "gt").notes[0].startswith("2 frames left out as not in the split val: 00005, 00008")


@pytest.mark.parametrize("dataset", ["kitti2012", "kitti2015"])
def test_flow_noc_is_not_scored_as_all_pixels(here, dataset):
    made.kitti_tree(here)
    paths = "pred/000001_10.png", "gt/training/flow_noc/000001_10.png"
    with pytest.raises(errors.DatasetError, match="flow_noc lacks the occluded pixels"):
        fs.evaluate(*paths, dataset=dataset)
    beside = fs.evaluate(paths[0], paths[1].replace("_noc/", "_occ/"), dataset=dataset)
    assert beside.metrics["aee_noc"] == fs.evaluate(*paths).metrics["aee"]


def middlebury(folder, others=()):
    """The frames differ in size, so that the mean of their errors, 3.5, is not the pooled error."""
    for error, name in enumerate((*MIDDLEBURY, *others)):
        made.flo(f"{folder}/{name}/flow10.flo", np.zeros((5 + error, 9, 2)))
        made.flo(f"pred/{name}/flow10.flo", made.off(np.zeros((5 + error, 9, 2)), error))


@pytest.mark.parametrize("dataset", [None, "middlebury"])
@pytest.mark.parametrize("folder", ["gt/other-gt-flow", "gt", "gt/deeper/truth"])
@pytest.mark.parametrize("others", [(), ("Mine", "Yours")])
def test_middlebury_is_its_eight_sequences_in_any_folder(dataset, folder, others):
    middlebury(folder, others)
    result = fs.evaluate("pred", "gt", dataset=dataset)
    assert (result.dataset, result.partial, result.metrics["aee"]) == ("middlebury", False, 3.5)
    assert [note.partition(";")[0] for note in result.notes] == [
        "2 frames left out as not in Middlebury: Mine, Yours"
    ] * bool(others)


def test_a_renamed_middlebury_in_an_archive_or_among_other_flow():
    middlebury("gt")
    assert figures(gt=shutil.make_archive("gt", "zip", "gt")) == ("middlebury", 8, 3.5)
    made.tree("gt"), made.tree("pred")
    assert figures()[:2] == ("generic", 12)


@pytest.mark.parametrize(
    ("dataset", "folder", "own", "others"),
    [
        ("sintel", "flow", "market_2/frame_0001", ["hall/frame_0001", "yard/frame_0001"]),
        ("kitti2015", "flow_occ", "000199_10", ["000200_10"]),
        ("hd1k", "flow_occ", "000000_0010", ["000000_0009"]),
    ],
)
def test_a_benchmarks_layout_with_other_frames_gets_a_question(dataset, folder, own, others):
    made.tree(f"gt/{folder}", names=[own, *others])
    made.tree(f"pred/{folder}", 9, [own, *others])
    made.tree(f"pred/{folder}", 1, [own])
    with pytest.raises(errors.DatasetError, match=f"`dataset='{dataset}'` .* `dataset='generic'`"):
        figures()
    assert figures(dataset=dataset) == (dataset, 1, 1)
    assert figures(dataset="generic")[1] == 1 + len(others)


def test_kittis_files_in_a_renamed_folder_get_a_question():
    for side in ("gt", "pred"):
        made.kitti(f"{side}/000000_10.png", np.ones((375, 1242, 2)))
    with pytest.raises(errors.DatasetError, match="`dataset='kitti2012'` or `dataset='kitti2015'`"):
        figures()
    assert figures(dataset="kitti2015") == ("kitti2015", 1, 0)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("frame", "scene"), [("a/0001", "b"), ("a/0001", "seq.2"), ("flow/alley_1/frame_0001", "flow/alley_2")]
)
def test_a_scene_that_is_a_dangling_link(frame, scene, packed):
    made.tree("gt", names=[frame]), made.tree("pred", 1, [frame])
    os.symlink("/unmounted/notes.txt", "gt/notes.txt")
    if frame.startswith("flow"):
        os.symlink("/unmounted/clean", "gt/clean")
    assert figures()[1:] == (1, 1)
    os.symlink("/unmounted/scene", f"gt/{scene}")
    with tarfile.open("gt.tar", "w") as archive:
        archive.add("gt")
    with pytest.raises(errors.NotFoundError, match=f"gt/{scene}: this link leads nowhere"):
        figures(gt="gt.tar" if packed else "gt")
