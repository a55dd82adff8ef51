"""The rows from which a large table's clusters are described.

A uniform sample stands for all rows, and small clusters get more rows so that none is missed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._native import engine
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
    standard_errors : ndarray of float
        For each cluster, the scale of chance differences from the other rows' shares.
    grouped : GroupedSample
        Counts the rows in bins, and scales the counts to the whole table.
    """

    rows: Indices
    codes: Indices
    is_uniform: Mask
    members: list[Indices]
    standard_errors: Floats
    grouped: engine.GroupedSample

    @classmethod
    def draw(cls, codes: Int32s, sizes: Indices) -> Sample:
        """Draw the same rows on every call. A table of up to `_ROWS` rows is taken whole."""
        keys, rate = uniform(derive_key(0, Purpose.FIXED_SAMPLE), len(codes)), _ROWS / len(codes)
        rates = np.maximum(max(_ROWS / len(sizes), _FEWEST_ROWS) / sizes, rate)
        rows = np.flatnonzero(keys < np.append(rates, rate)[codes])
        own = codes[rows].astype(np.intp)
        members = members_of(own, len(sizes))
        counts = np.array([len(each) for each in members])
        errors = np.sqrt(1 / counts + 1 / np.maximum(len(rows) - counts, 1))
        all_sizes = np.array([len(codes) - sizes.sum(), *sizes], np.float64)
        grouped = engine.GroupedSample(codes[rows] + 1, all_sizes)
        return cls(rows, own, keys[rows] < rate, members, errors, grouped)
