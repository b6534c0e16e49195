"""Spring (Mehl, Schmalfuss, Jahedi, Nalivayko and Bruhn, CVPR 2023)."""

from collections.abc import Collection, Sequence

from flowscore.datasets.base import Benchmark, Submission
from flowscore.patterns import Fields, is_number
from flowscore.tallies import Metric, error, rate, wauc

# Pairs for one camera and direction: 5000 training frames in 37 sequences.
PAIRS = 5000 - 37
TEST = {3: 131, 19: 111, 28: 39, 29: 135, 31: 73, 34: 47, 35: 120, 40: 111, 42: 116, 46: 117}
TRAINING = {f"{scene:04d}" for scene in range(1, 48) if scene not in TEST}

_VIEW = "flow_{direction:FW,BW}_{camera:left,right}"
_IMAGE = "frame_{camera:left,right}"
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


def _map(stem: str) -> str:
    return f"{{scene:04d}}/maps/{stem}/{stem}_{{frame:04d}}"


class Spring(Benchmark):
    name, title = "spring", "Spring"
    gt_pattern = id_pattern = f"{{scene:04d}}/{_VIEW}/{_VIEW}_{{frame:04d}}"
    images = tuple(f"{{scene:04d}}/{_IMAGE}/{_IMAGE}_{{frame{step}:04d}}" for step in ("", "+1"))
    regions = {
        "detail": _map("detailmap_flow_{direction}_{camera}"),
        "occluded": _map("matchmap_flow_{direction}_{camera}"),
        "non_rigid": _map("rigidmap_{direction}_{camera}"),
        "sky": _map("skymap_{camera}"),
    }
    mask_channels = {"occluded": 2}
    # The second name is ptlflow's, which names forward flow after the first image.
    predictions = tuple(
        f"{{scene:04d}}/{folder}{name}_{{frame:04d}}" for name in (_VIEW, _IMAGE) for folder in ("*/", "")
    )
    layout = "train/0001/flow_FW_left/flow_FW_left_0001.flo5"
    rule = "spring"
    scenes_in_root = compares_ranges = True
    doubled = True
    held_out = {
        "val-sea-raft": ("0045", "0047"),
        "val-memflow": ("0041",),
        "val-megaflow": ("0005", "0007", "0009", "0024", "0026", "0027", "0032"),
    }
    aee_label, fl_label = "EPE", "Fl"
    headline = usual = ("bad_1px", "aee", "fl_all", "wauc")

    def owns(self, frame: str) -> bool:
        return frame[:4] in TRAINING

    def frame_id(self, fields: Fields) -> str:
        return super().frame_id({"direction": "FW", "camera": "left", **fields})

    def scene(self, frame: str) -> str | None:
        return frame.partition("/")[0]

    def variant(self, frame: str) -> str:
        return frame[10:].partition("/")[0]

    def expected(self, ids: Collection[str]) -> int:
        variants = set(map(self.variant, ids))
        if self.split not in self.held_out:
            return max(len(ids), PAIRS * len(variants))
        # The sequences' lengths are not published, so each is taken to end with its last frame here, or to have one.
        last = {(frame[:4], self.variant(frame)): int(frame[-4:]) for frame in sorted(ids) if is_number(frame[-4:])}
        lengths = (
            max(1, last.get((scene, one), 1) - one.startswith("BW"))
            for scene in self.held_out[self.split]
            for one in variants
        )
        return max(len(ids), sum(lengths))

    def misnumbered(self, frame: str) -> str | None:
        first = 1 if self.variant(frame).startswith("FW") else 2
        return "forward flow starts at frame 1 and backward flow at 2" if int(frame[-4:]) == first - 1 else None

    def image_patterns(self, frame: str) -> Sequence[str]:
        return self.images if self.variant(frame).startswith("FW") else [one.replace("+1", "-1") for one in self.images]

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
        metrics = [wauc("wauc", "WAUC")]
        for key, name, region in _REGIONS:
            metrics += [
                rate(f"bad_1px_{key}", f">1px {name}", "bad_1px", region),
                error(f"aee_{key}", f"EPE {name}", region),
                rate(f"fl_all_{key}", f"Fl {name}", "outliers", region),
                wauc(f"wauc_{key}", f"WAUC {name}", region),
            ]
        return metrics
