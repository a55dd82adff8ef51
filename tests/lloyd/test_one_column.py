"""The optimal partition of one column, against exact arithmetic and a plain dynamic program."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from kmcore._data import MemoryDataset
from kmcore._lloyd import optimal_centers
from kmcore._native import engine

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
    "many scales": lambda rng, n: 10 ** rng.uniform(-100, 0, n),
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
    total, behind, sse = np.zeros((3, n))  # `behind` is from a run's mean to its last value.
    for end, gap in enumerate(np.diff(x, prepend=x[0])):
        own = slice(end + 1)
        step, share = behind[own] + gap, total[own] / (total[own] + weights[end])
        sse[own] += step * step * share * weights[end]
        behind[own] = step * share
        total[own] += weights[end]
        table[end + 1, own] = sse[own]
    return table


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("name", COLUMNS)
def test_matches_brute_force_in_rational_arithmetic(name, weighting):
    rng = np.random.default_rng(0)
    for n in 3, 7:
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
    rng, n = np.random.default_rng(1), 600
    x, given = np.sort(COLUMNS[name](rng, n)), WEIGHTS[weighting](rng, n)
    weights = np.ones(n) if given is None else given
    kept = weights > 0
    # In units in which no square underflows.
    table = sse_of_runs(x[kept] / 2.0 ** np.frexp(abs(x).max())[1], weights[kept])
    least = table[:, 0]
    for k in range(2, 21):
        least = (table + least).min(axis=1)
        centers = centers_of(x, given, k)
        borders = np.searchsorted(nearest(x[kept], centers), np.arange(k + 1))
        assert table[borders[1:], borders[:-1]].sum() == pytest.approx(least[-1], 1e-11, 0)


def least_sses(x, weights, most):
    """Yield the optimum for k = 1 to `most` by divide and conquer, on values of a modest range."""
    n = len(x)
    w, s, q = (np.append(0, np.cumsum(weights * x**p)) for p in range(3))
    least = np.append(0.0, np.full(n, np.inf))
    levels = []
    for _ in range(most):
        best, before = np.full(2 * n + 2, n), least.copy()
        best[0] = 0
        for step in 2 ** np.arange(n.bit_length())[::-1]:
            ends = np.arange(step, n + 1, 2 * step)
            low = best[ends - step]
            sizes = np.minimum(best[ends + step], ends - 1) - low + 1
            firsts, j = sizes.cumsum() - sizes, ends.repeat(sizes)
            i = np.arange(len(j)) + (low - firsts).repeat(sizes)
            costs = before[i] + (q[j] - q[i] - (s[j] - s[i]) ** 2 / (w[j] - w[i]))
            least[ends] = np.minimum.reduceat(costs, firsts)
            best[ends] = np.minimum.reduceat(np.where(costs == least[j], i, n), firsts)
        # Differences of prefix sums lose digits, so the partition's SSE is summed anew.
        levels.append(best)
        sse, end = 0, n
        for starts in reversed(levels):
            run, end = slice(starts[end], end), starts[end]
            sse += weights[run] @ (x[run] - np.average(x[run], weights=weights[run])) ** 2
        yield sse


@pytest.mark.parametrize("name", ["normal", "uniform", "cauchy", "even", "groups"])
def test_several_levels_of_pruning_keep_the_optimum(name):
    rng, n = np.random.default_rng(2), 12_000
    x, weights = np.sort(COLUMNS[name](rng, n)), rng.uniform(0.1, 1, n)
    for k, least in enumerate(least_sses(x, weights, 17), 1):
        centers = centers_of(x, weights, k)
        assert weights @ (x - centers[nearest(x, centers)]) ** 2 == pytest.approx(least, 1e-10)


@pytest.mark.parametrize("k", [7, 300, 499, 501, 999])
def test_tied_penalties_still_give_k_clusters(k):
    x = np.arange(1000.0)
    sizes = np.bincount(nearest(x, centers_of(x, None, k)), minlength=k)
    assert (sizes.min(), sizes.max()) == (1000 // k, 1000 // k + 1)


@pytest.mark.parametrize("name", [*COLUMNS, "zeros", "constant"])
def test_distinct_values_add_their_weights_in_row_order(name):
    rng, n = np.random.default_rng(3), 30_000
    odd = {"zeros": [-0.0, 0.0, 5e-324, -1e-320, 1e-310], "constant": [3.0]}
    x = rng.choice(odd[name] if name in odd else COLUMNS[name](rng, n), n)
    weights = rng.random(n) * (rng.random(n) < 0.9)
    values, ranks = np.unique(x, return_inverse=True)
    for given, n_threads in itertools.product([None, weights], [1, 3]):
        totals = np.bincount(ranks, given)
        found = engine.distinct_values(x.copy(), None if given is None else given.copy(), n_threads)
        np.testing.assert_array_equal(found, [values[totals > 0], totals[totals > 0]])
