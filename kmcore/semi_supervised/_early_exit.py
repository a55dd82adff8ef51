"""The tests by which one mixture may stand for the whole ensemble.

Another member can gain only on the rows that the mixture gets wrong. Cross-validation counts those
among the taught rows. But these may lie far from a border that cuts through a winding cluster, so
the mixture must also be sure of nearly all rows, which it is only if its borders run through gaps.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats
from kmcore.semi_supervised._algebra import softmax

# Cross-validation needs so many taught rows in all, and in each cluster, to tell anything.
_FEWEST_TAUGHT, _FEWEST_A_CLUSTER = 30, 3
# With fewer rows for each column, EM finds a gap between almost any groups.
_ROWS_A_COLUMN = 5
# The largest share of errors that the mixture may expect among all rows, and in any one cluster.
_MOST_DOUBT, _MOST_DOUBT_A_CLUSTER = 0.003, 0.02
# A cluster's mean lies so many of its deviations from a border at least. Evenly spread rows that
# reach the border give the root of 3.
_LEAST_MARGIN = 2.2


def predicts_targets(held_out: Floats, targets: Floats) -> bool:
    """Tell whether there are enough held-out scores, and all name their row's cluster.

    Even one wrong row may stand for a small, far part of its class, which other members would find.
    """
    clusters = targets.argmax(axis=0)
    sizes = np.bincount(clusters, minlength=len(targets))
    if len(clusters) < _FEWEST_TAUGHT or sizes.min() < _FEWEST_A_CLUSTER:
        return False
    return np.array_equal(held_out.argmax(axis=0), clusters)


def has_clear_borders(scores: Floats, n_columns: int) -> bool:
    """Tell whether a mixture's scores leave hardly any row, of any cluster, in doubt."""
    n_rows = scores.shape[1]
    if n_rows < _ROWS_A_COLUMN * n_columns:
        return False
    probabilities = softmax(scores)
    if 1 - probabilities.max(axis=0).mean() > _MOST_DOUBT:
        return False
    doubts = (probabilities * (1 - probabilities)).sum(axis=1)
    if (doubts > _MOST_DOUBT_A_CLUSTER * probabilities.sum(axis=1)).any():
        return False
    return _has_wide_margins(scores)


def _has_wide_margins(scores: Floats) -> bool:
    """Tell whether each cluster lies far from each border, in units of its own spread.

    The probabilities assume one covariance for all, and so are too sure of a wider cluster.
    """
    clusters = scores.argmax(axis=0)
    sizes = np.bincount(clusters, minlength=len(scores))
    if not sizes.all():
        return False
    margins = (scores.max(axis=0) - scores).take(np.argsort(clusters, kind="stable"), axis=1)
    starts = sizes.cumsum() - sizes
    means, squares = (np.add.reduceat(m, starts, axis=1) / sizes for m in (margins, margins**2))
    return bool((means**2 >= _LEAST_MARGIN**2 * (squares - means**2)).all())
