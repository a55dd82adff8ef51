"""Recognizes long rows of unit length, such as tf-idf vectors and embeddings.

The mean of many such rows is shorter than that of a few, and so lies nearer to every row. Centers
of unit length have no such bias (spherical k-means, Dhillon and Modha 2001), and the nearest of
them is the same under both metrics. `GuidedKMeans` and the choice of rows to ask about use this.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Int32s
from kmcore._data._memory import MemoryDataset

# Rows need so many columns, and squared lengths this near to 1, which allows for float16.
_LONG_ROW, _UNIT_TOLERANCE = 32, 0.01


def by_direction(source: MemoryDataset, known: Int32s) -> MemoryDataset:
    """Return long rows of unit length under the cosine metric, and any others as they are.

    `known` holds the class of each row, or -1. Rows of zeros then have no weight.
    """
    n_columns, weights = source.data.shape[1], source.weights
    if source.metric == "cosine" or n_columns < _LONG_ROW:
        return source
    counts = np.ones(len(known), bool) if weights is None else weights > 0
    sq_lengths = source.nearest(np.zeros((1, n_columns)), None)[1][counts]
    is_unit, labels = np.abs(sq_lengths - 1) < _UNIT_TOLERANCE, known[counts]
    # Some texts have no word left, but a class must not consist of those.
    if (
        sq_lengths[~is_unit].any()
        or 2 * is_unit.sum() <= len(is_unit)
        or np.setdiff1d(labels[labels >= 0], labels[is_unit]).size
    ):
        return source
    return MemoryDataset(source.data, source.read_weights(True), "cosine", source.n_threads)
