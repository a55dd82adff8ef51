"""The dynamic programming over spanning trees of the clusters, against brute force."""

import itertools

import numpy as np
import pytest

from kmcore._native.generalized_assignment import Assignment, TreeSearch


def search_from(labels, costs, demands, room):
    """Return a problem whose bounds lie `room` around the labels' loads, and a search on it."""
    n, k = costs.shape
    loads = np.bincount(labels, demands, k).astype(np.int64)[:, None]
    edges, pins = (np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0)), np.full(n, -1)
    bounds, potentials = (loads - room, loads + room), np.linspace(0, 0.1, k)[:, None].copy()
    problem = Assignment(
        *edges, pins.astype(np.int32), None, demands[:, None], *bounds, potentials, labels, k
    )
    problem.add_costs(costs, np.ones(n), np.arange(n, dtype=np.int32))
    return problem, TreeSearch(problem, 1.0, 0)


@pytest.mark.parametrize("seed", range(12))
def test_one_round_is_exact_if_the_possible_moves_form_a_tree(seed):
    rng, n, k, room = np.random.default_rng(seed), 12, 5, seed % 3
    children = 1 + np.arange(n) % (k - 1)
    ends = np.column_stack((children, rng.integers(np.arange(1, k))[children - 1]))
    costs, demands = np.full((n, k), np.inf), rng.integers(1, 6, n)
    np.put_along_axis(costs, ends, rng.random((n, 2)), 1)
    every = ends[np.arange(n), list(itertools.product((0, 1), repeat=n))]
    start = rng.integers(len(every))
    loads = np.einsum("i,sik->sk", demands, np.eye(k)[every])
    fitting = every[(np.abs(loads - loads[start]) <= room).all(axis=1)]
    problem, search = search_from(every[start].astype(np.int32), costs, demands, room)
    search.improve(0)
    assert problem.objective() == pytest.approx(costs[np.arange(n), fitting].sum(axis=1).min())


@pytest.mark.parametrize("shift", [0, 6, 10, 40])
def test_labels_keep_fitting_and_never_get_worse_at_any_resolution(shift):
    rng = np.random.default_rng(shift)
    labels, demands = rng.integers(9, size=300, dtype=np.int32), rng.integers(1, 5000, 300)
    problem, search = search_from(labels, rng.random((300, 9)), demands, 100)
    objectives = [problem.objective()]
    for _ in range(10):
        search.improve(shift)
        objectives.append(problem.objective())
    assert (np.diff(objectives) <= 1e-9).all()
    if 2**shift == 64:  # This suits the room between the bounds.
        assert objectives[-1] < objectives[0] / 2
