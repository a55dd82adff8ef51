"""Random must-link and cannot-link pairs that agree with some labels.

This is how studies of constrained clustering simulate a user (Wagstaff et al. 2001).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Int64s
from kmcore._input import as_labels
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._parameters import as_seed, check_int
from kmcore._sampling import Purpose, derive_key, draw_distinct

if TYPE_CHECKING:
    from numpy.typing import NDArray


def pairs_from_labels(
    y: Any, n_pairs: int, *, random_state: Any = None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Draw distinct pairs of labelled rows, evenly, and sort them into the two kinds.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        -1, None and NaN mean unlabelled.
    n_pairs : int
        Of both kinds together.
    random_state : int, RandomState, Generator or None, default=None

    Returns
    -------
    must_link, cannot_link : ndarray of int64, shape (m, 2)
        Positions of rows with the same label, and with different ones, in the order drawn.

    Examples
    --------
    >>> from kmcore.constraints import pairs_from_labels
    >>> must_link, cannot_link = pairs_from_labels(["a", None, "a", "b"], 3, random_state=0)
    >>> must_link.tolist(), sorted(cannot_link.tolist())
    ([[0, 2]], [[0, 3], [2, 3]])
    """
    codes = as_labels(y, None, "y").codes
    labelled = np.flatnonzero(codes >= 0)
    count, size = check_int("n_pairs", n_pairs, 0), len(labelled)
    possible = size * (size - 1) // 2
    if count > possible:
        raise ValueError(
            f"n_pairs={count}, but the {size} labelled rows of y form only {possible} pairs."
        )
    require_memory(100 * count, f"Drawing {count} pairs")
    # Pair number p joins a row with the one that lies 1 + p // size further round a ring.
    steps, first = np.divmod(_distinct_below(possible, count, as_seed(random_state)), max(size, 1))
    pairs = np.sort(labelled[np.column_stack((first, (first + steps + 1) % max(size, 1)))])
    same = codes[pairs[:, 0]] == codes[pairs[:, 1]]
    return pairs[same].astype(np.int64), pairs[~same].astype(np.int64)


def _distinct_below(end: int, count: int, seed: int) -> Int64s:
    rng_key = derive_key(seed, Purpose.PAIRS)
    if 0 < end <= 4 * count:
        return draw_distinct(rng_key, count, end, None, 1)
    size = count
    while True:
        size += size // 4 + 1
        drawn = (engine.integers(rng_key, size) % np.uint64(max(end, 1))).astype(np.int64)
        _, first = np.unique(drawn, return_index=True)
        if len(first) >= count:
            return drawn[np.sort(first)[:count]]
