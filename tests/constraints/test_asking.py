"""`suggest_rows` and `ask_pairs`: what they choose, the budget, and stopping and going on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kmcore.constraints import ask_pairs, suggest_rows


def groups_of(sizes, spread=0.3):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(0, spread, (len(classes), len(sizes)))
    return 5 * np.eye(len(sizes))[classes] + noise, classes


class Oracle:
    """Answers from classes, and fails the test if a pair comes twice."""

    def __init__(self, classes, wrong=0, unknown=(), stop=None):
        self.classes, self.wrong, self.unknown, self.stop = classes, wrong, set(unknown), stop
        self.given, self.rng = {}, np.random.default_rng(0)

    def __call__(self, i, j):
        assert type(i) is type(j) is int
        pair = min(i, j), max(i, j)
        assert i != j
        assert pair not in self.given
        if self.stop and len(self.given) == 7:
            stop, self.stop = self.stop, None
            raise stop
        answer = bool(self.classes[i] == self.classes[j]) != (self.rng.random() < self.wrong)
        self.given[pair] = None if self.unknown & {i, j} else answer
        return self.given[pair]

    def pairs(self):
        return [
            sorted(list(p) for p, a in self.given.items() if a is kind) for kind in (True, False)
        ]


def n_components(must_link):
    rows, pairs = np.unique(must_link, return_inverse=True)
    graph = sparse.coo_array((np.ones(len(must_link)), pairs.reshape(-1, 2).T), (len(rows),) * 2)
    return connected_components(graph, directed=False)[0]


def test_suggestions_are_typical_rows_of_the_groups_by_size(form):
    X, classes = groups_of([20, 80, 5, 40])
    rows = suggest_rows(form(X), 4, random_state=0)
    assert classes[rows].tolist() == [1, 3, 0, 2]
    for row in rows:
        group = X[classes == classes[row]]
        assert np.linalg.norm(X[row] - group.mean(axis=0)) < np.sqrt(group.var(axis=0).sum())


def test_an_outlier_gets_no_label():
    X, _ = groups_of([60, 60])
    assert 120 not in suggest_rows(np.vstack((X, [12, 12])), 2, random_state=0)


def test_suggestions_go_to_the_groups_without_labels(form):
    X, classes = groups_of([50, 50, 30, 30])
    y = np.where(np.isin(np.arange(160), [0, 50]), classes, -1)
    assert sorted(classes[suggest_rows(form(X), 2, y, random_state=0)]) == [2, 3]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("X", [np.zeros((9, 2)), np.eye(3).repeat(3, axis=0), np.eye(9)])
def test_every_row_can_be_chosen_among_repeats_and_zeros(X, metric, form):
    y = ["a", "b"] + [None] * 7
    assert sorted(suggest_rows(form(X), 7, y, metric=metric)) == [*range(2, 9)]
    assert suggest_rows(form(X), 0).shape == (0,)
    oracle = Oracle(np.arange(9) // 3)
    pairs = ask_pairs(form(X), oracle, 3, 10**9, metric=metric, random_state=0)
    assert set(np.concatenate(pairs).flat) == set(range(9))


def test_large_and_wide_rows_give_the_same_choice_on_any_number_of_threads():
    rng, classes = np.random.default_rng(0), np.arange(12_000) % 3
    words = 10**6 * classes[:, None] + rng.zipf(1.3, (12_000, 12)) % 10**5
    X = sparse.csr_array(
        (np.ones(words.size), words.ravel(), 12 * np.arange(12_001)), (12_000, 10**9)
    )
    one, other = (suggest_rows(X, 3, metric="cosine", random_state=0, n_threads=n) for n in (1, 3))
    assert_array_equal(one, other)
    assert sorted(classes[one]) == [0, 1, 2]
    must_link, _ = ask_pairs(X, Oracle(classes), 3, 15, metric="cosine", random_state=0)
    assert n_components(must_link) == 3


def test_true_answers_find_every_group_at_about_one_question_a_row(form):
    X, classes = groups_of([100, 60, 60, 30, 30])
    oracle = Oracle(classes)
    must_link, cannot_link = ask_pairs(form(X), oracle, 5, 60, random_state=0)
    assert len(oracle.given) == 60
    assert [must_link.tolist(), cannot_link.tolist()] == oracle.pairs()
    assert n_components(must_link) == 5
    assert len(np.unique(must_link)) >= 50


def test_wrong_answers_are_checked_and_outvoted():
    X, classes = groups_of([100] * 3)
    must_link, _ = ask_pairs(X, oracle := Oracle(classes, wrong=0.15), 3, 150, random_state=0)
    wrong = [(i, j) for (i, j), said in oracle.given.items() if said != (classes[i] == classes[j])]
    right = np.bincount(must_link[np.equal(*classes[must_link.T])].ravel(), minlength=300)
    assert len(wrong) > 10
    assert np.mean([right[i] > 0 and right[j] > 0 for i, j in wrong]) > 0.8


def test_rows_that_nobody_can_judge_are_dropped():
    X, classes = groups_of([100, 60, 40])
    unclear = suggest_rows(X, 3, random_state=0)  # These would be the first of every group.
    must_link, _ = ask_pairs(X, oracle := Oracle(classes, unknown=unclear), 3, 40, random_state=0)
    assert 0 < list(oracle.given.values()).count(None) <= 8
    assert n_components(must_link) == 3
    pairs = ask_pairs(X, oracle := Oracle(classes, unknown=range(200)), 3, 20)
    assert [each.shape for each in pairs] == [(0, 2)] * 2
    assert len(oracle.given) == 20


@pytest.mark.parametrize("step", [1, 10])
@pytest.mark.parametrize("by_dictionary", [True, False])
def test_going_on_loses_nothing(step, by_dictionary):
    X, classes = groups_of([40, 30, 30, 20])
    oracle, known = Oracle(classes), {"answers": {}} if by_dictionary else {}
    for seed in range(40 // step):
        must_link, cannot_link = ask_pairs(X, oracle, 4, step, random_state=seed, **known)
        if not by_dictionary:
            known = {"must_link": must_link, "cannot_link": cannot_link}
    assert len(oracle.given) == 40
    assert [must_link.tolist(), cannot_link.tolist()] == oracle.pairs()
    assert n_components(must_link) == 4
    assert len(must_link) >= 28


@pytest.mark.parametrize("stop", [KeyboardInterrupt, EOFError, StopIteration])
def test_answers_survive_an_exception(stop):
    X, classes = groups_of([40, 30, 30])
    oracle = Oracle(classes, unknown=range(0, 100, 4), stop=stop)
    with pytest.raises(stop) as caught:
        ask_pairs(X, oracle, 3, 30, random_state=0)
    assert caught.value.answers == oracle.given
    assert len(oracle.given) == 7
    ask_pairs(X, oracle, 3, 30, answers=caught.value.answers, random_state=0)
    assert caught.value.answers == oracle.given
    assert len(oracle.given) == 37


def test_many_earlier_pairs_are_kept_and_never_asked():
    X, classes = groups_of([1500, 1500])
    oracle = Oracle(classes)
    for i, j in np.unique(
        np.sort(np.random.default_rng(0).choice(3000, (4000, 2))), axis=0
    ).tolist():
        if i != j:
            oracle(i, j)
    count = len(oracle.given)
    pairs = ask_pairs(
        pd.DataFrame(X, 7 + np.arange(3000)), oracle, 2, 20, answers=dict(oracle.given)
    )
    assert [each.tolist() for each in pairs] == oracle.pairs()
    assert len(oracle.given) == count + 20


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"oracle": 3}, TypeError, "oracle must be"),
        ({"oracle": lambda i, j: "no"}, TypeError, "returned 'no'"),
        ({"n_questions": -1}, ValueError, "n_questions"),
        ({"n_clusters": 5}, ValueError, "n_clusters"),
        ({"answers": [(0, 1)]}, TypeError, "must be a dictionary"),
        ({"answers": {(0, 1): 2}}, TypeError, "is 2"),
        ({"answers": {(0, 4): True}}, ValueError, "from 0 to 3"),
        ({"answers": {(0, 1): True}, "cannot_link": [(1, 0)]}, ValueError, "both"),
    ],
)
def test_bad_questions(arguments, error, message):
    with pytest.raises(error, match=message):
        ask_pairs(np.eye(4), **{"oracle": max, "n_clusters": 2, "n_questions": 3} | arguments)


def test_too_few_unlabelled_rows():
    with pytest.raises(ValueError, match="only 2 unlabelled"):
        suggest_rows(np.eye(4), 3, [0, 1, -1, -1])


def test_hundreds_of_suggestions_avoid_the_labelled_group():
    X, classes = groups_of([400, 800])
    rows = suggest_rows(X, 300, np.where(np.arange(1200) < 300, 0, -1), random_state=0)
    assert len(set(rows)) == 300
    assert rows.min() >= 300
    assert np.mean(classes[rows]) > 0.9


def test_an_early_wrong_answer_is_undone():
    X, classes = groups_of([60, 60])
    oracle = Oracle(classes)
    for i, j in (0, 1), (0, 2), (1, 2), (60, 61), (60, 62), (61, 62), (1, 61), (2, 62):
        oracle(i, j)
    answers = {(0, 60): True} | oracle.given
    must_link, _ = ask_pairs(X, oracle, 2, 20, answers=answers, random_state=0)
    assert len(np.unique(must_link)) >= 6 + 12
