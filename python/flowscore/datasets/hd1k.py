"""HD1K (Kondermann et al., CVPR Workshops 2016)."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from flowscore.datasets.base import Dataset, Fields

PAIRS = 1047


class Hd1k(Dataset):
    name, title = "hd1k", "HD1K"
    folder, file = r"(?:hd1k_flow_gt/)?flow_occ", r"(?P<scene>\d{6})_(?P<frame>\d{4})"
    layout = "hd1k_flow_gt/flow_occ/000000_0000.png"
    prediction = file
    image_folders = ("hd1k_input/image_2",)
    aee_per_image = True
    aee_label = "EPE"

    def frame_id(self, fields: Fields) -> str:
        return f"{int(fields['scene']):06d}_{int(fields['frame']):04d}"

    def scene(self, frame: str) -> str | None:
        return frame[:6]

    def select(self, ids: Iterable[str]) -> list[str]:
        """The last flow of each sequence has no second image."""
        ids = sorted(ids)
        last = set({frame[:6]: frame for frame in ids}.values())
        return [frame for frame in ids if frame not in last]

    def expected(self, ids: Collection[str]) -> int:
        return max(len(ids), PAIRS)

    def images(self, frame: str, folder: str) -> tuple[str, str]:
        return f"{folder}/{frame}", f"{folder}/{frame[:7]}{int(frame[7:]) + 1:04d}"
