"""Middlebury (Baker, Scharstein, Lewis, Roth, Black and Szeliski, IJCV 2011). A frame's id is its sequence."""

from flowscore.datasets.base import Benchmark, Clues, Submission, Verdict
from flowscore.patterns import Fields

PUBLIC = ("Dimetrodon", "Grove2", "Grove3", "Hydrangea", "RubberWhale", "Urban2", "Urban3", "Venus")
HIDDEN = ("Army", "Grove", "Mequon", "Schefflera", "Teddy", "Urban", "Wooden", "Yosemite")
# In the download of test images too, where they serve frame interpolation.
INTERPOLATION = ("Backyard", "Basketball", "Dumptruck", "Evergreen")
# Of the test sequences. The others are 640x480.
_SIZES = dict.fromkeys(("Army", "Mequon", "Schefflera", "Wooden"), (584, 388)) | {
    "Teddy": (420, 360),
    "Yosemite": (316, 252),
}
_SPELLING = {name.lower(): name for name in (*PUBLIC, *HIDDEN, *INTERPOLATION)}


class Middlebury(Benchmark):
    name, title = "middlebury", "Middlebury"
    gt_pattern = "other-gt-flow/{scene}/flow10"
    images = "{images}/{scene}/frame10", "{images}/{scene}/frame11"
    predictions = "{scene}/flow10", "{scene}/frame10", "{scene}"
    layout = "other-gt-flow/Venus/flow10.flo"
    image_folders = ("other-data", "other-data-gray")
    test_image_folders = ("eval-data", "eval-data-gray")
    averaging = "per-image"
    extra, row_for_each_frame = ("statistics",), True
    aee_label = "Average EE"
    headline = ("aee", "ee_sd", "r0_5", "r1_0", "r2_0", "a50", "a75", "a95", "aae")

    def recognises(self, clues: Clues) -> Verdict:
        return self.by_share(clues.ids)

    def frame_id(self, fields: Fields) -> str:
        name = fields.get("scene") or fields["frame"]
        return _SPELLING.get(name.lower(), name)

    def every_frame(self) -> tuple[str, ...]:
        return PUBLIC

    def saved_name(self, frame: str) -> str:
        return f"{frame}/flow10"

    def submission(self) -> Submission:
        return Submission(
            list(HIDDEN), "{id}/flow10.flo", lambda frame: [_SIZES.get(frame, (640, 480))], optional=INTERPOLATION
        )
