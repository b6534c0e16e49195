"""FlyingThings3D (Mayer et al., CVPR 2016)."""

from collections.abc import Collection, Iterable

from flowscore.datasets.base import Dataset, Fields, number

# Pairs for one camera and direction. Each scene has the images 6 to 15.
PAIRS = {"test": 9 * 437, "train": 9 * 2239}

_FOLDER = r"(?P<scene>[ABC]/\d{4})/into_(?P<direction>future|past)/(?P<camera>left|right)"
_FILE = r"OpticalFlowInto(?:Future|Past)_(?P<frame>\d{4})_[LR]"


class Things(Dataset):
    name, title = "things", "FlyingThings3D"
    splits = {"test": "test", "train": "train"}
    folder, file = rf"(?:optical_flow/)?(?P<split>TRAIN|TEST)/{_FOLDER}", _FILE
    layout = "optical_flow/TEST/A/0000/into_future/left/OpticalFlowIntoFuture_0006_L.pfm"
    prediction = rf"(?:(?P<split>TRAIN|TEST)/)?{_FOLDER}/{_FILE}"
    image_folders = ("frames_cleanpass", "frames_finalpass")
    renderings = dict(zip(("clean", "final"), image_folders, strict=True))
    compares_ranges = True
    aee_label = "EPE"

    def owns(self, frame: str) -> bool:
        return frame[-6:-2].isdecimal() and 6 <= int(frame[-6:-2]) <= 15

    def frame_id(self, fields: Fields) -> str:
        direction, camera = fields.get("direction", "future"), fields.get("camera", "left")
        name = f"OpticalFlowInto{direction.title()}_{number(fields['frame']):04d}_{camera[0].upper()}"
        return f"{fields.get('split', self.split.upper())}/{fields['scene']}/into_{direction}/{camera}/{name}"

    def scene(self, frame: str) -> str | None:
        return frame.partition("/into_")[0]

    def variant(self, frame: str) -> str:
        return frame.partition("/into_")[2].rpartition("/")[0].replace("/", "_")

    def _neighbour(self, frame: str) -> int:
        return int(frame[-6:-2]) + (1 if self.variant(frame).startswith("future") else -1)

    def select(self, ids: Iterable[str]) -> list[str]:
        """The last flow of each direction leads to an image that does not exist."""
        return [
            frame for frame in ids if frame.startswith(self.split.upper()) and self._neighbour(frame) not in (5, 16)
        ]

    def expected(self, ids: Collection[str]) -> int:
        return max(len(ids), PAIRS[self.split] * len(set(map(self.variant, ids))))

    def images(self, frame: str, folder: str) -> tuple[str, str]:
        camera = f"{folder}/{self.scene(frame)}/{self.variant(frame).partition('_')[2]}"
        return f"{camera}/{frame[-6:-2]}", f"{camera}/{self._neighbour(frame):04d}"
