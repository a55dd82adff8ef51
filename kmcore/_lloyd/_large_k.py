"""Training for many clusters, at a small part of the cost of Lloyd's passes over all centers.

`KMeans` starts from these centers at large k, and `CoarseQuantizer` keeps them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from kmcore._lloyd._loop import lloyd
from kmcore._lloyd._two_level import two_level_centers
from kmcore._progress import Progress

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kmcore._data import MemoryDataset

_PASSES = 4


def train_large_k(
    dataset: MemoryDataset,
    n_clusters: int,
    rng_key: int,
    *,
    even: bool = False,
    n_passes: int | None = None,
) -> NDArray[np.float64]:
    """Return centers, rounded to the rows' float type and of unit length for the cosine.

    They aim at the least inertia, or with `even` at clusters of about equal weight. `n_passes`
    counts the passes over all rows that follow the initialization. Some centers may have no rows.
    """
    centers = two_level_centers(dataset, n_clusters, rng_key, even)
    count = _PASSES if n_passes is None else n_passes
    if count:
        centers = lloyd(dataset.assigner("auto", 1 + count), centers, count, 0, Progress()).centers
    return centers
