"""`transform` gives the reference formula's bits, in every shape of tile and on every CPU."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import kmcore
import reference
from adversary import forced
from kmcore._native import engine


def check(X, centers):
    with np.errstate(over="ignore"):
        expected = np.sqrt(reference.sq_distances(X, centers)).astype(X.dtype)
    model = kmcore.KMeans.from_centers(centers, n_threads=1)
    for isa in engine.instruction_sets():
        with forced(isa):
            assert_array_equal(model.transform(X), expected, strict=True, err_msg=isa)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 9, 300), (5, 40, 3), (6, 1, 1), (7, 7, 9), (9, 8, 16), (70, 25, 57), (11, 1100, 75)],
)
def test_every_shape(n, d, k, dtype):
    rng = np.random.default_rng(0)
    X, centers = rng.standard_normal((n, d)).astype(dtype), rng.standard_normal((k, d))
    centers[0] = X[0]
    check(X, centers)
    check(X[::-1], centers.astype(dtype))
    check(scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.4)), centers)


def test_centers_in_several_batches():
    rng = np.random.default_rng(0)
    X, centers = rng.standard_normal((7, 40_000)), rng.standard_normal((43, 40_000))
    model = kmcore.KMeans.from_centers(centers)
    for rows in X, scipy.sparse.csr_array(X * (X > 1.8)):
        # A single row goes pair by pair.
        expected = [model.transform(rows[i : i + 1])[0] for i in range(7)]
        assert_array_equal(model.transform(rows), expected)


@pytest.mark.parametrize(("d", "offset"), [(64, 0), (155, 1)])
def test_distances_halfway_between_two_floats(d, offset):
    """There the last bit of the float64 sum decides, so a faster sum must not."""
    rng = np.random.default_rng(0)
    row, steps = (offset * rng.standard_normal(d)).astype(np.float32), rng.standard_normal((960, d))
    halfway = 1 + (2 * rng.integers(2**22, size=960) + 1) * 2.0**-24
    # One such distance in each tile, or the others would hide a tile that trusts its sum.
    steps[::32] *= (halfway / np.linalg.norm(steps, axis=1))[::32, None]
    check(np.tile(row, (6, 1)), row + steps)


@pytest.mark.parametrize("scale", [1e-44, 1e-39, 3e37])
def test_the_ends_of_float32(scale):
    values = (scale * np.random.default_rng(0).standard_normal((50, 64))).astype(np.float32)
    check(values[:10], values[5:])
