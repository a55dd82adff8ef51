"""What the pictures share: their Axes, colors, and text that is shown as it was written."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._display import HUES

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes

# The properties of a text that holds a user's name, in which "$" is a dollar.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

PALETTE = np.array([list(bytes.fromhex(hue)) for hue in HUES]) / 255
NOISE_COLOR = np.array([0.6, 0.6, 0.6])

# Font sizes of ticks, in points, and the spacing of their lines.
_LARGEST_TICKS, _SMALLEST_TICKS, _LEADING = 9, 6, 1.15


def axes_for(ax: Axes | None) -> Axes:
    """Return `ax`, or that of a new pyplot figure."""
    try:
        from matplotlib.axes import Axes
    except ImportError as error:
        raise ImportError(
            "kmcore.plot needs matplotlib. Install it with pip install matplotlib."
        ) from error
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None; got {type(ax).__name__}.")
    return ax


def size_in_points(ax: Axes) -> Floats:
    """Return the width and height of the Axes."""
    return np.array([side * 72 / ax.figure.dpi for side in ax.bbox.size])


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend beside the Axes, where it hides nothing."""
    # matplotlib leaves out an entry whose name starts with an underscore, so the names come later.
    box = ax.legend(
        handles,
        ["-"] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handletextpad=0.5,
        handlelength=2.2,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)


def name_ticks(ax: Axes, side: str, places: Array, names: Sequence[str], **style: Any) -> None:
    """Name rising places on the "x" or "y" axis, whose limits are set, as many as have room."""
    axis, length = (ax.xaxis, ax.yaxis)[side == "y"], size_in_points(ax)[int(side == "y")]
    points = places * (length / np.ptp(axis.get_view_interval()))
    size = np.clip(np.diff(points).min(initial=np.inf) / _LEADING, _SMALLEST_TICKS, _LARGEST_TICKS)
    shown = [0]
    for place, point in enumerate(points):
        if point - points[shown[-1]] >= size * (_LEADING - 0.01):
            shown.append(place)
    axis.set_ticks(places[shown], [names[at] for at in shown], fontsize=size, **style, **PLAIN)
