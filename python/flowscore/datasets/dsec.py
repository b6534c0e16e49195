"""DSEC-Flow (Gehrig, Millhäusler, Gehrig and Scaramuzza, 3DV 2021). The rule is ours, since its server's is hidden."""

from collections.abc import Collection

from flowscore.datasets.base import Benchmark, Clues, Submission, Verdict
from flowscore.tallies import Metric, bad

TRAINING = {"thun_00_a"} | {
    f"zurich_city_{number:02d}_{letter}"
    for number, letters in {
        1: "a",
        2: "acde",
        3: "a",
        5: "ab",
        6: "a",
        7: "a",
        8: "a",
        9: "a",
        10: "ab",
        11: "abc",
    }.items()
    for letter in letters
}
# As papers report it. It only says how much is missing when a sequence is.
PAIRS = 8170
# The first and the last number of each stretch of test files, which go in steps of ten.
TEST = {
    "interlaken_00_b": [(820, 1380)],
    "interlaken_01_a": [(20, 440), (500, 770), (1420, 1650), (1750, 1870)],
    "thun_01_a": [(20, 190)],
    "thun_01_b": [(140, 820), (1020, 1070)],
    "zurich_city_12_a": [(20, 760)],
    "zurich_city_14_c": [(1080, 1180)],
    "zurich_city_15_a": [(20, 270), (540, 790), (960, 1100), (1190, 1230)],
}


class Dsec(Benchmark):
    name, title = "dsec", "DSEC"
    gt_pattern = "{scene}/flow/forward/{frame:06d}"
    id_pattern = "{scene}/{frame:06d}"
    predictions = gt_pattern, id_pattern
    layout = "thun_00_a/flow/forward/000002.png"
    encoding, aee_label = "dsec", "EPE"
    scenes_in_root = compares_ranges = True
    headline = usual = ("aee", "bad_1px", "bad_2px", "bad_3px", "aae")

    def recognises(self, clues: Clues) -> Verdict:
        return self.by_share(clues.ids)

    def owns(self, frame: str) -> bool:
        return self.scene(frame) in TRAINING

    def expected(self, ids: Collection[str]) -> int:
        return len(ids) if TRAINING.issubset(map(self.scene, ids)) else max(PAIRS, len(ids) + 1)

    def submission(self) -> Submission:
        ids = [
            f"{scene}/{frame:06d}"
            for scene, stretches in TEST.items()
            for first, last in stretches
            for frame in range(first, last + 1, 10)
        ]
        return Submission(ids, "{id}.png", lambda _: [(640, 480)], by_order=True, exact=True)

    def own_metrics(self) -> list[Metric]:
        return [*(bad(limit)._replace(label=f"{limit}PE") for limit in (1, 2, 3)), Metric("aae", "AE", "deg", "angle")]
