"""HD1K (Kondermann et al., CVPR Workshops 2016)."""

from collections.abc import Iterable

from flowscore.datasets.base import Benchmark, Clues, Verdict

SIZE, FIRST = (2560, 1080), 10
# The number of each sequence's last image. It has a flow file too, which leads to no image.
LAST = (
    54, 19, 18, 18, 23, 18, 22, 76, 48, 26, 36, 78, 79, 35, 18, 23, 78, 44,
    35, 24, 54, 19, 18, 50, 20, 37, 64, 25, 51, 67, 80, 23, 24, 27, 25, 51,
)  # fmt: skip
_LAST_IDS = {f"{scene:06d}_{last:04d}" for scene, last in enumerate(LAST)}


class Hd1k(Benchmark):
    name, title = "hd1k", "HD1K"
    id_pattern = "{scene:06d}_{frame:04d}"
    gt_pattern = f"hd1k_flow_gt/flow_occ/{id_pattern}", f"flow_occ/{id_pattern}"
    images = "{images}/{scene:06d}_{frame:04d}", "{images}/{scene:06d}_{frame+1:04d}"
    predictions = (id_pattern,)
    layout = "hd1k_flow_gt/flow_occ/000000_0010.png"
    image_folders = ("hd1k_input/image_2",)
    averaging, compares_ranges = "mixed", True
    held_out = {"val-ptlflow": [f"{scene:06d}" for scene in range(30, 36)]}
    aee_label, usual = "EPE", ("aee", "fl_all")

    def recognises(self, clues: Clues) -> Verdict:
        return "maybe" if clues.renamed and clues.first() == ("png", *SIZE) else super().recognises(clues)

    def owns(self, frame: str) -> bool:
        return frame in self._official or frame in _LAST_IDS

    def scene(self, frame: str) -> str | None:
        return frame[:6]

    def select(self, ids: Iterable[str]) -> list[str]:
        return [frame for frame in super().select(ids) if frame not in _LAST_IDS]

    def every_frame(self) -> list[str]:
        return [f"{scene:06d}_{frame:04d}" for scene, last in enumerate(LAST) for frame in range(FIRST, last)]
