"""The verdict on feasibility, and the proof that comes with it."""

import collections
import itertools
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
import puzzles
from kmcore import ConstrainedKMeans
from kmcore.constraints import check


def as_set(pairs):
    return {frozenset(pair) for pair in np.asarray(pairs).tolist()}


def check_against_brute_force(n, k, knowledge):
    verdict = check(n, k, **knowledge)
    feasible = len(puzzles.solutions(n, k, **knowledge)) > 0
    assert (verdict.status, bool(verdict)) == ("feasible" if feasible else "infeasible", feasible)
    if feasible:
        assert puzzles.meets(verdict.labels, **knowledge)
        assert_array_equal(np.unique(verdict.labels), np.arange(k, dtype=np.int32), strict=True)
        return verdict
    witness = {"must_link": verdict.must_link, "cannot_link": verdict.cannot_link}
    for kind, pairs in witness.items():
        assert as_set(pairs) <= as_set(knowledge.get(kind, []))
    assert np.isin(verdict.pairs, verdict.rows).all()
    for kind in knowledge.keys() - witness.keys():
        witness[kind] = np.where(np.isin(np.arange(n), verdict.rows), knowledge[kind], -1)
    assert len(puzzles.solutions(n, k, **witness)) == 0, (knowledge, verdict)
    return verdict


def test_verdicts_and_witnesses_against_brute_force():
    rng, reasons = np.random.default_rng(0), collections.Counter()
    for _ in range(1400):
        n, k = int(rng.integers(1, 9)), int(rng.choice([1, 2, 2, 3, 3, 4]))
        knowledge = puzzles.random_knowledge(
            rng, n, k, rng.choice([1, n * k // 2 + 2, n * k // 2 + 2])
        )
        reasons[check_against_brute_force(n, k, knowledge).reason] += 1
    for kind in "can be met", "parts two", "different labels", "too few", "apart", "Every way":
        assert sum(count for reason, count in reasons.items() if kind in reason) >= 3, kind


@pytest.mark.parametrize(("n", "k", "n_pairs"), [(12, 2, 11), (9, 3, 17), (8, 4, 20)])
def test_graphs_at_the_edge_of_colorable(n, k, n_pairs):
    rng, statuses = np.random.default_rng(0), set()
    for n_labels in [0, 0, 1, 2, 3] * 16:
        known = np.where(np.arange(n) < n_labels, rng.integers(k, size=n), -1)
        knowledge = {"cannot_link": puzzles.random_pairs(rng, n, n_pairs), "known_labels": known}
        statuses.add(check_against_brute_force(n, k, knowledge).status)
    assert statuses == {"feasible", "infeasible"}


RING = [(1, 3), (3, 5), (5, 7), (7, 9), (9, 1)]
CONTRADICTIONS = {
    "chain": (3, {"must_link": [(0, 1), (1, 2), (2, 7)], "cannot_link": [(0, 2)]}, [0, 1, 2]),
    "itself": (3, {"cannot_link": [(0, 0), (1, 2)]}, [0]),
    "one cluster": (1, {"cannot_link": [(4, 6)]}, [4, 6]),
    "triangle": (2, {"cannot_link": [(2, 4), (4, 6), (6, 2), (6, 7), (0, 1)]}, [2, 4, 6]),
    "odd cycle": (2, {"cannot_link": [*RING, (1, 2), (2, 4), (4, 3)]}, [1, 3, 5, 7, 9]),
    "clique": (3, {"cannot_link": [*itertools.combinations(range(4), 2), (3, 8)]}, [0, 1, 2, 3]),
    "group": (2, {"must_link_groups": [*"aaaaabbbbb"], "cannot_link": [(6, 8)]}, [6, 8]),
    "one class": (2, {"known_labels": [*"aaaaabbbbb"], "cannot_link": [(6, 8)]}, [6, 8]),
    "two classes": (
        2,
        {"known_labels": [0, 1] + [-1] * 8, "must_link": [(0, 5), (5, 1)]},
        [0, 1, 5],
    ),
}


@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_a_contradiction_names_its_rows_and_no_others(case):
    k, knowledge, rows = CONTRADICTIONS[case]
    verdict = check(10, k, **knowledge)
    with pytest.raises(kmcore.InfeasibleConstraintsError) as caught:
        ConstrainedKMeans(k, random_state=0).fit(np.arange(10)[:, None], **knowledge)
    for proof, reason in (verdict, verdict.reason), (caught.value, str(caught.value)):
        assert proof.rows.tolist() == rows
        assert f"Rows: {', '.join(map(str, rows))}." in reason
        assert all(str(tuple(pair)) in reason for pair in proof.pairs.tolist())


def test_a_long_witness_is_whole_but_its_message_is_short():
    ring = np.column_stack((np.arange(5001), np.roll(np.arange(5001), 1)))
    verdict = check(6000, 2, cannot_link=ring)
    assert as_set(verdict.pairs) == as_set(ring)
    assert "odd length 5001" in verdict.reason
    assert "and 4,989 more" in verdict.reason
    assert len(verdict.reason) < 600


@pytest.mark.parametrize("order", [4, 5])
def test_graphs_that_only_a_search_refutes(order):
    """Each loses its need for `order` colors with any edge, so the witness must be all of it."""
    n, edges = puzzles.mycielski(order)
    assert as_set(check(n + 5, order - 1, cannot_link=edges).pairs) == as_set(edges)
    assert puzzles.meets(check(n, order, cannot_link=edges).labels, cannot_link=edges)
    assert puzzles.meets(check(n, order - 1, cannot_link=edges[1:]).labels, cannot_link=edges[1:])


def test_a_small_budget_runs_out_and_a_larger_one_decides():
    n, edges = puzzles.mycielski(5)
    X = np.random.default_rng(0).normal(size=(n, 2))
    verdict = check(n, 4, cannot_link=edges, search_budget=100)
    assert (verdict.status, bool(verdict), verdict.labels) == ("unknown", False, None)
    assert verdict.pairs.shape == (0, 2)
    with pytest.raises(kmcore.ConstraintSearchError, match=r"search_budget=100 ran out .* Raise"):
        ConstrainedKMeans(4, search_budget=100, random_state=0).fit(X, cannot_link=edges)
    with pytest.raises(kmcore.InfeasibleConstraintsError):
        ConstrainedKMeans(4, random_state=0).fit(X, cannot_link=edges)


@pytest.mark.parametrize(
    ("n", "k", "n_pairs"), [(300, 3, 1300), (200, 5, 3000), (300, 10, 20_000), (2000, 2, 5000)]
)
def test_planted_graphs_are_solved_without_help_from_the_data(n, k, n_pairs):
    rng = np.random.default_rng(0)
    _, apart = puzzles.pairs_within(rng, rng.integers(k, size=n), n_pairs)
    assert puzzles.meets(check(n, k, cannot_link=apart).labels, cannot_link=apart)
    model = ConstrainedKMeans(k, random_state=0).fit(rng.normal(size=(n, 2)), cannot_link=apart)
    assert puzzles.meets(model.labels_, cannot_link=apart)


@pytest.mark.parametrize(
    "change", [{"n_samples": 0}, {"n_samples": 2.5}, {"n_clusters": 0}, {"search_budget": -1}]
)
def test_bad_numbers(change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} must be"):
        check(**{"n_samples": 5, "n_clusters": 2, **change})


def test_the_largest_budget_does_not_overflow():
    n, edges = puzzles.mycielski(5)
    assert check(n, 4, cannot_link=edges, search_budget=sys.maxsize).status == "infeasible"
