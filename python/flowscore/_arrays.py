"""Whatever array a caller has, as a NumPy array that the core can read. Only odd ones are copied."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowscore import _native
from flowscore.errors import DtypeError, ShapeError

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
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        array = _from_dlpack(value, name)
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        array = value.get()  # CuPy refuses to be copied to the host implicitly.
    else:
        try:
            array = np.asanyarray(value)
        except ValueError as error:
            raise ShapeError(f"{name} is not a regular array: {error}") from error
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


def _from_dlpack(value: Any, name: str) -> Any:
    on_host = value.__dlpack_device__()[0] == 1
    try:
        return np.from_dlpack(value) if on_host else np.from_dlpack(value, device="cpu")
    except (TypeError, RuntimeError, BufferError) as error:
        raise DtypeError(f"{name} is a DLPack array that NumPy cannot read: {error}") from error
