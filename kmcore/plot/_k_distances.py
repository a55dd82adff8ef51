"""`plot.k_distances`: the sorted k-distance graph (Ester et al. 1996), to choose DBSCAN's eps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._metric_names import check_metric
from kmcore._neighbors import NeighborIndex, read_rows
from kmcore._parameters import check_int
from kmcore._threads import thread_limit
from kmcore.density._dbscan import EPS
from kmcore.density._radius import core_distances
from kmcore.plot._style import PALETTE, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The curve has at most so many points, which is more than an Axes has pixels across.
_POINTS = 4000
# Far outliers would flatten the bend, so the axis ends at this multiple of this quantile.
_HEADROOM, _BULK = 4, 0.95


def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    eps: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw, in rising order, the least `eps` that makes each row a core row of `kmcore.DBSCAN`.

    That is the distance to its `min_samples`-th nearest row, counting itself. A good `eps` lies
    where the curve bends upward. Far outliers run off the top, and the axis says how many.

    Parameters
    ----------
    X, min_samples, metric
        As in `kmcore.DBSCAN`. The curve leaves out the rows for which a sparse matrix of distances
        stores too few neighbors.
    eps : float, optional
        Draw a line at this distance, and say under the axis how many rows it makes core.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    min_samples, metric = check_int("min_samples", min_samples, 1), check_metric(metric)
    eps, threads = None if eps is None else EPS.check("eps", eps), thread_limit(None)
    index = NeighborIndex(read_rows(X, metric, threads), metric, threads)
    distances = np.sort(core_distances(index, min_samples))
    ax = axes_for(ax)
    n_finite = int(np.isfinite(distances).sum())
    shown = np.linspace(0, n_finite - 1, min(n_finite, _POINTS)).round().astype(np.intp)
    ax.plot(shown + 1, distances[shown], color=tuple(PALETTE[0]))
    title = "rows, densest first"
    if eps is not None:
        ax.axhline(eps, color="black", ls="--", lw=1)
        n_core = np.count_nonzero(distances <= eps)
        title += f" ({n_core:,} of {len(distances):,} are core at eps={eps:g})"
    side = f"distance that holds {min_samples} rows"
    bulk = distances[int(_BULK * (n_finite - 1))] if n_finite else 0
    top = _HEADROOM * max(bulk, eps or 0)
    n_above = np.count_nonzero(distances[:n_finite] > top) if top else 0
    if n_above:
        side += f" ({n_above:,} off the top)"
    ax.set(xlabel=title, ylabel=side)
    ax.set(xlim=(0, 1.02 * len(distances)), ylim=(0, top if n_above else None))
    ax.locator_params(axis="x", nbins=6, integer=True)
    return ax
