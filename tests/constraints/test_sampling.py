"""Pairs drawn from labels."""

import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import puzzles
from kmcore.constraints import pairs_from_labels


def draw(y, count, seed):
    return np.concatenate(pairs_from_labels(y, count, random_state=seed))


@pytest.mark.parametrize("n", [0, 1, 2, 3, 8, 9])
def test_all_pairs_of_the_labelled_rows(n):
    y = np.array([-1, *np.arange(n) % 3, -1])
    together, apart = pairs_from_labels(y, n * (n - 1) // 2, random_state=0)
    assert puzzles.meets(y, together, apart)
    drawn = sorted(map(tuple, [*together.tolist(), *apart.tolist()]))
    assert drawn == list(itertools.combinations(range(1, n + 1), 2))
    with pytest.raises(ValueError, match=f"{n} labelled rows of y form only {len(drawn)} pairs"):
        pairs_from_labels(y, len(drawn) + 1)


@pytest.mark.parametrize("count", [6, 14])
def test_every_pair_is_as_likely(count):
    draws = [set(map(tuple, draw(np.arange(8) % 2, count, seed).tolist())) for seed in range(500)]
    assert set(map(len, draws)) == {count}
    times, share = collections.Counter(itertools.chain(*draws)), count / 28
    assert len(times) == 28
    assert all(
        abs(t - 500 * share) < 4 * (500 * share * (1 - share)) ** 0.5 for t in times.values()
    )


def test_the_seed_decides_among_billions_of_pairs():
    y = np.arange(200_000) % 5
    first, again, other = (draw(y, 1000, seed) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.abs(first[:, 0] - first[:, 1]).mean() == pytest.approx(200_000 / 3, rel=0.1)
