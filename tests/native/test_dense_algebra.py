"""Products, solutions, exponentials and logarithms give the same bits in every kernel table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adversary import forced
from kmcore._native import engine
from kmcore._numerics import exp, log

every_table = pytest.mark.parametrize("isa", engine.instruction_sets())


@every_table
def test_a_product_adds_its_terms_in_order(isa):
    rng = np.random.default_rng(0)
    for height, depth, width in (0, 2, 3), (1, 1, 1), (3, 5, 7), (4, 128, 16), (67, 261, 137):
        left, right = rng.normal(size=(2, height, depth)), rng.normal(size=(2, depth, width))
        expected = np.zeros((2, height, width))
        for j in range(depth):
            expected += left[:, :, j, None] * right[:, None, j]
        for n_threads in 1, 3:
            with forced(isa):
                assert_array_equal(engine.multiply(left, right, n_threads), expected)


@every_table
def test_solutions_match_lapack(isa):
    rng = np.random.default_rng(0)
    for count, size, width in (1, 1, 1), (2, 130, 3), (5, 90, 19):
        factors = rng.normal(size=(count, size, 2 * size))
        matrices, rights = factors @ factors.swapaxes(1, 2), rng.normal(size=(count, size, width))
        found = engine.solve(matrices, rights, 1)
        assert_allclose(found, np.linalg.solve(matrices, rights), atol=1e-12)
        with forced(isa):
            assert_array_equal(engine.solve(matrices, rights, 3), found)
    assert np.isnan(engine.solve(-matrices, rights, 1)).all()


@every_table
def test_exponentials_and_logarithms(isa):
    powers = np.random.default_rng(0).uniform(-700, 700, 1003)
    values = exp(powers)
    with forced(isa):
        assert_array_equal(exp(powers), values)
        logarithms = log(values)
        assert exp(np.array([-1e300, 0])).tolist() == [0, 1]
        assert exp(np.empty(0)).size == log([]).size == 0
    assert_array_equal(logarithms, log(values))
    assert_allclose(values, np.exp(powers), 1e-15)
    assert_allclose(logarithms, np.log(values), 1e-15)
