"""The rows from which a large table's clusters are described.

A uniform sample stands for all rows, and small clusters get more rows so that none is missed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._numerics import members_of
from kmcore._sampling import Purpose, derive_key, uniform

# The uniform sample has about this many rows. The clusters' further rows are as many in all,
# unless that leaves a cluster too few.
_ROWS, _FEWEST_ROWS = 30_000, 100


class Sample(NamedTuple):
    """Some rows of a table. All but `rows` refer to positions in the sample.

    Attributes
    ----------
    rows : ndarray of int
        Their positions in the table, in order.
    codes : ndarray of int
        Their clusters, or -1.
    is_uniform : ndarray of bool
        Whether each belongs to the uniform sample.
    members : list of ndarray
        The rows of each cluster.
    sizes : ndarray of int
        The sizes of the clusters in the table.
    n_rows : int
        The length of the table.
    """

    rows: Indices
    codes: Indices
    is_uniform: Mask
    members: list[Indices]
    sizes: Indices
    n_rows: int

    @classmethod
    def draw(cls, codes: Int32s, sizes: Indices) -> Sample:
        """Draw the same rows on every call. A table of up to `_ROWS` rows is taken whole."""
        keys, rate = uniform(derive_key(0, Purpose.FIXED_SAMPLE), len(codes)), _ROWS / len(codes)
        rates = np.maximum(max(_ROWS / len(sizes), _FEWEST_ROWS) / sizes, rate)
        rows = np.flatnonzero(keys < np.append(rates, rate)[codes])
        own = codes[rows].astype(np.intp)
        members = members_of(own, len(sizes))
        return cls(rows, own, keys[rows] < rate, members, sizes, len(codes))

    def shares(self, bins: Indices, n_bins: int) -> tuple[Floats, Floats, Floats]:
        """Return the share of the rows in each bin: in each cluster, outside it, and overall."""
        cells = (self.codes + 1) * n_bins + bins
        counts = np.bincount(cells, minlength=(len(self.sizes) + 1) * n_bins).reshape(-1, n_bins)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        totals = shares * np.append(self.n_rows - self.sizes.sum(), self.sizes)[:, None]
        whole = totals.sum(axis=0)
        others = (whole - totals[1:]) / np.maximum(self.n_rows - self.sizes, 1)[:, None]
        return shares[1:], others, whole / self.n_rows

    def standard_errors(self) -> Floats:
        """Return, for each cluster, the scale of chance differences from the other rows' shares."""
        counts = np.array([len(rows) for rows in self.members])
        return np.asarray(np.sqrt(1 / counts + 1 / np.maximum(len(self.rows) - counts, 1)))
