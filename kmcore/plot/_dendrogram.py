"""`plot.dendrogram`: the tree of a fitted hierarchical model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._display import as_text
from kmcore._errors import not_fitted
from kmcore._input import as_list
from kmcore._input._data import LARGEST_MAGNITUDE
from kmcore._parameters import check_int
from kmcore.plot._style import NOISE_COLOR, PALETTE, axes_for, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A merge of a forbidden pair is above this, and above all other merges by the second factor. It is
# drawn at the third times the highest of those.
_HUGE, _LEAP, _BEYOND = 1e25, 1e15, 1.2


def dendrogram(
    model: Any, *, names: Any = None, max_leaves: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw a fitted tree, with each cluster of ``labels_`` in its color and a line at the cut.

    Parameters
    ----------
    model : AgglomerativeClustering or DivisiveClustering
    names : sequence of length n_samples, optional
        The rows' names; by default their positions.
    max_leaves : int, default=30
        With more rows than this, only the top of the tree is drawn, and a leaf that stands for
        several rows gives their count. Leaves are named as far as there is room.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not hasattr(model, "cut"):
        raise TypeError(
            "model must be an AgglomerativeClustering or a DivisiveClustering; "
            f"got {type(model).__name__}."
        )
    if not hasattr(model, "linkage_matrix_"):
        raise not_fitted(model)
    tree, n_rows = model.linkage_matrix_, model.n_leaves_
    names = range(n_rows) if names is None else as_list(names)
    if len(names) != n_rows:
        raise ValueError(f"names has {len(names)} entries, but the tree has {n_rows} rows.")
    first_drawn = 2 * n_rows - min(check_int("max_leaves", max_leaves, 2), n_rows)
    heights, n_beyond = _drawn_heights(tree[:, 2])
    ax = axes_for(ax)
    from matplotlib.collections import LineCollection

    children, first_cut = tree[:, :2].astype(int).tolist(), 2 * n_rows - model.n_clusters_
    clusters = model.labels_.tolist()
    for left, _ in children:
        clusters.append(clusters[left])

    def color(node: int) -> Any:
        return NOISE_COLOR if node >= first_cut else PALETTE[clusters[node] % len(PALETTE)]

    leaves = _leaves(children, first_drawn)
    tips = {leaf: (0.0, float(place)) for place, leaf in enumerate(leaves)}
    lines, colors = [], []
    for node in range(first_drawn, 2 * n_rows - 1):
        pair = children[node - n_rows]
        height, middle = tips[node] = heights[node - n_rows], sum(tips[at][1] for at in pair) / 2
        for child in pair:
            lines.append([tips[child], (height, tips[child][1]), (height, middle)])
            colors.append(color(child))
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=1.2))
    if first_drawn <= first_cut and 1 < model.n_clusters_ < n_rows:
        below, above = heights[first_cut - n_rows - 1 : first_cut - n_rows + 1]
        cut = model.distance_threshold
        # The parameter may have been set anew since the fit.
        if cut is None or not below < cut <= above:
            cut = (below + above) / 2
        ax.axvline(cut, color="black", ls="--", lw=1)

    title = "height"
    if len(leaves) < n_rows:
        title += f" (the top {len(leaves):,} branches of {n_rows:,} rows)"
    if n_beyond:
        title += f" ({n_beyond:,} merges of forbidden pairs are drawn at the end)"
    ax.set(xlabel=title, xlim=(0, 1.03 * heights.max(initial=0) or 1))
    ax.set(ylim=(len(leaves) - 0.5, -0.5))
    texts = [
        as_text(names[leaf]) if leaf < n_rows else f"({tree[leaf - n_rows, 3]:,.0f} rows)"
        for leaf in leaves
    ]
    name_ticks(ax, "y", np.arange(len(leaves)), texts)
    return ax


def _drawn_heights(heights: Floats) -> tuple[Floats, int]:
    """Return heights in which forbidden pairs do not flatten the rest, and how many were cut."""
    below = np.append(0, heights[:-1])
    is_leap = (heights > _HUGE) & (heights / _LEAP > below)
    leaps = np.flatnonzero(is_leap & ((below > 0) | (heights > LARGEST_MAGNITUDE)))
    if not len(leaps):
        return heights, 0
    return np.minimum(heights, _BEYOND * below[leaps[0]] or 1), len(heights) - int(leaps[0])


def _leaves(children: list[list[int]], first_drawn: int) -> list[int]:
    """Return the nodes at which the drawing ends, in SciPy's order."""
    n_rows = len(children) + 1
    leaves, pending = [], [2 * n_rows - 2]
    while pending:
        node = pending.pop()
        if node < first_drawn:
            leaves.append(node)
        else:
            pending += reversed(children[node - n_rows])
    return leaves
