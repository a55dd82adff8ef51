"""Rows under a metric, ready for searches by distance. src/engine/neighbors.h has the method."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._distances import Distances
from kmcore._errors import ParameterError
from kmcore._input import Csr, Data, check_resolvable
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import check_choice, check_real
from kmcore.density._sphere import angles_of, chord_of, unit_vectors

if TYPE_CHECKING:
    from numpy.typing import NDArray

_METRICS = ("euclidean", "manhattan", "cosine", "haversine", "precomputed")
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_POWERS = {1.0: "manhattan", 2.0: "euclidean"}

# Sparse rows this narrow are hardly larger as dense ones, which a tree can serve.
_FEW_COLUMNS = 16
# The bytes of the searches for each row, and for each dense value with its share of the boxes.
_ROW_BYTES, _VALUE_BYTES = 112, 12
_MOST_ROWS = 2**31 - 1


def resolve_metric(metric: object, p: object = None) -> str:
    """Return the plain name of a metric. `p` is the power of "minkowski"."""
    power = 2.0 if p is None else check_real("p", p, 0)
    name = check_choice("metric", metric, (*_METRICS, *_ALIASES, "minkowski"))
    if name != "minkowski":
        return _ALIASES.get(name, name)
    if power not in _POWERS:
        raise ParameterError(
            f"metric='minkowski' needs p=1 or p=2; got p={p!r}. For another power, pass the "
            "distances with metric='precomputed'."
        )
    return _POWERS[power]


class Neighborhoods:
    """Checked rows under a metric that `resolve_metric` has named."""

    def __init__(self, data: Data, metric: str, n_threads: int) -> None:
        self.n_rows, self.on_sphere = data.shape[0], metric == "haversine"
        if self.n_rows > _MOST_ROWS:
            raise ValueError(f"X has {self.n_rows:,} rows; the most is {_MOST_ROWS:,}.")
        source = (
            _given(data, n_threads) if metric == "precomputed" else _space(data, metric, n_threads)
        )
        self.index = engine.NeighborIndex(source, n_threads)

    def dbscan(
        self, eps: float, min_samples: int, weights: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Return each row's cluster, and whether it is a core row."""
        if weights is not None:
            # More weight changes nothing, and could overflow a sum.
            weights = np.minimum(weights, float(min_samples))
        return self.index.dbscan(chord_of(eps) if self.on_sphere else eps, min_samples, weights)

    def core_distances(self, min_samples: int) -> NDArray[np.float64]:
        """Return the least `eps` that makes each row a core row; infinity if the graph has none."""
        if min_samples > self.n_rows:
            raise ValueError(
                f"min_samples={min_samples} exceeds the {self.n_rows} rows of X, so no eps makes "
                "a core row. Lower min_samples."
            )
        if min_samples == 1:
            return np.zeros(self.n_rows)
        distances = self.index.ranked_distances(min_samples - 1)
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


def _as_dense(values: Csr) -> NDArray[np.float64]:
    require_memory(8 * values.shape[0] * values.shape[1], "A dense copy of X")
    return engine.Rows(values).take(np.arange(values.shape[0], dtype=np.int64))


def _given(data: Data, n_threads: int) -> engine.Rows:
    values = data.values
    if not isinstance(values, Csr):
        Distances(data, "precomputed", n_threads).check_pairwise()
    elif values.data.min(initial=0) < 0:
        # scikit-learn's estimator checks look for the opening words.
        raise ValueError(
            f"Negative values in data: X stores {values.data.min():g}. metric='precomputed' needs "
            "distances of zero or more."
        )
    elif data.shape[0] != data.shape[1]:
        raise ValueError(
            f"X has shape {data.shape}, but metric='precomputed' needs a square matrix of "
            "distances. Pass that, or name the metric of the rows."
        )
    return engine.Rows(values)
