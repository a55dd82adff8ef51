"""The list of what some labels break."""

import numpy as np
import pandas as pd
import pytest

import puzzles
from kmcore.constraints import violations


def test_against_loops():
    rng = np.random.default_rng(0)
    for _ in range(100):
        labels, knowledge = rng.integers(3, size=12), puzzles.random_knowledge(rng, 12, 3, 6)
        groups, known = knowledge["must_link_groups"].tolist(), knowledge["known_labels"]
        together, apart = (
            sorted(map(sorted, knowledge[kind].tolist())) for kind in [*knowledge][:2]
        )
        expected = {
            "must_link": [[i, j] for i, j in together if labels[i] != labels[j]],
            "cannot_link": [[i, j] for i, j in apart if labels[i] == labels[j]],
            "must_link_groups": [
                i for i, g in enumerate(groups) if g >= 0 and labels[i] != labels[groups.index(g)]
            ],
            "known_labels": [i for i in range(12) if known[i] not in (-1, labels[i])],
        }
        broken = violations(labels, **knowledge, n_clusters=3)
        assert {kind: getattr(broken, kind).tolist() for kind in expected} == expected
        assert len(broken) == sum(map(len, expected.values()))
        assert bool(broken) != puzzles.meets(labels, **knowledge)


def test_noise_is_with_no_other_row():
    pairs = [(0, 1), (1, 0), (1, 1), (1, 2)]
    broken = violations([-1, -1, 0], must_link=pairs, cannot_link=pairs)
    assert broken.must_link.tolist() == [[0, 1], [1, 2]]
    assert broken.cannot_link.tolist() == [[1, 1]]


def test_a_series_names_its_rows():
    labels = pd.Series(["x", "x", "y"], index=[7, 5, 3])
    with pytest.raises(ValueError, match="pairs_by"):
        violations(labels, must_link=[(3, 5)])
    assert violations(labels, must_link=[(3, 5)], pairs_by="index").must_link.tolist() == [[5, 3]]


@pytest.mark.parametrize(
    ("labels", "known", "wrong"),
    [
        ([0, 1, 2], [0, -1, 2], []),
        ([0, 1, 1], ["a", "b", "a"], [2]),
        (["a", "b", "c"], [None, "b", "c"], []),
        (["a", "b", "c"], ["b", None, "c"], [0]),
        (["a", "b", "c"], [None, "b", "d"], [2]),
        ([10, 20, 30], [-1, 20, 30], []),
    ],
)
def test_known_labels_in_numbers_and_in_the_user_s_classes(labels, known, wrong):
    assert violations(labels, known_labels=known).known_labels.tolist() == wrong
