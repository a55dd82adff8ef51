"""Prototypes in the user's values: given as ``init``, and returned as centroids.

`_base` uses this to follow the kmodes package, which puts the numeric columns first.
"""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from kmcore._arrays import Array, Indices
from kmcore._errors import ParameterError
from kmcore._input import UNSEEN, Table, column_labels, column_order
from kmcore._input._cells import Column, split_columns
from kmcore._input._table import as_mask, encode_columns


def centroid_order(table: Table, categorical: Any) -> Indices:
    """Return the numeric columns, then the categorical ones in the order of `categorical`."""
    listed = np.flatnonzero(table.is_categorical).tolist()
    if isinstance(categorical, list) and not any(
        isinstance(c, bool | np.bool_) for c in categorical
    ):
        masks = (as_mask([item], table.shape[1], table.labels) for item in categorical)
        listed = list(dict.fromkeys(j for mask in masks for j in np.flatnonzero(mask).tolist()))
    return np.array(np.flatnonzero(~table.is_categorical).tolist() + listed, np.intp)


def narrowed(cells: Array) -> Array:
    """Return an array of objects as one of numbers or strings, if that changes no cell."""
    kinds = set(map(type, cells.flat))
    if kinds <= {int, float} or kinds in ({str}, {bool}):
        narrow = np.array(cells.tolist())
        if narrow.tolist() == cells.tolist():
            return narrow
    return cells


def encode_init(init: Any, table: Table, count: int, order: Indices) -> Table:
    """Encode given prototypes: rows like those of X, or a pair (numbers, categories)."""
    is_pair = isinstance(init, list | tuple) and len(init) == 2 and all(map(_is_matrix, init))
    try:
        parts = [split_columns(part) for part in (init if is_pair else [init])]
    except (TypeError, ValueError) as error:
        raise ParameterError(
            "init must be 'cao', 'huang', 'random' or a table with a row for each cluster; "
            f"got {reprlib.repr(init)}."
        ) from error
    shapes = [(n_rows, len(columns)) for columns, n_rows in parts]
    widths = [table.numbers.shape[1], table.codes.shape[1]] if is_pair else [table.shape[1]]
    if shapes != (expected := [(count, width) for width in widths]):
        given, wanted = (" and ".join(map(str, each)) for each in (shapes, expected))
        raise ValueError(f"init has shape {given}, but n_clusters and X call for {wanted}.")
    # Each part stands for some columns of X, among which its own are matched by name.
    places = np.split(order, widths[:1]) if is_pair else [np.arange(table.shape[1])]
    placed: dict[int, Column] = {}
    for part, (own, _), at in zip(init if is_pair else [init], parts, places, strict=True):
        names = table.labels and [table.labels[place] for place in at]
        matched = column_order(column_labels(part), "init", names) or range(len(own))
        placed.update(zip(at.tolist(), (own[place] for place in matched), strict=True))
    columns = [placed[place] for place in range(len(placed))]
    for column in columns:
        column.title = column.title.removesuffix("X") + "init"
    prototypes = encode_columns(
        columns, count, table.is_categorical, table.categories, table.float_bits
    )
    for row, place in np.argwhere(prototypes.codes == UNSEEN):
        column = columns[np.flatnonzero(table.is_categorical)[place]]
        raise ValueError(
            f"{column.title} has a category at row {row} that X does not have in that column. "
            "Give the values of X themselves, not codes for them."
        )
    return prototypes


def _is_matrix(part: Any) -> bool:
    if isinstance(part, list | tuple):
        return bool(part) and all(isinstance(row, list | np.ndarray) for row in part)
    return len(getattr(part, "shape", ())) == 2
