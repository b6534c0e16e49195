"""Matching a run's files one to one with frames, and saying what is wrong if that fails."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import compress, repeat
from typing import NamedTuple

from flowscore._util.text import count, some
from flowscore.datasets.naming import Namer
from flowscore.errors import PairingError
from flowscore.files.tree import of_one_kind
from flowscore.scoring.numbering import shifted


class Listing(NamedTuple):
    """The flow files of one run."""

    path: str
    context: str
    """The folders above the names."""
    names: list[str]
    non_flow: Callable[[list[str]], set[str]]
    """Picks out the names of pictures and masks."""


class Pairing(NamedTuple):
    parts: dict[str, dict[str, str]]
    """For each pass, or for "", the name of each frame's prediction."""
    non_flow: list[str]
    """Files that are named as frames but are pictures or masks."""
    without_truth: list[str]
    """Predictions of frames that have no ground truth."""
    unwanted: dict[str, str]
    """For those frames and for the others that are not scored, the name of the prediction."""


def pair(listing: Listing, namer: Namer, wanted: Collection[str], by_array: bool) -> Pairing:
    """Finds the predictions for the frames `wanted`. With `by_array`, an array in them was named."""
    namer = namer.for_run(listing.path, listing.context, listing.names)
    guesses = list(map(namer.guess, repeat(listing.context), listing.names))
    non_flow = listing.non_flow(named := list(compress(listing.names, guesses)))
    ignored = non_flow | _of_other_kinds(named, non_flow, by_array)
    # Files outside any pass are another run than those inside one.
    runs: dict[tuple[str, bool], str] = {}
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    without_truth, repeated, unwanted = [], [], {}
    for name, guess in zip(listing.names, guesses, strict=True):
        if not guess or name in ignored:
            continue
        wrapper, part, frame = guess
        if frame in wanted:
            runs.setdefault((wrapper, bool(part)), name)
            if frame in parts[part]:
                repeated.append((frame, parts[part][frame], name))
            parts[part][frame] = name
            continue
        unwanted[frame] = name
        if frame not in namer.known:
            _check_numbering(listing, name, namer.misnumbered(frame))
            without_truth.append(name)
    if len(runs) > 1:
        raise _several_runs(listing, *sorted(runs.values())[:2])
    if repeated:
        raise _repeated(listing, *repeated[0])
    _check_pass(listing, namer, parts)
    # A name that fits no frame still has the run's wrapper before it.
    wrapper = next(iter(runs), ("",))[0]
    unwanted = {frame.removeprefix(wrapper): name for frame, name in unwanted.items()}
    return Pairing(dict(sorted(parts.items())), sorted(non_flow), without_truth, unwanted)


def _of_other_kinds(names: list[str], non_flow: set[str], by_array: bool) -> set[str]:
    flows = [name for name in names if name not in non_flow] if non_flow else names
    return set(flows).difference(kept) if len(kept := of_one_kind(flows, by_array)) < len(flows) else set()


def _check_pass(listing: Listing, namer: Namer, parts: dict[str, dict[str, str]]) -> None:
    option = "images" if namer.dataset.renderings else "sintel_pass"
    if "" in parts and (folder := namer.pass_of(listing.context, min(parts[""].values())).folder):
        raise PairingError(
            f"{listing.path}: the name {folder} may mean a pass or a checkpoint; say which images the predictions "
            f"are of, with `{option}='clean'` or `{option}='final'`"
        )
    for name in listing.names if namer.part and not parts else ():
        if (other := namer.pass_of(listing.context, name)).name not in ("", namer.part):
            raise PairingError(
                f"{listing.path}: `{option}` is {namer.part}, but the folder {other.folder} says that these are "
                f"predictions for {other.name}; if it names a checkpoint, rename it"
            )


def check_not_shifted(listing: Listing, pairing: Pairing, part: str, wanted: list[str]) -> None:
    predicted = pairing.parts[part]
    if len(predicted) < len(wanted) and pairing.unwanted and (found := shifted(wanted, predicted, pairing.unwanted)):
        advice = f"{found[1]} has no prediction; if the numbers are right, list the frames to score with `frames`"
        _check_numbering(listing, pairing.unwanted[found[0]], advice)


def _check_numbering(listing: Listing, name: str, numbering: str | None) -> None:
    if numbering:
        raise PairingError(f"{listing.path}: the frames seem to be numbered one off: there is {name}, but {numbering}")


def _several_runs(listing: Listing, first: str, second: str) -> PairingError:
    advice = "name the folder of one, or give each folder as a run of its own"
    return PairingError(f"{listing.path}: this holds more than one run, as in {first} and {second}; {advice}")


def _repeated(listing: Listing, frame: str, first: str, second: str) -> PairingError:
    if first == second:
        return PairingError(f"{listing.path}: the archive holds {first} more than once; make it again")
    advice = "remove one, or pick one kind with `pattern`, as in `pattern='{frame}.flo'`"
    return PairingError(f"{listing.path}: frame {frame} has two predictions, {first} and {second}; {advice}")


def nothing_paired(listing: Listing, pairing: Pairing, example: str, proposal: str = "") -> PairingError:
    found = f"found {some(listing.names, 3)}" if listing.names else "found no flow file"
    advice = _ignored(pairing) + (proposal or "; `pattern` describes other names" * bool(listing.names))
    return PairingError(f"{listing.path}: no predictions: looked for names like {example} and {found}{advice}")


def check_complete(
    listing: Listing, pairing: Pairing, part: str, wanted: list[str], mix_up: str, proposal: Callable[[], str]
) -> None:
    """`wanted` holds all of the part's frames.

    `mix_up` is told if just the last ones are missing, as they are in a run for a smaller dataset.
    """
    if len(predicted := pairing.parts[part]) < len(wanted):
        missing = [frame for frame in wanted if frame not in predicted]
        which = f"{len(missing)} of {count(len(wanted), f'{part} frame'.strip())}: {some(missing)}{_ignored(pairing)}"
        doubt = f" ({mix_up})" if mix_up and missing == wanted[-len(missing) :] else ""
        raise PairingError(
            f"{listing.path}: no prediction for {which}{doubt}{proposal() or '; `partial=True` scores the rest'}"
        )


def _ignored(pairing: Pairing) -> str:
    if not pairing.non_flow:
        return ""
    ignored = f"{count(len(pairing.non_flow), 'file')} like {pairing.non_flow[0]}"
    return f"; ignored {ignored}: a picture, or flow saved in 8 bits"
