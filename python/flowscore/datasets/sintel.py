"""MPI-Sintel (Butler, Wulff, Stanley and Black, ECCV 2012)."""

from collections.abc import Mapping

from flowscore.datasets.base import Benchmark, Clues, Submission, Verdict
from flowscore.tallies import Metric, error

# The images in each scene. Flow k leads from image k to image k + 1.
TRAINING = {"ambush_2": 21, "ambush_4": 33, "ambush_6": 20, "market_6": 40} | dict.fromkeys(
    (
        "alley_1", "alley_2", "ambush_5", "ambush_7", "bamboo_1", "bamboo_2", "bandage_1", "bandage_2", "cave_2",
        "cave_4", "market_2", "market_5", "mountain_1", "shaman_2", "shaman_3", "sleeping_1", "sleeping_2",
        "temple_2", "temple_3",
    ),
    50,
)  # fmt: skip
TEST = {"ambush_1": 23, "ambush_3": 41} | dict.fromkeys(
    (
        "bamboo_3", "cave_3", "market_1", "market_4", "mountain_2", "PERTURBED_market_3", "PERTURBED_shaman_1",
        "temple_1", "tiger", "wall",
    ),
    50,
)  # fmt: skip


def _ids(scenes: Mapping[str, int]) -> list[str]:
    return sorted(f"{scene}/frame_{flow:04d}" for scene, images in scenes.items() for flow in range(1, images))


_TRAINING_IDS = _ids(TRAINING)


class Sintel(Benchmark):
    name, title = "sintel", "Sintel"
    gt_pattern = "flow/{scene}/frame_{frame:04d}"
    images = "{images}/{scene}/frame_{frame:04d}", "{images}/{scene}/frame_{frame+1:04d}"
    regions = {"occluded": "occlusions/{scene}/frame_{frame:04d}"}
    invalid_on_request = "invalid/{scene}/frame_{frame:04d}"
    id_pattern = "{scene}/frame_{frame:04d}"
    predictions = "{scene}/frame_{frame:d}", "{scene}/frame{frame:d}"
    layout = "training/flow/alley_1/frame_0001.flo"
    passes = image_folders = ("clean", "final")
    extra = ("speeds",)
    held_out = {
        "val-irr": [
            *("ambush_6", "market_6"),
            *(f"{scene}/frame_{flow:04d}" for scene in ("bamboo_2", "cave_4", "temple_2") for flow in range(25, 50)),
        ],
        "val-arflow": (
            "alley_2", "ambush_2", "ambush_5", "bamboo_1", "bandage_1", "cave_4", "market_6", "mountain_1", "shaman_3",
            "sleeping_1", "temple_2",
        ),
        "val-ptlflow": ("ambush_2", "bamboo_2", "cave_2", "market_2", "shaman_2", "temple_2"),
    }  # fmt: skip
    aee_label = "EPE all"
    headline = ("aee", "aee_matched", "aee_unmatched", "aee_s0_10", "aee_s10_40", "aee_s40_plus")

    def recognises(self, clues: Clues) -> Verdict:
        return "no" if clues.renamed else self.by_share(clues.ids)

    def every_frame(self) -> list[str]:
        return _TRAINING_IDS

    def misnumbered(self, frame: str) -> str | None:
        scene, _, flow = frame.partition("/frame_")
        images = TRAINING.get(scene) or TEST.get(scene)
        return f"{scene} has the frames 1 to {images - 1}" if images and int(flow) in (0, images) else None

    def submission(self) -> Submission:
        bundler = ("bundler", "{folder}/clean", "{folder}/final", "{folder}.lzma")
        return Submission(
            _ids(TEST), "{part}/{id}.flo", lambda _: [(1024, 436)], self.passes, (), bundler, by_order=True
        )

    def own_metrics(self) -> list[Metric]:
        return [
            error("aee_matched", "EPE matched", "out.occluded."),
            error("aee_unmatched", "EPE unmatched", "in.occluded."),
        ]
