"""Spring (Mehl, Schmalfuss, Jahedi, Nalivayko and Bruhn, CVPR 2023)."""

from collections.abc import Collection

from flowscore.datasets.base import Dataset, Fields, Mask, Submission, number
from flowscore.tallies import Metric, error, rate

# Pairs for one camera and direction: 5000 training frames in 37 sequences.
PAIRS = 5000 - 37
TEST = {3: 131, 19: 111, 28: 39, 29: 135, 31: 73, 34: 47, 35: 120, 40: 111, 42: 116, 46: 117}
TRAINING = {f"{scene:04d}" for scene in range(1, 48) if scene not in TEST}

_FOLDER = r"(?P<scene>\d{4})/flow_(?P<direction>FW|BW)_(?P<camera>left|right)"
# The server's regions: the end of their keys, their names, and their columns.
_REGIONS = (
    ("low_detail", "low-detail", "out.detail."),
    ("high_detail", "high-detail", "in.detail."),
    ("matched", "matched", "out.occluded."),
    ("unmatched", "unmatched", "in.occluded."),
    ("rigid", "rigid", "out.non_rigid."),
    ("non_rigid", "non-rigid", "in.non_rigid."),
    ("not_sky", "not sky", "out.sky."),
    ("sky", "sky", "in.sky."),
    ("s0_10", "s0-10", "s0_10."),
    ("s10_40", "s10-40", "s10_40."),
    ("s40_plus", "s40+", "s40_plus."),
)


def _map(name: str, stem: str, channels: int = 3) -> Mask:
    return Mask(name, f"{{scene}}/maps/{stem}/{stem}_{{frame}}", channels)


def _wauc(key: str, label: str, region: str = "") -> Metric:
    return rate(key, label, "wauc", region)._replace(scale=100 / 5050, higher_is_better=True)


class Spring(Dataset):
    name, title = "spring", "Spring"
    folder, file = _FOLDER, r"flow_(?:FW|BW)_(?:left|right)_(?P<frame>\d{4})"
    layout = "train/0001/flow_FW_left/flow_FW_left_0001.flo5"
    # The second form is ptlflow's, which names forward flow after the first image.
    prediction = (
        r"(?P<scene>\d{4})/(?:[^/]+/)?(?:flow_(?P<direction>FW|BW)|frame)_(?P<camera>left|right)_(?P<frame>\d{4})"
    )
    image_folders = ("frame",)
    masks = (
        _map("detail", "detailmap_flow_{direction}_{camera}"),
        _map("occluded", "matchmap_flow_{direction}_{camera}", channels=2),
        _map("non_rigid", "rigidmap_{direction}_{camera}"),
        _map("sky", "skymap_{camera}"),
    )
    rule = "spring"
    scenes_in_root = compares_ranges = True
    doubled = speeds = wauc = True
    aee_label, fl_label = "EPE", "Fl"
    headline = usual = ("bad_1px", "aee", "fl_all", "wauc")

    def owns(self, frame: str) -> bool:
        return frame[:4] in TRAINING

    def frame_id(self, fields: Fields) -> str:
        variant = f"flow_{fields.get('direction', 'FW')}_{fields.get('camera', 'left')}"
        return f"{number(fields['scene']):04d}/{variant}/{variant}_{number(fields['frame']):04d}"

    def scene(self, frame: str) -> str | None:
        return frame.partition("/")[0]

    def variant(self, frame: str) -> str:
        return frame[10:].partition("/")[0]

    def expected(self, ids: Collection[str]) -> int:
        return max(len(ids), PAIRS * len(set(map(self.variant, ids))))

    def misnumbered(self, frame: str) -> str | None:
        first = 1 if self.variant(frame).startswith("FW") else 2
        return "forward flow starts at frame 1 and backward flow at 2" if int(frame[-4:]) == first - 1 else None

    def images(self, frame: str, folder: str) -> tuple[str, str]:
        direction, camera = self.variant(frame).split("_")
        stem, first = f"{frame[:4]}/frame_{camera}/frame_{camera}_", int(frame[-4:])
        return f"{stem}{first:04d}", f"{stem}{first + (1 if direction == 'FW' else -1):04d}"

    def submission(self) -> Submission:
        ids = [
            self.frame_id({"scene": str(scene), "direction": direction, "camera": camera, "frame": str(first + step)})
            for scene, images in TEST.items()
            for direction, first in (("BW", 2), ("FW", 1))
            for camera in ("left", "right")
            for step in range(images - 1)
        ]
        return Submission(ids, "{id}.flo5", lambda _: [(1920, 1080)], bundler=("flow_subsampling", "{folder}"))

    def own_metrics(self) -> list[Metric]:
        metrics = [_wauc("wauc", "WAUC")]
        for key, name, region in _REGIONS:
            metrics += [
                rate(f"bad_1px_{key}", f"1px {name}", "bad_1px", region),
                error(f"aee_{key}", f"EPE {name}", region),
                rate(f"fl_all_{key}", f"Fl {name}", "outliers", region),
                _wauc(f"wauc_{key}", f"WAUC {name}", region),
            ]
        return metrics
