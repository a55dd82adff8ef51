"""The choice of DBSCAN's radius, for `DBSCAN` and `plot.k_distances`."""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats
from kmcore._neighbors import NeighborIndex, SpanningTree
from kmcore._precomputed import is_forbidden
from kmcore.density._condensed_tree import CondensedTree, condense

# The share of the rows that are not taken for outliers.
_BULK = 0.99
# At the knee itself, a tenth of a Gaussian cluster can be noise.
_KNEES = 2
# One cluster is chosen only if it is twice as stable as any several.
_ROOT_SHARE = 0.5
_MARGIN = 1e-6


def core_distances(index: NeighborIndex, min_samples: int) -> Floats:
    """Return the least `eps` that makes each row a core row; infinity if the graph has none."""
    _require_rows(index, min_samples)
    distances = index.kth_distances(min_samples - 1)
    distances[is_forbidden(distances)] = np.inf
    return distances


def choose_radius(index: NeighborIndex, min_samples: int) -> float:
    """Return the radius whose clusters are the most stable, for ``eps="auto"``.

    HDBSCAN's condensed tree holds DBSCAN's clusters at every radius. The level that crosses the
    nodes of most stability in total gives a range of radii with the same large clusters. Within
    that range, the knee of the k-distance curve decides how much is noise.
    """
    _require_rows(index, min_samples)
    pairs, lengths, cores = index.spanning_tree(max(min_samples - 1, 1))
    lengths[is_forbidden(lengths)] = np.inf
    positive = lengths[(lengths > 0) & (lengths < np.inf)]
    if not len(positive):
        return 1.0  # The tree is the same at every radius.
    wanted = _KNEES * _knee(np.sort(cores[cores <= positive[-1]]))
    # Copies of a row are infinitely dense. Where the least length repeats, as in rounded data,
    # they count as that far apart. Elsewhere they are a cluster of their own.
    is_lattice = len(positive) > 1 and positive[1] <= 1.01 * positive[0]
    floor = max(positive[0] / (1 if is_lattice else 4), _MARGIN * wanted, math.ulp(0))
    spanning = SpanningTree(pairs, np.maximum(lengths, floor), cores)
    min_size = min(max(min_samples, math.isqrt(index.n_rows), 2), index.n_rows)
    tree, _ = condense(
        spanning, min_size, takes_leaves=True, allows_root=False, max_size=None, epsilon=0
    )
    with np.errstate(under="ignore"):
        low, high = _most_stable_range(tree, floor)
        # At either end, rounding would decide the clusters.
        margin = min(_MARGIN * low, (high - low) / 2)
    return min(max(wanted, low + margin), high - margin)


def _knee(curve: Floats) -> float:
    """Return the height at which a rising curve lies farthest below its chord."""
    curve = curve[: int(_BULK * len(curve)) + 1]
    with np.errstate(under="ignore"):
        return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])


def _most_stable_range(tree: CondensedTree, unit: float) -> tuple[float, float]:
    """Return the range of levels that crosses the most stable nodes. No level is below `unit`."""
    n_nodes, parents, splits = len(tree.births), tree.parents[:-1], tree.births[:-1]
    ends = np.full(n_nodes, np.inf)
    np.minimum.at(ends, np.r_[tree.homes, parents], np.r_[tree.levels, splits])
    # The root's birth is taken as the level that holds the bulk of the rows, not the last outlier.
    top = max(np.quantile(tree.levels, _BULK, method="lower"), ends[-1])
    at_birth = tree.sizes * (unit / np.append(splits, top))
    stabilities = (
        np.bincount(tree.homes, unit / np.minimum(tree.levels, top), n_nodes)
        + np.bincount(parents, at_birth[:-1], n_nodes)
        - at_birth
    )
    stabilities[-1] *= _ROOT_SHARE
    levels, places = np.unique(np.r_[ends, tree.births], return_inverse=True)
    totals = np.bincount(places, np.r_[stabilities, -stabilities]).cumsum()
    best = totals[:-1].argmax() if len(levels) > 1 else None
    return (unit, math.inf) if best is None else (float(levels[best]), float(levels[best + 1]))


def _require_rows(index: NeighborIndex, min_samples: int) -> None:
    if min_samples > index.n_rows:
        raise ValueError(
            f"min_samples={min_samples} exceeds the {index.n_rows} rows of X, so no eps makes "
            "a core row. Lower min_samples."
        )
