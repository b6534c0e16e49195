"""Telling a run that is numbered one off, where only the files on disk say how frames are numbered."""

import re
from collections.abc import Callable, Collection, Iterable

Key = tuple[str, tuple[int, ...]]
"""What the frames of a sequence have in common, and a frame's place in it."""
_NUMBER = re.compile(r"[0-9]{1,18}")


def shifted(wanted: Iterable[str], predicted: Collection[str], others: Collection[str]) -> tuple[str, str] | None:
    """One of `others` beyond one end of a sequence, and the frame at its other end, if that is not `predicted`."""
    wanted = list(wanted)
    for key in (_by_last_number, _by_all_numbers):
        ends = _ends(wanted, key)
        if len(ends) < len(wanted):
            break
    for frame in sorted(others):
        sequence, place = key(frame)
        if sequence in ends:
            (low, first), (high, last) = ends[sequence]
            missing = last if place < low else first if place > high else None
            if missing and missing not in predicted:
                return frame, missing
    return None


def _ends(frames: Iterable[str], key: Callable[[str], Key]) -> dict[str, list[tuple[tuple[int, ...], str]]]:
    sequences: dict[str, list[tuple[tuple[int, ...], str]]] = {}
    for frame in frames:
        sequence, place = key(frame)
        sequences.setdefault(sequence, []).append((place, frame))
    return {sequence: [min(places), max(places)] for sequence, places in sequences.items()}


def _by_last_number(frame: str) -> Key:
    *_, last = None, *_NUMBER.finditer(frame)
    return (f"{frame[: last.start()]}#{frame[last.end() :]}", (int(last[0]),)) if last else (frame, ())


def _by_all_numbers(frame: str) -> Key:
    """For names such as `000380_000381_flow`, `000007_10` and `0007/flow10`."""
    return _NUMBER.sub("#", frame), tuple(map(int, _NUMBER.findall(frame)))
