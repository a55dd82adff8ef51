"""Whole fits against the slow reference and against scikit-learn."""

import warnings

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import adversary
import kmcore
import reference


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(sorted(adversary.KINDS)),
    setting=st.sampled_from(adversary.SETTINGS),
    dtype=st.sampled_from([np.float32, np.float64]),
    n=st.integers(20, 90),
    d=st.integers(1, 20),
    k=st.integers(1, 20),
    weighted=st.booleans(),
    sparse=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_a_fit_has_the_bits_of_the_reference(kind, setting, dtype, n, d, k, weighted, sparse, seed):
    rng = np.random.default_rng(seed)
    X = adversary.make(kind, seed, n, d, dtype)
    initial = X[rng.integers(n, size=k)]
    weights = rng.random(n) * (np.arange(n) % 5 > 0) if weighted else None
    if sparse:
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.6))
    centers, labels, inertia, n_iter = reference.lloyd(X, initial, 5, weights)
    with adversary.forced(*setting), warnings.catch_warnings():
        warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        model = kmcore.KMeans(k, init=initial, max_iter=5, tol=0).fit(X, sample_weight=weights)
        assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.cluster_centers_, centers, strict=True)
    assert_array_equal(model.labels_, labels)
    assert (model.inertia_, model.n_iter_) == (inertia, n_iter)


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("tol", "max_iter"), [(0, 300), (1e-4, 300), (1e-2, 300), (0, 3)])
@pytest.mark.parametrize(("n", "d", "k"), [(6000, 2, 30), (3000, 40, 50), (400, 5, 3)])
def test_the_same_initialization_gives_scikit_learns_result(n, d, k, tol, max_iter, sparse):
    X = adversary.make("blobs", 0, n, d, np.float64)
    params = {"n_clusters": k, "init": X[:k], "tol": tol, "max_iter": max_iter}
    rows = scipy.sparse.csr_array(X) if sparse else X
    ours, theirs = kmcore.KMeans(**params).fit(rows), sklearn.cluster.KMeans(**params).fit(rows)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.converged_ == (ours.n_iter_ < max_iter)
