"""The public result of `choose_k`, and the table that it prints.

It holds what was computed, and computes nothing itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._estimator import Stored
from kmcore._public_names import PublicModule

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore.kmeans import KMeans
    from kmcore.medoids import KMedoids

CRITERIA = ("elbow", "silhouette", "gap", "calinski_harabasz", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Stored):
    """The chosen number of clusters, and the evidence. Printing it shows the table.

    Attributes
    ----------
    best_k : int
    model : KMeans, or KMedoids under Gower's distance
        Fitted to all rows with `best_k` clusters. Its inertia is the one in the table.
    has_structure : bool or None
        Whether the rows hold clusters, and not just one cloud, however skewed. None if that was not
        tested: for sparse rows of over 100 columns, under Gower's distance, or with
        ``n_references=0``.
    picks : dict
        The k that each criterion prefers, for those that could be computed.
    table : dict of ndarray
        The columns "k", "sse", "elbow", "silhouette", "gap", "gap_error", "calinski_harabasz" and
        "bic", ready for a data frame. A score that has no meaning is NaN. Under Gower's distance,
        "sse" is the sum of the distances, not squared.
    sample_size : int or None
        The rows behind the silhouette and the gap, or None if those are all rows.
    without_vote : tuple of str
        The criteria that still improve past the largest k, and so have no part in the vote.
    n_references : int or None
        The boxes behind the gap and its error. None in a result that kmcore 0.1.0 pickled.
    """

    __module__ = PublicModule("kmcore.selection", __name__)

    best_k: int
    model: KMeans | KMedoids
    has_structure: bool | None
    picks: dict[str, int]
    table: dict[str, NDArray[Any]]
    sample_size: int | None
    without_vote: tuple[str, ...] = ()
    n_references: int | None = None

    def __repr__(self) -> str:
        return (
            f"Choice(best_k={self.best_k}, has_structure={self.has_structure}, picks={self.picks})"
        )

    def __str__(self) -> str:
        columns = [self._column(name) for name in self.table]
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        largest = self.table["k"][-1]
        lines.append(f"best_k = {self.best_k}; * marks each criterion's pick.")
        if self.has_structure is None:
            lines.append("Whether there are clusters at all was not tested.")
        elif largest == 1:
            lines.append("No structure: all rows are alike.")
        elif not self.has_structure:
            lines.append(f"No structure: up to k = {largest}, the rows look like one cloud.")
        elif self.without_vote:
            names = ", ".join(self.without_vote)
            lines.append(f"Still improving past k = {largest}, and so without a vote: {names}.")
        if 1 < self.best_k == largest and self.table["sse"][-1] > 0:
            lines.append("That is the largest k tried, so a larger one may be better.")
        if self.sample_size is not None:
            what = "medoids" if getattr(self.model, "metric", "") == "gower" else "gap"
            lines.append(
                f"The silhouette and the {what} are from {self.sample_size:,} random rows."
            )
        return "\n".join(lines)

    def _column(self, name: str) -> list[str]:
        form = (
            "d" if name == "k" else ".6g" if name in ("sse", "calinski_harabasz", "bic") else ".3f"
        )
        cells = [f"{name} "] + [
            ("-" if np.isnan(value) else format(value, form)) + " *"[k == self.picks.get(name)]
            for k, value in zip(self.table["k"].tolist(), self.table[name], strict=True)
        ]
        return [cell.rjust(max(map(len, cells))) for cell in cells]
