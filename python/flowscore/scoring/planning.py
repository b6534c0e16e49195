"""Deciding which member of a run is scored against which frame."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from flowscore import _native
from flowscore._util.text import count, some
from flowscore.errors import PairingError
from flowscore.files.stamps import Covered, Stamp, stamps
from flowscore.files.tree import Tree, extension
from flowscore.scoring.pairing import Listing, check_complete, check_not_shifted, nothing_paired, pair
from flowscore.scoring.runs import Run
from flowscore.scoring.truth import Truth
from flowscore.settings import Settings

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
    settings: Settings
    """Those of the ground truth, with what the run's folders add."""


class Planner:
    def __init__(self, truth: Truth, threads: int, stride: tuple[int, int] = (0, 1), stamped: bool = False) -> None:
        """Plans for the frames `truth.ids[start::step]`. With `stamped`, plans record the state of their files."""
        self.truth, self.threads, self._stamped = truth, threads, stamped
        self.numbers = range(len(truth.ids))[stride[0] :: stride[1]]
        self._ids = truth.ids[stride[0] :: stride[1]]
        self._archives: dict[str, _native.Source] = {}
        self._gt_stamp: Stamp | None = None

    def open(self, run: Run) -> Tree:
        """Keeps the last archive open, since the next run often lies in it too."""
        if run.stream:
            return Tree(run.stream, spool=False)
        tree = Tree(run.path, spool=True, threads=self.threads, archives=self._archives)
        self._archives = {tree.file: tree.source} if tree.file else {}
        return tree

    def inputs(self, tree: Tree) -> dict[str, Any]:
        """What `merge` compares, and under `state` what `resume` does."""
        if not self._stamped:
            return {}
        if self._gt_stamp is None:
            truth = Covered(self.truth.tree, self.truth.members(), self.truth.found.root, self.truth.outside())
            pred, self._gt_stamp = stamps([Covered(tree), truth], self.threads)
        else:
            (pred,) = stamps([Covered(tree)], self.threads)
        gt = self._gt_stamp
        return {"pred": pred.of_content, "gt": gt.of_content, "state": pred.of_files + gt.of_files}

    @cached_property
    def _number_by_id(self) -> dict[str, int]:
        return dict(zip(self._ids, self.numbers, strict=True))

    def number_of(self, context: str, name: str) -> int | None:
        """The frame to score a file against, if any."""
        guess = self.truth.namer.guess(context, name)
        return self._number_by_id.get(guess.frame) if guess else None

    def plan(self, run: Run) -> Plan:
        """For a run that can be listed."""
        tree = self.open(run)
        names, inputs = tree.names or [], self.inputs(tree)
        if tree.single and self.truth.tree.single:
            members = [(number, tree.root + names[0]) for number in self.numbers]
            part, (_, expected) = self.truth.settings.sintel_pass or "", self.truth.wanted(self.truth.ids)
            notes = self._encoding_notes(names)
            return Plan(
                run, tree.source, tree.file, {part: members}, {part: expected}, notes, inputs, self.truth.settings
            )
        if tree.single and not self.truth.dataset.is_benchmark:
            listing = Listing(run.path, "", [tree.root + names[0]], lambda _: set())
            return self.paired(run, tree, "", listing, inputs)
        listing = Listing(run.path, tree.context, names, partial(tree.non_flow, threads=self.threads))
        return self.paired(run, tree, tree.root, listing, inputs)

    def paired(self, run: Run, tree: Tree, root: str, listing: Listing, inputs: dict[str, Any]) -> Plan:
        truth = self.truth
        pairing = pair(listing, truth.namer, truth.counted, bool(truth.settings.pred_array))
        if not pairing.parts:
            example = truth.settings.pattern or f"{truth.dataset.saved_name(truth.ids[0])}.flo"
            raise nothing_paired(listing, pairing, example, self._proposal(listing))
        members, expected, settings = {}, {}, truth.settings
        if truth.dataset.renderings:
            (rendering, names), *others = pairing.parts.items()
            if others:
                advice = "pick one with `images`, or give each folder as a run of its own"
                raise PairingError(f"{run.path}: this holds predictions for the clean and the final images; {advice}")
            settings = replace(settings, images=truth.dataset.renderings.get(rendering))
            pairing = pairing._replace(parts={"": names})
        for part, names in pairing.parts.items():
            wanted, expected[part] = truth.wanted(names)
            if truth.dataset.compares_ranges and settings.frames is None:
                check_not_shifted(listing, pairing, part, wanted)
            if not settings.partial:
                check_complete(listing, pairing, part, wanted, truth.dataset.mix_up(), partial(self._proposal, listing))
            found = zip(self.numbers, map(names.get, self._ids), strict=True)
            members[part] = [(number, root + name) for number, name in found if name]
        notes = self._encoding_notes([name for names in pairing.parts.values() for name in names.values()])
        if pairing.without_truth:
            extra = count(len(pairing.without_truth), "prediction")
            notes.append(f"{extra} without ground truth not scored: {some(pairing.without_truth, 3)}")
        return Plan(run, tree.source, tree.file, members, expected, notes, inputs, settings)

    def _proposal(self, listing: Listing) -> str:
        from flowscore.scoring.proposals import advice

        return advice(self.truth, listing, self.threads)

    @cached_property
    def _truth_has_png(self) -> bool:
        return "png" in map(extension, self.truth.flows[0])

    def _encoding_notes(self, names: list[str]) -> list[str]:
        """Names the PNG encodings that neither the user nor the benchmark has settled."""
        settings, notes = self.truth.settings, []
        if not settings.gt_decoding.encoding and self._truth_has_png:
            notes.append("ground-truth PNGs were read with the kitti encoding; `gt_encoding` names another")
        if (
            not settings.pred_encoding
            and extension(self.truth.dataset.layout) != "png"
            and "png" in map(extension, names)
        ):
            assumed = settings.pred_decoding.encoding or "kitti"
            notes.append(f"predicted PNGs were read with the {assumed} encoding; `pred_encoding` names another")
        return notes
