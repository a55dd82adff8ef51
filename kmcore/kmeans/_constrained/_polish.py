"""How much further search the final labels of a fit with demands deserve.

Each iteration can afford only a short search. The last labels get rounds of a longer one, unless
the linear relaxation shows that little is left to gain. `_solver` asks here.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._native import engine
from kmcore.kmeans._constrained._general_assigner import WIDE_GAP
from kmcore.kmeans._constrained._min_cost_flow import MultiscaleFlow

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset
    from kmcore._lloyd import Run
    from kmcore.constraints._feasibility import Problem
    from kmcore.constraints._sizes import Sizes

# From the first gap on, each further step of it gets a round, up to so many.
_LEAST_GAP, _GAP_A_ROUND, _MOST_ROUNDS = 0.003, 0.001, 8
# Under several capacities or allowed clusters the gap is known only for large problems.
_GENERAL_ROUNDS = 4


def polish_rounds(source: MemoryDataset, problem: Problem, run: Run, gap: float) -> int:
    """Return the rounds for a run, given a bound on its gap. One stopped early gets none."""
    sizes, graph = problem.known.sizes, problem.graph
    if sizes is None or not run.outcome.converged or gap < _LEAST_GAP:
        return 0
    if problem.is_general:
        return _GENERAL_ROUNDS * (gap > WIDE_GAP)
    if sizes.demands is None or graph.n_singles < source.n_rows or len(graph.edges.neighbors):
        return 0
    gap = _gap(source, sizes, run)
    return 0 if gap < _LEAST_GAP else min(int(gap / _GAP_A_ROUND), _MOST_ROUNDS)


def _gap(source: MemoryDataset, sizes: Sizes, run: Run) -> float:
    """Return the share of the run's cost that lies above a Lagrangian bound for its centers."""
    assert sizes.demands is not None
    centers, rows = run.outcome.centers, np.flatnonzero(sizes.demands)
    flow = MultiscaleFlow(source, rows, sizes.demands[rows], len(centers))
    flow.solve(centers, sizes.lower, sizes.upper)
    relaxed = run.labels.copy()
    relaxed[rows] = flow.labels
    weights = 1.0 if source.weights is None else source.weights
    cost, bound = (
        math.fsum(weights * engine.distances_to(source.rows, centers, labels, source.n_threads))
        for labels in (run.labels, relaxed)
    )
    # The potentials are known up to a constant, and the best one makes one of them zero.
    potentials, loads = flow.potentials(), sizes.sums(relaxed, len(centers))
    bound += max(
        math.fsum(shifted * (loads - np.where(shifted > 0, sizes.upper, sizes.lower)))
        for shifted in (potentials - each for each in np.unique(potentials))
    )
    return 1 - bound / cost if cost else 0.0
