"""The ground truth of an evaluation: its dataset, the frames that count, and their files."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from flowscore._detect import detect
from flowscore._naming import Namer
from flowscore._text import count, some
from flowscore._tree import Tree
from flowscore.errors import DatasetError
from flowscore.options import Checked, Path


class Truth:
    """A dataset as it lies on disk, under one set of options.

    Attributes:
        dataset: The benchmark and split.
        options: The caller's, with the dataset, the split and the rule filled in.
        in_split: The sorted ids of the frames on disk that belong to the split.
        ids: Those of them that `frames` selects.
        counted: The same, to look frames up in.
        flows: For each version of the ground truth, the member of `tree.source` for each of `ids`.
        masks: The same for each of the dataset's masks that is on disk for all of `ids`.
        excluded: The same for the masks of pixels to leave out, if that was asked for.
    """

    def __init__(self, path: Path, options: Checked, threads: int) -> None:
        self.tree = Tree(path, spool=True)
        self._found = detect(self.tree, options.get("dataset"), threads)
        self._folders: dict[str, dict[str, str]] = {}
        self.dataset = dataset = self._found.dataset(options.get("split"))
        self.options = dataset.completed(options)
        self.notes = self._found.notes

        self.in_split = sorted(dataset.select(self._found.files) if self._found.laid_out else self._found.files)
        if not self.in_split:
            others = f"; see --split ({', '.join(dataset.splits)})" if len(dataset.splits) > 1 else ""
            found = count(len(self._found.files), f"{dataset.title} frame")
            raise DatasetError(f"{self.tree.path}: of the {found} here, none is in the split {dataset.split}{others}")
        self.ids = self._listed(options["frames"]) if "frames" in options else self.in_split
        self.namer = Namer(dataset, self._found.files, self.ids, options.get("pattern"), options.get("sintel_pass"))

        # Sets of many frames are slow to make, and mostly every frame counts.
        self.counted = self._found.files if len(self.ids) == len(self._found.files) else set(self.ids)

        self.flows = [[self._found.files[frame] for frame in self.ids]]
        if dataset.noc and (noc := self._optional(dataset.noc)):
            self.flows.append(noc)
        self.masks = {mask: members for mask in dataset.masks if (members := self._optional(mask.path))}
        self.excluded = self._required(dataset.invalid) if dataset.invalid and "exclude_invalid" in options else []

    def member(self, path: str) -> str | None:
        """The member at `path`, which starts at the dataset's root and has no extension."""
        folder, _, name = (self._found.root + path).rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = self.tree.folder(folder)
        return self._folders[folder].get(name)

    def members(self) -> Iterable[str]:
        """Every member that scoring reads."""
        columns = filter(None, (*self.flows, *self.masks.values(), self.excluded))
        return (member for frame in zip(*columns, strict=True) for member in frame)

    def wanted(self, predicted: Collection[str]) -> tuple[list[str], int]:
        """The frames that a run must hold, given those that it does, and how many a whole result has."""
        variant = self.dataset.variant
        held = set(map(variant, predicted))
        if held == {""}:
            return self.ids, self.dataset.expected(self.in_split)
        on_disk = [frame for frame in self.in_split if variant(frame) in held]
        return [frame for frame in self.ids if variant(frame) in held], self.dataset.expected(on_disk)

    def _listed(self, entries: list[str]) -> list[str]:
        namer = Namer(self.dataset, self._found.files, self.in_split)
        scenes: dict[str | None, list[str]] = {}
        for frame in self.in_split:
            scenes.setdefault(self.dataset.scene(frame), []).append(frame)
        known, chosen, unknown = set(self.in_split), set(), []
        for entry in entries:
            if entry in scenes:
                chosen.update(scenes[entry])
            elif (frame := entry if entry in known else namer.loose(entry)[1]) in known:
                chosen.add(frame)
            else:
                unknown.append(repr(entry))
        if unknown or not chosen:
            what = f"{some(unknown)}, which the ground truth does not have in this split" if unknown else "nothing"
            raise DatasetError(
                f"--frames lists {what}; give one frame id (such as {self.in_split[0]}) or scene on each line"
            )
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
