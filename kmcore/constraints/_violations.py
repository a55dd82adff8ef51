"""The constraints that some labels break.

`violations` is the public form. `ConstrainedKMeans` gets its `violations_`, and the penalties in
its objective, from `find_violations`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Int32s
from kmcore._estimator import Stored
from kmcore._input import as_labels, check_aligned, row_index
from kmcore._native.pair_graph import are_together
from kmcore._parameters import check_int
from kmcore.constraints._allowed import barred_rows, read_allowed
from kmcore.constraints._capacities import cluster_namings, read_capacities, read_demands
from kmcore.constraints._graph import first_of_group
from kmcore.constraints._knowledge import Knowledge, read_knowledge

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Violations(Stored):
    """Broken constraints. ``len`` counts them all, so the object is false if there are none.

    Attributes
    ----------
    must_link, cannot_link : ndarray, shape (m, 2)
        The broken pairs, each once, with the earlier row first.
    must_link_groups : ndarray, shape (n,)
        The rows that are not with the first row of their group.
    known_labels : ndarray, shape (n,)
        The rows that are not in the cluster of their label.
    sizes : ndarray, shape (n,)
        The clusters whose size is out of bounds, in any capacity.
    allowed : ndarray, shape (n,)
        The rows that are in a cluster which they may not join.
    """

    must_link: NDArray[Any]
    cannot_link: NDArray[Any]
    must_link_groups: NDArray[Any]
    known_labels: NDArray[Any]
    sizes: NDArray[np.intp]
    allowed: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))


def violations(
    labels: Any,
    *,
    must_link: Any = None,
    cannot_link: Any = None,
    must_link_groups: Any = None,
    known_labels: Any = None,
    pairs_by: str | None = None,
    size_min: Any = None,
    size_max: Any = None,
    balanced: bool = False,
    balance_tolerance: float = 0.0,
    size_weight: Any = None,
    allowed: Any = None,
    n_clusters: int | None = None,
) -> Violations:
    """Return the constraints that a clustering breaks.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        Each row's cluster, from any method. An unlabelled or noise row (-1) is with no other.
    must_link, cannot_link, must_link_groups, known_labels, pairs_by
        As in `ConstrainedKMeans.fit`. The index is that of `labels`.
    size_min, size_max, balanced, balance_tolerance, size_weight, allowed
        As in `ConstrainedKMeans`.
    n_clusters : int, optional
        By default, what `labels` and the other arguments imply. Pass it if the last clusters
        may be empty.

    Returns
    -------
    Violations

    Examples
    --------
    >>> from kmcore.constraints import violations
    >>> broken = violations([0, 0, 1], must_link=[(2, 1)], cannot_link=[(0, 2)])
    >>> broken.must_link.tolist(), broken.cannot_link.tolist(), len(broken)
    ([[1, 2]], [], 1)
    """
    found, index = as_labels(labels, None, "labels"), row_index(labels)
    n_rows = len(found.codes)
    wanted = as_labels(known_labels, n_rows, "known_labels")
    check_aligned(
        labels=labels,
        known_labels=known_labels,
        must_link_groups=must_link_groups,
        size_weight=size_weight,
        allowed=allowed,
    )
    if n_clusters is None:
        counts = *np.shape(size_min)[:1], *np.shape(size_max)[:1], *np.shape(allowed)[1:]
        n_clusters = max(len(found.classes), len(wanted.classes), 1, *counts)
        if found.classes.dtype.kind in "iuf" and found.classes.max(initial=0) < n_rows:
            n_clusters = max(n_clusters, int(found.classes.max(initial=0)) + 1)
    n_clusters = check_int("n_clusters", n_clusters, 1)
    namings = [each.classes_of_clusters(n_clusters).tolist() for each in (found, wanted)]
    demands = read_demands(size_weight, n_rows)
    bounds = ("size_max", size_max), ("size_min", size_min)
    namings = cluster_namings(namings, demands, n_clusters, *bounds)
    known = read_knowledge(
        n_rows,
        n_clusters,
        index,
        capacities=read_capacities(
            demands,
            n_clusters,
            size_min=size_min,
            size_max=size_max,
            balanced=balanced,
            balance_tolerance=balance_tolerance,
            namings=namings,
        ),
        allowed=read_allowed(allowed, n_rows, n_clusters, namings),
        must_link=must_link,
        cannot_link=cannot_link,
        must_link_groups=must_link_groups,
        labels=wanted,
        pairs_by=pairs_by,
    )
    # Labels in the user's own classes, as from predict_classes, are matched by name.
    names, classes = found.classes.tolist(), known.labels.classes.tolist()
    clusters = dict(zip(names, found.clusters_of_classes(known.n_clusters).tolist(), strict=True))
    if names != list(clusters.values()) and any(name in clusters for name in classes):
        pins = [*(clusters.get(name, known.n_clusters) for name in classes), -1]
        known = known._replace(pins=np.array(pins, np.int32)[known.labels.codes])
    return find_violations(known, found.clusters_of_rows(known.n_clusters))[0]


def find_violations(known: Knowledge, labels: Int32s) -> tuple[Violations, float]:
    """Return what the labels break, and the total weight of the broken pairs."""
    split = np.flatnonzero(~are_together(known.must_link.rows, labels))
    joined = np.flatnonzero(are_together(known.cannot_link.rows, labels))
    grouped = np.flatnonzero(known.groups >= 0)
    firsts = first_of_group(known.groups[grouped], grouped)
    is_outside = np.zeros(known.n_clusters, bool)
    for sizes in known.capacities:
        loads = sizes.sums(labels, known.n_clusters)
        is_outside |= (loads < sizes.lower) | (loads > sizes.upper)
    barred = grouped[:0] if known.allowed is None else barred_rows(known.allowed, labels)
    broken = Violations(
        known.named(known.must_link.rows[split]),
        known.named(known.cannot_link.rows[joined]),
        known.named(
            grouped[~are_together(np.column_stack((grouped, firsts)).astype(np.int64), labels)]
        ),
        known.named(np.flatnonzero((known.pins >= 0) & (known.pins != labels))),
        np.flatnonzero(is_outside),
        known.named(barred),
    )
    penalties = np.concatenate((known.must_link.weights[split], known.cannot_link.weights[joined]))
    try:
        return broken, math.fsum(penalties.tolist())
    except OverflowError:
        return broken, math.inf
