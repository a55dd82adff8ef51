"""`plot.profiles`: a heat map of each cluster's standardized mean in each column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import MemoryDataset, group_means
from kmcore._display import as_text
from kmcore._input import Csr, Data, as_list, in_named_order
from kmcore._parameters import check_int
from kmcore._threads import thread_limit
from kmcore.plot._groups import Groups
from kmcore.plot._style import axes_for, name_ticks, size_in_points

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes


# The colors reach their ends at so many standard deviations at most, so that one cluster of
# outliers leaves some for the others.
_DEEPEST = 3

# A cell shows its mean if it is so wide and high, in points.
_ROOMY_CELL = (28, 10)

# More digits than this overflow such a cell.
_MOST_DIGITS = 6

# The names of more columns than this stand upright.
_MOST_SLANTED = 12

# Dense rows are read about so many values at a time.
_VALUES_AT_ONCE = 2**20


def profiles(
    X: Any,
    labels: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    max_features: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's mean in each column, colored by how far it is from that of all rows.

    Colors are in standard deviations, so `X` may be in its own units, whatever was clustered.
    Cells that have room show the mean itself.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        Numbers or text. Noise (-1, None or NaN) counts among all rows, and gets no profile.
    feature_names : sequence of shape (n_features,), optional
        By default those of the frame.
    max_features : int, default=30
        Of more columns, draw those with the largest share of their variance between clusters.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    groups, most = Groups.read(X, labels), check_int("max_features", max_features, 1)
    data, sizes, threads = groups.data, groups.sizes(), thread_limit(None)
    if len(sizes) == 0:
        raise ValueError("Every row is labelled as noise, so there is no cluster to profile.")
    if feature_names is not None:
        if np.ndim(feature_names) != 1 or len(feature_names) != data.shape[1]:
            raise ValueError(f"feature_names must name each of the {data.shape[1]} columns of X.")
        groups = groups._replace(
            columns=as_list(in_named_order(feature_names, "feature_names", data.labels))
        )
    dataset = MemoryDataset(data, None, "euclidean", threads)
    means = group_means(dataset, groups.labels.codes, len(sizes))
    middle = group_means(dataset)[0]
    spreads = _spreads(data, middle)
    scores = (means - middle) / np.where(spreads > 0, spreads, np.inf)
    shown = np.sort(np.argsort(-(sizes @ scores**2), kind="stable")[:most])
    means, scores = means[:, shown], scores[:, shown]

    ax = axes_for(ax)
    depth = min(_DEEPEST, np.abs(scores).max()) or 1
    image = ax.imshow(scores, "RdBu_r", vmin=-depth, vmax=depth, aspect="auto", origin="upper")
    image.set_interpolation("nearest")
    bar = ax.inset_axes((1.02, 0, 0.025, 1))
    ax.figure.colorbar(image, cax=bar, label="standard deviations from average")
    names = [f"{name} ({size:,})" for name, size in zip(groups.names(), sizes, strict=True)]
    name_ticks(ax, "y", np.arange(len(sizes)), names)
    titles = [as_text(at) if groups.columns is None else groups.column_name(at) for at in shown]
    angle = 90 if len(shown) > _MOST_SLANTED else 45 if groups.columns else 0
    slant = {"ha": "right", "rotation_mode": "anchor"} if angle == 45 else {}
    name_ticks(ax, "x", np.arange(len(shown)), titles, rotation=angle, **slant)
    ax.set_ylabel("cluster (rows)")
    if len(shown) < data.shape[1]:
        ax.set_xlabel(f"the {len(shown)} of {data.shape[1]:,} columns that differ most")
    ax.grid(False)
    if (size_in_points(ax) / scores.shape[::-1] >= _ROOMY_CELL).all():
        for (row, column), mean in np.ndenumerate(means):
            ink = "white" if abs(scores[row, column]) > 0.6 * depth else "black"
            text = _number(mean, spreads[shown[column]])
            ax.text(column, row, text, ha="center", va="center", fontsize=7, color=ink)
    return ax


def _number(mean: float, spread: float) -> str:
    """Write three digits, and more if it takes those to tell means a spread apart."""
    digits = 3
    while digits < _MOST_DIGITS and 0 < spread < abs(mean) * 10.0 ** (1 - digits):
        digits += 1
    return f"{mean:,.0f}" if 10 ** (digits - 1) <= abs(mean) < 1e6 else f"{mean:,.{digits}g}"


def _spreads(data: Data, means: Floats) -> Any:
    """Return the standard deviation of each column, without a centered copy of the rows."""
    values, (n_rows, width) = data.values, data.shape
    if isinstance(values, Csr):
        stored = np.bincount(values.indices, (values.data - means[values.indices]) ** 2, width)
        sum_of_squares = stored + (n_rows - np.bincount(values.indices, minlength=width)) * means**2
    else:
        step = 1 + _VALUES_AT_ONCE // width
        batches = (values[first : first + step] - means for first in range(0, n_rows, step))
        sum_of_squares = sum(((batch**2).sum(axis=0) for batch in batches), np.zeros(width))
    return np.sqrt(sum_of_squares / n_rows)
