"""`plot.profiles`: a heat map of each cluster's standardized mean in each column."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._columns import TypedTable, read_table
from kmcore._display import as_text
from kmcore._input import Data, as_data, as_list, check_resolvable, in_named_order
from kmcore._input._sparse import is_sparse
from kmcore._parameters import check_int
from kmcore._threads import thread_limit
from kmcore.plot._column_means import of_numbers, of_table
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

_DATE = re.compile(r"\d{4}-\d\d-\d\d")

# The names of more columns than this stand upright.
_MOST_SLANTED = 12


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
    Cells that have room show the mean itself. A category gets a column for its share of the rows,
    and blanks are left out of means and shares.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        Of a table with text, dates or blanks, the ids, constants and free text are left out.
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
    most, threads = check_int("max_features", max_features, 1), thread_limit(None)
    groups = Groups.of(data := _read(X, threads), X, labels)
    sizes, clusters = groups.sizes(), groups.labels.codes
    if len(sizes) == 0:
        raise ValueError("Every row is labelled as noise, so there is no cluster to profile.")
    if feature_names is not None:
        if np.ndim(feature_names) != 1 or len(feature_names) != data.shape[1]:
            raise ValueError(f"feature_names must name each of the {data.shape[1]} columns of X.")
        groups = groups._replace(
            columns=as_list(in_named_order(feature_names, "feature_names", data.labels))
        )
    if isinstance(data, TypedTable):
        found = of_table(data, clusters, len(sizes), most)
    else:
        found = of_numbers(data, clusters, len(sizes), threads)
    means, spreads = found.means, found.spreads
    scores = np.nan_to_num((means - found.middles) / np.where(spreads > 0, spreads, np.inf))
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
    titles = [_title(groups, *found.source(at)) for at in shown]
    angle = 90 if len(shown) > _MOST_SLANTED else 45 if groups.columns else 0
    slant = {"ha": "right", "rotation_mode": "anchor"} if angle == 45 else {}
    name_ticks(ax, "x", np.arange(len(shown)), titles, rotation=angle, **slant)
    ax.set_ylabel("cluster (rows)")
    if len(shown) < len(spreads):
        ax.set_xlabel(f"the {len(shown)} of {len(spreads):,} columns that differ most")
    ax.grid(False)
    if (size_in_points(ax) / scores.shape[::-1] >= _ROOMY_CELL).all():
        for (row, column), mean in np.ndenumerate(means):
            ink = "white" if abs(scores[row, column]) > 0.6 * depth else "black"
            text = found.text(int(shown[column]), mean)
            if _DATE.fullmatch(text):  # A whole date overflows a cell.
                text = text.replace("-", "\n", 1)
            ax.text(column, row, text, ha="center", va="center", fontsize=7, color=ink)
    return ax


def _read(X: Any, n_threads: int) -> Data | TypedTable:
    """Return rows of numbers as such, and read a table with categories, dates or blanks."""
    try:
        data = as_data(X, n_threads)
    except (TypeError, ValueError):
        if is_sparse(X):
            raise
    else:
        check_resolvable(data)
        return data
    return read_table(X, n_threads=n_threads)


def _title(groups: Groups, column: int, category: Any) -> str:
    name = as_text(column) if groups.columns is None else groups.column_name(column)
    return name if category is None else f"{name}: {as_text(category)}"
