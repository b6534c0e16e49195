"""The part of `.flo5` that takes an HDF5 library. The core calls `describe` and `read`, and inflates chunks itself."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from flowscore import _native
from flowscore._parallel import ahead
from flowscore.errors import FormatError, needs_extra

with needs_extra("hdf5", "the .flo5 format"):
    import h5py

ReadAt = Callable[[int, int], bytes]
Chunks = tuple[int, tuple[int, ...], list[tuple[tuple[int, ...], int, int]]]
_CHUNK_ROWS = 64


class _File(io.RawIOBase):
    def __init__(self, read_at: ReadAt, length: int) -> None:
        self._read_at, self._length, self._position = read_at, length, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read_at(self._position, len(buffer))
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)


@contextmanager
def _dataset(read_at: ReadAt, length: int) -> Iterator[Any]:
    try:
        with h5py.File(_File(read_at, length), "r") as file:
            # Links and external storage would lead to other files on the machine.
            if not isinstance(file.get("flow", getlink=True), h5py.HardLink):
                raise FormatError(f"the HDF5 file has no dataset 'flow', only {list(file)[:5]}")
            dataset = file["flow"]
            if not isinstance(dataset, h5py.Dataset) or dataset.external or dataset.is_virtual or not dataset.shape:
                raise FormatError("'flow' is not an array that is stored in this HDF5 file")
            if dataset.dtype.kind != "f":
                raise FormatError(f"the dataset holds {dataset.dtype}, but flow is float16, float32 or float64")
            if dataset.id.get_space_status() == h5py.h5d.SPACE_STATUS_NOT_ALLOCATED or _lacks_chunks(dataset):
                raise FormatError(
                    f"the dataset of shape {dataset.shape} was never written whole; HDF5 would fill it with zeros"
                )
            yield dataset
    except FormatError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, OverflowError, TypeError) as error:
        raise FormatError(f"the HDF5 file is cut short or damaged: {' '.join(str(error).split())}") from error


def _lacks_chunks(dataset: Any) -> bool:
    if dataset.chunks is None:
        return False
    needed = math.prod(-(-length // step) for length, step in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() < needed)


def describe(read_at: ReadAt, length: int) -> tuple[tuple[int, ...], Chunks | None]:
    """The dataset's shape and, if the core can inflate them, the size of a value, of a chunk, and each one's place."""
    with _dataset(read_at, length) as dataset:
        settings = dataset.id.get_create_plist()
        filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
        if filters != [h5py.h5z.FILTER_DEFLATE] or dataset.ndim != 3 or dataset.dtype.str not in ("<f2", "<f4", "<f8"):
            return dataset.shape, None
        chunks: list[Any] = []
        dataset.id.chunk_iter(chunks.append)
        if any(chunk.filter_mask for chunk in chunks):
            return dataset.shape, None
        places = [(chunk.chunk_offset, chunk.byte_offset, chunk.size) for chunk in chunks]
        return dataset.shape, (dataset.dtype.itemsize, dataset.chunks, places)


def read(read_at: ReadAt, length: int) -> bytes:
    with _dataset(read_at, length) as dataset, np.errstate(over="ignore"):
        return np.asarray(dataset[()], np.float32).tobytes()


def encode(flow: Any, threads: int) -> bytes:
    """The file of `(H, W, 2)` float32, with gzip, one channel to a chunk. Chunks are deflated side by side."""
    height, width, _ = flow.shape
    shape = (min(height, _CHUNK_ROWS), min(width, 1024), 1)
    corners = list(itertools.product(range(0, height, shape[0]), range(0, width, shape[1]), range(2)))

    def pack(corner: tuple[int, ...]) -> bytes:
        part = flow[tuple(slice(start, start + step) for start, step in zip(corner, shape, strict=True))]
        chunk = np.zeros(shape, "<f4")
        chunk[: part.shape[0], : part.shape[1]] = part
        return _native.deflate_chunk(chunk.tobytes())

    # In memory, so that a full disk is an ordinary error of a later write, not one from within HDF5.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        dataset = file.create_dataset("flow", flow.shape, "<f4", chunks=shape, compression="gzip", compression_opts=5)
        for corner, packed in zip(corners, ahead(pack, corners, threads), strict=True):
            dataset.id.write_direct_chunk(corner, packed)
    return image.getvalue()
