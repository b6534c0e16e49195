"""What flowscore raises. Each class also derives from the built-in exception that a caller would expect."""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


class FlowscoreError(Exception):
    """The base of every error that bad input causes. Its message is one line."""


class OptionError(FlowscoreError, ValueError):
    """An option has a value that it cannot have."""


class InputError(FlowscoreError, ValueError):
    """The input cannot be used as it is."""


class FormatError(InputError):
    """A file is damaged or is not flow, or flow does not fit a format."""


class ShapeError(InputError):
    """Shapes or sizes do not match."""


class HoleError(InputError):
    """A predicted file has no value at pixels that are scored."""


class DatasetError(InputError):
    """The ground truth is not found, or is ambiguous."""


class PairingError(InputError):
    """The predictions cannot be matched one to one with the frames."""


class MismatchError(InputError):
    """Results cannot be merged or compared, because they were not made alike."""


class DtypeError(FlowscoreError, TypeError):
    """An array does not hold real numbers."""


class FileError(FlowscoreError, OSError):
    """The operating system refused. `filename` and `errno` are set where they are known."""

    _errno: int | None = None

    def __init__(self, message: str, filename: object = None, number: int | None = None) -> None:
        super().__init__(message)
        self.filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self.errno = number or self._errno
        self.strerror = os.strerror(self.errno) if self.errno else None

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.filename, self.errno)


class NotFoundError(FileError, FileNotFoundError):
    """A path does not exist."""

    _errno = errno.ENOENT


class AccessDeniedError(FileError, PermissionError):
    """A path may not be read or written."""

    _errno = errno.EACCES


class ExistsError(FileError, FileExistsError):
    """Writing would replace a file that it may not."""

    _errno = errno.EEXIST


class MissingExtraError(FlowscoreError, ImportError):
    """An optional library is not installed."""


class WorkerError(FlowscoreError, RuntimeError):
    """An executor could not finish a piece of work."""


class RunsFailedError(InputError):
    """Some runs failed. `results` holds the `Result` of each one that finished, `errors` the others' errors by name."""

    def __init__(self, message: str, results: Sequence[Any] = (), errors: Mapping[str, FlowscoreError] = {}) -> None:
        super().__init__(message)
        self.results, self.errors = list(results), dict(errors)


@contextmanager
def file_errors(path: object) -> Iterator[None]:
    """Turns what the operating system refuses into a `FileError` that names `path`."""
    if "\0" in str(path):
        raise FileError(f"{str(path)!r}: a path cannot hold a NUL character")
    try:
        yield
    except FlowscoreError:
        raise
    except OSError as error:
        kinds = {FileNotFoundError: NotFoundError, PermissionError: AccessDeniedError, FileExistsError: ExistsError}
        raise kinds.get(type(error), FileError)(f"{path}: {error.strerror or error}", path, error.errno) from error


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import into an error that names the install command."""
    try:
        yield
    except ImportError as error:
        command = f'pip install ".[{extra}]" in flowscore\'s source folder, or pip install {_PACKAGES[extra]}'
        raise MissingExtraError(f"{purpose} needs the extra '{extra}': run {command}") from error


_PACKAGES = {
    "dask": '"dask[distributed]"',
    "hdf5": "h5py",
    "mat": "scipy h5py",
    "report": "jinja2 matplotlib pillow",
    "torch": "torch torchmetrics",
}
