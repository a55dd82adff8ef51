"""The haversine metric of `KMeans` and `ConstrainedKMeans`, for latitudes and longitudes.

It is spherical k-means on the places' unit vectors, so the date line and the poles are no seams.
This class carries centers between the two forms, and turns the distances of queries into angles.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import Limits, MemoryDataset, as_unit_vectors, open_query
from kmcore._haversine import angles_of, places_of, unit_vectors
from kmcore._input import Data, as_centers, check_aligned
from kmcore._lloyd import Iteration
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import Rules, checked_by
from kmcore._threads import thread_limit
from kmcore.kmeans._base import LloydModel
from kmcore.seeding._initializer import call_init, seeding_name

if TYPE_CHECKING:
    from kmcore._data import Dataset, Predictor


def _check_metric(metric: object) -> str:
    return check_kmeans_metric(metric, ("haversine",))


class PlaceModel(LloydModel):
    """A model that takes ``metric="haversine"``. Under any other, each method is its base's."""

    _rules: ClassVar[Rules] = {"metric": checked_by(_check_metric)}

    @property
    def _has_places(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "haversine"

    def _as_vectors(self, X: Any, sample_weight: Any) -> tuple[Any, Data]:
        """Return the rows as unit vectors, and the columns of `X`."""
        check_aligned(X=X, sample_weight=sample_weight)
        return as_unit_vectors(X, thread_limit(self.n_threads), self.memory_limit is not None)

    def _on_sphere(self, X: Any, columns: Data) -> Self:
        """Return a copy for the unit vectors, whose `init` and `callback` still deal in places."""
        model, init, callback = object.__new__(type(self)), self.init, self.callback
        vars(model).update(vars(self), metric="cosine")
        if isinstance(init, Iteration):
            model.init = dataclasses.replace(init, centers=center_vectors(init.centers, "init"))
        elif callable(init) and not seeding_name(init):
            model.init = lambda _, count, random_state: center_vectors(
                call_init(init, X, count, random_state), "init", columns
            )
        elif not (callable(init) or np.isscalar(init) or init is None):
            model.init = center_vectors(init, "init", columns)
        if callback is not None:
            model.callback = lambda step: callback(
                dataclasses.replace(step, centers=places_of(step.centers))
            )
        return model

    # Queries.

    def _open_query(self, X: Any, sample_weight: Any) -> Dataset:
        if not self._has_places:
            return super()._open_query(X, sample_weight)
        limits = Limits.of(self.n_threads, self.memory_limit)
        return open_query(self._query_vectors(X, sample_weight), sample_weight, "cosine", limits)

    def _query_in_memory(self, X: Any, sample_weight: Any = None) -> tuple[MemoryDataset, Array]:
        if not self._has_places:
            return super()._query_in_memory(X, sample_weight)
        vectors, n_threads = self._query_vectors(X, sample_weight), thread_limit(self.n_threads)
        dataset = MemoryDataset.of(vectors, sample_weight, "cosine", n_threads)
        return dataset, self._centers_for(dataset)

    def _query_vectors(self, X: Any, sample_weight: Any) -> Any:
        vectors, columns = self._as_vectors(self._as_query(X), sample_weight)
        self._check_columns(columns)
        return vectors

    def _repeated_query(self, X: Any) -> tuple[Dataset, Array]:
        return self._query(X) if self._has_places else super()._repeated_query(X)

    def _centers_for(self, dataset: Dataset) -> Array:
        if not self._has_places:
            return super()._centers_for(dataset)
        name = "cluster_centers_"
        return dataset.check_centers(center_vectors(self.cluster_centers_, name), name)

    def _ranking(self, count: int) -> Predictor:
        return self._in_angles(super()._ranking(count))

    def _predict_matrix(self, X: Any, predictor: Predictor) -> Any:
        return super()._predict_matrix(X, self._in_angles(predictor))

    def _in_angles(self, predictor: Predictor) -> Predictor:
        return functools.partial(_predict_angles, predictor) if self._has_places else predictor


def center_vectors(centers: Any, name: str, columns: Data | None = None) -> Floats:
    """Check centers that are places, and return their unit vectors."""
    return unit_vectors(as_centers(centers, 1, name, columns).values, name)


def _predict_angles(predictor: Predictor, source: MemoryDataset, centers: Array) -> Any:
    found = predictor(source, centers)
    return (found[0], angles_of(found[1])) if isinstance(found, tuple) else angles_of(found)
