"""The optimal partition of one column, against exact arithmetic and a plain dynamic program."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from kmcore._data import MemoryDataset
from kmcore._lloyd import optimal_centers

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "even": lambda rng, n: np.arange(n, dtype=float),
    "repeats": lambda rng, n: rng.integers(0, n // 2 + 2, n).astype(float),
    "groups": lambda rng, n: rng.integers(0, 7, n) + rng.normal(size=n) / 50,
    "equal groups": lambda rng, n: np.arange(n) // 4 * 10.0 + np.arange(n) % 4,
    "shifted": lambda rng, n: 1e9 + rng.normal(size=n),
    "far groups": lambda rng, n: 1e9 * rng.integers(-1, 2, n) + rng.normal(size=n),
    "many scales": lambda rng, n: 10 ** rng.uniform(-6, 12, n),
    "outliers": lambda rng, n: np.append(rng.normal(size=n - 2), [1e30, -1e25]),
    "huge": lambda rng, n: 1e139 * rng.uniform(-1, 1, n),
    "tiny": lambda rng, n: 1e-130 * rng.normal(size=n),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: np.append(rng.integers(0, 4, n - 1), 1.0),
    "many scales": lambda rng, n: 10 ** rng.uniform(-12, 0, n),
}


def centers_of(x, weights, k):
    return optimal_centers(MemoryDataset.of(x[:, None], weights, "euclidean", 1), k)[:, 0]


def nearest(x, centers):
    return np.searchsorted((centers[1:] + centers[:-1]) / 2, x)


def exact_sse(x, weights, labels):
    sse = 0
    for label in set(labels):
        rows = [
            (Fraction(value), Fraction(weight))
            for value, weight, own in zip(x, weights, labels, strict=True)
            if own == label and weight
        ]
        if rows:
            mean = sum(w * v for v, w in rows) / sum(w for _, w in rows)
            sse += sum(w * (v - mean) ** 2 for v, w in rows)
    return sse


def sse_of_runs(x, weights):
    """Return the SSE of sorted values from each start to each end, by Welford's update."""
    n = len(x)
    table = np.full((n + 1, n + 1), np.inf)
    total, mean, sse = np.zeros((3, n), np.longdouble)
    for end in range(n):
        own = slice(end + 1)
        step = (np.longdouble(x[end]) - x[own]) - mean[own]  # Means count from each run's start.
        share = weights[end] / (total[own] + weights[end])
        sse[own] += step * step * share * total[own]
        mean[own] += step * share
        total[own] += weights[end]
        table[end + 1, own] = sse[own]
    return table


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("name", COLUMNS)
def test_matches_brute_force_in_rational_arithmetic(name, weighting):
    rng = np.random.default_rng(0)
    for n in 3, 6, 8:
        x, given = np.sort(COLUMNS[name](rng, n)), WEIGHTS[weighting](rng, n)
        weights = np.ones(n) if given is None else given
        for k in range(1, n + 1):
            least = min(
                exact_sse(x, weights, np.searchsorted(borders, np.arange(n), "right"))
                for borders in itertools.combinations(range(1, n), k - 1)
            )
            found = exact_sse(x, weights, nearest(x, centers_of(x, given, k)))
            assert found <= least * (1 + Fraction(1, 10**13))


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("name", COLUMNS)
def test_matches_the_quadratic_program(name, weighting):
    rng, n = np.random.default_rng(1), 900
    x, given = np.sort(COLUMNS[name](rng, n)), WEIGHTS[weighting](rng, n)
    weights = np.ones(n) if given is None else given
    kept = weights > 0
    table = sse_of_runs(x[kept], weights[kept])
    least = table[:, 0]
    for k in range(2, 41):
        least = (table + least).min(axis=1)
        centers = centers_of(x, given, k)
        borders = np.searchsorted(nearest(x[kept], centers), np.arange(k + 1))
        assert table[borders[1:], borders[:-1]].sum() == pytest.approx(least[-1], 1e-11, 0)
