"""The intervals of nodes hold the reference formula's value, and a table has the least values."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import adversary
import reference
from adversary import KINDS, forced
from kmcore._native import engine

SETTINGS = [("", "reference"), *itertools.product(engine.instruction_sets(), ["plain", "codes"])]
K = 18


def as_rows(X):
    if scipy.sparse.issparse(X):
        return engine.Rows((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int64), X.shape))
    return engine.Rows(X)


def check_walk(X, means, width):
    """Take cost tables through centers that creep and that jump."""
    rng, rows = np.random.default_rng(1), reference.dense(X)
    listed = np.arange(1, len(rows), 3, dtype=np.int32)
    walk = [rows[rng.integers(len(rows), size=K)]]
    for size in [0.3, 1e-9, 1e-3]:
        walk.append(walk[-1] + size * (rows[rng.integers(len(rows), size=K)] - walk[-1]))
    walk += [np.where(np.arange(K)[:, None] == 3, 1e35, walk[-1]), walk[-1]]
    factors, potentials = rng.random(len(listed) + means.shape[0]), rng.integers(2, size=K) / 8
    expected = [
        np.vstack([reference.sq_distances(part, c) for part in (X[listed], means)])
        + factors[:, None] * potentials
        for c in walk
    ]
    for setting in SETTINGS:
        with forced(*setting):
            costs = engine.NodeCosts(as_rows(X), listed, as_rows(means), K, 1, factors)
        table = engine.CostTable(costs, width)
        for step, (centers, values) in enumerate(zip(walk, expected, strict=True)):
            table.fill(centers, potentials)
            least = np.sort(values.argsort(kind="stable")[:, :width])
            assert_array_equal(costs.nearest, values.argmin(axis=1), f"{setting}, step {step}")
            assert_array_equal(table.entries, np.take_along_axis(values, least, 1))
            assert table.ids is None or np.array_equal(table.ids, least)
            nodes = range(step % 4, len(values), 4)
            found = np.moveaxis([costs.intervals(node) for node in nodes], 2, 0)
            assert_array_equal(found[2], values[nodes], f"{setting}, step {step}")
            assert ((found[[0, 3]] <= found[2]) & (found[2] <= found[[1, 4]])).all(), setting


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("d", "dtype", "width"),
    [(2, np.float64, K), (37, np.float32, K), (37, np.float64, 4), (515, np.float32, K)],
)
def test_adversarial_data(kind, d, dtype, width):
    X = adversary.make(kind, 0, 100, d, dtype)
    check_walk(X, X[:14].astype(float).reshape(7, 2, d).mean(axis=1), width)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [K, 4])
def test_sparse_rows(kind, width):
    X = adversary.make(kind, 0, 100, 30, np.float64)
    X = scipy.sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.3))
    check_walk(X, (X[:7] + X[7:14]) / 2, width)
