"""The ground truth of an evaluation: its dataset, the frames that count, and their files."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from flowscore._util.text import count, some
from flowscore.datasets.beside import Beside, Column
from flowscore.datasets.description import FILE, file_named
from flowscore.datasets.detection import check_links, detect, truth_folders
from flowscore.datasets.naming import Namer
from flowscore.datasets.scheme import scheme_of, wanted_files
from flowscore.errors import DatasetError, FlowscoreError, PairingError
from flowscore.files.tree import Tree, slashed
from flowscore.options import Path
from flowscore.patterns import FLOW, MASKS, Fields, is_absolute, parse
from flowscore.settings import Settings


class Masks(NamedTuple):
    purpose: str
    """`region`, `valid`, `invalid`, or `gaps` for the region where the second ground truth is unknown."""
    column: Column
    channels: int = 3


class Truth:
    """A dataset as it lies on disk, under one set of options.

    Attributes:
        dataset: The dataset and split.
        settings: The caller's, with what the dataset decides.
        in_split: The sorted ids of the frames on disk that belong to the split.
        ids: Those of them that `frames` selects.
        counted: The same, to look frames up in.
        flows: For each version of the ground truth, the member of `tree.source` for each of `ids`.
        scheme: What is counted in them.
        masks: Those of the scheme's regions, then those that leave pixels out.
    """

    def __init__(self, path: Path, settings: Settings, threads: int) -> None:
        self.tree = tree = Tree(path, spool=True, threads=threads)
        self._description = file_named(settings.dataset) or tree.place(FILE)
        is_first_look = settings.dataset_object is None
        self.found, settings = detect(tree, _from_here(settings) if tree.single else settings, threads)
        check_links(tree, self.found)
        self.dataset, self.settings, self.notes = (dataset := self.found.dataset), settings, self.found.notes
        self.beside = Beside(tree, self.found)
        if is_first_look and not (dataset.is_built_in or tree.single or settings.valid or settings.invalid):
            from flowscore.datasets.drafting import check_no_masks_passed_over

            check_no_masks_passed_over(tree, self.found, threads)

        self.in_split = self._in_split()
        self.ids = self.in_split if settings.frames is None else self._listed(settings.frames)
        part = settings.sintel_pass or dataset.rendering(settings) or None
        self.namer = Namer(dataset, self.found.files, self.ids, settings.pattern, part, self.found)
        self.counted = set(self.ids)

        self.flows = [[self.found.files[frame] for frame in self.ids]]
        wanted, needs_noc = wanted_files(dataset, settings)
        regions = {
            name: Masks("region", self._required(f"the region {name}", one, True)) for name, one in settings.regions
        }
        wanted = [name for name in wanted if name not in regions and self.is_as_described]
        if dataset.noc and (needs_noc or "occluded" in wanted) and (noc := self._optional(dataset.noc, ("png", *FLOW))):
            self.flows.append(noc.members)
            regions.setdefault("occluded", Masks("gaps", noc))
        for name in filter(dataset.regions.__contains__, wanted):
            if column := self._optional(dataset.regions[name], MASKS):
                regions[name] = Masks("region", column, dataset.mask_channels.get(name, 3))
        self.scheme = scheme_of(dataset, settings, regions, len(self.flows) > 1)
        self.masks = [regions[name] for name in self.scheme.masks]
        self.masks += [Masks(kind, self._required(f"--{kind}", one, True)) for kind, one in settings.masks.items()]
        if dataset.invalid_on_request and settings.exclude_invalid:
            self.masks.append(Masks("invalid", self._required("--exclude-invalid", dataset.invalid_on_request, False)))

    @property
    def is_as_described(self) -> bool:
        """False if `gt_pattern` has picked other flow of a shipped dataset than its masks and images belong to."""
        return self.dataset.is_benchmark or not (self.dataset.is_built_in and self.settings.gt_pattern)

    def _in_split(self) -> list[str]:
        dataset, on_disk = self.dataset, self.found.files
        owned = list(filter(dataset.owns, on_disk)) if self.found.laid_out and not dataset.is_generic else []
        if not owned:  # Other data, which is to be scored by the dataset's rules.
            return sorted(on_disk)
        try:
            selected = sorted(dataset.select(owned))
        except DatasetError as error:
            raise DatasetError(f"{self.tree.path}: {error}") from error
        others = (
            f"; see --split ({', '.join(dataset.splits)})" if len(dataset.splits) > 1 + len(dataset.held_out) else ""
        )
        if not selected:
            found = count(len(owned), f"{dataset.title} frame")
            raise DatasetError(f"{self.tree.path}: of the {found} here, none is in the split {dataset.split}{others}")
        for kept, available, where, advice in (
            (owned, on_disk, dataset.title, "; --dataset generic scores every file"),
            (selected, owned, f"the split {dataset.split}", others),
        ):
            if len(kept) < len(available) and not (kept is selected and dataset.split.startswith("val-")):
                left_out = sorted(set(available).difference(kept))
                self.notes.append(
                    f"{count(len(left_out), 'frame')} left out as not in {where}: {some(left_out, 3)}{advice}"
                )
        return selected

    def folders(self) -> set[str]:
        """Those that nothing may be written to."""
        return truth_folders(self.tree, self.found, self.settings)

    def inputs(self) -> list[str]:
        """What is read besides the flow files under the tree's path."""
        return [self.tree.path, self._description, *self.outside()]

    def check_not_own(self, number: int, archive: str, member: str) -> None:
        """Refuses a prediction of the frame `number` that is one of its ground-truth files. A hard link is a copy."""
        for own in (column[number] for column in self.flows):
            if archive or self.tree.file:
                same = member == own and bool(archive and self.tree.file) and _is_same_file(archive, self.tree.file)
            else:
                same = _is_same_file(member, own)
            if same:
                place = f"{archive}/{member}" if archive else member
                raise PairingError(
                    f"{place}: this is the ground truth itself; name the predictions' own folder as PRED"
                )

    def members(self) -> Iterable[str]:
        """Every member of the tree's source that scoring reads."""
        inside = (one.column.members for one in self.masks if one.column.archive == self.tree.file)
        return (member for frame in zip(*self.flows, *inside, strict=True) for member in frame)

    def outside(self) -> Iterator[str]:
        """The files of the masks that lie in another source than the flow, or above the tree."""
        for column in (masks.column for masks in self.masks):
            if column.archive != self.tree.file or not (
                column.archive or column.members[0].startswith(self.found.root)
            ):
                yield from column.files()

    def wanted(self, predicted: Collection[str]) -> tuple[list[str], int]:
        """The frames that a run must hold, given those that it does, and how many a whole result has."""
        variant = self.dataset.variant
        variants = set(map(variant, predicted))
        if variants == {""}:
            return self.ids, self.dataset.expected(self.in_split)
        variants = set(self.dataset.required(variants))
        on_disk = [frame for frame in self.in_split if variant(frame) in variants]
        return [frame for frame in self.ids if variant(frame) in variants], self.dataset.expected(on_disk)

    def _listed(self, entries: Iterable[str]) -> list[str]:
        namer = Namer(self.dataset, self.found.files, self.in_split, found=self.found)
        scenes: dict[str | None, list[str]] = {}
        for frame in self.in_split:
            scenes.setdefault(self.dataset.scene(frame), []).append(frame)
        known, chosen, unknown, named = set(self.in_split), set(), [], set()
        for entry in entries:
            if entry in scenes:
                chosen.update(scenes[entry])
                named.add(entry)
            elif (frame := entry if entry in known else namer.loose(entry)[1]) in known:
                chosen.add(frame)
                named.add(frame if os.path.isabs(entry) else entry)
            else:
                unknown.append(repr(entry))
        if unknown or not chosen:
            what = f"{some(unknown)}, which the ground truth does not have in this split" if unknown else "nothing"
            raise DatasetError(
                f"--frames lists {what}; give one frame id (such as {self.in_split[0]}) or scene on each line"
            )
        # They are saved, so they must name no folder.
        self.settings = replace(self.settings, frames=tuple(sorted(named)))
        return sorted(chosen)

    @cached_property
    def fields(self) -> list[Fields]:
        """Of each of `ids`."""
        return list(map(self.found.fields_of, self.ids))

    def find(self, what: str, text: str, fields: Sequence[Fields], extensions: Sequence[str], given: bool) -> Column:
        """The files that a pattern names for some frames. Messages call it `what`."""
        (pattern := parse(text)).check_fields(what, fields[0])
        try:
            return self.beside.find(pattern, fields, extensions, given)
        except ValueError as error:
            if isinstance(error, FlowscoreError):
                raise
            raise DatasetError(f"{what} counts with a field of {text} that is no number, but {error}") from error

    def _optional(self, pattern: str, extensions: Sequence[str]) -> Column | None:
        if not self.found.laid_out or not set(parse(pattern).names) <= set(self.found.field_names):
            return None
        column = self.find(self.dataset.title, pattern, self.fields, extensions, False)
        if column.missing:
            extent = f"{len(column.missing)} of {count(len(self.ids), 'frame')}"
            self.notes.append(f"files like {column.missing[0]} are missing for {extent}, so that breakdown is left out")
        return None if column.missing else column

    def _required(self, what: str, pattern: str, given: bool) -> Column:
        column = self.find(what, pattern, self.fields, MASKS, given)
        if missing := list(dict.fromkeys(column.missing)):
            start = (
                ""
                if any(column.members) or is_absolute(pattern)
                else "; a pattern starts at the ground truth's folder, or is absolute"
            )
            raise DatasetError(f"{self.tree.path}: {what} needs masks that are missing: {some(missing, 3)}{start}")
        return column


def _from_here(settings: Settings) -> Settings:
    """Beside one file of ground truth, a mask may be named as that file is: from the current folder."""

    def placed(pattern: Any) -> Any:
        return slashed(pattern) if pattern and os.path.isfile(pattern) else pattern

    if not (settings.masks or settings.regions):
        return settings
    regions = tuple((name, placed(pattern)) for name, pattern in settings.regions)
    return replace(settings, valid=placed(settings.valid), invalid=placed(settings.invalid), regions=regions)


def _is_same_file(first: str, second: str) -> bool:
    try:
        one, other = os.stat(first), os.stat(second)
    except OSError:
        return False
    sole_name = one.st_nlink == 1 and one.st_ino != 0
    return os.path.samestat(one, other) and (sole_name or os.path.realpath(first) == os.path.realpath(second))
