"""What KModes and KPrototypes share: all but their parameters and their kinds of columns."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._errors import warn_convergence
from kmcore._estimator import Schema, TableClusterer
from kmcore._input import as_weights, encode_table, row_index
from kmcore._parameters import as_seed, check_choice, check_int, check_level
from kmcore._progress import progress
from kmcore._threads import thread_limit
from kmcore.categorical._prototype_layout import centroid_order, encode_init, narrowed
from kmcore.categorical._prototype_loop import descend, empty_clusters
from kmcore.categorical._prototype_rows import Prototypes, Rows, Weights, pack
from kmcore.categorical._prototype_starts import STARTS

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from numpy.typing import NDArray


class PrototypeClusterer(TableClusterer):
    """Base class of the estimators that stand for each cluster by modes and means."""

    n_clusters: int
    init: Any
    n_init: int
    max_iter: int
    verbose: int
    random_state: Any
    n_threads: int | None

    cluster_centers_: NDArray[Any]
    cluster_centroids_: NDArray[Any]
    cost_: float
    epoch_costs_: list[float]
    n_iter_: int
    converged_: bool
    gamma_: float
    _scales_: NDArray[np.float64] | None

    _stored_as: ClassVar[Schema] = {"column_scales": "_scales_"}

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the cost of these rows, so that more is better. `y` is ignored."""
        distances = self._assign(X)[1]
        weights = Weights.scale(
            as_weights(sample_weight, len(distances), index=row_index(X)), len(distances)
        )
        return -weights.unscale(weights.total(distances))

    def _fit(
        self, X: Any, categorical: Any, gamma: float | None, standardize: bool, sample_weight: Any
    ) -> None:
        count = check_int("n_clusters", self.n_clusters, 1)
        n_init = check_int("n_init", self.n_init, 1)
        max_iter = check_int("max_iter", self.max_iter, 1)
        verbose, threads = check_level("verbose", self.verbose), thread_limit(self.n_threads)

        table = encode_table(X, categorical)
        n_rows = table.shape[0]
        if n_rows < count:
            raise ValueError(
                f"n_samples={n_rows} should be >= n_clusters={count}. Ask for fewer clusters, or "
                "pass more rows."
            )
        weights = Weights.scale(as_weights(sample_weight, n_rows, index=row_index(X)), n_rows)
        rows = Rows(table, weights, gamma, standardize, threads)
        order = centroid_order(table, categorical)

        starts: Iterable[Prototypes]
        if isinstance(self.init, str):
            starts = itertools.islice(self._starts(rows, count), n_init)
        else:
            given = encode_init(self.init, table, count, order)
            starts, n_init = [rows.complete(given.codes, given.numbers)], 1
        with progress(n_init * max_iter, type(self).__name__, verbose) as bar:
            runs = (descend(rows, start, max_iter, bar) for start in starts)
            best = min(runs, key=lambda run: run.costs[-1])

        if n_empty := len(empty_clusters(best.labels, count)):
            warn_convergence(
                f"Number of distinct clusters ({count - n_empty}) found smaller than n_clusters "
                f"({count}): X has no more rows of positive weight that the distance tells apart."
            )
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
            gamma_=rows.gamma,
            _scales_=rows.scales,
        )

    def _starts(self, rows: Rows, count: int) -> Iterator[Prototypes]:
        name = check_choice("init", self.init.lower(), STARTS)
        # People choose Cao's start for giving the same clusters every time, without a seed.
        is_fixed = name == "cao" and self.random_state is None
        return STARTS[name](rows, count, 0 if is_fixed else as_seed(self.random_state))

    def _assign(self, X: Any) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        threads = thread_limit(self.n_threads)
        table = self._check_table(X)
        centers = self._check_table(self.cluster_centers_)
        return pack(table, self.gamma_, self._scales_, threads).assign(
            centers.codes, centers.numbers
        )
