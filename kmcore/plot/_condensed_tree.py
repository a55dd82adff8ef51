"""`plot.condensed_tree`: how the clusters of HDBSCAN shrink and split as the distance falls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._errors import not_fitted
from kmcore._parameters import check_int
from kmcore._precomputed import is_forbidden
from kmcore.density import HDBSCAN
from kmcore.density._condensed_tree import CondensedTree
from kmcore.plot._style import NOISE_COLOR, PALETTE, axes_for, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The points along each side of a band.
_STEPS = 200
# The space beside each band, as a share of the average width of a branch.
_GAP = 0.15
# Levels of zero and infinity are drawn beyond all others by this factor.
_BEYOND = 1.3


def condensed_tree(model: HDBSCAN, *, max_leaves: int = 30, ax: Axes | None = None) -> Axes:
    """Draw each node of the condensed tree as a band that is as wide as its rows are many.

    Distance falls from the top down, on a logarithmic scale. The selected clusters have their
    colors and labels, and the rest is gray.

    Parameters
    ----------
    model : HDBSCAN
    max_leaves : int, default=30
        With more leaves than this, the smallest branches are drawn as part of their parents.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, HDBSCAN):
        raise TypeError(f"model must be an HDBSCAN; got {type(model).__name__}.")
    if not hasattr(model, "labels_"):
        raise not_fitted(model)
    tree = model._tree_
    is_drawn = _largest_nodes(tree, check_int("max_leaves", max_leaves, 1))
    ax = axes_for(ax)

    levels, births = _drawable(tree.levels, tree.births)
    nodes = np.flatnonzero(is_drawn).tolist()
    tops = _first_ancestors(tree, is_drawn)
    children: dict[int, list[int]] = {node: [] for node in nodes}
    for node in nodes[:-1]:
        children[int(tops[tree.parents[node]])].append(node)
    middles = _middles(tree.sizes, children)
    bands = tops[tree.homes]
    order = np.argsort(bands)
    bounds = bands[order].searchsorted(np.array([nodes, np.add(nodes, 1)])).T
    ticks = {}
    for node, (start, stop) in zip(nodes, bounds, strict=True):
        below, label = children[node], int(tree.labels[node])
        exits = np.sort(levels[order[start:stop]])
        bottom = births[below[0]] if below else exits[0]
        heights = np.geomspace(births[node], bottom, _STEPS)
        widths = tree.sizes[below].sum() + exits.searchsorted(heights, "right")
        color = NOISE_COLOR if label < 0 else PALETTE[label % len(PALETTE)]
        sides = middles[node] - widths / 2, middles[node] + widths / 2
        ax.fill_betweenx(heights, *sides, color=color, linewidth=0.5)
        if below:
            ends = middles[below[0]], middles[below[-1]]
            ax.plot(ends, [bottom, bottom], color=color, linewidth=1)
        if label >= 0:
            ticks[label] = middles[node]  # The last node of a cluster is its highest.

    n_leaves = len(tree.parents) + 1 - len(np.unique(tree.parents))
    n_drawn = sum(not below for below in children.values())
    title = "cluster; the width of a band is its number of rows"
    if n_drawn < n_leaves:
        title += f"\n(the {n_drawn:,} largest branches of a tree with {n_leaves:,} leaves)"
    ax.set(yscale="log", ylabel="mutual reachability distance", xlabel=title, xticks=[])
    if labels := sorted(ticks, key=ticks.__getitem__):
        name_ticks(ax, "x", np.array([ticks[label] for label in labels]), list(map(str, labels)))
    return ax


def _largest_nodes(tree: CondensedTree, max_leaves: int) -> Mask:
    """Mark the nodes at which a band starts.

    Each node continues into its largest child, and every other child starts a branch. The largest
    branches are drawn, and a band runs on through the splits of the others.
    """
    parents, root = tree.parents[:-1], len(tree.parents) - 1
    by_size = np.argsort(-tree.sizes[:-1], kind="stable")
    largest = by_size[np.unique(parents[by_size], return_index=True)[1]]
    branches = by_size[~np.isin(by_size, largest)][: max_leaves - 1]
    is_drawn = np.arange(root + 1) == root
    is_drawn[branches] = True
    is_drawn[largest[np.isin(parents[largest], parents[branches])]] = True
    # Where a drawn branch becomes a cluster, its color changes.
    is_start = ~np.isin(np.arange(root + 1), largest)
    is_shown = is_drawn[_first_ancestors(tree, is_start)]
    is_drawn[:-1] |= is_shown[:-1] & (tree.labels[:-1] != tree.labels[parents])
    return np.asarray(is_drawn)


def _first_ancestors(tree: CondensedTree, is_marked: Mask) -> Array:
    """Return, for each node, the first marked one on the way from it to the marked root."""
    tops = np.where(is_marked, np.arange(len(is_marked)), tree.parents)
    while not is_marked[tops].all():
        tops = tops[tops]
    return tops


def _middles(sizes: Array, children: dict[int, list[int]]) -> dict[int, float]:
    """Give each node a stretch of the axis that holds its children's, and return the middles."""
    root = max(children)
    gap = _GAP * sizes[root] / sum(not below for below in children.values())
    spans: dict[int, float] = {}
    for node, below in children.items():
        spans[node] = max(sizes[node] + gap, sum(spans[child] for child in below))
    middles = {root: 0.0}
    for node, below in reversed(children.items()):
        left = middles[node] - sum(spans[child] for child in below) / 2
        for child in below:
            middles[child] = left + spans[child] / 2
            left += spans[child]
    return middles


def _drawable(levels: Floats, births: Floats) -> tuple[Floats, Floats]:
    """Bring zeros and infinities onto a logarithmic axis."""
    both: Any = np.r_[levels, births]
    usable = both[(both > 0) & ~is_forbidden(both)]
    low, high = (usable.min(), usable.max()) if len(usable) else (1.0, 1.0)
    return levels.clip(low / _BEYOND, high * _BEYOND), births.clip(low / _BEYOND, high * _BEYOND)
