"""Checks of single parameters."""

import numpy as np
import pytest

from kmcore._parameters import as_seed, check_choice, check_flag, check_int, check_real


def test_numpy_scalars_become_plain_values():
    checked = [
        check_int("a", np.uint8(3), 3),
        check_real("b", np.float32(0.5), 0),
        check_real("c", 2, 0),
        check_choice("d", np.str_("x"), ("x", "y")),
        check_flag("e", np.True_),
        as_seed(np.uint64(2**64 - 1)),
    ]
    assert checked == [3, 0.5, 2.0, "x", True, 2**64 - 1]
    assert [type(value) for value in checked] == [int, float, float, str, bool, int]


@pytest.mark.parametrize(
    ("check", "limit", "values"),
    [
        (check_int, 1, [0, 1.0, True, "1", None, np.array([1]), 2**63]),
        (check_real, 0, [-1e-300, np.nan, np.inf, True, "1", None, 1j, 10**400]),
        (check_choice, ("x", "y"), ["z", None, ["x"], np.array(["x", "y"])]),
    ],
)
def test_wrong_values_raise_an_error_that_either_clause_catches(check, limit, values):
    for value in values:
        with pytest.raises(ValueError, match=r"size must be .*; got ") as caught:
            check("size", value, limit)
        assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_generators_give_a_repeatable_stream_of_64_bit_seeds(make):
    first, second = make(0), make(0)
    seeds = [as_seed(first) for _ in range(20)]
    assert seeds == [as_seed(second) for _ in range(20)]
    assert len(set(seeds)) == 20
    assert max(seeds).bit_length() == 64
