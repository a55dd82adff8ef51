"""`plot.constraints`: must-link and cannot-link pairs over a scatter plot of the clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input import row_index
from kmcore._native.pair_graph import are_together
from kmcore._parameters import check_int
from kmcore.constraints._pairs import PairReader
from kmcore.plot._groups import Groups
from kmcore.plot._scatter import draw_scatter, plane_for
from kmcore.plot._style import axes_for, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The rows fade, so that the lines stand out.
_ROW_OPACITY = 0.45

# Up to so many lines of a kind are drawn at full strength, and more are thinner.
_FEW_LINES = 25


def constraints(
    X: Any,
    labels: Any,
    *,
    must_link: Any = None,
    cannot_link: Any = None,
    pairs_by: str | None = None,
    columns: Any = None,
    max_pairs: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Draw the clusters, with must-links as solid lines and cannot-links as dashed ones.

    Broken pairs are red, with a cross at either end. The legend counts each kind.

    Parameters
    ----------
    X, labels, columns
        As in `clusters`. A noise row is with no other.
    must_link, cannot_link, pairs_by
        As in `ConstrainedKMeans.fit`.
    max_pairs : int, default=200
        Of more pairs of one kind, met or broken, draw so many, evenly spaced; the legend says so.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    groups, most = Groups.read(X, labels), check_int("max_pairs", max_pairs, 1)
    reader, kinds = PairReader(groups.data.shape[0], row_index(X), pairs_by), []
    for name, given, dashes in ("must_link", must_link, "-"), ("cannot_link", cannot_link, "--"):
        if given is not None:
            pairs = reader.read(given, name).rows
            is_met = are_together(pairs, groups.labels.codes) == (name == "must_link")
            kinds += [(name, dashes, False, pairs[is_met]), (name, dashes, True, pairs[~is_met])]
    if not kinds:
        raise ValueError("There are no pairs to draw. Pass must_link, cannot_link or both.")
    plane = plane_for(groups, columns)
    ax = axes_for(ax)
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    points, handles, names = draw_scatter(ax, groups, plane, _ROW_OPACITY).points.T, [], []
    for name, dashes, is_broken, pairs in kinds:
        count = min(len(pairs), most)
        ends = points[pairs[np.arange(count) * len(pairs) // max(1, count)]]
        strength = min(1, _FEW_LINES / max(1, count)) ** 0.5
        color, width = ("#d00000", 1.6) if is_broken else ("#303030", 0.8)
        style: dict[str, Any] = {"color": color, "linestyle": dashes, "zorder": 2 + is_broken}
        ax.add_collection(LineCollection(list(ends), linewidth=width * strength, **style))
        mark, area = ("x", 30) if is_broken else ("o", 5)
        x, y = ends.reshape(-1, 2).T
        ax.scatter(x, y, s=area * strength, c=color, marker=mark, lw=strength)
        handles.append(Line2D([], [], lw=width, **style))
        drawn = f"\n({count:,} drawn)" if count < len(pairs) else ""
        state = "broken" if is_broken else "met"
        names.append(f"{name.replace('_', '-')}, {state}: {len(pairs):,}{drawn}")
    legend(ax, handles, names)
    return ax
