"""COP-k-means (Wagstaff, Cardie, Rogers and Schroedl 2001) in NumPy and Python: the baseline.

Rows come in one random order, and each takes the nearest center that its pairs still allow. The fit
gives up when a row has none. Pairs are closed transitively first, so a must-link group goes where
its first row does.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from bench.libraries import Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload

# The greedy pass can cycle.
MAX_ITER = 100


def constrained(
    library: Library, meter: Meter, workload: Workload, random_state: int = 0
) -> Outcome | None:
    """Fit from random rows."""
    return meter(lambda: _fit(workload, np.random.default_rng(random_state)))


def _fit(workload: Workload, rng: np.random.Generator) -> Outcome | None:
    X, k, together = workload.X, workload.k, workload.constraints["must_link"]
    links = coo_array((np.ones(len(together)), tuple(together.T)), shape=(len(X), len(X)))
    n_groups, group_of = connected_components(links, directed=False)
    rivals: list[list[int]] = [[] for _ in range(n_groups)]
    for a, b in group_of[workload.constraints["cannot_link"]].tolist():
        rivals[a].append(b)
        rivals[b].append(a)
    order = rng.permutation(len(X))
    leaders = order[np.sort(np.unique(group_of[order], return_index=True)[1])]
    centers = X[rng.choice(len(X), k, replace=False)]

    labels, iterations = None, 0
    while iterations < MAX_ITER:
        iterations += 1
        choices = cdist(X[leaders], centers, "sqeuclidean").argsort(axis=1)
        placed = _place(group_of[leaders].tolist(), choices.tolist(), rivals)
        if placed is None:
            return None
        previous, labels = labels, np.array(placed)[group_of]
        if previous is not None and np.array_equal(previous, labels):
            break
        for cluster in np.unique(labels):
            centers[cluster] = X[labels == cluster].mean(axis=0)
    return Outcome(centers, labels, iterations)


def _place(
    groups: list[int], choices: list[list[int]], rivals: list[list[int]]
) -> list[int] | None:
    placed = [-1] * len(groups)
    for group, nearest_first in zip(groups, choices, strict=True):
        taken = {placed[rival] for rival in rivals[group]}
        placed[group] = next((cluster for cluster in nearest_first if cluster not in taken), -1)
        if placed[group] < 0:
            return None
    return placed
