"""`plot.choice`: the criteria of `choose_k` against k."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._parameters import check_choice
from kmcore.plot._style import PALETTE, axes_for, legend
from kmcore.selection import Choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "elbow": "elbow",
    "silhouette": "silhouette",
    "gap": "gap",
    "calinski_harabasz": "Calinski-Harabasz",
    "bic": "BIC",
    "sse": "SSE",
}


def choice(result: Choice, criterion: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the criteria against k, with a ring at each one's pick and a line at the chosen k.

    Parameters
    ----------
    result : Choice
        From `kmcore.choose_k`.
    criterion : {"sse", "elbow", "silhouette", "gap", "calinski_harabasz", "bic"}, optional
        Draw this one in its own units. By default each is scaled from its worst to its best.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Choice):
        raise TypeError(f"result must come from kmcore.choose_k; got {type(result).__name__}.")
    ks, table = result.table["k"], result.table
    if criterion is None:
        curves = {
            name: _scaled(table[name] * (-1 if name == "bic" else 1)) for name in result.picks
        }
    elif np.isnan(table[check_choice("criterion", criterion, _TITLES)]).all():
        raise ValueError(f"This result has no values of {criterion!r}; see its table.")
    else:
        curves = {criterion: table[criterion]}
    ax = axes_for(ax)
    handles, names = [], []
    for name, scores in curves.items():
        color, pick = tuple(PALETTE[list(_TITLES).index(name)]), result.picks.get(name)
        handles += ax.plot(ks, scores, color=color, lw=1.2, marker="o", ms=min(3.5, 120 / len(ks)))
        names.append(_TITLES[name] if pick is None else f"{_TITLES[name]}: {pick}")
        # Rings grow, so that those of criteria that agree all show.
        ring: dict[str, Any] = {"marker": "o", "ms": 5 + 3 * len(handles), "mfc": "none"}
        ax.plot(ks[ks == pick], scores[ks == pick], color=color, **ring)
        if criterion == "gap":
            errors = table["gap_error"]
            ax.fill_between(ks, scores - errors, scores + errors, color=color, alpha=0.25, lw=0)
    handles.append(ax.axvline(result.best_k, color="black", ls=":", lw=1))
    legend(ax, handles, [*names, f"best k: {result.best_k}"])
    if result.has_structure is False:
        ax.set_title("No structure found")
    ax.set(xlabel="k", ylabel=_TITLES[criterion] if criterion else "score, from worst to best")
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    return ax


def _scaled(scores: Array) -> Floats:
    """Map scores onto 0 to 1. If one is infinite, the others stay in the lower half."""
    finite = scores[np.isfinite(scores)]
    low, span = (finite.min(), np.ptp(finite)) if len(finite) else (0, 0)
    shares = (scores - low) / span if span else scores - low + 1
    return np.where(np.isposinf(scores), 1, shares / (1 + np.isposinf(scores).any()))
