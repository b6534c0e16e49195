"""How a saved result names its inputs: so that a project folder can be moved, and no home folder is spelt out."""

import os
from contextlib import suppress

from flowscore.files.tree import slashed
from flowscore.options import Path


def saved_form(path: str, result_file: Path) -> str:
    """`path` from the folder of `result_file`; or from `~`, if the way would lead through the home folder or above."""
    folder, home = os.path.dirname(os.path.realpath(result_file)), os.path.expanduser("~")
    homes = [one for one in (slashed(home), slashed(os.path.realpath(home))) if os.path.dirname(one) != one]
    for one in homes:
        if f"{path}/".startswith(f"{one}/"):
            project = "/".join(path.split("/")[: one.count("/") + 2])
            if path == one or not f"{slashed(folder)}/".startswith(f"{project}/"):
                return "~" + path[len(one) :]
    with suppress(ValueError):  # On Windows, another drive.
        relative = os.path.relpath(path, folder).replace(os.sep, "/")
        return f"./{relative}" if relative.startswith("~") else relative
    return path


def resolved(saved: str, result_file: Path) -> str:
    if saved == "~" or saved.startswith("~/"):
        return slashed(os.path.expanduser(saved))
    if os.path.isabs(saved):
        return saved
    path = slashed(os.path.join(os.path.dirname(os.path.realpath(result_file)), saved))
    # A way that led up to the root and on to shared data no longer does once the project has been moved deeper.
    from_root = slashed(os.path.join(os.sep, saved))
    shared = saved.startswith("../") and not os.path.exists(path) and os.path.exists(from_root)
    return from_root if shared and from_root.count("/") > 1 else path
