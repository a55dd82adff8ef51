"""A search for labels that give more clusters a row of positive weight.

Lloyd's loop refills an empty cluster by moving one center. Under hard constraints that can fail
although other labels would fill it, mostly where rows without weight take up its room or are
cannot-linked to the rows that could come. This is the fallback for that case: a branch and bound
that pins one row of positive weight to each cluster, and asks `Problem` whether the pins can be
met. It is complete unless its tries run out. `_solver` uses it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from kmcore._arrays import Floats, Int32s, Mask
from kmcore._errors import ConstraintSearchError, InfeasibleConstraintsError
from kmcore._input import Labels
from kmcore.constraints._feasibility import Problem
from kmcore.constraints._graph import find_leaders

# A try counts as so many steps of the search budget for each row and edge. The limits keep a
# small budget useful, and the recursion within Python's depth.
_STEPS_A_ROW = 100
_FEWEST_TRIES, _MOST_TRIES = 4, 800


class Filling:
    """Searches from `labels`, whose rows lie at these `sq_distances` from their centers.

    Attributes
    ----------
    best : tuple or None
        After `improve`, a problem with the added pins and labels that meet it, if they fill more.
    """

    def __init__(
        self, problem: Problem, labels: Int32s, sq_distances: Floats, has_weight: Mask, n_fixed: int
    ) -> None:
        self._known = problem.known
        count, graph = problem.known.n_clusters, problem.graph
        pins = graph.row_pins()
        # A group is stood for by its first row, and the worst served groups come first.
        rows = np.unique(find_leaders(problem.known)[has_weight & (pins < 0)])
        self._rows = rows[np.argsort(-sq_distances[rows], kind="stable")]
        self._labels = labels[self._rows]
        is_filled = np.bincount(labels[has_weight], minlength=count) > 0
        clusters = np.setdiff1d(np.arange(n_fixed, count), pins[has_weight])
        if (sizes := problem.known.sizes) is not None and sizes.demands is None:
            clusters = clusters[sizes.upper[clusters] > 0]
        self._clusters = clusters[np.argsort(is_filled[clusters], kind="stable")].tolist()
        self._n_filled = int(np.count_nonzero(is_filled[clusters]))
        size = _STEPS_A_ROW * (len(labels) + len(graph.edges.neighbors))
        self._tries = min(max(problem.budget // size, _FEWEST_TRIES), _MOST_TRIES)
        self._budget = problem.budget // self._tries
        self.best: tuple[Problem, Int32s] | None = None

    def improve(self, most: int) -> None:
        """Try to fill up to `most` more clusters."""
        self._target = min(self._n_filled + most, len(self._rows))
        self._branch({}, self._clusters)

    def _branch(self, chosen: dict[int, int], left: list[int]) -> None:
        """Extend the cluster of each `chosen` row by a row for each of the clusters `left`."""
        if not left or not self._can_gain(len(chosen) + len(left)):
            return
        greedy = dict(chosen)
        for cluster in left[: self._target - len(chosen)]:
            greedy[next(self._candidates(cluster, greedy))] = cluster
        self._is_feasible(greedy)
        for row in self._candidates(left[0], chosen):
            if not self._can_gain(len(chosen) + len(left)):
                return
            if self._is_feasible(trial := {**chosen, row: left[0]}):
                self._branch(trial, left[1:])
        self._branch(chosen, left[1:])

    def _can_gain(self, reach: int) -> bool:
        return self._tries > 0 and min(reach, self._target) > self._n_filled

    def _candidates(self, cluster: int, taken: dict[int, int]) -> Iterator[int]:
        """Yield the cluster's own rows from its center outward, then the worst served others."""
        is_own = self._labels == cluster
        own = self._rows[is_own][::-1]
        return (int(row) for row in itertools.chain(own, self._rows[~is_own]) if row not in taken)

    def _is_feasible(self, chosen: dict[int, int]) -> bool:
        self._tries -= 1
        pins = self._known.pins.copy()
        pins[list(chosen)] = list(chosen.values())
        count = self._known.n_clusters
        known = self._known._replace(pins=pins, labels=Labels(pins, np.arange(count), -1))
        try:
            problem = Problem(known, self._budget, n_fixed=count)  # Any cluster may stay empty.
            labels = problem.any_labels()
        except (InfeasibleConstraintsError, ConstraintSearchError):
            return False
        if len(chosen) > self._n_filled:
            self._n_filled, self.best = len(chosen), (problem, labels)
        return True
