"""Partial labels: the classes of some rows, with -1, None or NaN for the unlabelled ones.

The semi-supervised estimators, the constraints and the metrics all read labels here, so they follow
one convention.
"""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._input._alignment import check_index
from kmcore._input._categories import is_missing
from kmcore._input._frames import arrow_features, is_arrow_array, is_arrow_table
from kmcore._input._lazy_arrays import is_lazy_array, refuse_collection
from kmcore._input._rules import REAL_KINDS
from kmcore._input._tensors import in_numpy_type
from kmcore._native import engine
from kmcore._parameters import check_int

if TYPE_CHECKING:
    from numpy.typing import NDArray

UNLABELLED = -1


class Labels(NamedTuple):
    """Each row's class as a place in the sorted `classes`, or -1.

    `marker` stands for "unlabelled" among answers in the user's own labels.
    """

    codes: NDArray[np.int32]
    classes: Array
    marker: float | None

    def count_clusters(self, given: object, default: int | None, name: str = "n_clusters") -> int:
        """Return the `given` number of clusters, or one for each class, or else the `default`."""
        if given is not None:
            return check_int(name, given, 1)
        if len(self.classes) == 1:
            raise ValueError(
                f"The labels hold only one class, {self.classes.tolist()[0]!r}, since -1, None, "
                f"NaN and '' mean unlabelled. Label rows of another class, set {name}, or rename "
                "-1 if it is a class."
            )
        if len(self.classes):
            return len(self.classes)
        if default is None:
            raise ValueError(
                "y has no labelled row, so the number of clusters is unknown. Label some rows, or "
                f"set {name}."
            )
        return default

    def clusters_of_classes(self, n_clusters: int) -> NDArray[np.int32]:
        """Return the cluster of each class: its own number if all are cluster numbers."""
        classes = self.classes
        if len(classes) > n_clusters:
            raise ValueError(
                f"The labels hold {len(classes)} classes, but n_clusters={n_clusters}. Ask for at "
                "least one cluster a class, and mark unlabelled rows with -1, None or NaN."
            )
        numeric = classes.dtype.kind in "iuf"
        if numeric and ((classes >= 0) & (classes < n_clusters)).all() and not (classes % 1).any():
            return classes.astype(np.int32)
        return np.arange(len(classes), dtype=np.int32)

    def clusters_of_rows(self, n_clusters: int) -> NDArray[np.int32]:
        """Return the cluster of each row's class, or -1."""
        return np.append(self.clusters_of_classes(n_clusters), np.int32(UNLABELLED))[self.codes]

    def classes_of_clusters(self, n_clusters: int) -> Array:
        """Return the class of each cluster, or the marker."""
        clusters, dtype = self.clusters_of_classes(n_clusters), self.classes.dtype
        if len(clusters) == n_clusters:
            return self.classes.copy()
        if self.marker is None:
            dtype = np.dtype(object)
        elif dtype.kind == "u":
            dtype = np.dtype(np.int64 if self.classes.max(initial=0) < 2**63 else object)
        names = np.full(n_clusters, self.marker, dtype)
        names[clusters] = self.classes
        return names


def as_labels(y: Any, n_rows: int | None, name: str, index: Any = None) -> Labels:
    """Read one label a row. -1, None, NaN, "" and masked entries mean unlabelled.

    `y` may be None if `n_rows` is given. `index` is that of the rows, if they are a pandas frame.
    """
    if y is None and n_rows is not None:
        return Labels(np.full(n_rows, UNLABELLED, np.int32), np.empty(0, np.int64), UNLABELLED)
    refuse_collection(y, name)
    values = _one_per_row(y, n_rows, name)
    check_index(y, name, index)
    if values.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers, which have no order. Use other labels.")
    return _from_numbers(values) if values.dtype.kind in REAL_KINDS else _from_objects(values, name)


def y_or_known_labels(y: Any, known_labels: Any) -> tuple[Any, str]:
    """Return the partial labels of a fit that takes them under either name, and the name used."""
    if y is not None and known_labels is not None:
        raise ValueError("y and known_labels both give the partial labels. Pass only one of them.")
    return (y, "y") if known_labels is None else (known_labels, "known_labels")


def as_known_labels(known_labels: Any, y: Any, n_rows: int, index: Any) -> Labels:
    """Read the labels of a fit that takes `known_labels`, or else a `y` that has missing entries.

    Any other `y` is ignored: a search passes the whole truth there for its scorer, and that may
    hold -1 for noise.
    """
    if known_labels is None and y is not None and _has_gaps(y):
        return as_labels(y, n_rows, "y", index)
    return as_labels(known_labels, n_rows, "known_labels", index)


def _has_gaps(y: Any) -> bool:
    try:
        values = _one_per_row(y, None, "y")
        if values.dtype.kind in REAL_KINDS + "Mm":
            return bool(np.isnan(values).any())
        return any(map(_is_blank, set(values.tolist())))
    except (TypeError, ValueError):  # It is not one label a row.
        return False


def _one_per_row(y: Any, n_rows: int | None, name: str) -> Array:
    values: Array
    y = in_numpy_type(y[:] if is_lazy_array(y) else y, name)
    if is_arrow_table(y) and (table := arrow_features(y)).num_columns == 1:
        y = table.column(0)
    if isinstance(y, np.ndarray) and hasattr(y, "mask"):
        values = np.where(y.mask, np.array(None), np.asarray(y, object))
    elif isinstance(getattr(y, "dtype", None), np.dtype):
        values = np.asarray(y)
    else:
        # Left to itself, NumPy turns numbers beside text into text, and integers beside a missing
        # value into floats.
        y = y.to_pylist() if is_arrow_array(y) else y
        values = np.asarray(y.to_list() if hasattr(y, "to_list") else y, dtype=object)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim != 1 or n_rows not in (None, len(values)):
        rows = "each row" if n_rows is None else f"each of the {n_rows} rows"
        raise ValueError(
            f"{name} has shape {values.shape}. Pass one value for {rows}, with -1, None or NaN "
            "where there is none."
        )
    return values


def _from_numbers(values: Array) -> Labels:
    kind = values.dtype.kind
    is_nan = np.isnan(values)
    known = ~is_nan if kind in "bu" else ~is_nan & (values != UNLABELLED)
    if kind in "iu" and len(values) and -1 <= int(values.min()) <= int(values.max()) < len(values):
        slots = values.astype(np.intp) + 1  # Counting needs neither a hash nor a search.
        is_class = np.bincount(slots) > 0
        is_class[0] = False
        found, places = np.flatnonzero(is_class) - 1, (np.cumsum(is_class) - 1)[slots]
    else:
        found = np.unique(values[known])
        places = np.searchsorted(found, values)
    classes = found.astype(values.dtype.newbyteorder("="))
    codes = np.where(known, places, UNLABELLED).astype(np.int32)
    uses_minus_one = kind != "f" or not (known.all() or is_nan.any())
    return Labels(codes, classes, None if kind == "b" else UNLABELLED if uses_minus_one else np.nan)


def _from_objects(values: Array, name: str) -> Labels:
    cells = list(values) if values.dtype.kind in "Mm" else values.tolist()
    try:
        places = dict.fromkeys(cells, UNLABELLED)
        classes = sorted(cell for cell in places if not _is_unlabelled(cell))
    except TypeError as error:
        kinds = ", ".join(sorted({type(cell).__name__ for cell in cells if cell is not None}))
        raise TypeError(
            f"{name} holds values of type {kinds}, which cannot be sorted into classes. Use only "
            "numbers or only text, with -1, None or NaN where there is no value."
        ) from error
    places.update(zip(classes, range(len(classes)), strict=True))
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    objects = np.fromiter(classes, object, len(classes))
    if not classes:
        return Labels(codes, np.empty(0, np.int64), UNLABELLED)
    if all(isinstance(cell, numbers.Number | np.bool_) for cell in classes):
        array = np.array(classes)
        if array.dtype.kind == "O" and all(map(_is_whole, classes)):
            array = np.array([int(cell) for cell in classes])
            if array.dtype.kind not in "iu":
                return Labels(codes, objects, UNLABELLED)
        if array.dtype.kind in REAL_KINDS and array.tolist() == classes:
            markers = {"b": None, "f": UNLABELLED if UNLABELLED in places else np.nan}
            return Labels(codes, array, markers.get(array.dtype.kind, UNLABELLED))
    return Labels(codes, objects, None)


def _is_whole(number: Any) -> bool:
    return bool(abs(number) != np.inf and number == int(number))


def _is_unlabelled(cell: object) -> bool:
    # An array of text, or a column read from a file, holds -1 as text.
    marker = "-1" if isinstance(cell, str) else b"-1" if isinstance(cell, bytes) else UNLABELLED
    return _is_blank(cell) or cell == marker


def _is_blank(cell: object) -> bool:
    # NumPy turns a NaN among text into the text "nan".
    if isinstance(cell, str | bytes):
        return cell.strip() in (("", "nan") if isinstance(cell, str) else (b"", b"nan"))
    return is_missing(cell)


def by_first_row(labels: NDArray[Any]) -> NDArray[np.int32]:
    """Renumber labels of zero or more as 0, 1, ... in the order of their first rows."""
    return engine.by_first_row(np.ascontiguousarray(labels, np.int64))
