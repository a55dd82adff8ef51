"""From ``init_params`` and the user's parameters to the components that EM starts from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input import as_centers, column_labels, column_order, in_named_order, row_index
from kmcore._lloyd import MemoryShard, group_means, lloyd, settle
from kmcore._native import engine
from kmcore._progress import progress
from kmcore._random import Purpose, stream_for
from kmcore.mixture._components import Components, as_parameter, as_proportions
from kmcore.mixture._em import Estimate, Steps
from kmcore.seeding._labelled import class_means
from kmcore.seeding._starts import Starts

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._lloyd import Source
    from kmcore.mixture._spreads import Spreads

INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")

# The defaults of `KMeans`, and the passes that it plans for.
_KMEANS_ITERATIONS, _KMEANS_TOL, _KMEANS_PASSES = 300, 1e-4, 31


class GaussianStarts:
    """The checked recipe for the starts of one fit.

    Attributes
    ----------
    varies : bool
        Whether another attempt can give another start.
    """

    def __init__(
        self,
        source: Source,
        known: NDArray[np.int32] | None,
        spreads: Spreads,
        reg_covar: float,
        method: str,
        weights: Any,
        means: Any,
        precisions: Any,
    ) -> None:
        self._source, self._known, self._spreads = source, known, spreads
        self._reg_covar, self._method = reg_covar, method
        _, count, n_columns, n_threads = spreads
        self._weights = self._means = self._factors = None
        if weights is not None:
            weights = in_named_order(weights, "weights_init", row_index(means), range(count))
            self._weights = as_proportions("weights_init", weights, count)
        if means is not None:
            values = as_centers(means, n_threads, "means_init", source.data).values
            self._means = as_parameter("means_init", values, (count, n_columns))
        if precisions is not None:
            checked = as_parameter("precisions_init", precisions, spreads.shape)
            if order := column_order(
                column_labels(precisions), "precisions_init", source.data.labels
            ):
                checked = (checked[order] if spreads.has_matrices else checked).take(order, axis=-1)
            self._factors = spreads.factors_of_precisions(checked, "precisions_init")
        self._classes = None if known is None else class_means(source, known)
        seeded = self._classes is not None and len(self._classes.clusters) == count
        given = all(each is not None for each in (weights, means, precisions))
        self.varies = not given and (method == "random" or not seeded)

    def make(self, seed: int, attempt: int, verbose: object) -> Components:
        """Return one start. What the user gave replaces what ``init_params`` finds."""
        weights, means, factors = self._weights, self._means, self._factors
        if weights is None or means is None or factors is None:
            found = self._estimate(seed, attempt, verbose)
            weights = found.weights if weights is None else weights
            means = found.means if means is None else means
            if factors is None:
                factors = self._spreads.factors_of_covariances(found.covariances)
        return Components(self._spreads, weights, means, factors)

    def _estimate(self, seed: int, attempt: int, verbose: object) -> Estimate:
        source, count, labels = self._source, self._spreads.n_components, self._known
        if self._method == "random":
            mean = group_means(source.data, None, 1, source.weights, source.n_threads)
            pivots = np.repeat(mean, count, axis=0)
        else:
            pivots, nearest = self._partition(seed, attempt, verbose)
            labels = nearest if labels is None else np.where(labels < 0, nearest, labels)
        stream = stream_for(seed, Purpose.RESPONSIBILITIES, attempt)
        steps = Steps(source, labels, self._spreads, self._reg_covar)
        return steps.take(engine.Mixture(count, None, None, None, None, stream), pivots)

    def _partition(
        self, seed: int, attempt: int, verbose: object
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Return centers, and each row's nearest."""
        init = "random" if self._method == "random_from_data" else "k-means++"
        starts = Starts(init, 1, None, self._spreads.n_components, self._classes)
        start = starts.make(self._source, seed, attempt, verbose)
        # k-means would be free to move a cluster away from the class that it stands for.
        iterates = self._method == "kmeans" and self._classes is None
        shard = MemoryShard(self._source, "auto", _KMEANS_PASSES if iterates else 1)
        shard.adopt(start)
        if iterates:
            with progress(_KMEANS_ITERATIONS, "k-means", verbose) as bar:
                centers = lloyd(shard, start.centers, _KMEANS_ITERATIONS, _KMEANS_TOL, bar).centers
        else:
            centers, _ = settle(shard, start.centers)
        return centers, shard.labels()
