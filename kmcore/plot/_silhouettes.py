"""`plot.silhouettes`: the silhouette plot (Rousseeuw 1987)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._display import as_text
from kmcore._input import as_labels
from kmcore.metrics._silhouette import read_clustering, sampled_silhouettes
from kmcore.plot._style import PALETTE, axes_for, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# An outline has at most so many steps, from the cluster's best row to its worst.
_STEPS = 500

# A cluster is at least this share of the mean height, and this share lies between two.
_THINNEST, _SPACE = 0.25, 0.15


def silhouettes(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = 20_000,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's silhouettes from best to worst, and a line at the mean of all.

    A cluster's height follows its size, but the smallest stay visible. Noise is left out.

    Parameters
    ----------
    X, labels, metric
        As in `kmcore.metrics.silhouette_samples`.
    sample_size : int or None, default=20000
        With more rows than this, draw a sample as `kmcore.metrics.silhouette_score` does, and say
        so under the axis. None uses all, in time that is quadratic in the rows.
    random_state : int, RandomState, Generator or None, default=0
        For the sample.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    distances, clusters = read_clustering(X, labels, metric, "drop", None)
    sizes, drawn, values = sampled_silhouettes(distances, clusters, sample_size, random_state)
    ax = axes_for(ax)
    counts, heights = np.bincount(drawn), np.maximum(sizes / sizes.mean(), _THINNEST)
    tops = np.cumsum(heights + _SPACE) - heights
    ordered = np.split(values[np.lexsort((-values, drawn))], np.cumsum(counts)[:-1])
    for cluster, own in enumerate(ordered):
        steps = own[np.linspace(0, len(own) - 1, min(len(own), _STEPS)).round().astype(np.intp)]
        edges = tops[cluster] + np.linspace(0, heights[cluster], len(steps) + 1)
        color = tuple(PALETTE[cluster % len(PALETTE)])
        ax.fill_betweenx(edges, np.append(steps, steps[-1]), step="post", color=color, lw=0)
    mean = np.average(np.bincount(drawn, values) / counts, weights=sizes)
    ax.axvline(mean, color="black", ls="--", lw=1)
    title = f"silhouette (mean {mean:.2f})"
    if len(drawn) < sizes.sum():
        title += f", from {len(drawn):,} of {sizes.sum():,} rows"
    ax.set(xlabel=title, ylabel="cluster")
    ax.locator_params(axis="x", nbins=6)
    ax.set(xlim=(min(0, values.min()) - 0.02, 1), ylim=(tops[-1] + heights[-1] + _SPACE, 0))
    names = [as_text(name) for name in as_labels(labels, None, "labels").classes.tolist()]
    name_ticks(ax, "y", tops + heights / 2, names)
    return ax
