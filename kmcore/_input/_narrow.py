"""Narrow rows: float16, bfloat16, uint8 or int8 values, which the engine reads in place.

float32 holds each such value exactly, so they give the bits of a float32 copy without the memory
for one (src/kernels/elements.h). Every `Dataset` holds them as `NarrowRows`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._rules import FLOAT32, DType
from kmcore._native import engine

# NumPy has no bfloat16. This stands for it in an array that views a tensor.
BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)])


def narrow_storage(dtype: DType) -> DType | None:
    """Return the type under which the engine reads a narrow type, and None for any other."""
    if dtype.char in "eBb":
        return np.dtype(dtype.char)
    is_bfloat16 = dtype.kind == "V" and (dtype == BFLOAT16 or dtype.name == "bfloat16")
    return np.dtype(np.uint16) if is_bfloat16 else None


def in_float32(stored: Array) -> Array:
    """Return a float32 copy of values under a type from `narrow_storage`."""
    if stored.dtype == np.uint16:
        return np.asarray(np.left_shift(stored, 16, dtype=np.uint32, order="C")).view(np.float32)
    return stored.astype(np.float32, order="C")


class NarrowRows:
    """Dense rows of a narrow type, which read as float32: an index gives a float32 copy of a part.

    There is no arithmetic on them, since that of the stored type would overflow or round.

    Attributes
    ----------
    stored : ndarray
        The values, with contiguous columns. uint16 stands for bfloat16.
    scales : ndarray of float64, or None
        A factor for each row. A value reads as its product with that, rounded to float32.
    """

    dtype = FLOAT32

    def __init__(self, stored: Array, scales: Array | None = None) -> None:
        self.stored, self.scales = stored, scales
        self.shape: tuple[int, int] = stored.shape
        self.size = stored.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Array:
        values = in_float32(np.asarray(self.stored[index]))
        if self.scales is not None:
            factors = np.broadcast_to(self.scales[:, None], self.shape)[index]
            with np.errstate(under="ignore"):
                np.multiply(values, factors, out=values, dtype=np.float64)
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self[:].astype(dtype or FLOAT32, copy=False)

    def take(self, rows: Array, n_threads: int = 1) -> NarrowRows:
        """Return a copy of the given rows, as narrow as these."""
        scales = None if self.scales is None else self.scales[rows]
        return NarrowRows(take_dense(self.stored, rows, n_threads), scales)


def take_dense(values: Array, rows: Array, n_threads: int = 1) -> Array:
    """Return a copy of some rows of an array with contiguous columns."""
    taken = np.empty((len(rows), values.shape[1]), values.dtype)
    engine.copy_rows(values, np.ascontiguousarray(rows, np.int64), taken, n_threads)
    return taken
