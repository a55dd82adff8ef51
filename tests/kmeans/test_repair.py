"""The search for misplaced centers that the default fit makes."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kmcore._data import MemoryDataset
from kmcore._lloyd import search_centers


def finds_all(truth, centers):
    gaps = cdist(truth, centers)
    return len(set(gaps.argmin(0))) == len(set(gaps.argmin(1))) == len(truth)


@pytest.mark.parametrize("seed", range(5))
def test_every_blob_of_a_grid_gets_a_center(seed):
    truth = 8.0 * np.indices((7, 7)).reshape(2, -1).T
    X = np.repeat(truth, 100, axis=0) + np.random.default_rng(seed).normal(size=(4900, 2))
    assert finds_all(truth, search_centers(MemoryDataset.of(X, None, "euclidean", 1), 49, seed))
