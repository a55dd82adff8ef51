"""The objective of a constrained fit, with hard and soft pairs, against brute force."""

import numpy as np
import pytest

import puzzles
from kmcore import ConstrainedKMeans


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_refine_finds_the_optimum(form, metric, soft):
    rng, solved = np.random.default_rng(soft), 0
    while solved < 10:
        n, k = 8, int(rng.integers(2, 4))
        X, weights = rng.normal(size=(n, 2)), rng.uniform(1, 5, n)
        knowledge = puzzles.random_knowledge(rng, n, k, 8)
        hard, penalties = dict(knowledge), {}
        for kind in ("must_link", "cannot_link") if soft else ():
            penalties[kind] = rng.choice([0.3, 2, 10, np.inf], len(knowledge[kind]))
            hard[kind] = knowledge[kind][penalties[kind] == np.inf]
        if len(candidates := puzzles.solutions(n, k, **hard)) == 0:
            continue
        objectives = puzzles.costs(X, candidates, weights, metric)
        for kind, penalty in penalties.items():
            broken = puzzles.together(candidates, knowledge[kind]) == (kind == "cannot_link")
            objectives += np.where(broken, penalty, 0).sum(axis=1)
        arguments = knowledge | {f"{kind}_weight": penalty for kind, penalty in penalties.items()}
        model = ConstrainedKMeans(k, metric=metric, refine=True, random_state=0, tol=0)
        model.fit(form(X), None, weights, **arguments)
        (found,) = objectives[(candidates == model.labels_).all(axis=1)]
        assert model.objective_ == pytest.approx(found)
        assert found == pytest.approx(objectives.min()), solved
        solved += 1


def test_more_effort_is_never_worse():
    rng = np.random.default_rng(0)
    X, knowledge = rng.normal(size=(60, 2)), puzzles.knowledge_within(rng, np.arange(60) % 3, 5, 70)
    del knowledge["known_labels"]
    plain, restarted, refined, twice = (
        ConstrainedKMeans(3, random_state=0, **params).fit(X, **knowledge).objective_
        for params in ({}, {"n_init": 10}, {"refine": True}, {"refine": 2})
    )
    assert twice <= refined < plain
    assert restarted < plain


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("row_weight", [1, 1000])
@pytest.mark.parametrize("kind", ["must_link", "cannot_link"])
def test_a_weight_is_how_much_farther_a_row_will_go(kind, row_weight, metric):
    X = np.array([[1, 0], [0, 1], [0.8, 0.6]])
    detour = row_weight * (0.4 if metric == "euclidean" else 0.2)
    knowledge = {kind: [(2, int(kind == "must_link"))], "known_labels": [0, 1, -1]}
    for share, label in (0.99, 0), (1.01, 1):
        model = ConstrainedKMeans(2, metric=metric, **{f"{kind}_weight": share * detour})
        model.fit(X, None, [1e9, 1e9, row_weight], **knowledge)
        assert (model.labels_[2], len(getattr(model.violations_, kind))) == (label, 1 - label)
        assert model.objective_ - model.inertia_ == pytest.approx((1 - label) * share * detour)


def test_contradictory_pairs_break_the_cheapest_and_a_repeat_has_its_largest_weight():
    model = ConstrainedKMeans(2, must_link_weight=1, cannot_link_weight=300, random_state=0)
    together = {"must_link": [(0, 1), (1, 2), (2, 1)], "must_link_weight": [np.inf, 150, 200]}
    model.fit([[0], [1], [2], [3]], cannot_link=[(0, 2)], **together)
    assert model.violations_.must_link.tolist() == [[1, 2]]
    assert (len(model.violations_), model.objective_, model.auto_weight_) == (1, 201, None)


def test_the_automatic_weight_is_the_total_variance(form, blobs):
    X, groups = blobs
    wrong = [(np.argmax(groups == 0), np.argmax(groups == 1))]
    model = ConstrainedKMeans(4, must_link_weight="auto", random_state=0)
    model.fit(form(X), must_link=wrong)
    assert model.auto_weight_ == pytest.approx(X.var(axis=0).sum())
    assert model.objective_ == model.inertia_ + model.auto_weight_


def test_the_largest_finite_weights_stay_soft():
    triangle, huge = [(0, 1), (1, 2), (0, 2)], np.finfo(float).max
    model = ConstrainedKMeans(2, cannot_link_weight=huge, random_state=0)
    model.fit([[0], [1], [5]], cannot_link=triangle)
    assert (len(model.violations_), model.objective_) == (1, huge)
