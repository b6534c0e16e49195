"""The ground truth of an evaluation: its dataset, the frames that count, and their files."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace

from flowscore._util.text import count, some
from flowscore.datasets.detection import check_links, detect, truth_folders
from flowscore.datasets.naming import Namer
from flowscore.errors import DatasetError, PairingError
from flowscore.files.tree import Tree
from flowscore.options import Path
from flowscore.settings import Settings


class Truth:
    """A dataset as it lies on disk, under one set of options.

    Attributes:
        dataset: The benchmark and split.
        settings: The caller's, with what the dataset decides.
        in_split: The sorted ids of the frames on disk that belong to the split.
        ids: Those of them that `frames` selects.
        counted: The same, to look frames up in.
        flows: For each version of the ground truth, the member of `tree.source` for each of `ids`.
        masks: The same for each of the dataset's masks that is on disk for all of `ids`.
        excluded: The same for the masks of pixels to leave out, if that was asked for.
    """

    def __init__(self, path: Path, settings: Settings, threads: int) -> None:
        self.tree = Tree(path, spool=True, threads=threads)
        self._found = detect(self.tree, settings.dataset, threads, settings.split)
        check_links(self.tree, self._found)
        self.root = self._found.root
        self._folders: dict[str, dict[str, str]] = {}
        self.dataset = dataset = self._found.dataset(settings.split)
        self.settings = settings = dataset.resolve(settings)
        self.notes = self._found.notes

        self.in_split = self._in_split()
        self.ids = self.in_split if settings.frames is None else self._listed(settings.frames)
        part = settings.sintel_pass or dataset.rendering(settings) or None
        self.namer = Namer(dataset, self._found.files, self.ids, settings.pattern, part)

        self.counted = set(self.ids)

        self.flows = [[self._found.files[frame] for frame in self.ids]]
        if dataset.noc and (noc := self._optional(dataset.noc)):
            self.flows.append(noc)
        self.masks = {mask: members for mask in dataset.masks if (members := self._optional(mask.path))}
        self.excluded = self._required(dataset.invalid) if dataset.invalid and settings.exclude_invalid else []

    def _in_split(self) -> list[str]:
        dataset, on_disk = self.dataset, self._found.files
        owned = list(filter(dataset.owns, on_disk)) if self._found.laid_out and dataset.splits else []
        if not owned:  # Other data, which is to be scored by the dataset's rules.
            return sorted(on_disk)
        selected = sorted(dataset.select(owned))
        others = f"; see --split ({', '.join(dataset.splits)})" if len(dataset.splits) > 1 else ""
        if not selected:
            found = count(len(owned), f"{dataset.title} frame")
            raise DatasetError(f"{self.tree.path}: of the {found} here, none is in the split {dataset.split}{others}")
        for kept, available, where, advice in (
            (owned, on_disk, dataset.title, "; --dataset generic scores every file"),
            (selected, owned, f"the split {dataset.split}", others),
        ):
            if len(kept) < len(available):
                left_out = sorted(set(available).difference(kept))
                self.notes.append(
                    f"{count(len(left_out), 'frame')} left out as not in {where}: {some(left_out, 3)}{advice}"
                )
        return selected

    def folders(self) -> set[str]:
        """Those that nothing may be written to."""
        return truth_folders(self.tree, self._found)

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

    def member(self, path: str) -> str | None:
        """The member at `path`, which starts at the dataset's root and has no extension."""
        top = path[: path.find("/") + 1]
        if top not in self._folders:
            self._folders[top] = self.tree.members_under(self._found.root + top)
        return self._folders[top].get(path[len(top) :])

    def members(self) -> Iterable[str]:
        """Every member that scoring reads."""
        columns = filter(None, (*self.flows, *self.masks.values(), self.excluded))
        return (member for frame in zip(*columns, strict=True) for member in frame)

    def wanted(self, predicted: Collection[str]) -> tuple[list[str], int]:
        """The frames that a run must hold, given those that it does, and how many a whole result has."""
        variant = self.dataset.variant
        variants = set(map(variant, predicted))
        if variants == {""}:
            return self.ids, self.dataset.expected(self.in_split)
        on_disk = [frame for frame in self.in_split if variant(frame) in variants]
        return [frame for frame in self.ids if variant(frame) in variants], self.dataset.expected(on_disk)

    def _listed(self, entries: Iterable[str]) -> list[str]:
        namer = Namer(self.dataset, self._found.files, self.in_split)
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

    def _lookup(self, template: str) -> tuple[list[str], list[str]]:
        """The members that `template` names for the frames, and the paths of those that are missing."""
        if not self._found.laid_out:
            return [], [template]
        paths = [template.format(id=frame, **self._found.fields[frame]) for frame in self.ids]
        members = [self.member(path) for path in paths]
        return [member for member in members if member], [
            path for path, member in zip(paths, members, strict=True) if not member
        ]

    def _optional(self, template: str) -> list[str] | None:
        members, missing = self._lookup(template)
        if missing and self._found.laid_out:
            extent = f"{len(missing)} of {count(len(self.ids), 'frame')}"
            self.notes.append(f"files like {missing[0]}.png are missing for {extent}, so that breakdown is left out")
        return None if missing else members

    def _required(self, template: str) -> list[str]:
        members, missing = self._lookup(template)
        if missing:
            raise DatasetError(f"{self.tree.path}: --exclude-invalid needs masks that are missing: {some(missing)}")
        return members


def _is_same_file(first: str, second: str) -> bool:
    try:
        one, other = os.stat(first), os.stat(second)
    except OSError:
        return False
    sole_name = one.st_nlink == 1 and one.st_ino != 0
    return os.path.samestat(one, other) and (sole_name or os.path.realpath(first) == os.path.realpath(second))
