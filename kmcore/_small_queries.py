"""Recognizes a query so small that the general checks would take longer than its search.

Such a query is a plain float array. It goes straight to the engine on one thread, and gets the
answer of the general path. Anything else takes that path, which also raises every error. The
k-means models and `KMedoids` use this.
"""

from __future__ import annotations

from typing import Any

from kmcore._arrays import Array
from kmcore._input._data import LARGEST_MAGNITUDE, is_plain_matrix
from kmcore._native import engine
from kmcore._threads import THREADS

# The most values in the rows, and in all pairs of a row and a center. Such a search ends before a
# second thread could help.
_MOST_VALUES, _MOST_WORK = 2**13, 2**19


def small_rows(X: Any, centers: Array, n_threads: int | None) -> engine.Rows | None:
    """Return valid rows for these centers as the engine reads them, if the query is small."""
    if (
        is_plain_matrix(X)
        and X.size <= _MOST_VALUES
        and X.size * len(centers) <= _MOST_WORK
        and X.shape[1] == centers.shape[1]
        and (n_threads is None or THREADS.accepts(n_threads))
        and engine.extent(X, 1)[0] <= LARGEST_MAGNITUDE
    ):
        return engine.Rows(X)
    return None
