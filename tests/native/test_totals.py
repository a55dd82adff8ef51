"""Sums are exact: means and inertia equal those of rational arithmetic."""

import math

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import adversary
import kmcore
import reference
from adversary import KINDS, forced
from kmcore._data import MemoryDataset, group_means
from kmcore._input import as_data
from kmcore._native import engine

WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: rng.integers(0, 5, size=n) * 1.0,
    "real": lambda rng, n: rng.random(n),
    "wide": lambda rng, n: 10.0 ** rng.uniform(-40, 40, size=n),
}


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_means_and_inertia_are_exact(kind, dtype, weighting):
    rng = np.random.default_rng(0)
    X = adversary.make(kind, 0, 90, 11, dtype)
    labels = rng.integers(3, size=90).astype(np.int32)
    weights = WEIGHTS[weighting](rng, 90)
    factors = np.ones(90) if weights is None else weights
    means = [reference.mean(X[labels == j], factors[labels == j]) for j in range(3)]
    inertia = math.fsum(factors * reference.assign(X, means)[1])
    for isa in engine.instruction_sets():
        with forced(isa):
            for rows in (X, scipy.sparse.csr_array(X)):
                assert_array_equal(
                    group_means(
                        MemoryDataset(as_data(rows, 1), weights, "euclidean", 1), labels, 3
                    ),
                    means,
                )
            assert kmcore.KMeans.from_centers(means).score(X, sample_weight=weights) == -inertia


def test_cancellation_leaves_the_small_terms():
    X = np.array([[1e120], [3.0], [-1e120], [1e-200]])
    assert kmcore.KMeans(1).fit(X).cluster_centers_[0, 0] == 0.75


@pytest.mark.parametrize("value", [np.nextafter(2, 0), -np.nextafter(2, 0)])
def test_limbs_do_not_overflow_when_every_row_is_the_largest(value):
    X = np.full((2**17, 1), value)
    weights = np.full(len(X), np.nextafter(1, 0))
    for sample_weight in (None, weights):
        model = kmcore.KMeans(1).fit(X, sample_weight=sample_weight)
        assert (model.cluster_centers_[0, 0], model.inertia_) == (value, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extent(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(700, 300)) * rng.integers(2, size=(700, 300))).astype(dtype)
    for isa in engine.instruction_sets():
        with forced(isa):
            for view in (X, X[::-3, 5:42], X[3]):
                assert engine.extent(view, 2) == (abs(view).max(), abs(view[view != 0]).min())
            assert engine.extent(np.zeros(9, dtype), 1) == (0, np.inf)
            for bad in (np.nan, np.inf):
                spoiled = X.copy()
                spoiled[300, 7] = -bad
                assert_array_equal(engine.extent(spoiled, 2)[0], bad)
