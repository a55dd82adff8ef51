"""`plot.u_matrix`: the distances between the adjacent units of a self-organizing map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._parameters import check_flag
from kmcore.kmeans import SelfOrganizingMap
from kmcore.plot._style import PALETTE, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The area of the fullest unit's dot, as a share of a circle that fills a cell.
_FULLEST = 0.4


def u_matrix(model: SelfOrganizingMap, *, counts: bool = True, ax: Axes | None = None) -> Axes:
    """Draw each unit as a cell that is darker the farther it is from the adjacent units.

    Light areas are clusters, and dark ridges are the gaps between them. The axes are those of
    ``model.positions_``, with the first unit at the top left.

    Parameters
    ----------
    model : SelfOrganizingMap
    counts : bool, default=True
        Whether each unit gets a dot whose area is in proportion to its rows in ``labels_``.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, SelfOrganizingMap):
        raise TypeError(f"model must be a SelfOrganizingMap; got {type(model).__name__}.")
    positions, heights = model.positions_, model.u_matrix_.ravel()
    has_dots = check_flag("counts", counts) and hasattr(model, "labels_")
    ax = axes_for(ax)
    from matplotlib.collections import EllipseCollection, PolyCollection

    n_corners = 6 if model._is_hexagonal_ else 4
    angles = (2 * np.arange(n_corners) + 1) * np.pi / n_corners
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / n_corners))
    outlines = positions[:, None] + corners
    cells = PolyCollection(list(outlines), array=heights, cmap="Greys", edgecolors="face")
    ax.add_collection(cells)
    if has_dots:
        hits = np.bincount(np.asarray(model.labels_, np.intp), minlength=len(positions))
        widths = np.sqrt(_FULLEST * hits / hits.max())
        places = {"offsets": positions, "offset_transform": ax.transData}
        ax.add_collection(
            EllipseCollection(
                widths, widths, 0, units="xy", color=PALETTE[0], linewidth=0, **places
            )
        )
        ax.set_xlabel(f"the area of a dot is its unit's rows, at most {hits.max():,}")
    low, high = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xticks=[], yticks=[])
    ax.figure.colorbar(cells, ax=ax, label="mean distance to the adjacent units")
    return ax
