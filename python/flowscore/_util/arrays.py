"""Whatever array a caller has, as a NumPy array that the core can read. Only odd ones are copied."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowscore import _native
from flowscore.errors import DtypeError, FlowscoreError, ShapeError

_native.find_numpy()

Array = NDArray[Any]

# NumPy has no bfloat16; the core takes any two-byte record for one.
_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
_FLOATS = frozenset({_BFLOAT16, *(np.dtype(code) for code in "efd")})
_MASKS = _FLOATS | {np.dtype(code) for code in "?bBhHiIlLqQ"}


def as_flow(value: Any, name: str) -> Array:
    if type(value) is np.ndarray and value.dtype in _FLOATS:
        return value
    array: Array = _to_numpy(value, name)
    if array.dtype not in _FLOATS:
        narrow = np.result_type(array.dtype, np.float32) == np.float32
        array = array.astype(np.float32 if narrow else np.float64)
    return np.ma.filled(array, np.nan) if _is_masked(array) else array


def as_mask(value: Any, name: str) -> Array:
    if type(value) is np.ndarray and value.dtype in _MASKS:
        return value
    array: Array = _to_numpy(value, name)
    if array.dtype not in _MASKS:
        array = array.astype(np.float64)
    return np.ma.filled(array, 0) if _is_masked(array) else array


def optional_mask(value: Any, name: str) -> Array | None:
    return None if value is None else as_mask(value, name)


def _is_masked(array: Any) -> bool:
    return type(array) is not np.ndarray and hasattr(array, "filled")


def _to_numpy(value: Any, name: str) -> Any:
    # A tensor can only exist if its caller has imported PyTorch.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        array = _from_torch(value, torch, name)
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        array = value.get()  # CuPy refuses to be copied to the host implicitly.
    elif hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        array = _from_other_library(value, name)
    else:
        array = _from_sequence(value, name)
    if array.dtype in _MASKS:
        return array
    if array.dtype.name == "bfloat16":
        return array.view(_BFLOAT16)
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if array.ndim else f"of type {type(value).__name__}"
        advice = (
            "; flowscore.read and flowscore.evaluate take paths"
            if hasattr(value, "__fspath__") or isinstance(value, str)
            else ""
        )
        raise DtypeError(f"{name} must hold real numbers, but is {found}{advice}")
    return array


def _from_torch(tensor: Any, torch: Any, name: str) -> Any:
    try:
        if tensor.dtype is torch.bfloat16:
            return tensor.detach().resolve_neg().view(torch.int16).numpy(force=True).view(_BFLOAT16)
        return tensor.numpy(force=True)
    except (TypeError, RuntimeError) as error:
        raise DtypeError(f"{name} is a tensor that cannot be read: {error}") from error


def _from_sequence(value: Any, name: str) -> Any:
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    try:
        if first is value or not hasattr(first, "__dlpack__"):
            return np.asanyarray(value)
        # NumPy would ask a tensor to convert itself, and would drop the mask of a masked array.
        items = [_to_numpy(item, name) for item in value]
        return np.ma.stack(items) if any(map(_is_masked, items)) else np.stack(items)
    except (ValueError, TypeError) as error:
        if isinstance(error, FlowscoreError):
            raise
        raise ShapeError(f"{name} is not a regular array: {error}") from error


def _from_other_library(value: Any, name: str) -> Any:
    # `__array__` knows more types than DLPack does, but refuses where the values are on another device.
    with suppress(TypeError, RuntimeError, ValueError, BufferError):
        if hasattr(value, "__array__"):
            return np.asarray(value)
    on_host = value.__dlpack_device__()[0] == 1
    try:
        return np.from_dlpack(value) if on_host else np.from_dlpack(value, device="cpu")
    except (TypeError, RuntimeError, ValueError, BufferError) as error:
        raise DtypeError(f"{name} is a DLPack array that NumPy cannot read: {error}") from error
