"""The fit, the search and the score that `KModes` and `KPrototypes` share (Huang 1998).

The two differ only in their parameters and in their kinds of columns. A fit keeps the restart with
the lowest cost.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._distances import least_in_rows
from kmcore._errors import require_centers, require_rows, warn_few_clusters
from kmcore._estimator import DistanceTransformer, Schema, TableClusterer, derived
from kmcore._input import Table, as_scaled_weights, encode_table, row_index
from kmcore._lloyd._prototypes import (
    Prototypes,
    Rows,
    Weights,
    alternate,
    distances_to_each,
    empty_clusters,
    pack,
)
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import DEFERRED, Rules, as_seed, check_choice, check_int
from kmcore._progress import progress
from kmcore._threads import threads_or_jobs
from kmcore.categorical._prototypes._initialization import INITIALIZERS
from kmcore.categorical._prototypes._layout import centroid_order, encode_init, narrowed

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from numpy.typing import NDArray


class PrototypeClusterer(DistanceTransformer, TableClusterer):
    """Base class of the estimators that stand for each cluster by modes and means."""

    n_clusters: int
    init: Any
    n_init: int
    max_iter: int
    verbose: int
    random_state: Any
    n_threads: int | None
    n_jobs: int | None

    cluster_centers_: NDArray[Any]
    cluster_centroids_: NDArray[Any]
    cost_: float
    epoch_costs_: list[float]
    n_iter_: int
    converged_: bool
    gamma_: float
    _scales_: Floats | None

    _stored_as: ClassVar[Schema] = {"column_scales": "_scales_"}

    _rules: ClassVar[Rules] = {"init": DEFERRED}

    @derived
    def objective_(self) -> float:
        """What the fit lowers: `cost_`."""
        return self.cost_

    def search(self, X: Any, n_nearest: int = 1) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Find each row's nearest centers. The nearest comes first, then the lowest index.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        n_nearest : int, default=1

        Returns
        -------
        labels : ndarray of int32, shape (n_samples, n_nearest)
        distances : ndarray of float64, of the same shape
            The distances that `cost_` sums.
        """
        count = check_int("n_nearest", n_nearest, 1)
        table, centers = self._check_table(X), self._check_table(self.cluster_centers_)
        require_centers(k := centers.shape[0], count)

        def matrix_of(start: int, stop: int) -> Floats:
            part = table._replace(codes=table.codes[start:stop], numbers=table.numbers[start:stop])
            return self._distance_matrix(part, centers)

        return least_in_rows(matrix_of, table.shape[0], k, count)

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each center, as `cost_` sums them, in float64."""
        table, centers = self._check_table(X), self._check_table(self.cluster_centers_)
        n_rows, k = table.shape[0], centers.shape[0]
        require_memory(16 * n_rows * k, f"A matrix of {n_rows} x {k}")
        return self._wrap_output(self._distance_matrix(table, centers), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the cost of these rows, so that more is better. `y` is ignored."""
        distances = self._assign(X)[1]
        weights = Weights(*as_scaled_weights(sample_weight, len(distances), row_index(X)))
        return -weights.unscale(weights.total(distances))

    def _fit(
        self, X: Any, categorical: Any, gamma: float | None, standardize: bool, sample_weight: Any
    ) -> None:
        params = self._checked_params()
        count, n_init, max_iter = params.n_clusters, params.n_init, params.max_iter
        threads = threads_or_jobs(params.n_threads, params.n_jobs)

        table = encode_table(X, categorical)
        n_rows = table.shape[0]
        require_rows(n_rows, count)
        weights = Weights(*as_scaled_weights(sample_weight, n_rows, row_index(X)))
        rows = Rows(table, weights, gamma, standardize, threads)
        order = centroid_order(table, categorical)

        initial: Iterable[Prototypes]
        if isinstance(self.init, str):
            initial = itertools.islice(self._initial_prototypes(rows, count), n_init)
        else:
            given = encode_init(self.init, table, count, order)
            initial, n_init = [rows.complete(given.codes, given.numbers)], 1
        with progress(n_init * max_iter, type(self).__name__, params.verbose) as bar:
            runs = (alternate(rows, prototypes, max_iter, bar) for prototypes in initial)
            best = min(runs, key=lambda run: run.costs[-1])

        if n_empty := len(empty_clusters(best.labels, count)):
            why = "X has no more rows of positive weight that the distance tells apart"
            warn_few_clusters(count - n_empty, count, why)
        labels = best.labels
        if len(rows) < n_rows:
            labels = pack(table, rows.gamma, rows.scales, threads).assign(*best.prototypes)[0]
        centers = table.decode(*best.prototypes)
        self._store_table_fit(
            table,
            labels_=labels,
            cluster_centers_=centers,
            cluster_centroids_=narrowed(centers[:, order]),
            cost_=weights.unscale(best.costs[-1]),
            epoch_costs_=[weights.unscale(cost) for cost in best.costs],
            n_iter_=len(best.costs) - 1,
            converged_=best.converged,
            _scales_=rows.scales,
            **({"gamma_": rows.gamma} if hasattr(self, "gamma") else {}),
        )

    def _initial_prototypes(self, rows: Rows, count: int) -> Iterator[Prototypes]:
        name = check_choice("init", self.init.lower(), INITIALIZERS)
        # People choose Cao's method for giving the same clusters every time, without a seed.
        is_fixed = name == "cao" and self.random_state is None
        return INITIALIZERS[name](rows, count, 0 if is_fixed else as_seed(self.random_state))

    def _assign(self, X: Any) -> tuple[Int32s, Floats]:
        table, centers = self._check_table(X), self._check_table(self.cluster_centers_)
        return self._pack(table).assign(centers.codes, centers.numbers)

    def _distance_matrix(self, table: Table, centers: Table) -> Floats:
        rows, prototypes = self._pack(table), Prototypes(centers.codes, centers.numbers)
        matrix = distances_to_each(rows, prototypes)
        # `predict` takes distances that differ only by rounding as equal. Its choice leads.
        labels, least = rows.assign(*prototypes)
        matrix[np.arange(len(labels)), labels] = least
        return matrix

    def _pack(self, table: Table) -> engine.MixedRows:
        gamma = getattr(self, "gamma_", 1.0)  # In k-modes a mismatch costs 1.
        return pack(table, gamma, self._scales_, threads_or_jobs(self.n_threads, self.n_jobs))
