"""The choice of DBSCAN's radius, for `DBSCAN` and `plot.k_distances`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Floats
from kmcore._precomputed import is_forbidden

if TYPE_CHECKING:
    from kmcore._neighbors import NeighborIndex


def core_distances(index: NeighborIndex, min_samples: int) -> Floats:
    """Return the least `eps` that makes each row a core row; infinity if the graph has none."""
    if min_samples > index.n_rows:
        raise ValueError(
            f"min_samples={min_samples} exceeds the {index.n_rows} rows of X, so no eps makes "
            "a core row. Lower min_samples."
        )
    distances = index.kth_distances(min_samples - 1)
    distances[is_forbidden(distances)] = np.inf
    return distances
