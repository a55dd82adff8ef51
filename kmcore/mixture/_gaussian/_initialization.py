"""From ``init_params`` and the user's parameters to the components that EM starts from.

Each choice gives initial responsibilities, and one M step turns those into components. The
estimator asks for one initialization for each restart.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Int32s
from kmcore._data import MemoryDataset, group_means
from kmcore._input import as_centers, in_named_order, row_index
from kmcore._sampling import Purpose, derive_key
from kmcore.mixture._gaussian._components import (
    Components,
    as_covariances,
    as_parameter,
    as_proportions,
)
from kmcore.mixture._gaussian._em import EmSteps, Estimate, Ridge
from kmcore.mixture._gaussian._partitions import KMEANS_ITERATIONS, by_kmeans
from kmcore.mixture._gaussian._short_runs import ShortRunSearch
from kmcore.seeding._labelled import class_means

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore.mixture._gaussian._covariances import CovarianceForm
    from kmcore.mixture._gaussian._scales import ColumnScales

INIT_PARAMS = ("auto", "kmeans", "k-means++", "random", "random_from_data")


class MixtureInitializer:
    """The checked settings for the initializations of one fit.

    Attributes
    ----------
    varies : bool
        Whether a restart can give another initialization.
    """

    def __init__(
        self,
        source: MemoryDataset,
        known: Int32s | None,
        form: CovarianceForm,
        ridge: Ridge,
        scales: Callable[[], ColumnScales],
        method: str,
        weights: Any,
        means: Any,
        precisions: Any,
    ) -> None:
        self._source, self._known, self._form = source, known, form
        self._ridge, self._scales, self._method = ridge, scales, method
        _, count, n_columns, n_threads = form
        self._weights = self._means = self._factors = None
        if weights is not None:
            weights = in_named_order(weights, "weights_init", row_index(means), range(count))
            self._weights = as_proportions("weights_init", weights, count)
        if means is not None:
            values = as_centers(means, n_threads, "means_init", source.data).values
            self._means = as_parameter("means_init", values, (count, n_columns))
        if precisions is not None:
            checked = as_covariances("precisions_init", precisions, form, source.data)
            self._factors = form.factors_of_precisions(checked, "precisions_init")
        self._classes = None if known is None else class_means(source, known)
        seeded = self._classes is not None and len(self._classes.clusters) == count
        given = all(each is not None for each in (weights, means, precisions))
        if method == "auto":
            self.varies = means is None and count > 1
        else:
            self.varies = not given and (method == "random" or not seeded)

    def make(self, seed: int, restart: int, verbose: object) -> Components:
        """Return one initialization. What the user gave replaces what ``init_params`` finds."""
        weights, means, factors = self._weights, self._means, self._factors
        if weights is None or means is None or factors is None:
            found = self._estimate(seed, restart, verbose)
            weights = found.weights if weights is None else weights
            means = found.means if means is None else means
            if factors is None:
                factors = self._form.factors_of_covariances(found.covariances)
        return Components(self._form, weights, means, factors)

    def _estimate(self, seed: int, restart: int, verbose: object) -> Estimate:
        source, count, labels = self._source, self._form.n_components, self._known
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
        steps = EmSteps(source, labels, self._form, self._ridge)
        return steps.from_labels(pivots, rng_key)

    def _search(self, seed: int, restart: int) -> Estimate:
        search = ShortRunSearch(self._source, self._known, self._form, self._scales())
        steps = EmSteps(self._source, self._known, self._form, self._ridge)
        if self._means is None:
            return steps.take(*search.find(seed, restart, compares=self._factors is None))
        found = steps.take(search.nearest(self._means), self._means)
        if not found.weights.all():  # A mean that is nearest to no row still gets its chance.
            alike = np.tile(self._scales().medians, (self._form.n_components, 1))
            found = steps.take(search.nearest(alike), alike)
        # A component must be wide enough to reach its rows from the given mean.
        misses = self._form.of_variances(np.square(found.means - self._means))
        return found._replace(covariances=found.covariances + misses)
