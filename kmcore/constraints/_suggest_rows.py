"""`suggest_rows`: pool-based active learning, which picks the rows to label next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._input import as_labels, row_index
from kmcore._parameters import as_seed, check_int
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore.constraints._pool import Pool, read_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

# More labelled rows than this are represented by a sample.
_MOST_KNOWN = 10_000


def suggest_rows(
    X: Any,
    n_rows: int,
    known_labels: Any = None,
    *,
    metric: str = "euclidean",
    random_state: Any = None,
    n_threads: int | None = None,
) -> NDArray[np.int64]:
    """Choose the rows whose labels would teach the most.

    Each is the most typical row of a k-means cluster. They are taken one by one, each so that it
    tells the most about the rows that are still uncertain. With `known_labels`, rows that lie
    between the classes count for more.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        Of large data a sample is searched: 10,000 rows, or 20 for each row to choose.
    n_rows : int
        How many to choose. There must be as many unlabelled rows.
    known_labels : array-like of shape (n_samples,), optional
        The labels so far. -1, None and NaN mean unlabelled.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Rows of 32 columns or more that all have unit length are compared by the cosine anyway.
    random_state, n_threads
        As in `kmcore.KMeans`.

    Returns
    -------
    ndarray of int64, shape (n_rows,)
        Positions of distinct unlabelled rows, the most useful first.

    Examples
    --------
    >>> from kmcore.constraints import suggest_rows
    >>> X = [[0], [1], [2], [3], [4], [20], [21], [22]]
    >>> suggest_rows(X, 2, random_state=0).tolist()
    [3, 6]
    >>> suggest_rows(X, 1, ["low"] + [None] * 7, random_state=0).tolist()
    [6]
    """
    count, seed = check_int("n_rows", n_rows, 0), as_seed(random_state)
    source = read_rows(X, metric, n_threads)
    codes = as_labels(known_labels, source.n_rows, "known_labels", row_index(X)).codes
    known = np.flatnonzero(codes >= 0)
    if count > len(codes) - len(known):
        raise ValueError(
            f"n_rows={count}, but X has only {len(codes) - len(known)} unlabelled rows."
        )
    kept = known
    if len(known) > _MOST_KNOWN:
        rng_key = derive_key(seed, Purpose.QUESTIONS, 1)
        kept = known[draw_distinct(rng_key, _MOST_KNOWN, len(known), None, source.n_threads)]
    pool = Pool(source, kept, known, count, seed)
    classes = codes[pool.rows]
    return pool.rows[pool.choose(count, classes >= 0, pool.doubts(classes))]
