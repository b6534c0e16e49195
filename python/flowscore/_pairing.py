"""Matching a run's files one to one with frames, and saying what is wrong if that fails."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from flowscore._naming import Guess, Namer
from flowscore._text import count, some
from flowscore.errors import PairingError


class Listing(NamedTuple):
    """The flow files of one run."""

    path: str
    context: str
    """The folders above the names."""
    names: list[str]
    pictures: Callable[[Iterable[str]], set[str]]
    """Picks out the names that are pictures."""


class Pairing(NamedTuple):
    parts: dict[str, dict[str, str]]
    """For each pass, or for "", the name of each frame's prediction."""
    pictures: list[str]
    """Files that are named as frames but are pictures."""
    spare: list[str]
    """Predictions of frames that have no ground truth."""


def pair(listing: Listing, namer: Namer, wanted: Collection[str]) -> Pairing:
    """Finds the predictions for the frames `wanted`."""
    guesses = [(name, guess) for name in listing.names if (guess := namer.guess(listing.context, name))]
    pictures = listing.pictures(name for name, _ in guesses)
    guesses = [(name, guess) for name, guess in guesses if name not in pictures]
    spare = [(name, guess) for name, guess in guesses if guess.frame not in namer.known]
    for name, guess in spare:
        if numbering := namer.misnumbered(guess.frame):
            raise PairingError(
                f"{listing.path}: the frames seem to be numbered one off: there is {name}, but {numbering}"
            )
    usable = [(name, guess) for name, guess in guesses if guess.frame in wanted]
    _check_one_run(listing, usable)
    parts: dict[str, dict[str, str]] = {}
    for name, guess in usable:
        frames = parts.setdefault(guess.part, {})
        if (first := frames.get(guess.frame)) == name:
            raise PairingError(f"{listing.path}: the archive holds {name} more than once; make it again")
        if first:
            advice = "remove one, or pick one kind with --pattern, as in --pattern '{frame}.flo'"
            raise PairingError(f"{listing.path}: frame {guess.frame} has two predictions, {first} and {name}; {advice}")
        frames[guess.frame] = name
    return Pairing(dict(sorted(parts.items())), sorted(pictures), [name for name, _ in spare])


def _check_one_run(listing: Listing, guesses: list[tuple[str, Guess]]) -> None:
    # Files outside any pass are another run than those inside one.
    runs = list({(guess.wrapper, bool(guess.part)): name for name, guess in reversed(guesses)}.values())
    if len(runs) > 1:
        first, second = sorted(runs)[:2]
        advice = "name the folder of one, or give each folder as a PRED of its own"
        raise PairingError(f"{listing.path}: this holds more than one run, as in {first} and {second}; {advice}")


def nothing_paired(listing: Listing, pairing: Pairing, example: str) -> PairingError:
    found = f"found {some(listing.names, 3)}" if listing.names else "found no flow file"
    advice = _ignored(pairing) + ("; --pattern describes other names" if listing.names else "")
    return PairingError(f"{listing.path}: no predictions: looked for names like {example} and {found}{advice}")


def check_complete(listing: Listing, pairing: Pairing, part: str, wanted: list[str], mix_up: str) -> None:
    """`mix_up` is told if just the last frames are missing, as they are in a run for a smaller dataset."""
    if missing := [frame for frame in wanted if frame not in pairing.parts[part]]:
        which = f"{len(missing)} of {count(len(wanted), f'{part} frame'.strip())}: {some(missing)}{_ignored(pairing)}"
        doubt = f" ({mix_up})" if mix_up and missing == wanted[-len(missing) :] else ""
        raise PairingError(f"{listing.path}: no prediction for {which}{doubt}; --partial scores the rest")


def _ignored(pairing: Pairing) -> str:
    if not pairing.pictures:
        return ""
    ignored = f"{count(len(pairing.pictures), 'file')} like {pairing.pictures[0]}"
    return f"; ignored {ignored}: a picture, or flow saved in 8 bits"
