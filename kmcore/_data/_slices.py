"""Reading and writing slices of the user's containers, with errors that name the rows.

`ChunkedDataset` reads all its rows through `Slices`, and results go to an ``out`` through `write`.
Pages of a memmap are released after use, so that they do not count against the memory limit.
"""

from __future__ import annotations

import contextlib
import mmap
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input._rules import REAL_KINDS, check_shape, float_types, kind_of, not_real
from kmcore._input._sparse import is_sparse
from kmcore._mappings import byte_range, check_files, mapping_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

# A page fault also maps the pages around it, up to a huge page of them.
MAPPED_AROUND = 2**21

# Rows in a file may lie apart by this share of their length, as those of an .fvecs file do, and
# still be read in place. The gaps take memory, which the budget does not count.
_LARGEST_GAP = 1 / 8


class Slices:
    """A container that is read by slices of rows. `origin` is the number of its first row.

    Attributes
    ----------
    storage_rows : int
        The rows that the storage decodes together.
    is_array : bool
        Whether it is a NumPy array, which gives the same values every time.
    is_by_rows : bool
        Whether it is one that holds its rows one after another, with small gaps at most.
    is_scattered : bool
        Whether it is a memmap that does not, so that a few rows touch many pages.
    """

    def __init__(self, container: Any, name: str, origin: int = 0) -> None:
        self._container, self._name, self._origin = container, name, origin
        self.shape, self.dtype = tuple(map(int, container.shape)), np.dtype(container.dtype)
        self.is_array = isinstance(container, np.ndarray)
        self.is_by_rows = self.is_array and _is_by_rows(container)
        self.is_scattered = isinstance(container, np.memmap) and not self.is_by_rows
        chunks = getattr(container, "chunks", None)
        height = chunks[0] if isinstance(chunks, tuple) and chunks else None
        self.storage_rows = height if isinstance(height, int) and height > 0 else 1

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Return these rows, in the container's type."""
        check_files()
        with reading(self._name, start, stop):
            rows = self._container[start - self._origin : stop - self._origin]
            rows = _gather(rows) if self.is_scattered else rows
        return check_slice(rows, (stop - start, *self.shape[1:]), self.dtype, self._name, start)

    def release(self, start: int, stop: int) -> None:
        """Say that these rows are not needed for now."""
        release(self._container, start - self._origin, stop - self._origin)


def _is_by_rows(array: NDArray[Any]) -> bool:
    if array.ndim != 2 or array.flags.c_contiguous:
        return array.flags.c_contiguous
    row_bytes = array.shape[1] * array.itemsize
    gap = array.strides[0] - row_bytes
    return array.strides[1] == array.itemsize and 0 <= gap <= _LARGEST_GAP * row_bytes


def check_rows(X: Any) -> None:
    """Refuse a container that is not a table of real numbers, before any of it is read."""
    dtype = np.dtype(X.dtype)
    if kind_of(dtype) not in REAL_KINDS:
        raise not_real(dtype.kind, "X", f"dtype {dtype}")
    check_shape(tuple(X.shape), "X")


def check_slice(
    values: Any, shape: tuple[int, ...], dtype: Any, name: str, start: int
) -> NDArray[Any]:
    """Return rows, which may be a frame or a list, as the array that their container promised."""
    if is_sparse(values):
        raise TypeError(
            f"{name} gives sparse chunks, but only dense ones can be read in chunks. Join them "
            "into one SciPy sparse matrix."
        )
    with reading(name, start, start + shape[0]):
        rows: NDArray[Any] = np.asanyarray(values)
    is_alike = kind_of(rows.dtype) == kind_of(dtype) and float_types(rows.dtype) == float_types(
        dtype
    )
    if rows.shape != shape or not (is_alike or kind_of(dtype) not in REAL_KINDS):
        raise ValueError(
            f"Rows {start} to {start + shape[0] - 1} of {name} came as {rows.dtype} of shape "
            f"{rows.shape}, but its dtype and shape promise {dtype} of shape {shape}."
        )
    return rows


@contextlib.contextmanager
def reading(name: str, start: int, stop: int) -> Iterator[None]:
    """Surround a read of these rows, so that its failure names them."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Each library has errors of its own.
        if hasattr(error, "first_row"):
            raise  # The rows were read, and one of our tasks refused them.
        raise read_failed(name, start, stop, error) from error


def read_failed(name: str, start: int, stop: int, error: BaseException) -> OSError:
    """Return the error for rows that could not be had."""
    cause = f"{type(error).__name__}: {error}"
    return OSError(f"Reading rows {start} to {stop - 1} of {name} failed. {cause}")


def write(container: Any, start: int, values: NDArray[Any]) -> None:
    """Put values into the rows from `start` on. None that came from a failed file are written."""
    check_files()
    container[start : start + len(values)] = values
    check_files()
    release(container, start, start + len(values))


def release(container: Any, start: int, stop: int) -> None:
    """Unmap some rows of a memmap, which else count as resident. The system's cache keeps them.

    A copy-on-write map is left alone: it would forget what the user wrote to it.
    """
    if not (isinstance(container, np.memmap) and hasattr(mmap, "MADV_DONTNEED")):
        return
    mapping = mapping_of(container)
    if mapping is not None and container.mode in ("r", "r+", "w+"):
        origin = np.frombuffer(mapping, np.uint8).ctypes.data
        low, high = byte_range(container[start:stop])
        low, high = max(0, low - origin - MAPPED_AROUND), high - origin + MAPPED_AROUND
        low -= low % mmap.PAGESIZE
        with contextlib.suppress(OSError):  # Locked pages stay.
            mapping.madvise(mmap.MADV_DONTNEED, low, high - low)


def _gather(rows: NDArray[Any]) -> NDArray[Any]:
    """Copy a part of a memmap, with a few of its pages mapped at a time."""
    copy = np.empty_like(rows, subok=False)
    source, target = (rows.T, copy.T) if np.argmax(np.abs(rows.strides)) else (rows, copy)
    step = max(1, MAPPED_AROUND // max(1, abs(source.strides[0])))
    for start, stop in cut(0, len(source), step):
        target[start:stop] = source[start:stop]
        release(source, start, stop)
    return copy


def cut(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Return consecutive ranges of at most `size` rows."""
    return [(first, min(first + size, stop)) for first in range(start, stop, size)]
