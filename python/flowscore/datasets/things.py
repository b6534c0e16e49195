"""FlyingThings3D (Mayer et al., CVPR 2016)."""

from collections.abc import Collection, Iterable, Sequence

from flowscore.datasets.base import Benchmark
from flowscore.errors import DatasetError
from flowscore.patterns import Fields, number

# Pairs for one camera and direction. Each scene has the images 6 to 15.
PAIRS = {"test": 9 * 437, "train": 9 * 2239}
GMFLOW_PAIRS, GMFLOW_STEP, GMFLOW_VIEWS = 1024, 7, ("future_left", "past_left")

_SCENE = "{split:TRAIN,TEST}/{letter:A,B,C}/{scene:04d}"
_FLOW = (
    _SCENE + "/into_{direction:future,past}/{camera:left,right}/OpticalFlowInto{way:Future,Past}_{frame:04d}_{side:L,R}"
)


class Things(Benchmark):
    name, title = "things", "FlyingThings3D"
    splits = {"test": "test", "train": "train", "val-gmflow": "val-gmflow"}
    unseen = ("test", "val-gmflow")
    gt_pattern = f"optical_flow/{_FLOW}", _FLOW
    images = tuple(f"{{images}}/{_SCENE}/{{camera}}/{{frame{step}:04d}}" for step in ("", "+1"))
    predictions = _FLOW, _FLOW.partition("/")[2]
    layout = "optical_flow/TEST/A/0000/into_future/left/OpticalFlowIntoFuture_0006_L.pfm"
    image_folders = ("frames_cleanpass", "frames_finalpass")
    renderings = dict(zip(("clean", "final"), image_folders, strict=True))
    compares_ranges = True
    aee_label = "EPE"

    def owns(self, frame: str) -> bool:
        return frame[-6:-2].isdecimal() and 6 <= int(frame[-6:-2]) <= 15

    def frame_id(self, fields: Fields) -> str:
        direction = fields.get("direction") or fields.get("way", "future").lower()
        camera = fields.get("camera") or ("right" if fields.get("side") == "R" else "left")
        scene = f"{fields.get('split', self._folder)}/{fields['letter']}/{number(fields['scene']):04d}"
        name = f"OpticalFlowInto{direction.title()}_{number(fields['frame']):04d}_{camera[0].upper()}"
        return f"{scene}/into_{direction}/{camera}/{name}"

    def scene(self, frame: str) -> str | None:
        return frame.partition("/into_")[0]

    def variant(self, frame: str) -> str:
        return frame.partition("/into_")[2].rpartition("/")[0].replace("/", "_")

    def _neighbour(self, frame: str) -> int:
        return int(frame[-6:-2]) + (1 if self.variant(frame).startswith("future") else -1)

    def select(self, ids: Iterable[str]) -> list[str]:
        """The last flow of each direction leads to an image that does not exist."""
        pairs = [frame for frame in ids if frame.startswith(self._folder) and self._neighbour(frame) not in (5, 16)]
        if self.split != "val-gmflow":
            return pairs
        listed = [frame for view in GMFLOW_VIEWS for frame in sorted(pairs) if self.variant(frame) == view]
        if len(listed) != 2 * PAIRS["test"]:
            raise DatasetError(
                f"val-gmflow is every seventh of the {2 * PAIRS['test']} pairs of TEST's left camera, into_future and "
                f"into_past, so it needs them all; there are {len(listed)}"
            )
        return listed[::GMFLOW_STEP][:GMFLOW_PAIRS]

    def official(self) -> Collection[str]:
        return ()

    def required(self, variants: Collection[str]) -> Collection[str]:
        return GMFLOW_VIEWS if self.split == "val-gmflow" else variants

    def expected(self, ids: Collection[str]) -> int:
        return max(
            len(ids), PAIRS[self.split] * len(set(map(self.variant, ids))) if self.split in PAIRS else GMFLOW_PAIRS
        )

    @property
    def _folder(self) -> str:
        return "TRAIN" if self.split == "train" else "TEST"

    def image_patterns(self, frame: str) -> Sequence[str]:
        return self.images if "/into_future/" in frame else [one.replace("+1", "-1") for one in self.images]
