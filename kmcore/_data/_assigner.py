"""Assigners: the assignment step of Lloyd's algorithm, as its loop sees it.

An assigner owns the labels and distance bounds of some rows, and answers each set of centers with
exact totals for each cluster. This module has the protocol and its in-memory form, which wraps
src/assign/assigner.c. `kmcore._lloyd` drives assigners, and the constrained estimators extend the
in-memory one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from kmcore._data._totals import Totals
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._memory import MemoryDataset


class Initialization(NamedTuple):
    """Initial centers and, if seeding found them, each row's label and squared distance."""

    centers: NDArray[np.float64]
    assignment: tuple[NDArray[np.int32], NDArray[np.float64]] | None = None
    inertia: float | None = None  # An estimate from a sample, in the engine's units.
    is_optimal: bool = False  # If so, one pass will confirm the centers.


class Farthest(NamedTuple):
    """Rows as dense vectors, their squared distances, and fingerprints that equal rows share."""

    points: NDArray[np.float64]
    sq_distances: NDArray[np.float64]
    fingerprints: NDArray[np.float64]


class Assigner(Protocol):
    """All that the loop knows of the rows. No answer depends on how they are split."""

    def step(self, centers: NDArray[np.float64]) -> Totals:
        """Label the rows, and return totals that are valid until the next step.

        Any centers are legal. The assigner may keep the array, which must never change again.
        """

    def farthest(self, count: int) -> Farthest:
        """Return up to `count` rows of positive weight that lie farthest from their centers.

        The farthest comes first, then the earliest, and no two are equal.
        """

    def cost(self, point: NDArray[np.float64] | None = None) -> int:
        """Return the exact sum of weighted squared distances to the last centers, or a point."""


class DatasetAssigner(Assigner, Protocol):
    """What `Dataset.assigner` returns: an `Assigner` that also serves the ends of a run."""

    def adopt(self, initial: Initialization) -> None:
        """Take over what seeding knows, so that the step to its centers may need no search."""

    def fills_clusters(self, centers: NDArray[np.float64]) -> bool:
        """Label the rows, and tell whether every cluster has one of positive weight.

        This counts as a step, but spares the totals where it can.
        """

    def labels(self) -> NDArray[np.int32] | None:
        """Return the labels of the last step, or None if no one array holds them.

        `Dataset.labels` takes either answer, so only the best run pays for collecting them.
        """


class MemoryAssigner:
    """The `DatasetAssigner` for rows in memory. `passes` says about how many steps will follow."""

    _centers: NDArray[np.float64]

    def __init__(self, source: MemoryDataset, algorithm: str, passes: int) -> None:
        self._source = source
        self._native = engine.Assigner(source.rows, algorithm, passes, source.n_threads)
        self._counted = np.empty(source.data.shape[0], np.int32)
        self._totals: Totals | None = None
        self._centers = np.empty((0, 0))

    def adopt(self, initial: Initialization) -> None:
        if initial.assignment is not None:
            self._native.adopt(initial.centers, *initial.assignment)
            self._centers = initial.centers

    def fills_clusters(self, centers: NDArray[np.float64]) -> bool:
        self._assign(centers)
        self._centers, labels, weights = centers, self.labels(), self._source.weights
        # A few rows of each cluster usually decide the question, so a thin sample comes first.
        for every in 1 + len(labels) // (1024 * len(centers)), 1:
            shares = None if weights is None else weights[::every]
            if np.bincount(labels[::every], shares, len(centers)).all():
                return True
        return False

    def step(self, centers: NDArray[np.float64]) -> Totals:
        source = self._source
        if self._totals is None or len(self._totals.records) != len(centers):
            self._totals = source.sum_format.zeros(len(centers))
            self._counted.fill(-1)
        if centers is not self._centers:
            self._assign(centers)
            self._centers = centers
        records, sum_format = self._totals
        sum_format.accumulator.update(
            records, source.rows, source.weights, self.labels(), self._counted, source.n_threads
        )
        return self._totals

    def _assign(self, centers: NDArray[np.float64]) -> None:
        self._native.assign(centers)

    def farthest(self, count: int) -> Farthest:
        sq_distances, fingerprints = self._distances_and_fingerprints()
        rows = largest_distinct(sq_distances, fingerprints, count)
        return Farthest(self._source.rows.take(rows), sq_distances[rows], fingerprints[rows])

    def _distances_and_fingerprints(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return distances_and_fingerprints(self._source, self._centers, self.labels())

    def labels(self) -> NDArray[np.int32]:
        return self._native.labels

    def cost(self, point: NDArray[np.float64] | None = None) -> int:
        if point is None:
            return self._source.cost(self._centers, self.labels())
        return self._source.cost(point, None)


def distances_and_fingerprints(
    source: MemoryDataset, centers: NDArray[np.float64], labels: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each row's squared distance, or zero if it has no weight, and its fingerprint."""
    sq_distances = engine.distances_to(source.rows, centers, labels, source.n_threads)
    if source.weights is not None:
        sq_distances[source.weights == 0] = 0
    return sq_distances, fingerprints_of(source.rows, source.data.shape[1], source.n_threads)


def fingerprints_of(rows: engine.Rows, n_columns: int, n_threads: int) -> NDArray[np.float64]:
    """Return each row's projection on a fixed random direction, which equal rows share."""
    direction = engine.sampling_priorities(0, n_columns, None, 1)
    return engine.project(rows, np.zeros_like(direction), direction, n_threads)


def largest_distinct(
    values: NDArray[np.float64], fingerprints: NDArray[np.float64], count: int
) -> NDArray[np.int64]:
    """Return the places of the `count` largest positive values, passing over copies of a row."""
    # The largest values of every few places bound those of all, and spare sorting them all.
    sample = np.unique(values[:: 1 + len(values) // (1024 * count)])
    places = np.flatnonzero(values > (sample[-count - 1] if len(sample) > count else 0))
    _, first = np.unique(values[places] + 1j * fingerprints[places], return_index=True)
    places = places[np.sort(first)]
    return places[np.argsort(-values[places], kind="stable")[:count]].astype(np.int64, copy=False)
