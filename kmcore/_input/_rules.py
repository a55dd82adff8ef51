"""What every container must satisfy: two dimensions of real numbers.

The readers of arrays, frames and sparse matrices share these checks and their messages.
"""

from __future__ import annotations

import datetime
import numbers
import reprlib
import sys
from typing import Any, TypeAlias

import numpy as np

from kmcore._arrays import Array

DType: TypeAlias = "np.dtype[Any]"

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

REAL_KINDS = "biuf"
FILL_ADVICE = "Drop the rows with missing values or fill them in."


class MissingCellError(ValueError):
    """A cell is None, NA or masked. A caller that takes blanks reads such rows in another way."""


def kind_of(dtype: DType) -> str:
    """Return NumPy's kind code, or "f" for a number type from elsewhere, as in ``ml_dtypes``."""
    is_number = dtype.kind == "V" and not dtype.names and np.can_cast(dtype, FLOAT32)
    return "f" if is_number else dtype.kind


def float_types(source: DType) -> tuple[DType, DType]:
    """Return the float type for a copy of values of type `source`, and the model's float type."""
    kind, size = kind_of(source), source.itemsize
    if (kind == "f" and size <= 4) or (kind in "iu" and size == 1):
        return FLOAT32, FLOAT32
    # float32 holds every value of 16 bits or fewer exactly, in half the memory.
    return (FLOAT32 if size <= 2 else FLOAT64), FLOAT64


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse anything but a table with at least one row and one column."""
    # scikit-learn's estimator checks look for "Reshape your data" and the "0 feature(s)" clause.
    if shape == (0,) or (len(shape) == 2 and shape[0] == 0):
        raise ValueError(f"{name} is empty (shape={shape}). Pass at least one row.")
    if len(shape) != 2:
        advice = (
            "with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row"
            if len(shape) < 2
            else f"with reshape(len({name}), -1) to make one row of each item"
        )
        raise ValueError(
            f"{name} must be 2-D, rows by columns, but has shape {shape}. "
            f"Reshape your data {advice}."
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Pass at least one column."
        )


def place(row: int, column: int, labels: Any = None) -> str:
    """Describe a cell by position, and by its column's label if it has one."""
    label = "" if labels is None else f" ({labels[column]!r})"
    return f"row {row}, column {column}{label}"


def not_real(kind: str, subject: str, detail: str) -> Exception:
    """Return the error for values whose NumPy kind code is not that of real numbers."""
    if kind in "UST":
        others = ' TableClustering and metric="gower" take tables with text.' * (subject == "X")
        return ValueError(
            f"{subject} holds text ({detail}). Convert it to numbers, encode it or drop it.{others}"
        )
    if kind == "c":
        return ValueError(
            f"Complex data not supported: {subject} holds complex numbers ({detail}). "
            "Pass the real and imaginary parts as separate columns."
        )
    if kind in "Mm":
        return TypeError(
            f"{subject} holds dates or times ({detail}). Convert them to numbers in a unit of "
            "your choice, such as days."
        )
    if kind == "V":
        return TypeError(
            f"{subject} holds records ({detail}). Convert them with "
            "numpy.lib.recfunctions.structured_to_unstructured."
        )
    # scikit-learn's estimator checks look for "argument must be", "string" and "number".
    return TypeError(
        f"{subject} holds something other than numbers ({detail}). The argument must be free "
        "of strings and other objects, with one real number in each cell."
    )


def from_objects(cells: Array, name: str, labels: Any = None, first_row: int = 0) -> Array:
    """Convert a 2-D array of Python objects to float64, or name the cell that prevents it.

    Strings are refused even if they spell numbers: such columns are often codes.
    """
    wrong_types = {kind for kind in set(map(type, cells.flat)) if not _is_real(kind)}
    if wrong_types:
        raise _wrong_cell(cells, wrong_types, name, labels, first_row)
    try:
        return cells.astype(np.float64, order="C")
    except OverflowError:
        raise ValueError(f"{name} holds a number beyond float64's range. Rescale it.") from None


def _is_real(kind: type) -> bool:
    # Decimal is a Number that claims to be neither Real nor Complex.
    if issubclass(kind, numbers.Complex):
        return issubclass(kind, numbers.Real) and not issubclass(kind, np.timedelta64)
    return issubclass(kind, (numbers.Number, np.bool_))


def _wrong_cell(
    cells: Array, wrong_types: set[type], name: str, labels: Any, first_row: int
) -> Exception:
    # A gap says the least about what is wrong with a column, so other faults come first.
    gaps = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    sought = wrong_types - gaps or wrong_types
    index, cell = next((i, cell) for i, cell in enumerate(cells.flat) if type(cell) in sought)
    row, column = divmod(index, cells.shape[1])
    detail = f"{reprlib.repr(cell)} at {place(first_row + row, column, labels)}"
    if type(cell) in gaps:
        return MissingCellError(f"{name} has a missing value: {detail}. {FILL_ADVICE}")
    if isinstance(cell, (datetime.date, datetime.time, datetime.timedelta)):
        return not_real("M", name, detail)
    return not_real(np.dtype(type(cell)).kind if np.isscalar(cell) else "O", name, detail)
