"""The two kernels for diagonal moments give the same bits, so their choice affects no result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adversary import forced
from kmcore._native import engine


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [32, 45, 61])
def test_long_rows_get_the_moments_of_their_parts(n_columns, dtype):
    rng = np.random.default_rng(0)
    X, pivots = rng.standard_normal((60, n_columns)).astype(dtype), rng.random((5, n_columns))
    # Rows of an unknown component have a share in each, and the others in one.
    weights, known = rng.random(60), rng.integers(-1, 5, 60, dtype=np.int32)

    def moments(columns):
        mixture, own = engine.Mixture(5, None, None, None, None), pivots[:, columns].copy()
        return mixture.moments(engine.Rows(X[:, columns]), weights, known, own, "diag", 1)[2:]

    parts = [moments(slice(start, start + 16)) for start in range(0, n_columns, 16)]
    for isa in engine.instruction_sets():
        with forced(isa):
            assert_array_equal(moments(slice(None)), np.concatenate(parts, axis=2))
