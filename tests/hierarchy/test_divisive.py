"""DIANA against its definition."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, squareform

from kmcore import DivisiveClustering


def slow_splits(matrix, rows):
    """Return the diameter of every cluster in the tree, by its rows."""
    if len(rows) == 1:
        return {}
    within = matrix[np.ix_(rows, rows)]
    gone = np.arange(len(rows)) == within.sum(axis=1).argmax()
    while (left := np.count_nonzero(~gone)) > 1:
        gains = within[:, ~gone].sum(axis=1) / (left - 1) - within[:, gone].mean(axis=1)
        gains[gone] = 0
        if gains.max() <= 0:
            break
        gone[gains.argmax()] = True
    below = slow_splits(matrix, rows[gone]) | slow_splits(matrix, rows[~gone])
    return {frozenset(rows.tolist()): within.max(), **below}


def splits_of(model):
    nodes = [frozenset([row]) for row in range(model.n_leaves_)]
    for left, right in model.children_:
        nodes.append(nodes[left] | nodes[right])
    return dict(zip(nodes[model.n_leaves_ :], model.distances_, strict=True))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("columns", [3, 40])
def test_equals_the_definition(metric, columns, form):
    X = np.random.default_rng(0).standard_t(2, size=(150, columns))
    X[7] *= 1e30
    matrix = cdist(X, X, metric.replace("manhattan", "cityblock"))
    np.fill_diagonal(matrix, 0)
    found = splits_of(DivisiveClustering(metric=metric).fit(form(X)))
    assert found == pytest.approx(slow_splits(matrix, np.arange(len(X))))


def test_rows_that_peel_off_one_by_one():
    # On the spokes of a star, the outermost row is the farthest from all others.
    radii = np.random.default_rng(1).permutation(np.arange(3000.0, 4500))
    matrix = radii[:, None] + radii
    np.fill_diagonal(matrix, 0)
    model = DivisiveClustering(metric="precomputed").fit(matrix)
    assert model.distances_.tolist() == list(range(6001, 8998, 2))


def test_five_objects_by_hand():
    matrix = squareform([2, 6, 10, 9, 5, 9, 8, 4, 5, 3])
    tree = DivisiveClustering(metric="precomputed").fit(matrix).linkage_matrix_
    assert tree.tolist() == [[0, 1, 2, 2], [3, 4, 3, 2], [2, 6, 5, 3], [5, 7, 10, 5]]


def test_equal_rows_stay_together():
    groups = np.arange(300) % 3
    model = DivisiveClustering(3).fit(groups[:, None])
    assert model.labels_.tolist() == groups.tolist()
    assert model.distances_.tolist() == [0] * 297 + [1, 2]
