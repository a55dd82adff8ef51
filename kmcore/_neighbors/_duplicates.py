"""Equal rows, which a search or a graph need not take one by one."""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats, Int64s
from kmcore._distances import Distances
from kmcore._input import Csr, Data


def first_duplicates(data: Data, rows: Int64s, n_threads: int, least: int = 2) -> Int64s:
    """Return, for each of `rows`, the first of them that has the same values.

    Groups of fewer than `least` equal rows may be missed.
    """
    values = data.values

    def key(row: int) -> bytes:
        if not isinstance(values, Csr):
            return bytes((values[row] + 0.0).tobytes())  # Adding zero turns -0.0 into 0.0.
        stored = slice(values.indptr[row], values.indptr[row + 1])
        filled = values.data[stored] != 0
        return bytes(values.indices[stored][filled]) + bytes(values.data[stored][filled])

    hashes = _hashes(data, n_threads)[rows]
    groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)[1:]
    suspects = np.flatnonzero(sizes[groups] >= least)
    seen: dict[bytes, int] = {}
    firsts = rows.copy()
    firsts[suspects] = [seen.setdefault(key(row), row) for row in rows[suspects].tolist()]
    return firsts


def _hashes(data: Data, n_threads: int) -> Floats:
    """Return a number that equal rows share, and few others do."""
    if not isinstance(data.values, Csr):
        return Distances(data, "euclidean", n_threads).matrix(np.zeros(1, np.int64))[:, 0]
    stored, columns, starts, (n_rows, _) = data.values
    owners = np.arange(n_rows).repeat(np.diff(starts))
    with np.errstate(under="ignore"):
        return np.bincount(owners, stored * np.sqrt(columns + np.pi), n_rows).astype(float)
