"""What takes an HDF5 library. The core inflates the usual chunks itself, from what `describe` tells it."""

import io
import itertools
import math
import posixpath
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from flowscore import _native
from flowscore.errors import FormatError, needs_extra

with needs_extra("hdf5", "an HDF5 file (.flo5, .h5 or MATLAB 7.3)"):
    import h5py

    # h5py's lock on HDF5. Some releases do not take it for every call, and then crash on several threads.
    from h5py._objects import phil

ReadAt = Callable[[int, int], bytes]
Chunks = tuple[int, tuple[int, ...], bool, list[tuple[tuple[int, ...], int, int]]]
_CHUNK_ROWS = 64
_FAST_FILTERS = [h5py.h5z.FILTER_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
# HDF5 inflates whole chunks. Together they may hold eight times the dataset's values, and this many more.
_EXTRA_VALUES = 1 << 22
_MOST_LINKS = 16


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


class _Dataset(NamedTuple):
    """In h5py's low-level interface, which takes half as long to open a file."""

    file: Any
    handle: Any
    settings: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@contextmanager
def _opened(read_at: ReadAt, length: int) -> Iterator[Any]:
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, _File(read_at, length))
    access.set_fclose_degree(h5py.h5f.CLOSE_STRONG)
    try:
        with phil, closing(h5py.h5f.open(b"flow.flo5", h5py.h5f.ACC_RDONLY, access)) as file:
            yield file
    except (OSError, KeyError, RuntimeError, ValueError, OverflowError, TypeError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("h5py"):
            raise
        raise FormatError(f"the HDF5 file is cut short or damaged: {' '.join(str(error).split())}") from error


def _followed(file: Any, path: bytes) -> bytes | None:
    """`path` without its soft links. None if it leads nowhere, or to another file on the machine."""
    for _ in range(_MOST_LINKS):
        parts = posixpath.normpath(path).strip(b"/").split(b"/")
        for end in range(1, len(parts) + 1):
            link = b"/".join(parts[:end])
            kind = file.links.get_info(link).type if file.links.exists(link) else None
            if kind == h5py.h5l.TYPE_SOFT:
                path = posixpath.join(b"/", *parts[: end - 1], file.links.get_val(link), *parts[end:])
                break
            if kind != h5py.h5l.TYPE_HARD:
                return None
        else:
            return path
    return None


def _checked(file: Any, name: str, kinds: str) -> _Dataset:
    """`kinds` are the kinds of number that it may hold, as NumPy names them."""
    if not (path := _followed(file, name.encode())):
        raise FormatError(f"the HDF5 file has no dataset {name!r}, only {list(h5py.File(file))[:5]}")
    handle = h5py.h5o.open(file, path)
    shape = handle.shape if isinstance(handle, h5py.h5d.DatasetID) else None
    settings: Any = shape and handle.get_create_plist()
    if not shape or settings.get_external_count() or settings.get_layout() == h5py.h5d.VIRTUAL:
        raise FormatError(f"{name!r} is not an array that is stored in this HDF5 file")
    if (dtype := handle.dtype).kind not in kinds:
        raise FormatError(f"the dataset holds {dtype}, but flow is float16, float32 or float64")
    if settings.get_layout() == h5py.h5d.CHUNKED:
        chunks = _chunk_count(shape, chunk := settings.get_chunk())
        values = chunks * math.prod(chunk)
        if values > 8 * math.prod(shape) + _EXTRA_VALUES:
            raise FormatError(f"chunks of shape {chunk} are over the limit for a dataset of shape {shape}")
        if handle.get_storage_size() > 2 * values * dtype.itemsize + 256 * chunks:
            raise FormatError(f"the HDF5 file is damaged: its chunks are far longer than the shape {shape} needs")
        written = handle.get_num_chunks() >= max(1, chunks)
    else:
        written = handle.get_space_status() != h5py.h5d.SPACE_STATUS_NOT_ALLOCATED
    if not written and not np.isnan(fill := h5py.Dataset(handle).fillvalue):
        raise FormatError(f"the dataset of shape {shape} was never written whole; HDF5 would fill it with {fill:g}")
    return _Dataset(file, handle, settings, shape, dtype)


def _chunk_count(shape: tuple[int, ...], chunk: tuple[int, ...]) -> int:
    return math.prod(-(-length // max(1, step)) for length, step in zip(shape, chunk, strict=False))


def describe(read_at: ReadAt, length: int, path: str) -> tuple[tuple[int, ...], list[str], Chunks | None]:
    """The dataset's shape, the names beside it, and its chunks if the core can inflate them."""
    with _opened(read_at, length) as file:
        dataset, names = _checked(file, path, "fiu"), list[bytes]()
        dataset.file.links.iterate(names.append)
        return dataset.shape, [name.decode(errors="replace") for name in names if name != b"flow"], _chunks(*dataset)


def _chunks(file: Any, handle: Any, settings: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Chunks | None:
    """The size of a value, the shape of a chunk, whether chunks are shuffled, and each one's place."""
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if filters not in _FAST_FILTERS or len(shape) != 3 or dtype.str not in ("<f2", "<f4", "<f8"):
        return None
    # HDF5 1.12.1 cannot list chunks. Some later releases misplace them behind a user block, or if an axis may grow.
    grows = handle.get_space().get_simple_extent_dims(True) != shape
    if not hasattr(handle, "chunk_iter") or grows or file.get_create_plist().get_userblock():
        return None
    chunks: list[Any] = []
    handle.chunk_iter(chunks.append)
    if any(chunk.filter_mask for chunk in chunks) or len(chunks) < _chunk_count(shape, settings.get_chunk()):
        return None
    places = [(chunk.chunk_offset, chunk.byte_offset, chunk.size) for chunk in chunks]
    return dtype.itemsize, settings.get_chunk(), len(filters) > 1, places


def read(read_at: ReadAt, length: int) -> bytes:
    """The flow of a `.flo5`."""
    with np.errstate(over="ignore"):
        return np.asarray(array(read_at, length, "flow", "f"), np.float32).tobytes()


def array(read_at: ReadAt, length: int, path: str, kinds: str = "biuf") -> Any:
    with _opened(read_at, length) as file:
        return h5py.Dataset(_checked(file, path, kinds).handle)[()]


class Listed(NamedTuple):
    shape: tuple[int, ...]
    plain: tuple[np.dtype[Any], int] | None
    """Its type and offset, if its values lie in the file as NumPy would hold them."""


def listing(read_at: ReadAt, length: int) -> dict[str, Listed]:
    """The arrays in the file, by their paths. MATLAB keeps the contents of cells under `#refs#`."""
    found: dict[str, Listed] = {}

    def note(path: str, item: Any) -> None:
        if isinstance(path, str) and isinstance(item, h5py.Dataset) and item.shape and not path.startswith("#"):
            found[path] = Listed(item.shape, None if is_shifted else _plain(item.id))

    with _opened(read_at, length) as file:
        is_shifted = file.get_create_plist().get_userblock()
        h5py.Group(h5py.h5g.open(file, b"/")).visititems(note)
    return found


def _plain(handle: Any) -> tuple[np.dtype[Any], int] | None:
    with suppress(TypeError, ValueError):  # NumPy has no such type.
        offset, dtype = handle.get_offset(), handle.dtype
        if offset is not None and dtype.kind in "iuf" and handle.get_type() == h5py.h5t.py_create(dtype):
            return dtype, offset
    return None


def encode(flow: Any, shuffled: bool, threads: int) -> bytes:
    """The file of `(H, W, 2)` float32, with gzip, one channel to a chunk."""
    height, width, _ = flow.shape
    # Of equal sizes, since HDF5 fills up the last ones.
    shape = (*(math.ceil(size / math.ceil(size / most)) for size, most in ((height, _CHUNK_ROWS), (width, 2048))), 1)
    corners = itertools.product(range(0, height, shape[0]), range(0, width, shape[1]), range(2))
    chunks = _native.pack_chunks(flow, "hwc", shape[:2], shuffled, threads)
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_chunk(shape)
    if shuffled:
        settings.set_shuffle()
    settings.set_deflate(5)
    settings.set_obj_track_times(False)
    # In memory, so that a full disk is an ordinary error of a later write, not one from within HDF5.
    image = io.BytesIO()
    with phil, h5py.File(image, "w") as file:
        space = h5py.h5s.create_simple(flow.shape)
        dataset = h5py.h5d.create(file.id, b"flow", h5py.h5t.IEEE_F32LE, space, dcpl=settings)
        for corner, packed in zip(corners, chunks, strict=True):
            dataset.write_direct_chunk(corner, packed)
    return image.getvalue()
