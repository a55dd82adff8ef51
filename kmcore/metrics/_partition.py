"""Reads labels of any kind as cluster numbers without gaps, for the measures in this package.

The `noise` parameter that they share is applied here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Int32s
from kmcore._input import as_labels
from kmcore._parameters import check_choice

_NOISE = ("cluster", "singletons", "drop")


def as_partition(
    labels: Any, n_rows: int | None, name: str, noise: str, index: Any = None
) -> Int32s:
    """Return each row's cluster, or -1 for noise that is dropped."""
    check_choice("noise", noise, _NOISE)
    clusters, classes, _ = as_labels(labels, n_rows if labels is not None else None, name, index)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError(f"{name} contains infinity. Mark noise with -1, None or NaN.")
    if noise != "drop":
        is_noise = clusters < 0
        steps = np.arange(np.count_nonzero(is_noise)) if noise == "singletons" else 0
        clusters[is_noise] = len(classes) + steps
    return clusters


def check_clusters(clusters: Int32s) -> int:
    """Return the number of clusters, if a score of separation has a meaning for it."""
    count, n_rows = int(clusters.max(initial=-1)) + 1, np.count_nonzero(clusters >= 0)
    if not 1 < count < n_rows:
        # Code written for scikit-learn looks for the opening words.
        raise ValueError(
            f"Number of labels is {count}. Valid values are 2 to n_samples - 1 (inclusive), here "
            f"for {n_rows} rows, since this score compares clusters and looks within them."
        )
    return count
