"""Tensors of PyTorch and other libraries, viewed as NumPy arrays without importing any of them.

A tensor is whatever speaks DLPack, the array libraries' protocol for sharing memory. The readers of
rows, centers, weights and labels pass their argument through `from_tensor` first.
"""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._narrow import BFLOAT16, in_float32, narrow_storage
from kmcore._input._rules import kind_of

# From dlpack.h: the devices whose memory the CPU can read (its own, and pinned memory of CUDA and
# ROCm), and two codes of types.
_HOST_DEVICES = (1, 3, 11)
_UINT_CODE, _BFLOAT_CODE = 1, 4


def is_tensor(X: object) -> bool:
    """Tell whether `X` speaks DLPack, and is not an array of NumPy's or Arrow's."""
    if isinstance(X, np.ndarray):
        return False
    return hasattr(type(X), "__dlpack__") and not hasattr(type(X), "__arrow_c_array__")


def from_tensor(X: Any, name: str) -> Any:
    """Return a tensor as an array that shares its memory, and anything else as it is.

    A list of tensors gives a list of arrays.
    """
    if isinstance(X, list | tuple) and X and is_tensor(X[0]):
        return [in_numpy_type(item, name) for item in X]
    if not is_tensor(X):
        return X
    # PyTorch shares no tensor that records gradients, or whose negation is still pending.
    for method in ("detach", "resolve_neg"):
        X = getattr(X, method)() if hasattr(X, method) else X
    if hasattr(X, "__array__"):
        with contextlib.suppress(TypeError, RuntimeError):  # DLPack may do it, or show the cause.
            return np.asarray(X)
    _check_device(X, name)
    try:
        return _Exporter(X).to_array()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(
            f"{name} is a tensor that cannot be read as an array ({error}). Pass a dense tensor "
            "of a common type, such as float32, or a SciPy sparse matrix."
        ) from error


def in_numpy_type(X: Any, name: str) -> Any:
    """Do as `from_tensor`, and convert the number types that NumPy lacks to float32."""
    X = from_tensor(X, name)
    if isinstance(X, np.ndarray) and X.dtype.kind == "V":
        if X.dtype.isnative and (storage := narrow_storage(X.dtype)) is not None:
            return in_float32(X.view(storage))
        if kind_of(X.dtype) == "f":
            return X.astype(np.float32)
    return X


def _check_device(tensor: Any, name: str) -> None:
    with contextlib.suppress(ValueError):  # PyTorch has devices that DLPack has no number for.
        if tensor.__dlpack_device__()[0] in _HOST_DEVICES:
            return
    raise TypeError(
        f"{name} is on the device {getattr(tensor, 'device', 'of an accelerator')}, but kmcore "
        f"runs on the CPU. Move it there first, as {name}.cpu() does in PyTorch."
    )


class _DLTensor(ctypes.Structure):
    """The first fields of DLPack's description of a tensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    """What a capsule of DLPack 1 holds. An earlier one starts with the tensor itself."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


class _Exporter:
    """Passes a tensor on to NumPy, which refuses bfloat16, with that type described as uint16."""

    def __init__(self, tensor: Any) -> None:
        self._tensor, self._is_bfloat16 = tensor, False

    def to_array(self) -> Array:
        array: Array = np.from_dlpack(self)
        return array.view(BFLOAT16) if self._is_bfloat16 else array

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        name = _capsule_function("GetName", ctypes.c_char_p)(capsule)
        address = _capsule_function("GetPointer", ctypes.c_void_p, ctypes.c_char_p)(capsule, name)
        if name == b"dltensor_versioned":
            address += _DLManagedTensorVersioned.tensor.offset
        description = _DLTensor.from_address(address)
        if description.type_code == _BFLOAT_CODE:
            description.type_code, self._is_bfloat16 = _UINT_CODE, True
        return capsule


def _capsule_function(name: str, result: Any, *arguments: Any) -> Any:
    """Return a function of Python's C API under a prototype of our own, which no one can change."""
    prototype = ctypes.PYFUNCTYPE(result, ctypes.py_object, *arguments)
    return prototype((f"PyCapsule_{name}", ctypes.pythonapi))
