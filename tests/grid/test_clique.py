"""CLIQUE against histograms of every subspace."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from kmcore import CLIQUE
from kmcore.grid._clique._covers import cover


def planted(seed, n_rows=1500, n_columns=5):
    """Uniform rows, of which four fifths gather in two or three columns each."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_columns))
    for group in range(4):
        for column in rng.choice(n_columns, 2 + group % 2, replace=False):
            X[group::5, column] = rng.normal(rng.uniform(0.2, 0.8), 0.05, n_rows // 5)
    return X


def as_set(units):
    return frozenset(map(tuple, units.tolist()))


@pytest.mark.parametrize(("seed", "m", "min_count"), [(0, 6, 12), (1, 8, 40), (2, 7, 110)])
def test_against_brute_force(seed, m, min_count):
    X = planted(seed)
    model = CLIQUE(m, min_count=min_count).fit(X)
    codes = np.array([np.digitize(x, np.histogram_bin_edges(x, m)[1:-1]) for x in X.T])
    subspaces = [s for k in range(1, 6) for s in itertools.combinations(range(5), k)]
    counts = {s: np.histogramdd(X[:, s], m)[0] for s in subspaces}
    assert model.subspaces_ == [s for s in subspaces if counts[s].max() >= min_count]
    maximal = {}
    for s in subspaces:
        dense = counts[s] >= min_count
        units, weights = model.dense_units(s)
        assert_array_equal(units, np.argwhere(dense))
        assert_array_equal(weights, counts[s][dense])
        image, count = ndimage.label(dense)
        expected = {as_set(np.argwhere(image == k)): k for k in range(1, count + 1)}
        clusters = model.clusters_in(s)
        assert {as_set(cluster.units) for cluster in clusters} == set(expected)
        shadow = np.zeros_like(dense)
        for larger in (t for t in subspaces if set(s) < set(t)):
            others = tuple(axis for axis, column in enumerate(larger) if column not in s)
            shadow |= (counts[larger] >= min_count).any(others)
        for cluster, rows in zip(clusters, model.members(X, clusters), strict=True):
            mine = image == expected[as_set(cluster.units)]
            assert_array_equal(rows, np.flatnonzero(mine[tuple(codes[list(s)])]))
            assert cluster.size == len(rows)
            if not (mine & shadow).any() and not mine.all():
                maximal[s, as_set(cluster.units)] = rows

    found = [(cluster.subspace, as_set(cluster.units)) for cluster in model.clusters_]
    assert len(found) == len(maximal) > 1
    labels = np.full(len(X), -1)
    for label in reversed(range(len(found))):
        labels[maximal[found[label]]] = label
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)
    assert set(labels) - {-1} == set(range(model.n_clusters_))
    ranks = [(len(c.subspace), c.size) for c in model.clusters_[: model.n_clusters_]]
    assert ranks == sorted(ranks, reverse=True)


@pytest.mark.parametrize("shape", [(30,), (12, 12), (6, 6, 6)])
def test_covers_are_exact_maximal_and_not_redundant(shape):
    for seed in range(5):
        image = np.pad(np.random.default_rng(seed).random(shape) < 0.8, 1)
        boxes = [[slice(s.start, s.stop) for s in box] for box in cover(np.argwhere(image))]
        depth = np.zeros(image.shape, int)
        for box in boxes:
            depth[tuple(box)] += 1
        assert_array_equal(depth > 0, image)
        for box in boxes:
            assert depth[tuple(box)].min() == 1
            for axis, span in enumerate(box):
                for beside in span.start - 1, span.stop:
                    assert not image[(*box[:axis], beside, *box[axis + 1 :])].all()


def test_boxes_hold_the_members_and_read_as_conditions():
    X = pd.DataFrame(np.round(100 * planted(3)) + 10**9, columns=list("abcde"))
    X.iloc[:2] = [[10**9 - 12] * 5, [10**9 + 116] * 5]
    model = CLIQUE(8, min_count=50).fit(X)
    assert model.clusters_
    for cluster, rows in zip(model.clusters_, model.members(X), strict=True):
        assert_array_equal(X.query(str(cluster).replace("\n", " "), engine="python").index, rows)


@pytest.mark.parametrize(("spread", "least"), [(0.01, 0.95), (0.06, 0.85)])
def test_defaults_find_planted_subspaces(spread, least):
    rng, subspaces = np.random.default_rng(0), [(0, 3, 4), (1, 3, 7, 9), (2, 4, 5, 8, 11)]
    X, groups = rng.random((3000, 12)), np.arange(3000) % 4
    for group, subspace in enumerate(subspaces):
        for column in subspace:
            X[group::4, column] = rng.normal(rng.uniform(0.2, 0.8), spread, 750)
    model = CLIQUE().fit(X)
    assert sorted(cluster.subspace for cluster in model.clusters_) == subspaces
    assert adjusted_rand_score(groups, model.labels_) > least
    assert_array_equal(model.predict(X), model.labels_)
    for cluster, rows in zip(model.clusters_, model.members(X), strict=True):
        (box,), part = cluster.boxes, X[:, cluster.subspace]
        assert_array_equal(rows, np.flatnonzero(((part >= box.lower) & (part <= box.upper)).all(1)))
        assert cluster.size == len(rows)
    units, counts = model.dense_units([0, 3])
    assert_array_equal(counts, np.histogramdd(X[:, [0, 3]], 20)[0][tuple(units.T)])
    assert max(map(len, CLIQUE(max_dimensions=2).fit(X).subspaces_)) == 2

    moved = np.column_stack([X * 10.0 ** rng.integers(-6, 7, 12) + 5, np.ones(3000)])
    assert_array_equal(CLIQUE().fit_predict(np.vstack([moved, [1e20] * 13]))[:-1], model.labels_)


def test_independent_columns_hold_no_cluster_unless_one_has_groups():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    assert CLIQUE().fit(X).n_clusters_ == CLIQUE().fit(np.exp(X)).n_clusters_ == 0
    X[:1000, 4] += 9
    assert [cluster.subspace for cluster in CLIQUE().fit(X).clusters_] == [(4,), (4,)]


def test_only_a_clusters_own_columns_decide():
    X = np.random.default_rng(0).random((4000, 12))
    X[:600, [2, 7]] = 0.55
    model = CLIQUE().fit(X)
    assert [cluster.subspace for cluster in model.clusters_] == [(2, 7)]
    rows = np.full((3, 12), 1e30)
    rows[:, [2, 7]] = [[0.55, 0.55], [0.55, -5], [0.55, 0.55 + 6553.6]]
    assert model.predict(rows).tolist() == [0, -1, -1]


def test_exploding_subspaces_are_refused(monkeypatch):
    X = np.repeat(np.eye(2), 20, axis=1).repeat(10, axis=0)
    with pytest.raises(ValueError, match=r"780 subspaces of 2 .* max_dimensions=2"):
        CLIQUE(max_subspaces=1000, adaptive=False).fit(X)
    model = CLIQUE(max_subspaces=1000, max_dimensions=2, adaptive=False).fit(X)
    assert len(model.subspaces_) == 820
    assert CLIQUE().fit(X).n_clusters_ == 2
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**24)
    with pytest.raises(MemoryError, match=r"units needs .* MiB.*Lower n_intervals"):
        CLIQUE(2**16, min_count=1).fit(planted(0))
