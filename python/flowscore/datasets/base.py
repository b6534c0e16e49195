"""What a benchmark tells flowscore: its layout, its frame ids, its regions, its averaging and its server's rules."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from flowscore import _native
from flowscore.errors import OptionError
from flowscore.options import check_choice
from flowscore.settings import Settings
from flowscore.tallies import Metric, error, rate

Fields = Mapping[str, str]
"""The named groups that a name matched."""


Verdict = Literal["yes", "maybe", "no"]
"""Whether a tree is a dataset. On "maybe" the user is asked."""


class Clues(NamedTuple):
    """What is known of files that are named as a dataset's ground truth."""

    ids: Collection[str]
    root: str
    beside: Collection[str]
    """The names in the root."""
    alone: bool
    """Whether there are no other flow files."""
    renamed: bool
    """Whether the flow folder has another name than in the download."""
    first: Callable[[], tuple[str, int, int] | None]
    """Reads the format, width and height of the first file."""


def number(text: str) -> int:
    """Unlike `int`, this takes neither `1_11` nor `-1`."""
    if not (text.isascii() and text.isdigit()):
        raise ValueError(text)
    return int(text)


class Mask(NamedTuple):
    """A PNG beside the ground truth that splits each frame into the regions `in.<name>.` and `out.<name>.`."""

    name: str
    path: str
    """From the dataset's root, without the extension. It may use `{id}` and the frame's `Fields`."""
    channels: int = 3
    """How many colour channels count."""


class Submission(NamedTuple):
    """What a benchmark's server takes."""

    ids: list[str]
    path: str
    """Where a frame goes in the upload, with `{id}` and `{part}`."""
    sizes: Callable[[str], Collection[tuple[int, int]]]
    """The widths and heights that a frame may have."""
    parts: tuple[str, ...] = ("",)
    optional: Collection[str] = ()
    """Frames that may be there too."""
    bundler: tuple[str, ...] = ()
    """If the upload is made by the benchmark's own program from a folder: its arguments, with `{folder}`."""
    by_order: bool = False
    """Whether that program takes each scene's files in alphabetical order, whatever they are called."""


class Dataset:
    """One split of a benchmark. Subclasses set the attributes that differ."""

    name: ClassVar[str]
    title: ClassVar[str]
    splits: ClassVar[Mapping[str, str]] = {"train": "train"}
    """Each name that a split with public ground truth goes by, and its own. The first is the default."""
    is_benchmark: ClassVar[bool] = True
    """Whether its frames, units and encoding are known, as opposed to whatever lies on disk."""

    folder: ClassVar[str] = ""
    """A regular expression for the end of the path of a folder with ground truth. What precedes it is the root."""
    depth: ClassVar[int] = 0
    """How many levels of that path lie below the flow folder."""
    file: ClassVar[str] = ""
    """A regular expression for a ground-truth file's name, without the extension."""
    layout: ClassVar[str] = ""
    """The same for people, with the format that the download has."""
    prediction: ClassVar[str] = ""
    """A regular expression for the end of a prediction's path, without the extension."""
    passes: ClassVar[tuple[str, ...]] = ()
    """Renderings that share the ground truth. Each is a part of a result."""
    image_folders: ClassVar[tuple[str, ...]] = ()
    """The folders under the root that may hold the camera frames, best first."""

    renderings: ClassVar[Mapping[str, str]] = {}
    """Passes that are scored as runs of their own, and their image folders. Each is a test of its own."""
    scenes_in_root: ClassVar[bool] = False
    """Whether the scenes' folders lie in the root, as opposed to in a flow folder."""
    compares_ranges: ClassVar[bool] = False
    """Whether a run is told to be numbered one off by the numbers of the ground truth on disk."""

    masks: ClassVar[tuple[Mask, ...]] = ()
    noc: ClassVar[str | None] = None
    """The path of a second ground truth, whose columns start with `noc.`; like `Mask.path`."""
    noc_is_masked: ClassVar[bool] = False
    """Whether that is the first one without its occluded pixels, so that a mask can stand in for it."""
    invalid: ClassVar[str | None] = None
    """The path of the mask that `exclude_invalid` applies."""

    rule: ClassVar[str] = "paper"
    holes: ClassVar[str] = "error"
    encoding: ClassVar[str | None] = "kitti"
    aee_per_image: ClassVar[bool] = False
    fl_per_image: ClassVar[bool] = False
    aee_label: ClassVar[str] = "AEE"
    fl_label: ClassVar[str] = "Fl-all"
    headline: ClassVar[tuple[str, ...]] = ("aee", "fl_all")
    """The keys of the leaderboard's main columns, in its order."""
    usual: ClassVar[tuple[str, ...]] = ("aee",)
    """The keys that papers print."""
    row_for_each_frame: ClassVar[bool] = False

    # What the core counts besides the common columns.
    thresholds: ClassVar[tuple[float, ...]] = ()
    speeds: ClassVar[bool] = False
    statistics: ClassVar[bool] = False
    wauc: ClassVar[bool] = False
    doubled: ClassVar[bool] = False
    """Whether the ground truth has four vectors for each predicted one."""

    def __init__(self, split: str | None = None) -> None:
        if split and split not in self.splits:
            if split in ("test", "testing") and self.submission():
                reason = "has no public ground truth, so only its server can score it; flowscore pack builds the upload"
                raise OptionError(f"the test split of {self.title} {reason}")
            choices = f"must be one of {', '.join(self.splits)}" if self.splits else "has no meaning"
            raise OptionError(f"split {choices} for {self.title}, not {split!r}")
        self.split = self.splits[split] if split else next(iter(self.splits.values()), "")

    def resolve(self, settings: Settings) -> Settings:
        """`settings` with what this dataset decides."""
        images, part = self.renderings.get(settings.images or "", settings.images), settings.sintel_pass
        for option, fits in (("sintel_pass", self.passes), ("exclude_invalid", self.invalid)):
            if getattr(settings, option) and not fits:
                raise OptionError(f"{option} is for Sintel, but the dataset is {self.title}")
        if images and len(self.image_folders) < 2 and images not in self.image_folders:
            raise OptionError(f"images has no meaning for {self.title}, which has no choice of images")
        if images:
            check_choice("images", images, self.image_folders)
        if images and self.passes:
            if part not in (None, images):
                raise OptionError(f"images is {images}, but sintel_pass is {part}")
            images, part = None, images
        own = replace(
            settings, dataset=self.name, split=self.split, dataset_holes=self.holes, dataset_encoding=self.encoding
        )
        return replace(own, rule=settings.rule or self.rule, images=images, sintel_pass=part)

    def rendering(self, settings: Settings) -> str:
        """Which of `renderings` the images are, if that is known."""
        return next((name for name, images in self.renderings.items() if images == settings.images), "")

    def spec(
        self, settings: Settings, masks: list[str], with_noc: bool, more: Iterable[Metric] = ()
    ) -> tuple[_native.Spec, list[str]]:
        """What the core is to count for the dataset's metrics and `more`, and the names of its columns."""
        columns = (metric.top.removeprefix("noc.") for metric in (*self.metrics, *more))
        per_region = [column.rpartition(".")[2] for column in columns if "." in column]
        spec = _native.Spec(self, settings.rule or self.rule, masks, per_region, settings.max_flow)
        return spec, [prefix + name for prefix in ("", "noc.")[: 1 + with_noc] for name in spec.columns()]

    @property
    def label(self) -> str:
        return f"{self.title} ({self.split})" if self.is_benchmark else "generic ground truth"

    def recognises(self, clues: Clues) -> Verdict:
        """Whether frames in the right layout are this dataset's."""
        return "no" if clues.renamed else "yes" if all(map(self.owns, clues.ids)) else "maybe"

    def by_share(self, ids: Collection[str]) -> Verdict:
        """For a dataset whose frames have names that nobody else would choose."""
        owned = sum(map(self.owns, ids))
        return "yes" if 2 * owned > len(ids) else "maybe" if owned else "no"

    def owns(self, frame: str) -> bool:
        """Whether the download has ground truth for this frame, in any split."""
        return not self._official or frame in self._official

    @cached_property
    def _official(self) -> frozenset[str]:
        return frozenset(self.official())

    def first_image(self, name: str) -> str:
        """`name`, or if it can only be the second image of a pair, the name of the first."""
        return name

    def frame_id(self, fields: Fields) -> str:
        """The id of the frame whose ground truth, prediction or `--pattern` matched `fields`."""
        raise NotImplementedError

    def scene(self, frame: str) -> str | None:
        """None if the frames are independent of each other."""
        return None

    def variant(self, frame: str) -> str:
        """The camera and direction, where a run may hold only some."""
        return ""

    def select(self, ids: Iterable[str]) -> list[str]:
        """Those of the dataset's frames that belong to the split."""
        return list(ids)

    def official(self) -> Collection[str]:
        """The split's frames, if they are known by name."""
        return ()

    def expected(self, ids: Collection[str]) -> int:
        """How many frames a whole result has, given those that there is ground truth for."""
        return len({*self.official(), *ids})

    def misnumbered(self, frame: str) -> str | None:
        """For an id just outside the official range: how frames are numbered."""
        return None

    def mix_up(self) -> str:
        """Added to an error that predictions for a look-alike dataset would cause."""
        return ""

    def images(self, frame: str, folder: str) -> tuple[str, str]:
        """The paths of a frame's two images from the root, without the extension."""
        raise NotImplementedError

    def saved_name(self, frame: str) -> str:
        """Where a prediction is saved so that `prediction` finds it, without the extension."""
        return frame

    def submission(self) -> Submission | None:
        return None

    def own_metrics(self) -> list[Metric]:
        return []

    @cached_property
    def metrics(self) -> list[Metric]:
        """Every figure but the counts. A result has those whose columns it has."""
        aee, fl = self.aee_label, self.fl_label
        return [
            error("aee", aee, per_image=self.aee_per_image),
            rate("fl_all", fl, "outliers", per_image=self.fl_per_image),
            error("aee_pooled", aee),
            error("aee_per_image", aee, per_image=True),
            rate("fl_all_pooled", fl, "outliers"),
            rate("fl_all_per_image", fl, "outliers", per_image=True),
            *(rate(f"bad_{limit}px", f"{limit}px", f"bad_{limit}px") for limit in (1, 3, 5)),
            *self.own_metrics(),
        ]
