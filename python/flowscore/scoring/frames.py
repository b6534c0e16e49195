"""The frames of one split as they lie on disk, and the files beside them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from flowscore._util.text import some
from flowscore.datasets.beside import Beside, Column
from flowscore.datasets.layout import Found
from flowscore.datasets.naming import Namer
from flowscore.errors import DatasetError, FlowscoreError
from flowscore.files.tree import Tree
from flowscore.patterns import Fields, parse
from flowscore.settings import Settings


class Frames:
    """
    Attributes:
        dataset: The dataset and split.
        settings: The caller's, with what the dataset decides.
        in_split: The sorted ids of the frames that belong to the split.
        ids: Those of them that `frames` selects.
    """

    def __init__(self, tree: Tree, found: Found, settings: Settings, in_split: list[str]) -> None:
        self.tree, self.found, self.dataset, self.settings = tree, found, found.dataset, settings
        self.notes, self.in_split, self.beside = found.notes, in_split, Beside(tree, found)
        self.ids = in_split if settings.frames is None else self._listed(settings.frames)

    def folders(self) -> set[str]:
        """Those that nothing may be written to."""
        return set()

    def files(self) -> list[str]:
        """Those that are read, besides the images."""
        return [self.tree.file] if self.tree.file else []

    @property
    def is_as_described(self) -> bool:
        """False if `gt_pattern` has picked other flow of a shipped dataset than its masks and images belong to."""
        return self.dataset.is_benchmark or not (self.dataset.is_built_in and self.settings.gt_pattern)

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
                f"`frames` lists {what}; give one frame id (such as {self.in_split[0]}) or scene on each line"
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
