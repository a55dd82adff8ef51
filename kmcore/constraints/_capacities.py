"""Several capacities at once, such as stops and load: one `Sizes` for each column of demands.

`read_capacities` is how every caller reads the bounds on sizes. One capacity is the usual case.
"""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._errors import ParameterError
from kmcore._input import as_weights, column_labels, column_order, in_named_order, row_index
from kmcore._input._weights import check_some_weight, chunk_of_weights
from kmcore.constraints._sizes import Sizes, read_sizes

_RAGGED = (-1,)


class Demands(NamedTuple):
    """The checked `size_weight`. A column of None stands for rows that count one each."""

    n_rows: int
    columns: Sequence[Floats | None]
    names: list[Any] | None = None
    is_matrix: bool = False

    def loads(self, labels: Array, n_clusters: int) -> Array:
        """Return each cluster's size: a number, or a row of them if the demands are a matrix."""
        sums = [np.bincount(labels, column, n_clusters) for column in self.columns]
        return np.column_stack(sums).astype(np.float64) if self.is_matrix else sums[0]

    def named_as(self, names: list[Any] | None) -> Demands:
        """Return the columns in the order of a fit's `names`, which unnamed ones take."""
        if names is None or len(names) != len(self.columns):
            return self
        order = column_order(self.names, "size_weight", names, "that of the fit")
        columns = [self.columns[at] for at in order or range(len(names))]
        return self._replace(columns=columns, names=names)

    def as_sample_weight(self) -> Floats:
        """Return the mean of the columns, each scaled to the total of the first.

        A row without demand weighs as much as the lightest other one, so that it still counts.
        """
        columns = [np.ones(self.n_rows) if each is None else each for each in self.columns]
        columns = [each for each in columns if each.any()]
        weights: Floats = columns[0]
        for column in columns[1:]:
            weights = weights + column / column.sum() * columns[0].sum()
        weights = np.maximum(weights, weights.min(where=weights > 0, initial=np.inf))
        return np.asarray(weights / len(columns))


def read_demands(size_weight: Any, n_rows: int) -> Demands:
    """Check one demand for each row, or a matrix with a column for each capacity."""
    if len(shape_of(size_weight)) != 2:
        return Demands(n_rows, [as_weights(size_weight, n_rows, "size_weight")])
    names, matrix = column_labels(size_weight), np.asanyarray(size_weight)
    if len(matrix) != n_rows or matrix.size == 0:
        raise ValueError(
            f"size_weight has shape {matrix.shape}. Pass one demand for each of the {n_rows} rows, "
            "or a row of them with a column for each capacity."
        )
    columns = [
        chunk_of_weights(column, n_rows, _title(names, at), 0)
        for at, column in enumerate(matrix.T if np.ma.isMA(matrix) else np.asarray(matrix).T)
    ]
    check_some_weight(max(column.max() for column in columns), "size_weight")
    return Demands(n_rows, columns, names, True)


def read_capacities(
    demands: Demands,
    n_clusters: int,
    *,
    size_min: Any,
    size_max: Any,
    balanced: object,
    balance_tolerance: object,
    namings: Sequence[Any] = (),
    loads: Any = None,
) -> list[Sizes]:
    """Check the bounds on each column of the demands. The clusters may hold `loads` already.

    A pandas index may name the clusters by one of the `namings`, or by their numbers.
    """
    lowest, highest, held = (
        by_capacity(
            in_named_order(as_row(given, demands), name, *namings, range(n_clusters)),
            name,
            demands,
            n_clusters,
        )
        for given, name in ((size_min, "size_min"), (size_max, "size_max"), (loads, "loads"))
    )
    return [
        read_sizes(
            demands.n_rows,
            n_clusters,
            size_min=lowest[at],
            size_max=highest[at],
            balanced=balanced,
            balance_tolerance=balance_tolerance,
            weights=column,
            loads=held[at],
        )._replace(title=_title(demands.names, at) if len(demands.columns) > 1 else "")
        for at, column in enumerate(demands.columns)
    ]


def cluster_namings(
    namings: Sequence[Any], demands: Demands, n_clusters: int, *bounds: tuple[str, Any]
) -> list[Any]:
    """Add to the `namings` what the first of the bounds that has a text index calls the clusters.

    The other bounds and the columns of `allowed` are then matched to it.
    """
    for name, given in bounds:
        index = row_index(as_row(given, demands))
        if index is not None and len(index) == n_clusters and index.inferred_type == "string":
            return [*namings, in_named_order(given, name, *namings).index]
    return list(namings)


def as_row(given: Any, demands: Demands) -> Any:
    """Turn a series or a dictionary whose keys are the capacities' names into a row of bounds."""
    is_series = row_index(given) is not None and given.ndim == 1
    if not (is_series or isinstance(given, Mapping)) or demands.names is None:
        return given
    keys = list(given.keys())
    is_text = all(isinstance(key, str) for key in keys)  # Numbers name clusters.
    if not is_text or len(keys) != len(demands.names) or set(keys) != set(demands.names):
        return given
    return [[given[key] for key in demands.names]]


def by_capacity(given: Any, name: str, demands: Demands, n_clusters: int) -> list[Any]:
    """Return a setting's part for each capacity: None, a number, or one for each cluster."""
    count, shape = len(demands.columns), shape_of(given)
    if shape in ((), (n_clusters,)) or (len(shape) == count == 1 and shape != _RAGGED):
        return [given] * count
    if shape not in ((1, count), (n_clusters, count)):
        raise ParameterError(
            f"{name} must be a number, one for each of the {n_clusters} clusters, or have the "
            f"shape (1, {count}) or ({n_clusters}, {count}), with a column for each column of "
            f"size_weight; got {reprlib.repr(given)}."
        )
    values = np.asarray(given)
    order = column_order(column_labels(given), name, demands.names, "size_weight") or range(count)
    return [values[0, at] if len(values) == 1 else values[:, at] for at in order]


def shape_of(given: Any) -> tuple[int, ...]:
    """Return the shape of an array-like, or one that nothing has if it is ragged."""
    try:
        return tuple(np.shape(given))
    except ValueError:
        return _RAGGED


def _title(names: list[Any] | None, at: int) -> str:
    return f"size_weight[:, {at}]" if names is None else f"size_weight[{names[at]!r}]"
