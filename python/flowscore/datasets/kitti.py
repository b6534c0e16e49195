"""KITTI 2012 (Geiger, Lenz and Urtasun, CVPR 2012) and KITTI 2015 (Menze and Geiger, CVPR 2015)."""

import re
from collections.abc import Collection
from typing import ClassVar

from flowscore.datasets.base import Benchmark, Clues, Submission, Verdict
from flowscore.tallies import Metric, error, rate

# One size for each day of recording. Which of them each test split has is not published, so all pass.
_SIZES = ((1242, 375), (1241, 376), (1238, 374), (1226, 370), (1224, 370))


def _ids(frames: int) -> list[str]:
    return [f"{frame:06d}_10" for frame in range(frames)]


def _held_out(frames: str) -> dict[str, list[str]]:
    """IRR and ptlflow have the same list."""
    return {split: [f"{int(frame):06d}_10" for frame in frames.split()] for split in ("val-irr", "val-ptlflow")}


def _years(ids: Collection[str], beside: Collection[str]) -> set[int]:
    """The years that a tree may be from. Both use the same names for the flow."""
    only_2012 = not {"image_0", "image_1", "colored_0", "colored_1", "disp_occ", "disp_noc"}.isdisjoint(beside)
    only_2015 = not {"obj_map", "disp_occ_0", "disp_noc_0", "viz_flow_occ"}.isdisjoint(beside) or max(ids) > "000193_10"
    if not only_2012 and not only_2015:
        # The 2012 multi-view download has image_2 too, but never without image_0.
        only_2015 = not {"image_2", "image_3"}.isdisjoint(beside)
        only_2012 = len(ids) == 194 and not only_2015
    return {2012, 2015} if only_2012 == only_2015 else {2012} if only_2012 else {2015}


class Kitti(Benchmark):
    year: ClassVar[int]
    pairs: ClassVar[int]

    gt_pattern, noc = "flow_occ/{frame:06d}_10", "flow_noc/{frame:06d}_10"
    images = "{images}/{frame:06d}_10", "{images}/{frame:06d}_11"
    id_pattern = "{frame:06d}_10"
    predictions = (id_pattern,)
    layout = "training/flow_occ/000000_10.png"
    padding = "kitti"
    rule, holes, averaging = "devkit", "flagged", "mixed"

    def recognises(self, clues: Clues) -> Verdict:
        if self.year not in _years(clues.ids, clues.beside):
            return "no"
        looks_alike = clues.renamed and clues.first() in [("png", *size) for size in _SIZES]
        return "maybe" if looks_alike else super().recognises(clues)

    def first_image(self, name: str) -> str:
        return re.sub(r"(?<=\d)_11(?=(\.\w+)?$)", "_10", name)

    def every_frame(self) -> list[str]:
        return _ids(self.pairs)

    def misnumbered(self, frame: str) -> str | None:
        if not self.pairs <= int(frame[:-3]) <= 200:
            return None
        other = (
            " (to 194 in its test split) and 2015 has more, so check the year and the split"
            if self.year == 2012
            else ""
        )
        return f"{self.title} has the frames 0 to {self.pairs - 1}{other}"

    def mix_up(self) -> str:
        other = 2012 + 2015 - self.year
        return f"frames of KITTI {other} and of the test splits have the same names, so check the year and the split"

    def density(self, per_image: bool) -> Metric:
        return rate("density", "Density", "holes", per_image=per_image)._replace(complement=True, higher_is_better=True)


class Kitti2012(Kitti):
    name, title, year, pairs = "kitti2012", "KITTI 2012", 2012, 194
    image_folders = ("colored_0", "image_0")
    held_out = _held_out(
        "0 12 15 16 17 18 24 30 38 39 42 50 54 59 60 61 77 78 81 89 97 101 107 121 124 142 145 146 152 154 155 158 159 "
        "160 164 182 183 184 190"
    )
    aee_label = "Avg-All"
    headline = ("out_noc", "out_all", "aee_noc", "aee", "density")

    def submission(self) -> Submission:
        return Submission(_ids(195), "{id}.png", lambda _: _SIZES, fills=True)

    def own_metrics(self) -> list[Metric]:
        rates = [
            rate(
                f"out_{name}{suffix}",
                f"Out-{name.title()}{suffix.replace('_', ' ')}",
                f"bad_{limit}px",
                prefix,
                per_image=True,
            )
            for limit, suffix in ((3, ""), (2, "_2px"), (4, "_4px"), (5, "_5px"))
            for name, prefix in (("noc", "noc."), ("all", ""))
        ]
        return [*rates, error("aee_noc", "Avg-Noc", "noc.", per_image=True), self.density(per_image=True)]


class Kitti2015(Kitti):
    name, title, year, pairs = "kitti2015", "KITTI 2015", 2015, 200
    image_folders = ("image_2",)
    regions = {"foreground": "obj_map/{frame:06d}_10"}
    noc_is_masked = True
    held_out = _held_out(
        "10 11 12 25 26 30 31 40 41 42 46 52 53 72 73 74 75 76 80 81 85 86 95 96 97 98 104 116 117 120 121 126 127 153 "
        "172 175 183 184 190 199"
    )
    aee_label, usual = "EPE", ("aee", "fl_all")
    headline = ("fl_bg", "fl_fg", "fl_all", "density", "aee")

    def submission(self) -> Submission:
        return Submission(_ids(200), "flow/{id}.png", lambda _: _SIZES, fills=True)

    def own_metrics(self) -> list[Metric]:
        return [
            rate("fl_bg", "Fl-bg", "outliers", "out.foreground."),
            rate("fl_fg", "Fl-fg", "outliers", "in.foreground."),
            rate("fl_bg_noc", "Fl-bg (noc)", "outliers", "noc.out.foreground."),
            rate("fl_fg_noc", "Fl-fg (noc)", "outliers", "noc.in.foreground."),
            rate("fl_all_noc", "Fl-all (noc)", "outliers", "noc."),
            error("aee_noc", "EPE (noc)", "noc.", per_image=True),
            self.density(per_image=False),
        ]
