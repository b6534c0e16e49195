"""Deciding which member of a run is scored against which frame."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any, NamedTuple

from flowscore import _native
from flowscore._pairing import Listing, check_complete, nothing_paired, pair
from flowscore._runs import Run
from flowscore._stamps import stamp
from flowscore._text import count, some
from flowscore._tree import Tree, ending_in
from flowscore._truth import Truth

Member = tuple[int, str]
"""A frame's place in `Truth.ids`, and the member that predicts it."""


class Plan(NamedTuple):
    run: Run
    source: _native.Source
    members: dict[str, list[Member]]
    """What to score for each part, in order."""
    expected: dict[str, int]
    notes: list[str]
    inputs: dict[str, Any]


class Planner:
    def __init__(self, truth: Truth, threads: int, stride: tuple[int, int] = (0, 1), stamped: bool = False) -> None:
        """Plans for the frames `truth.ids[start::step]`. With `stamped`, plans record the state of their files."""
        self.truth, self.threads, self._stamped = truth, threads, stamped
        self.numbers = range(len(truth.ids))[stride[0] :: stride[1]]
        self._ids = truth.ids[stride[0] :: stride[1]]
        self._archives: dict[str, _native.Source] = {}

    def open(self, run: Run) -> Tree:
        """Keeps the last archive open, since the next run often lies in it too."""
        tree = Tree(run.stream or run.path, spool=not run.stream, archives=self._archives)
        self._archives = {tree.file: tree.source} if tree.file else {}
        return tree

    @cached_property
    def _gt_stamp(self) -> str:
        return stamp(self.truth.tree, self.truth.members())

    def inputs(self, tree: Tree) -> dict[str, Any]:
        return {"pred": stamp(tree), "gt": self._gt_stamp} if self._stamped else {}

    @cached_property
    def _number_by_id(self) -> dict[str, int]:
        return dict(zip(self._ids, self.numbers, strict=True))

    def number_of(self, context: str, name: str) -> int | None:
        """The frame to score a file against, if any."""
        guess = self.truth.namer.guess(context, name)
        return self._number_by_id.get(guess[-1]) if guess else None

    def plan(self, run: Run) -> Plan:
        """For a run that can be listed."""
        tree = self.open(run)
        names, inputs = tree.names or [], self.inputs(tree)
        if tree.single and self.truth.tree.single:
            members = [(number, tree.root + names[0]) for number in self.numbers]
            part, (_, expected) = self.truth.options.get("sintel_pass", ""), self.truth.wanted(self.truth.ids)
            return Plan(run, tree.source, {part: members}, {part: expected}, self._encoding_notes(names), inputs)
        if tree.single:
            listing = Listing(run.path, "", [tree.root + names[0]], lambda _: set())
            return self.paired(run, tree.source, "", listing, inputs)
        listing = Listing(run.path, tree.context, names, partial(tree.pictures, threads=self.threads))
        return self.paired(run, tree.source, tree.root, listing, inputs)

    def paired(self, run: Run, source: _native.Source, root: str, listing: Listing, inputs: dict[str, Any]) -> Plan:
        truth = self.truth
        pairing = pair(listing, truth.namer, truth.counted)
        if not pairing.parts:
            example = truth.options.get("pattern") or f"{truth.dataset.saved_name(truth.ids[0])}.flo"
            raise nothing_paired(listing, pairing, example)
        members, expected = {}, {}
        for part, names in pairing.parts.items():
            wanted, expected[part] = truth.wanted(names)
            if "partial" not in truth.options:
                check_complete(listing, pairing, part, wanted, truth.dataset.mix_up())
            found = zip(self.numbers, map(names.get, self._ids), strict=True)
            members[part] = [(number, root + name) for number, name in found if name]
        notes = self._encoding_notes([name for names in pairing.parts.values() for name in names.values()])
        if pairing.spare:
            spare = count(len(pairing.spare), "prediction")
            notes.append(f"{spare} without ground truth not scored: {some(pairing.spare, 3)}")
        return Plan(run, source, members, expected, notes, inputs)

    @cached_property
    def _truth_has_png(self) -> bool:
        return bool(ending_in(self.truth.flows[0], ".png"))

    def _encoding_notes(self, names: list[str]) -> list[str]:
        """Names the PNG encodings that neither the user nor the benchmark has settled."""
        dataset, options, notes = self.truth.dataset, self.truth.options, []
        if dataset.name == "generic" and "gt_encoding" not in options and self._truth_has_png:
            notes.append("ground-truth PNGs were read with the kitti encoding; --gt-encoding names another")
        if not dataset.layout.endswith(".png") and "pred_encoding" not in options and ending_in(names, ".png"):
            assumed = options.get("gt_encoding", "kitti")
            notes.append(f"predicted PNGs were read with the {assumed} encoding; --pred-encoding names another")
        return notes
