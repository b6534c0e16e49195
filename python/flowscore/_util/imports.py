"""Finding an object that a user names on the command line."""

import os
import sys
from importlib import import_module, util
from typing import Any

from flowscore.errors import NotFoundError, OptionError


def absolute(reference: str) -> str:
    """The same reference, for a process in another folder."""
    return os.path.abspath(reference) if reference.rpartition(":")[0].endswith(".py") else reference


def load(reference: str) -> Any:
    """`FILE.py:NAME` or `MODULE:NAME`. The code runs with its own folder, or the current one, first on the path."""
    place, _, name = reference.rpartition(":")
    if not place or not name.isidentifier():
        raise OptionError(f"{reference}: name the object as FILE.py:NAME or MODULE:NAME")
    module = _from_file(place) if place.endswith(".py") else _from_module(place)
    if not hasattr(module, name):
        raise OptionError(f"{place} defines no {name!r}")
    return getattr(module, name)


def _from_module(name: str) -> Any:
    if not all(map(str.isidentifier, name.split("."))):
        raise OptionError(f"{name} is neither a .py file nor the name of a module")
    _search_first(os.getcwd())
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise OptionError(f"there is no module {name}; name a file as FILE.py:NAME") from error


def _from_file(path: str) -> Any:
    if not os.path.isfile(path):
        raise NotFoundError(f"{path}: there is no such file", path)
    path, name = os.path.abspath(path), os.path.basename(path).removesuffix(".py")
    # Under its own name where that is free, so that what it pickles can be found again.
    name = name if getattr(sys.modules.get(name), "__file__", path) == path else path
    if name not in sys.modules:
        _search_first(os.path.dirname(path))
        spec = util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_first(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)
