"""A dataset: a description of its layout, regions and averaging, and code for whatever rules that cannot state."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from flowscore._util import imports
from flowscore.errors import OptionError
from flowscore.options import check_choice
from flowscore.patterns import Fields, Pattern, parse
from flowscore.settings import SCORING, Settings
from flowscore.tallies import (
    Metric,
)

if TYPE_CHECKING:
    from flowscore.datasets.presets import Preset

GENERIC = "generic"
# Of a built-in dataset, these stay out of a result's options: its name says them.
_BUILT_IN = ("gt_pattern", "images", "regions", "thresholds", "averaging", "extra")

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
    """Whether each scene's files are taken in alphabetical order, whatever they are called."""
    exact: bool = False
    """Whether nothing else may be in the upload."""
    fills: bool = False
    """Whether the server fills pixels that are flagged as invalid."""


class Dataset:
    """One split of a dataset. A subclass sets the attributes that differ, and may set any other scoring option too."""

    name: str = GENERIC
    """In file names and signatures."""
    title: str = ""
    """In tables. By default the name."""
    splits: Mapping[str, str] = {}
    """Each name that a split with public ground truth goes by, and its own. The first is the default."""
    held_out: Mapping[str, Collection[str]] = {}
    """Splits of the public training set that papers validate on: for each, its frames or scenes."""

    unseen: Collection[str] = ("val", "test")
    """The splits that training on the dataset does not include."""

    # As the options of these names. `gt_pattern` may list several, and `images` may use `{images}` for their folder.
    gt_pattern: str | Sequence[str] = ()
    images: Sequence[str] = ()
    regions: Mapping[str, str] = {}
    thresholds: Sequence[float] = ()
    extra: Sequence[str] = ()
    averaging: str = "pooled"
    rule: str = "paper"
    holes: str = "error"

    headline: Sequence[str] = ("aee", "fl_all")
    """The keys of the leaderboard's main columns, in its order."""
    usual: Sequence[str] = ("aee", "fl_all")
    """The keys that papers print."""
    aee_label, fl_label = "AEE", "Fl-all"

    is_built_in = False
    is_benchmark = False
    """Whether its frames are known by name, as opposed to being whatever lies on disk. The rest is for those."""
    id_pattern = ""
    predictions: Sequence[str] = ()
    """The patterns that the end of a prediction's path may have."""
    layout = ""
    """One ground-truth file of the download."""
    encoding: str | None = None
    passes: Sequence[str] = ()
    """Renderings that share the ground truth. Each is a part of a result."""
    image_folders: Sequence[str] = ()
    """What `{images}` may be, best first."""
    test_image_folders: Sequence[str] = ()
    """The same for the test split, where they differ."""
    padding = "center"
    """Where RAFT pads the images, as `unpad` names it."""
    renderings: Mapping[str, str] = {}
    """Passes that are scored as runs of their own, and their image folders. Each is a test of its own."""
    scenes_in_root = False
    """Whether the scenes' folders lie in the root, as opposed to in a flow folder."""
    compares_ranges = True
    """Whether a run is told to be numbered one off by the numbers of the ground truth on disk."""
    mask_channels: Mapping[str, int] = {}
    """For the regions in whose masks not all three colours count."""
    noc: str | None = None
    """The pattern of a second ground truth, whose columns start with `noc.`."""
    noc_is_masked = False
    """Whether that is the first one without its occluded pixels, so that a mask can stand in for it."""
    invalid_on_request: str | None = None
    """The pattern of the masks that `exclude_invalid` applies."""
    row_for_each_frame = False
    doubled = False
    """Whether the ground truth has four vectors for each predicted one."""

    split = ""
    reference = ""
    """`FILE.py:NAME`, if the class was named so."""

    def __init__(self, **described: Any) -> None:
        vars(self).update(described)
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w .+-]{0,63}", self.name):
            raise OptionError(f"a dataset's name takes up to 64 letters, digits and _ . + -, not {self.name!r}")
        self.title = self.title or self.name
        self.splits = self.splits if isinstance(self.splits, Mapping) else {name: name for name in self.splits}
        self.splits = {**self.splits, **{name: name for name in self.held_out}}
        self.split = described.get("split", self.split or next(iter(self.splits.values()), ""))
        self._described = described

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.reference or type(self), self._described)

    def of_split(self, split: str | None) -> Dataset:
        """With "", the split is unknown."""
        if split is None or split == self.split:
            return self
        if split and split not in self.splits:
            if split in ("test", "testing") and self.submission():
                reason = "has no public ground truth, so only its server can score it; flowscore pack builds the upload"
                raise OptionError(f"the test split of {self.title} {reason}")
            choices = f"must be one of {', '.join(self.splits)}" if self.splits else "has no meaning"
            raise OptionError(f"split {choices} for {self.title}, not {split!r}")
        return type(self)(**self._described | {"split": self.splits.get(split, "")})

    @cached_property
    def options(self) -> dict[str, Any]:
        """The scoring options that its attributes set."""
        told = ("dataset", "split", "rule", *((*_BUILT_IN, "holes") if self.is_built_in else ()))
        values = {name: getattr(self, name, None) for name in SCORING if name not in told}
        return {name: value for name, value in values.items() if value and value != getattr(Dataset, name, None)}

    def resolve(self, settings: Settings) -> Settings:
        """`settings` with what this dataset decides."""
        settings = settings.over(self.options)
        if preset := self.preset(settings):
            settings = settings.over(preset.options)
        if settings.gt_sample and not self.doubled:
            raise OptionError(f"gt_sample is for Spring, but the dataset is {self.title}")
        images, part = settings.images, settings.sintel_pass
        for option, fits in (("sintel_pass", self.passes), ("exclude_invalid", self.invalid_on_request)):
            if getattr(settings, option) and not fits:
                raise OptionError(f"{option} is for Sintel, but the dataset is {self.title}")
        if isinstance(images, str):
            images = self.renderings.get(images, images)
            if len(self.image_folders) < 2 and images not in self.image_folders:
                advice = "" if self.is_benchmark else "; give the patterns of a frame's two images"
                raise OptionError(f"images has no meaning for {self.title}, which has no choice of images{advice}")
            check_choice("images", images, self.image_folders)
            if self.passes:
                if part not in (None, images):
                    raise OptionError(f"images is {images}, but sintel_pass is {part}")
                images, part = None, images
        return replace(
            settings,
            dataset=self.name,
            split=self.split,
            rule=settings.rule or self.rule,
            images=images,
            sintel_pass=part,
            dataset_holes=self.holes if self.is_built_in else "error",
            dataset_encoding=self.encoding,
            dataset_object=self,
        )

    def rendering(self, settings: Settings) -> str:
        """Which of `renderings` the images are, if that is known."""
        return next((name for name, images in self.renderings.items() if images == settings.images), "")

    def preset(self, settings: Settings) -> Preset | None:
        if not settings.like:
            return None
        from flowscore.datasets.presets import preset

        return preset(settings.like, self.name, "generic ground truth" if self.is_generic else self.title)

    @property
    def is_generic(self) -> bool:
        return self.name == GENERIC

    @property
    def label(self) -> str:
        return (
            "generic ground truth" if self.is_generic else f"{self.title} ({self.split})" if self.split else self.title
        )

    @property
    def gt_patterns(self) -> list[Pattern]:
        return list(map(parse, [self.gt_pattern] if isinstance(self.gt_pattern, str) else self.gt_pattern))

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
        return frozenset(self.every_frame())

    def first_image(self, name: str) -> str:
        """`name`, or if it can only be the second image of a pair, the name of the first."""
        return name

    def frame_id(self, fields: Fields) -> str:
        """The id of the frame whose file has these fields. By default they are joined by slashes, the frame last."""
        if self.id_pattern:
            return parse(self.id_pattern).fill(fields)
        return "/".join(fields[name] for name in sorted(fields, key="frame".__eq__))

    def scene(self, frame: str) -> str | None:
        """None if the frames are independent of each other."""
        return frame.rpartition("/")[0] or None

    def variant(self, frame: str) -> str:
        """The camera and direction, where a run may hold only some."""
        return ""

    def select(self, ids: Iterable[str]) -> list[str]:
        """Those of the dataset's frames that belong to the split."""
        if self.split not in self.held_out:
            return list(ids)
        held = set(self.held_out[self.split])
        return [frame for frame in ids if frame in held or self.scene(frame) in held]

    def every_frame(self) -> Collection[str]:
        """Those with ground truth in any split, if they are known by name."""
        return ()

    def required(self, variants: Collection[str]) -> Collection[str]:
        """The variants that a run must hold whole, given those that it has."""
        return variants

    def official(self) -> Collection[str]:
        """Those of them in the split."""
        return self.select(self.every_frame())

    def was_trained_on(self, names: Collection[str]) -> bool:
        """Whether a method has seen the split, given entries like `sintel` or `sintel-without-val-irr`."""
        if self.split in self.unseen:
            return False
        spared = (held for split, held in self.held_out.items() if f"{self.name}-without-{split}" in names)
        return self.name in names or any(held != self.held_out.get(self.split) for held in spared)

    def expected(self, ids: Collection[str]) -> int:
        """How many frames a whole result has, given those that there is ground truth for."""
        return len({*self.official(), *ids})

    def misnumbered(self, frame: str) -> str | None:
        """For an id just outside the official range: how frames are numbered."""
        return None

    def mix_up(self) -> str:
        """Added to an error that predictions for a look-alike dataset would cause."""
        return ""

    def image_patterns(self, frame: str) -> Sequence[str]:
        """Those of a frame's two images."""
        return self.images

    def saved_name(self, frame: str) -> str:
        """Where a prediction is saved so that it is found again, without the extension."""
        return frame

    def submission(self) -> Submission | None:
        return None

    def own_metrics(self) -> list[Metric]:
        """Further figures. A region that one of them uses gets no others."""
        return []


class Benchmark(Dataset):
    """A built-in dataset whose frames are known by name."""

    is_built_in = is_benchmark = True
    splits = {"train": "train"}
    encoding = "kitti"
    usual: Sequence[str] = ("aee",)
    compares_ranges = False


def _rebuilt(kind: type[Dataset] | str, described: dict[str, Any]) -> Dataset:
    made: Dataset = (imports.load(kind) if isinstance(kind, str) else kind)(**described)
    return made
