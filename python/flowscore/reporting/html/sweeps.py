"""Telling the checkpoints of a sweep by their names."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Sequence

from flowscore._util.text import some
from flowscore.errors import OptionError

FEWEST_CHECKPOINTS = 3
_NUMBER = re.compile(r"[0-9]{1,18}(?:\.[0-9]+)?")
_WORD = r"(ckpt|checkpoint|step|epoch)s?"
_TRAINING = re.compile(rf"{_WORD}[-_=./ ]*\*|\*k?[-_. ]?{_WORD}(?![-_=./ ]*[0-9])", re.IGNORECASE)


def find(names: Iterable[str], globs: Sequence[str] = ()) -> dict[str, dict[str, float]]:
    """Each sweep's pattern, such as `ckpt_*`, and its checkpoints' last numbers by their names, in rising order.

    The number that varies must stand beside a word of training, as `iters4` does not, or the names must fit a glob.
    """
    families: dict[str, dict[str, re.Match[str]]] = {}
    for name in names:
        if numbers := list(_NUMBER.finditer(name)):
            families.setdefault(_NUMBER.sub("*", name), {})[name] = numbers[-1]
    sweeps: dict[str, dict[str, float]] = {}
    for pattern, family in families.items():
        # `epoch=1-step=500` and `epoch=2-step=1000` are one sweep; `seed1_ckpt_5` and `seed2_ckpt_5` are two.
        single = len({float(number[0]) for number in family.values()}) == len(family)
        stems = {name: f"{name[: number.start()]}*{name[number.end() :]}" for name, number in family.items()}
        for name in sorted(family, key=lambda name: float(family[name][0])):
            key = pattern if single and len(set(stems.values())) > 1 else stems[name]
            sweeps.setdefault(key, {})[name] = float(family[name][0])
    return {
        pattern: steps
        for pattern, steps in sweeps.items()
        if len(steps) >= FEWEST_CHECKPOINTS and (_TRAINING.search(pattern) or any(_fits(steps, one) for one in globs))
    }


def check(names: Collection[str], globs: Sequence[str]) -> None:
    """Refuses a glob that names no sweep."""
    for glob in globs:
        if not any(_fits(steps, glob) for steps in find(names, [glob]).values()):
            raise OptionError(f"sweep {glob!r} fits no three names that differ only in numbers: {some(sorted(names))}")


def _fits(names: Collection[str], glob: str) -> bool:
    return len(fnmatch.filter(names, glob)) == len(names)
