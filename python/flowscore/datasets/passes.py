"""Which rendering of the images, clean or final, the folders of a prediction name."""

import re
from functools import lru_cache
from typing import NamedTuple

_ALONE = re.compile(r"(?:frames_)?(clean|final)(?:pass)?")
_WITH_DATASET = re.compile(r"(?:sintel|things|flyingthings3d)[-_. ]?(?:train(?:ing)?[-_])?(clean|final)(?![a-z])")
_WORD = re.compile(r"(?<![a-z])(clean|final)(?:pass)?(?![a-z])")
_WRAPPERS = ("flow", "flows")


class NamedPass(NamedTuple):
    name: str
    """Empty if no folder names one."""
    folder: str
    """The folder that names it; or else one that might, such as `model_final`."""
    wrapper: str
    """The wrapper without that folder, so that it is the same for both passes of a run."""


@lru_cache(maxsize=256)
def named_pass(context: str, wrapper: str, matched: str) -> NamedPass:
    """Looks from the file upwards, as far as the run's own folder. Above it only a name like `sintel-clean` counts.

    Args:
        context: The path of the run's folder, with a slash at its end.
        wrapper: The path's folders before those that were `matched` as the frame's name.
    """
    above = wrapper.split("/")[:-1]
    folders = [*above, *matched.split("/")]
    own = min(context.count("/"), len(above)) - 1
    while own > 0 and folders[own].lower() in _WRAPPERS:
        own -= 1
    for place, folder in reversed(list(enumerate(folders))):
        if found := (place >= own and _ALONE.fullmatch(folder.lower())) or _WITH_DATASET.match(folder.lower()):
            return NamedPass(found[1], folder, "/".join(above[:place] + above[place + 1 :]))
    doubtful = (folder for folder in folders[max(own, 0) :] if _WORD.search(folder.lower()))
    return NamedPass("", next(doubtful, ""), "/".join(above))
