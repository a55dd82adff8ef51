"""Reads must-link and cannot-link pairs and their weights, in the forms that users hold.

The result is sorted positions without repeats. `_knowledge` and the plot of constraints use it.
"""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int64s, Mask
from kmcore._errors import ParameterError
from kmcore._input import check_aligned
from kmcore._input._frames import arrow_features, is_arrow_array, is_arrow_table
from kmcore._native.pair_graph import distinct_pairs
from kmcore._parameters import check_choice


class Pairs(NamedTuple):
    """Distinct pairs of positions, sorted, the smaller first. An infinite weight is hard."""

    rows: Int64s
    weights: Floats

    def hard(self) -> Int64s:
        """Return the pairs that must be met."""
        is_hard = self.weights == math.inf
        return self.rows if is_hard.all() else self.rows.compress(is_hard, axis=0)


class PairReader:
    """Turns the names of rows into positions. `index` is that of a pandas frame, or None.

    Attributes
    ----------
    names : ndarray or None
        The index, once pairs have been read by it.
    """

    def __init__(self, n_rows: int, index: Any, pairs_by: object) -> None:
        if pairs_by is not None:
            check_choice("pairs_by", pairs_by, ("position", "index"))
        if pairs_by == "index" and index is None:
            raise ValueError(
                "pairs_by='index' needs rows with a pandas index. Pass a pandas frame, or name "
                "rows by position."
            )
        self._n_rows, self._index, self._pairs_by = n_rows, index, pairs_by
        self.names: Array | None = None

    def read(self, given: Any, name: str, weight: Any = math.inf) -> Pairs:
        """Return the pairs. One that is repeated counts once, with its largest weight."""
        cells = _two_columns(given, name)
        weights = _as_weights(weight, len(cells), f"{name}_weight")
        check_aligned(**{name: given, f"{name}_weight": weight})
        if len(cells) == 0:
            return Pairs(np.empty((0, 2), np.int64), np.empty(0))
        by_index = self._reads_index(cells, name)
        positions = (self._look_up if by_index else self._positions)(cells, name)
        rows, largest = distinct_pairs(positions, weights if weights.ndim else None, self._n_rows)
        return Pairs(rows, np.broadcast_to(weights, len(rows)) if largest is None else largest)

    def _reads_index(self, cells: Array, name: str) -> bool:
        if self._pairs_by is not None or self._index is None:
            return self._pairs_by == "index"
        if not _holds_numbers(cells):
            return True
        index = np.asarray(self._index)
        has_numbers = index.dtype.kind in "iuf" or (
            index.dtype.kind == "O" and any(isinstance(cell, numbers.Real) for cell in index)
        )
        if has_numbers and self._index.tolist() != list(range(self._n_rows)):
            raise ValueError(
                f"The numbers in {name} could be positions or values of the rows' index, which "
                f"is not 0 to {self._n_rows - 1}. Say which with pairs_by='position' or "
                "pairs_by='index'."
            )
        return False

    def _positions(self, cells: Array, name: str) -> Int64s:
        if not _holds_numbers(cells):
            fault = np.array([not _is_number(cell) for cell in cells.flat]).reshape(cells.shape)
            raise TypeError(
                f"{_culprit(cells, fault, name)}, which is not a row number. Pass positions, or "
                "a pandas frame whose index holds these values."
            )
        values = cells.astype(np.float64) if cells.dtype.kind == "O" else cells
        valid = (values >= 0) & (values < self._n_rows)
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        if not valid.all():
            raise ValueError(
                f"{_culprit(cells, ~valid, name)}, but positions are the whole numbers from 0 to "
                f"{self._n_rows - 1}."
            )
        return np.require(values, np.int64, "A")

    def _look_up(self, cells: Array, name: str) -> Int64s:
        if not self._index.is_unique:
            repeated = self._index[self._index.duplicated()].tolist()[0]
            raise ValueError(
                f"The rows' index holds {repeated!r} more than once, so it cannot name the rows "
                f"of {name}. Make it unique, or name rows by position."
            )
        positions = np.asarray(self._index.get_indexer(cells.ravel()), np.int64).reshape(-1, 2)
        if (positions < 0).any():
            raise ValueError(f"{_culprit(cells, positions < 0, name)}, which is not in the index.")
        self.names = np.asarray(self._index)
        return positions


def _two_columns(given: Any, name: str) -> Array:
    advice = "Pass a list of pairs such as [(0, 1), (4, 2)], or an array or frame of two columns."
    if given is None:
        return np.empty((0, 2), np.int64)
    if isinstance(given, Iterator | AbstractSet):
        given = list(given)
    elif is_arrow_array(given):
        given = given.to_pylist()
    elif is_arrow_table(given):
        given = arrow_features(given)
    if np.ma.is_masked(given):
        raise ValueError(f"{name} has masked entries. Drop those pairs.")
    try:
        cells = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} is ragged. {advice}") from error
    if cells.dtype.kind in "US":  # NumPy turns numbers beside text into text.
        cells = np.asarray(given, object)
    if cells.shape[:1] != (0,) and cells.shape[1:] != (2,):
        raise ValueError(f"{name} has shape {cells.shape}. {advice}")
    return cells


def _as_weights(weight: Any, count: int, name: str) -> Floats:
    expected = f"a number, 'auto', or one number for each of the {count} pairs"
    try:
        weights = np.asarray(weight)
    except ValueError as error:
        raise ParameterError(f"{name} must be {expected}; got {reprlib.repr(weight)}.") from error
    if weights.shape not in ((), (count,)):
        raise ParameterError(f"{name} must be {expected}; got shape {weights.shape}.")
    if not _holds_numbers(weights) or np.ma.is_masked(weight):
        raise ParameterError(f"{name} must be {expected}; got {reprlib.repr(weight)}.")
    weights = weights.astype(np.float64)
    if not (valid := weights >= 0).all():
        place = f" at pair {valid.argmin()}" if weights.ndim else ""
        raise ParameterError(
            f"{name} is {weights.flat[valid.argmin()]}{place}. A weight is zero or more, and "
            "infinity makes a pair hard."
        )
    return weights


def _is_number(cell: object) -> bool:
    return isinstance(cell, numbers.Real) and not isinstance(cell, bool)


def _holds_numbers(cells: Array) -> bool:
    return cells.dtype.kind in "iuf" or (
        cells.dtype.kind == "O" and all(map(_is_number, cells.flat))
    )


def _culprit(cells: Array, faults: Mask, name: str) -> str:
    pair, side = divmod(int(faults.argmax()), 2)
    return f"Pair {pair} of {name} holds {cells[pair].tolist()[side]!r}"
