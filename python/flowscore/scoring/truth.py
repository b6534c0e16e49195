"""The ground truth of an evaluation: its dataset, the frames that count, and their files."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from flowscore._util.text import count, some
from flowscore.datasets.beside import Column
from flowscore.datasets.description import FILE, file_named
from flowscore.datasets.detection import check_links, detect, truth_folders
from flowscore.datasets.layout import Found
from flowscore.datasets.naming import Namer
from flowscore.datasets.scheme import scheme_of, wanted_files
from flowscore.errors import DatasetError, PairingError
from flowscore.files.tree import Tree, slashed
from flowscore.options import Path
from flowscore.patterns import FLOW, MASKS, is_absolute, parse
from flowscore.scoring.frames import Frames
from flowscore.settings import Settings


class Masks(NamedTuple):
    purpose: str
    """`region`, `valid`, `invalid`, or `gaps` for the region where the second ground truth is unknown."""
    column: Column
    channels: int = 3


class Truth(Frames):
    """A dataset as it lies on disk, under one set of options.

    Attributes:
        counted: `ids`, to look frames up in.
        flows: For each version of the ground truth, the member of `tree.source` for each of `ids`.
        scheme: What is counted in them.
        masks: Those of the scheme's regions, then those that leave pixels out.
    """

    def __init__(self, path: Path, settings: Settings, threads: int) -> None:
        tree, is_first_look = Tree(path, spool=True, threads=threads), settings.dataset_object is None
        self._description = file_named(settings.dataset) or tree.place(FILE)
        found, settings = detect(tree, _from_here(settings) if tree.single else settings, threads)
        check_links(tree, found)
        if is_first_look and not (found.dataset.is_built_in or tree.single or settings.valid or settings.invalid):
            from flowscore.datasets.drafting import check_no_masks_passed_over

            check_no_masks_passed_over(tree, found, threads)
        super().__init__(tree, found, settings, _in_split(tree, found))
        dataset = found.dataset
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
        self.masks += [Masks(kind, self._required(f"`{kind}`", one, True)) for kind, one in settings.masks.items()]
        if dataset.invalid_on_request and settings.exclude_invalid:
            self.masks.append(Masks("invalid", self._required("`exclude_invalid`", dataset.invalid_on_request, False)))

    def folders(self) -> set[str]:
        return truth_folders(self.tree, self.found, self.settings)

    def files(self) -> list[str]:
        return [*(super().files() or self.members()), self._description, *self.outside()]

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
                    f"{place}: this is the ground truth itself; name the predictions' own folder as `pred`"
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


def _in_split(tree: Tree, found: Found) -> list[str]:
    dataset, on_disk = found.dataset, found.files
    owned = list(filter(dataset.owns, on_disk)) if found.laid_out and not dataset.is_generic else []
    if not owned:  # Other data, which is to be scored by the dataset's rules.
        return sorted(on_disk)
    try:
        selected = sorted(dataset.select(owned))
    except DatasetError as error:
        raise DatasetError(f"{tree.path}: {error}") from error
    others = f"; see `split` ({', '.join(dataset.splits)})" if len(dataset.splits) > 1 + len(dataset.held_out) else ""
    if not selected:
        there = count(len(owned), f"{dataset.title} frame")
        raise DatasetError(f"{tree.path}: of the {there} here, none is in the split {dataset.split}{others}")
    for kept, available, where, advice in (
        (owned, on_disk, dataset.title, "; `dataset='generic'` scores every file"),
        (selected, owned, f"the split {dataset.split}", others),
    ):
        if len(kept) < len(available) and not (kept is selected and dataset.split.startswith("val-")):
            left_out = sorted(set(available).difference(kept))
            found.notes.append(
                f"{count(len(left_out), 'frame')} left out as not in {where}: {some(left_out, 3)}{advice}"
            )
    return selected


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
