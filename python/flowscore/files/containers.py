"""HDF5 and MATLAB files, as lists of arrays. The core picks the flow among them, as it does in an `.npz`."""

import io
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import write_array_header_1_0

from flowscore.errors import FormatError, needs_extra

ReadAt = Callable[[int, int], bytes]
Shape = tuple[int, ...]
Npy = tuple[bytes, int, int]
"""A `.npy` file: its first bytes, then the offset and the length of the rest in the container."""
MOST_VALUES = 3 << 27


class Container(NamedTuple):
    shapes: list[tuple[str, Shape]]
    """Each array's name, with a dot after each group or struct that it lies in, and its shape."""
    array: Callable[[str], Npy]
    paths: dict[str, str]
    """For those whose HDF5 chunks the core may be able to inflate itself: their paths."""


def opened(read_at: ReadAt, length: int) -> Container:
    head = read_at(0, 128)
    is_matlab = head.startswith(b"MATLAB 7.3")
    if not is_matlab and (head.startswith(b"MATLAB") or not _is_hdf5(read_at, length)):
        arrays = dict(_matlab_arrays(read_at(0, length)))
        return Container([(name, one.shape) for name, one in arrays.items()], lambda name: _npy(arrays[name]), {})
    from flowscore.files import hdf5

    stored = hdf5.listing(read_at, length)
    paths = {path.replace("/", "."): path for path in stored}

    def array(name: str) -> Npy:
        shape, plain = stored[paths[name]]
        _check_size(name, shape)
        if plain:
            (dtype, offset), header = plain, io.BytesIO()
            write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
            return header.getvalue(), offset, math.prod(shape) * dtype.itemsize
        values = hdf5.array(read_at, length, paths[name])
        return _npy(values.T if is_matlab else values)

    # MATLAB goes down the columns first, so HDF5 sees its axes in reverse.
    listed = [(name, stored[path].shape[:: -1 if is_matlab else 1]) for name, path in paths.items()]
    return Container(
        listed, array, {} if is_matlab else {name: paths[name] for name, shape in listed if shape[2:] == (2,)}
    )


def _is_hdf5(read_at: ReadAt, length: int) -> bool:
    return any(
        read_at(offset, 4) == b"\x89HDF" for offset in (0, *(1 << power for power in range(9, length.bit_length())))
    )


def _check_size(name: str, shape: Shape) -> None:
    if math.prod(shape) > MOST_VALUES:
        raise FormatError(f"the array {name!r} has shape {shape}, which is over the limit of 2^27 pixels")


def _matlab_arrays(data: bytes) -> Iterator[tuple[str, Any]]:
    with needs_extra("mat", "a MATLAB file"):
        from scipy.io import loadmat, whosmat
    try:
        for name, shape, _ in whosmat(io.BytesIO(data)):
            _check_size(name, shape)
        # MATLAB stores doubles as whole numbers where it can.
        variables = loadmat(io.BytesIO(data), mat_dtype=True)
    except FormatError:
        raise
    except Exception as error:  # SciPy has no one class for a bad file.
        raise FormatError(f"the MATLAB file is cut short or damaged: {error}") from error
    for name, value in variables.items():
        yield from _flattened(name, value)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "biuf":
        yield name, value
    elif value.size == 1 and value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(f"{name}.{field}", value.flat[0][field])
    elif value.size == 1 and value.dtype.kind == "O":  # A cell, as PIVlab saves each result.
        yield from _flattened(name, value.flat[0])


def _npy(array: Any) -> Npy:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue(), 0, 0
