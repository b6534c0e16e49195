"""Deciding which member of a run is scored against which frame."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any, NamedTuple

from flowscore import _native
from flowscore._pairing import Listing, check_complete, check_not_shifted, nothing_paired, pair
from flowscore._runs import Run
from flowscore._stamps import Stamp
from flowscore._text import count, some
from flowscore._tree import Tree, ending_in
from flowscore._truth import Truth
from flowscore.errors import PairingError
from flowscore.options import Checked

Member = tuple[int, str]
"""A frame's place in `Truth.ids`, and the member that predicts it."""


class Plan(NamedTuple):
    run: Run
    source: _native.Source
    archive: str
    """The path of the source, if that is an archive."""
    members: dict[str, list[Member]]
    """What to score for each part, in order."""
    expected: dict[str, int]
    notes: list[str]
    inputs: dict[str, Any]
    options: Checked
    """Those of the ground truth, with what the run's folders add."""


class Planner:
    def __init__(self, truth: Truth, threads: int, stride: tuple[int, int] = (0, 1), stamped: bool = False) -> None:
        """Plans for the frames `truth.ids[start::step]`. With `stamped`, plans record the state of their files."""
        self.truth, self.threads, self._stamped = truth, threads, stamped
        self.numbers = range(len(truth.ids))[stride[0] :: stride[1]]
        self._ids = truth.ids[stride[0] :: stride[1]]
        self._archives: dict[str, _native.Source] = {}

    def open(self, run: Run) -> Tree:
        """Keeps the last archive open, since the next run often lies in it too."""
        if run.stream:
            return Tree(run.stream, spool=False)
        tree = Tree(run.path, spool=True, archives=self._archives)
        self._archives = {tree.file: tree.source} if tree.file else {}
        return tree

    @cached_property
    def _gt_stamp(self) -> Stamp:
        return Stamp(self.truth.tree, self.truth.members(), self.truth.root)

    def state(self, pred: Stamp) -> str:
        """What `resume` compares."""
        return pred.of_files + self._gt_stamp.of_files

    def inputs(self, tree: Tree) -> dict[str, Any]:
        if not self._stamped:
            return {}
        pred = Stamp(tree)
        return {"pred": pred.of_content, "gt": self._gt_stamp.of_content, "state": self.state(pred)}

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
            notes = self._encoding_notes(names)
            return Plan(
                run, tree.source, tree.file, {part: members}, {part: expected}, notes, inputs, self.truth.options
            )
        if tree.single and not self.truth.dataset.prediction:
            listing = Listing(run.path, "", [tree.root + names[0]], lambda _: set())
            return self.paired(run, tree, "", listing, inputs)
        pictures = partial(tree.pictures, threads=self.threads)
        listing = Listing(run.path, tree.context, names, (lambda _: set()) if tree.single else pictures)
        return self.paired(run, tree, tree.root, listing, inputs)

    def paired(self, run: Run, tree: Tree, root: str, listing: Listing, inputs: dict[str, Any]) -> Plan:
        truth = self.truth
        pairing = pair(listing, truth.namer, truth.counted)
        if not pairing.parts:
            example = truth.options.get("pattern") or f"{truth.dataset.saved_name(truth.ids[0])}.flo"
            raise nothing_paired(listing, pairing, example)
        members, expected, options = {}, {}, truth.options
        if truth.dataset.renderings:
            (rendering, names), *others = pairing.parts.items()
            if others:
                advice = "pick one with --images, or give each folder as a PRED of its own"
                raise PairingError(f"{run.path}: this holds predictions for the clean and the final images; {advice}")
            options = options | ({"images": truth.dataset.renderings[rendering]} if rendering else {})
            pairing = pairing._replace(parts={"": names})
        for part, names in pairing.parts.items():
            wanted, expected[part] = truth.wanted(names)
            if truth.dataset.compares_ranges and "frames" not in options:
                check_not_shifted(listing, pairing, part, wanted)
            if "partial" not in truth.options:
                check_complete(listing, pairing, part, wanted, truth.dataset.mix_up())
            found = zip(self.numbers, map(names.get, self._ids), strict=True)
            members[part] = [(number, root + name) for number, name in found if name]
        notes = self._encoding_notes([name for names in pairing.parts.values() for name in names.values()])
        if pairing.spare:
            spare = count(len(pairing.spare), "prediction")
            notes.append(f"{spare} without ground truth not scored: {some(pairing.spare, 3)}")
        return Plan(run, tree.source, tree.file, members, expected, notes, inputs, options)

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
