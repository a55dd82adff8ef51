"""A constrained fit fills as many clusters as any labels can, by brute force."""

import warnings

import numpy as np
import pytest

import kmcore


@pytest.mark.parametrize(
    ("weights", "labels", "apart", "count", "most"),
    [
        ([0, 1, 0, 1, 1], [-1, -1, 2, -1, -1], [(1, 3), (2, 3), (2, 4)], 3, 2),
        ([0, 1, 1, 1], [0, -1, -1, -1], [(0, 2), (2, 3), (0, 1)], 3, 2),
        ([1, 1, 1, 0], [0, -1, -1, 1], [(1, 2), (0, 2), (1, 3)], 3, 4),
        ([1, 0, 1, 1, 1], [3, 1, -1, 0, -1], [(2, 3), (1, 3), (1, 4), (3, 4), (0, 2)], 4, 3),
        ([1, 1, 0, 0], [-1, -1, 0, 1], [(0, 2), (1, 2), (1, 3)], 3, 4),
    ],
)
def test_rows_without_weight_keep_no_cluster_empty(weights, labels, apart, count, most):
    has_weight, labels, (first, second) = np.array(weights) > 0, np.array(labels), np.array(apart).T
    every = np.indices([count] * len(labels)).reshape(len(labels), -1).T
    members = every[:, :, None] == np.arange(count)
    is_feasible = (every[:, first] != every[:, second]).all(1) & (members.sum(1) <= most).all(1)
    is_feasible &= ((every == labels) | (labels < 0)).all(1)
    fillable = members[is_feasible][:, has_weight].any(1).sum(1).max()
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(len(labels), 2))
        model = kmcore.ConstrainedKMeans(count, size_max=most, random_state=seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(X, sample_weight=weights, known_labels=labels, cannot_link=apart)
        assert model.labels_.tolist() in every[is_feasible].tolist()
        assert len(set(model.labels_[has_weight])) == fillable
        assert bool(caught) == (fillable < count)
