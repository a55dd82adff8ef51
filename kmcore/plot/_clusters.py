"""`plot.clusters`: a scatter plot of the clusters and their centers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input import as_centers, in_named_order, row_index
from kmcore._threads import thread_limit
from kmcore.plot._groups import Groups
from kmcore.plot._scatter import draw_scatter, plane_for
from kmcore.plot._style import NOISE_COLOR, PALETTE, PLAIN, axes_for, legend, size_in_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The font size of names beside centers, and a letter's width and height with some room, in points.
_NAME_SIZE, _LETTER = 7, np.array([4.6, 7.5])


def clusters(
    X: Any, labels: Any, centers: Any = None, *, columns: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the rows in the colors of their clusters, and mark the centers.

    More than 20,000 rows become an image of their density, which leaves none out. Up to 15
    clusters get a legend; more are named at their centers, the largest first, where there is room.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Numbers or text. Noise (-1, None or NaN) is gray.
    centers : array-like of shape (n_clusters, n_features), optional
        By default the clusters' means. Row j belongs to label j, or else to the j-th sorted label.
        The columns of a frame are matched by name, and so is an index that holds the labels.
    columns : pair of names or positions, optional
        The columns to draw; a number is a position unless it is a name. By default, more than two
        are projected on their principal axes.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from kmcore import plot
    >>> ax = plot.clusters([[0, 0], [0, 1], [5, 5]], ["a", "a", "b"], ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b']
    """
    groups = Groups.read(X, labels)
    plane, names = plane_for(groups, columns), groups.names()
    given = None if centers is None else plane.place(_read_centers(centers, groups))
    ax = axes_for(ax)
    scatter = draw_scatter(ax, groups, plane)
    marks = named = scatter.means
    if given is not None:
        owned = groups.labels.clusters_of_classes(given.shape[1])
        marks = np.zeros((2, given.shape[1]))
        marks[:, owned] = scatter.means  # A single column keeps the mean number of the rows.
        marks[: len(given)] = given
        named = marks[:, owned]
    is_few = len(names) <= len(PALETTE)
    area, edge = (70, 0.8) if is_few else (np.clip(1500 / len(names), 2, 25), 0.3)
    x, y = marks
    ax.scatter(x, y, s=area, c="black", marker="X", edgecolors="white", linewidths=edge, zorder=3)
    entries = list(zip(names, scatter.colors, strict=True)) if is_few else []
    if (groups.labels.codes < 0).any():
        entries.append(("noise", NOISE_COLOR))
    if entries:
        from matplotlib.lines import Line2D

        dots = [Line2D([], [], color=tuple(color), marker="o", ls="") for _, color in entries]
        legend(ax, dots, [name for name, _ in entries])
    if not is_few:
        _name_centers(ax, named.T, names, groups.sizes())
    return ax


def _read_centers(centers: Any, groups: Groups) -> Array:
    classes = groups.labels.classes.tolist()
    if (index := row_index(centers)) is not None and set(index) == set(classes):
        centers = in_named_order(centers, "centers", classes)
    data = as_centers(centers, thread_limit(None), "centers", groups.data)
    count, width = len(groups.labels.classes), groups.data.shape[1]
    if data.shape[0] < count or data.shape[1] != width:
        raise ValueError(
            f"centers has shape {data.shape}, but there are {count} clusters in {width} columns. "
            "Pass the centers that belong to these labels, or none."
        )
    return np.asarray(data.values)


def _name_centers(ax: Axes, places: Array, names: list[str], sizes: Array) -> None:
    from matplotlib.patheffects import withStroke

    points = places * size_in_points(ax) / np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    reaches = np.array([(len(name), 1) for name in names]) * _LETTER / 2
    halo = [withStroke(linewidth=1.8, foreground="white")]
    shown: list[int] = []
    for cluster in np.argsort(-sizes, kind="stable").tolist():
        is_near = np.abs(points[shown] - points[cluster]) < reaches[shown] + reaches[cluster]
        if not is_near.all(axis=1).any():
            shown.append(cluster)
            ax.annotate(
                names[cluster],
                places[cluster],
                (0, 2),
                textcoords="offset points",
                ha="center",
                va="bottom",
                fontsize=_NAME_SIZE,
                color="black",
                path_effects=halo,
                **PLAIN,
            )
