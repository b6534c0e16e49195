"""Any other tree of flow files. A frame's id is its relative path without the extension."""

from flowscore.datasets.base import Dataset, Fields


class Generic(Dataset):
    name, title = "generic", "generic"
    splits = {}
    is_benchmark, encoding, compares_ranges = False, None, True
    usual = ("aee", "fl_all")

    def frame_id(self, fields: Fields) -> str:
        return "/".join(fields[name] for name in ("scene", "frame") if name in fields)

    def scene(self, frame: str) -> str | None:
        return frame.rpartition("/")[0] or None
