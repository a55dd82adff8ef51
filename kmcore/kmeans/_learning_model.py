"""The base class of `SeededKMeans` and `ConstrainedKMeans`: k-means that can learn a metric.

With ``learn_metric=True`` the fit is the usual one, on a copy of the rows that `_metric_learning`
has mapped. This class carries centers between the two spaces, and maps new rows block by block, so
that every query still takes arrays, files and Dask arrays. `_label_weight` has the other option.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import MemoryDataset, add
from kmcore._estimator import Schema, derived, record
from kmcore._input import Csr, as_data
from kmcore._lloyd import Iteration, Run
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._parameters import AUTO, FLAG, Rules, real
from kmcore.constraints._graph import find_leaders
from kmcore.kmeans._base import ClassModel, is_auto
from kmcore.kmeans._label_weight import LARGEST_LABEL_WEIGHT, FindCenters, choose_label_weight
from kmcore.kmeans._metric_learning import LearnedMetric, blocks, learn_metric

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore._data import Chunk, Dataset, Predictor
    from kmcore.constraints._knowledge import Knowledge

# New rows are mapped in blocks of about so many values.
_QUERY_VALUES = 2**18


class LearningModel(ClassModel):
    """A model with the parameters ``learn_metric`` and ``label_weight``."""

    learn_metric: bool
    label_weight: float | str

    label_weight_: float
    n_overruled_: int | None
    # The metric, `cluster_centers_` as the fit left them, and the centers after the map.
    _learned_: tuple[LearnedMetric, Array, Floats] | None = None

    _stored_as: ClassVar[Schema] = {
        "learned": (
            "_learned_",
            record(
                tuple,
                metric=("metric", record(LearnedMetric, *LearnedMetric._fields)),
                centers="centers",
                mapped_centers="mapped_centers",
            ),
        )
    }

    _rules: ClassVar[Rules] = {
        "learn_metric": FLAG,
        "label_weight": AUTO | real(0, LARGEST_LABEL_WEIGHT, above=True),
    }

    @derived
    def whitening_(self) -> Floats | None:
        """The matrix W for which the learned metric is the plain one of ``X @ W``, or None."""
        return None if self._learned_ is None else self._learned_[0].matrix()

    @guards_files
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows, so that more is better. `y` is ignored."""
        if self._learned_ is None:
            return super().score(X, y, sample_weight)
        dataset, centers = self._query(X, sample_weight)
        dataset = dataset.persist(len(centers))
        dataset.reserve(len(centers))
        cost, dataset.zero_rows_cost = dataset.map_reduce(_costs, add, self._learned_[0], centers)
        return -dataset.inertia(cost)

    # The steps of a fit. With both options off, each returns what it was given.

    def _in_learned_metric(
        self, source: MemoryDataset, known: Knowledge
    ) -> tuple[MemoryDataset, LearnedMetric | None]:
        """Return the rows that the fit runs on, and the metric that made them."""
        if not self.learn_metric:
            return source, None
        together = known.must_link
        is_soft = (together.weights > 0) & (together.weights < math.inf)
        has_links = len(together.rows) > 0 or known.groups.max() >= 0
        groups = find_leaders(known) if has_links else known.pins
        metric = learn_metric(source, groups, together.rows[is_soft])
        return mapped_dataset(metric, source), metric

    def _refuse_sparse(self, source: MemoryDataset) -> None:
        if self.learn_metric and isinstance(source.data.values, Csr):
            raise TypeError(
                "learn_metric=True needs dense rows, since the metric would fill every column of "
                "sparse ones. Reduce X first, as TruncatedSVD does, or use label_weight alone."
            )

    def _label_weight(
        self, source: MemoryDataset, known: Knowledge, seed: int, find_centers: FindCenters
    ) -> float:
        if not is_auto(self.label_weight):
            return float(self.label_weight)
        return choose_label_weight(
            source, known, seed, lambda *fold: self._in_learned_metric(*fold)[0], find_centers
        )

    def _for_mapped_rows(self, source: MemoryDataset, metric: LearnedMetric | None) -> Self:
        """Return a copy whose `init` and `callback` go between mapped centers and the user's."""
        if metric is None:
            return self
        model, init, callback = object.__new__(type(self)), self.init, self.callback
        vars(model).update(vars(self))
        if isinstance(init, Iteration):
            centers = map_centers(metric, source, init.centers, "init")
            model.init = dataclasses.replace(init, centers=centers)
        elif not (isinstance(init, str) or callable(init) or np.isscalar(init) or init is None):
            model.init = map_centers(metric, source, init, "init")
        if callback is not None:
            model.callback = lambda step: callback(
                dataclasses.replace(step, centers=_users_centers(metric, source, step.centers))
            )
        return model

    def _in_users_units(
        self,
        source: MemoryDataset,
        metric: LearnedMetric | None,
        run: Run,
        fixed: Array | None = None,
    ) -> tuple[Run, dict[str, Any]]:
        """Return the run with its centers in the units of X, and what else the fit must store."""
        if metric is None:
            return run, {}
        mapped = run.outcome.centers
        centers = _users_centers(metric, source, mapped)
        if fixed is not None:
            centers[: len(fixed)] = source.check_centers(fixed, "fixed_centers")
        run = run._replace(outcome=run.outcome._replace(centers=centers))
        return run, {"_learned_": (metric, centers.copy(), mapped)}

    # Queries.

    def _centers_for(self, dataset: Dataset) -> Array:
        centers = super()._centers_for(dataset)
        if self._learned_ is None:
            return centers
        metric, fitted, mapped = self._learned_
        # The map there and back rounds, so only centers that the user has changed take it.
        if np.array_equal(fitted, self.cluster_centers_):
            return mapped
        mapped = map_centers(metric, dataset, self.cluster_centers_, "cluster_centers_")
        return dataset.check_centers(mapped, "cluster_centers_")

    def _answers_by_euclidean_distance(self) -> bool:
        return self._learned_ is None and super()._answers_by_euclidean_distance()

    def _labelling(self) -> Predictor:
        return self._after_map(super()._labelling())

    def _ranking(self, count: int) -> Predictor:
        return self._after_map(super()._ranking(count))

    def _predict_matrix(self, X: Any, predictor: Predictor) -> Any:
        return super()._predict_matrix(X, self._after_map(predictor))

    def _after_map(self, predictor: Predictor) -> Predictor:
        if self._learned_ is None:
            return predictor
        return functools.partial(_predict_mapped, predictor, self._learned_[0])


def mapped_dataset(metric: LearnedMetric, source: MemoryDataset) -> MemoryDataset:
    """Return all rows after the map, under their weights and the names of their columns."""
    mapped = MemoryDataset.of(
        metric.map_rows(source), source.inputs[1], source.metric, source.n_threads
    )
    mapped.data = mapped.data._replace(names=source.data.names, labels=source.data.labels)
    return mapped


def map_centers(metric: LearnedMetric, source: Dataset, centers: Any, name: str) -> Floats:
    """Check the user's centers against the rows, and return them after the map."""
    return metric.apply(source.check_centers(centers, name), source.n_threads)


def _users_centers(metric: LearnedMetric, source: Dataset, mapped: Array) -> Array:
    centers = metric.invert(mapped, source.n_threads)
    return source.as_centers(centers, centers).astype(source.data.dtype)


def _mapped_blocks(
    metric: LearnedMetric, source: MemoryDataset
) -> Iterator[tuple[slice, MemoryDataset]]:
    for block in blocks(*source.data.shape, _QUERY_VALUES):
        rows = metric.map_rows(source, np.arange(*block.indices(source.n_rows)))
        data = as_data(rows, source.n_threads, "X, in the learned metric,", block.start)
        weights = None if source.weights is None else source.weights[block]
        yield block, MemoryDataset(data, weights, source.metric, source.n_threads, 0)


def _predict_mapped(
    predictor: Predictor, metric: LearnedMetric, source: MemoryDataset, centers: Array
) -> Any:
    results: list[Array] = []
    for block, rows in _mapped_blocks(metric, source):
        found = predictor(rows, centers)
        parts = found if isinstance(found, tuple) else (found,)
        if not results:
            require_memory(source.n_rows * sum(part[:1].nbytes for part in parts), "The result")
            results = [np.empty((source.n_rows, *part.shape[1:]), part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[block] = part
    return results[0] if len(results) == 1 else tuple(results)


def _costs(chunk: Chunk, metric: LearnedMetric, centers: Array) -> tuple[int, int]:
    source = chunk.read()
    costs = (rows.cost(centers, rows.label(centers)) for _, rows in _mapped_blocks(metric, source))
    return sum(costs), source.zero_rows_cost
