"""From ``init_params`` and the user's parameters to the components that EM starts from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data import group_means
from kmcore._input import as_centers, in_named_order, row_index
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key
from kmcore.mixture._components import Components, as_parameter, as_proportions, as_spreads
from kmcore.mixture._em import Estimate, Ridge, Steps
from kmcore.mixture._partitions import KMEANS_ITERATIONS, by_kmeans
from kmcore.mixture._start_search import StartSearch
from kmcore.seeding._labelled import class_means

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset
    from kmcore.mixture._scales import ColumnScales
    from kmcore.mixture._spreads import Spreads

INIT_PARAMS = ("auto", "kmeans", "k-means++", "random", "random_from_data")


class GaussianStarts:
    """The checked recipe for the starts of one fit.

    Attributes
    ----------
    varies : bool
        Whether another attempt can give another start.
    """

    def __init__(
        self,
        source: MemoryDataset,
        known: NDArray[np.int32] | None,
        spreads: Spreads,
        ridge: Ridge,
        scales: Callable[[], ColumnScales],
        method: str,
        weights: Any,
        means: Any,
        precisions: Any,
    ) -> None:
        self._source, self._known, self._spreads = source, known, spreads
        self._ridge, self._scales, self._method = ridge, scales, method
        _, count, n_columns, n_threads = spreads
        self._weights = self._means = self._factors = None
        if weights is not None:
            weights = in_named_order(weights, "weights_init", row_index(means), range(count))
            self._weights = as_proportions("weights_init", weights, count)
        if means is not None:
            values = as_centers(means, n_threads, "means_init", source.data).values
            self._means = as_parameter("means_init", values, (count, n_columns))
        if precisions is not None:
            checked = as_spreads("precisions_init", precisions, spreads, source.data)
            self._factors = spreads.factors_of_precisions(checked, "precisions_init")
        self._classes = None if known is None else class_means(source, known)
        seeded = self._classes is not None and len(self._classes.clusters) == count
        given = all(each is not None for each in (weights, means, precisions))
        if method == "auto":
            self.varies = means is None and count > 1
        else:
            self.varies = not given and (method == "random" or not seeded)

    def make(self, seed: int, restart: int, verbose: object) -> Components:
        """Return one start. What the user gave replaces what ``init_params`` finds."""
        weights, means, factors = self._weights, self._means, self._factors
        if weights is None or means is None or factors is None:
            found = self._estimate(seed, restart, verbose)
            weights = found.weights if weights is None else weights
            means = found.means if means is None else means
            if factors is None:
                factors = self._spreads.factors_of_covariances(found.covariances)
        return Components(self._spreads, weights, means, factors)

    def _estimate(self, seed: int, restart: int, verbose: object) -> Estimate:
        source, count, labels = self._source, self._spreads.n_components, self._known
        if self._method == "auto":
            return self._search(seed, restart)
        if self._method == "random":
            mean = group_means(source)
            pivots = np.repeat(mean, count, axis=0)
        else:
            init = "random" if self._method == "random_from_data" else "k-means++"
            pivots, nearest = by_kmeans(
                source,
                count,
                seed,
                restart,
                init=init,
                classes=self._classes,
                max_iter=KMEANS_ITERATIONS if self._method == "kmeans" else 0,
                verbose=verbose,
            )
            labels = nearest if labels is None else np.where(labels < 0, nearest, labels)
        rng_key = derive_key(seed, Purpose.RESPONSIBILITIES, restart)
        steps = Steps(source, labels, self._spreads, self._ridge)
        return steps.take(engine.Mixture(count, None, None, None, None, rng_key), pivots)

    def _search(self, seed: int, restart: int) -> Estimate:
        search = StartSearch(self._source, self._known, self._spreads, self._scales())
        steps = Steps(self._source, self._known, self._spreads, self._ridge)
        if self._means is None:
            return steps.take(*search.find(seed, restart, compares=self._factors is None))
        found = steps.take(search.nearest(self._means), self._means)
        if not found.weights.all():  # A mean that is nearest to no row still gets its chance.
            alike = np.tile(self._scales().medians, (self._spreads.n_components, 1))
            found = steps.take(search.nearest(alike), alike)
        # A component must be wide enough to reach its rows from the given mean.
        misses = self._spreads.of_variances(np.square(found.means - self._means))
        return found._replace(covariances=found.covariances + misses)
