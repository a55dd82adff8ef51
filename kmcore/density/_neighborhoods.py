"""Rows in a k-d tree under a metric, ready for radius searches.

`DBSCAN` and `plot.k_distances` use it. src/neighbors/ has the tree and the search.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kmcore._arrays import Floats, Int32s, Mask
from kmcore._distances import Distances
from kmcore._haversine import angles_of, chord_of, unit_vectors
from kmcore._input import Csr, Data, as_data, check_resolvable
from kmcore._memory import require_memory
from kmcore._metric_names import Metric, check_metric
from kmcore._native import engine
from kmcore._precomputed import as_pairwise, is_forbidden

# Sparse rows this narrow are hardly larger as dense ones, which a tree can serve.
_FEW_COLUMNS = 16
# The bytes of the searches for each row, and for each dense value with its share of the boxes.
_ROW_BYTES, _VALUE_BYTES = 112, 12
_MOST_ROWS = 2**31 - 1
# So many weights, each below two to this power, have a finite sum.
_WEIGHT_EXPONENT = 990


def resolve_metric(metric: object, params: dict[str, Any] | None = None) -> Metric:
    """Return the plain name of a metric, or a function of two rows."""
    return check_metric(metric, params)


def read_rows(X: Any, metric: Metric, n_threads: int) -> Data:
    """Check rows, or the distances among them, which need not be dense or symmetric."""
    if metric == "precomputed":
        return as_pairwise(X, n_threads, takes_sparse=True, ignores_diagonal=True)
    return as_data(X, n_threads)


class Neighborhoods:
    """Rows from `read_rows`, under a metric from `resolve_metric`."""

    def __init__(self, data: Data, metric: Metric, n_threads: int) -> None:
        self.n_rows, self.on_sphere = data.shape[0], metric == "haversine"
        if self.n_rows > _MOST_ROWS:
            raise ValueError(f"X has {self.n_rows:,} rows; the most is {_MOST_ROWS:,}.")
        if not isinstance(metric, str):
            data, metric = Distances(data, metric, n_threads).tabulated().data, "precomputed"
        if metric not in ("euclidean", "manhattan", "cosine", "haversine", "precomputed"):
            matrix = Distances(data, metric, n_threads).matrix(np.arange(self.n_rows))
            data, metric = data._replace(values=matrix), "precomputed"
        given = metric == "precomputed"
        source = engine.Rows(data.values) if given else _space(data, metric, n_threads)
        self.tree = engine.KdTree(source, n_threads)

    def dbscan(self, eps: float, min_samples: int, weights: Floats | None) -> tuple[Int32s, Mask]:
        """Return each row's cluster, and whether it is a core row."""
        least = float(min_samples)
        if weights is not None and weights.min() >= 0:
            # More weight changes nothing, and could overflow a sum.
            weights = np.minimum(weights, least)
        elif weights is not None:
            # Any weight may be cancelled by another, so all shrink by one power of two instead.
            scale = math.ldexp(1, -max(0, math.frexp(np.abs(weights).max())[1] - _WEIGHT_EXPONENT))
            with np.errstate(under="ignore"):
                weights, least = weights * scale, least * scale
        return engine.dbscan(self.tree, chord_of(eps) if self.on_sphere else eps, least, weights)

    def core_distances(self, min_samples: int) -> Floats:
        """Return the least `eps` that makes each row a core row; infinity if the graph has none."""
        if min_samples > self.n_rows:
            raise ValueError(
                f"min_samples={min_samples} exceeds the {self.n_rows} rows of X, so no eps makes "
                "a core row. Lower min_samples."
            )
        if min_samples == 1:
            return np.zeros(self.n_rows)
        distances = np.maximum(self.tree.kth_neighbor_distances(min_samples - 1), 0)
        distances[is_forbidden(distances)] = np.inf
        return angles_of(distances) if self.on_sphere else distances


def _space(data: Data, metric: str, n_threads: int) -> engine.Space:
    (n_rows, n_columns), values = data.shape, data.values
    if metric == "haversine" and n_columns != 2:
        raise ValueError(
            f"X has {n_columns} columns, but metric='haversine' takes two: latitude and longitude."
        )
    if isinstance(values, Csr) and n_columns <= _FEW_COLUMNS:
        values = _as_dense(values)
    width = 0 if isinstance(values, Csr) else n_columns
    require_memory(n_rows * (_ROW_BYTES + _VALUE_BYTES * width), f"An index of {n_rows} rows")
    if metric == "haversine":
        assert not isinstance(values, Csr)
        return engine.Space(engine.Rows(unit_vectors(values)), "euclidean", None, n_threads)
    if metric == "euclidean":
        check_resolvable(data)
    space = Distances(data._replace(values=values), metric, n_threads).space
    assert space is not None
    return space


def _as_dense(values: Csr) -> Floats:
    require_memory(8 * values.shape[0] * values.shape[1], "A dense copy of X")
    return engine.Rows(values).take(np.arange(values.shape[0], dtype=np.int64))
