"""`choose_k` under Gower's distance: k-medoids for each k, scored by the elbow and the silhouette.

The other criteria assume means and squared distances, so they have no values here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kmcore._arrays import Int64s
from kmcore._data import float_as_cost
from kmcore.medoids._fasterpam import TYPICAL_PASSES, Search
from kmcore.medoids._problem import Problem
from kmcore.selection import _criteria

if TYPE_CHECKING:
    from kmcore._progress import Progress

# The default of KMedoids.
_MAX_ITER = 300


class Medoids(NamedTuple):
    """Medoids as positions among all rows, their exact cost there, and a sample's silhouette."""

    rows: Int64s
    cost: int
    silhouette: float

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.rows)


def solve_medoids(
    whole: Problem, rows: Int64s, ks: list[int], effort: int, seed: int, bar: Progress
) -> list[Medoids]:
    """Search among some rows for each k, until those have no more that differ."""
    distances, weights = whole.distances.subset(rows), whole.weights[rows]
    search = Search("fasterpam", "k-medoids++", _MAX_ITER, None, seed)
    # All searches read one matrix, if that pays. Each would otherwise compute its own.
    strips = Problem(distances, weights, 1).new_pam(None, TYPICAL_PASSES * len(ks)).stored
    found, partitions = [], []
    for k in ks:
        problem = Problem(distances, weights, k, strips)
        best = search.run(problem, effort, 0)
        if len(problem.empty_clusters(best)):
            break
        medoids = rows[best.medoids]
        cost = float_as_cost(whole.loss(whole.distances.nearest(medoids)[1]))
        found.append((medoids, cost))
        partitions.append(best.labels)
        bar.advance()
        if not cost:
            break
    scores = _criteria.mean_silhouettes(distances, partitions, weights).tolist()
    return [Medoids(*each, score) for each, score in zip(found, scores, strict=True)]
