"""The Hopkins statistic of clustering tendency (Hopkins and Skellam 1954).

It tells whether rows lie closer together than uniform ones would.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._input import Csr, as_data, check_resolvable
from kmcore._native import engine
from kmcore._neighbors import NeighborIndex
from kmcore._parameters import as_seed, check_int
from kmcore._sampling import Purpose, closed_uniform, derive_key, draw_distinct
from kmcore._threads import thread_limit

# The default takes one row in so many, so that the probes seldom share neighbors, up to so many.
_ONE_IN, _MOST_PROBES = 10, 1000


def hopkins(
    X: Any, n_samples: int | None = None, *, random_state: Any = None, n_threads: int | None = None
) -> float:
    """Return the Hopkins statistic: about 0.5 for uniform rows, and near 1 for clustered ones.

    It is ``sum(u**d) / (sum(u**d) + sum(w**d))``, where u and w are the distances to the nearest
    (other) row from uniform points in the bounding box and from sampled rows, and d counts the
    columns that vary. Anything but a uniform box scores high, even one Gaussian; `choose_k` tests
    for more than one cluster.

    Parameters
    ----------
    X : array-like or data frame, shape (n_rows, n_features)
    n_samples : int, optional
        Probes of each kind: by default a tenth of the rows, and at most 1,000.
    random_state : int, RandomState, Generator or None, default=None
    n_threads : int, optional

    Examples
    --------
    >>> import numpy as np
    >>> from kmcore.metrics import hopkins
    >>> round(hopkins(np.random.default_rng(0).random((5000, 2)), random_state=0), 1)
    0.5
    """
    threads = thread_limit(n_threads)
    data = as_data(X, threads)
    if isinstance(data.values, Csr):
        raise TypeError(
            "hopkins does not take sparse input, which never fills its bounding box. Reduce X to a "
            "few dense columns first."
        )
    check_resolvable(data)
    rows, (n_rows, n_columns) = data.values, data.shape
    low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
    if (power := np.count_nonzero(high > low)) == 0:
        raise ValueError("All rows of X are equal, so there is no box to compare them with.")
    default = min(_MOST_PROBES, max(1, n_rows // _ONE_IN))
    count = default if n_samples is None else check_int("n_samples", n_samples, 1)
    if count > n_rows:
        raise ValueError(f"n_samples={count} exceeds the {n_rows} rows of X.")

    rng_key = derive_key(as_seed(random_state), Purpose.HOPKINS)
    drawn = rows[draw_distinct(engine.subkey(rng_key, 0), count, n_rows, None, threads)]
    numbers = closed_uniform(engine.subkey(rng_key, 1), count * n_columns)
    uniform = low + (high - low) * numbers.reshape(count, n_columns)
    probes = as_data(np.concatenate((uniform, drawn)), threads)
    distances = NeighborIndex(data, "euclidean", threads).nearest(2, probes)[1]
    # A drawn row first finds itself.
    gaps = np.stack((distances[:count, 0], distances[count:, 1]))
    with np.errstate(under="ignore"):
        sums = _raised(gaps / gaps.max(), int(power)).sum(axis=1)
    return float(sums[0] / sums.sum())


def _raised(values: Floats, power: int) -> Floats:
    """Raise to a power by squaring, since the last bit of NumPy's differs between machines."""
    result = np.ones_like(values)
    for bit in f"{power:b}":
        result = result * result * (values if bit == "1" else 1)
    return result
