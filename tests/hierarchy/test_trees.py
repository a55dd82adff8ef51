"""What holds for every tree: its format, its cuts, its limits and the promises."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy

from kmcore import AgglomerativeClustering, DivisiveClustering, NotFittedError

METHODS = ["ward", "complete", "average", "single", "divisive"]
every_method = pytest.mark.parametrize("method", METHODS)


def make(method, n_clusters=2, **params):
    if method == "divisive":
        return DivisiveClustering(n_clusters, **params)
    return AgglomerativeClustering(n_clusters, linkage=method, **params)


@every_method
def test_cuts_are_fclusters_and_refits(method, blobs):
    model = make(method, 4).fit(blobs[0])
    tree, before = model.linkage_matrix_, model.labels_.copy()
    assert hierarchy.is_valid_linkage(tree)
    assert hierarchy.is_monotonic(tree)
    for count in (1, 4, 17, 199):
        labels = model.cut(count)
        theirs = hierarchy.fcluster(tree, count, "maxclust")
        assert len(set(zip(labels, theirs, strict=True))) == count
        assert list(dict.fromkeys(labels)) == list(range(count))
        threshold = np.append(tree[:, 2], 1e9)[200 - count]
        assert_array_equal(model.cut(distance_threshold=threshold), labels)
        refit = make(method, None, distance_threshold=threshold).fit(blobs[0])
        assert_array_equal(refit.labels_, labels)
        assert refit.n_clusters_ == count
    assert_array_equal(model.cut(200), np.arange(200))
    assert_array_equal(model.labels_, before)


@every_method
def test_one_row(method):
    model = make(method, 1).fit([[1.0, 2.0]])
    assert (model.labels_.tolist(), model.linkage_matrix_.shape) == ([0], (0, 4))


def test_bad_cuts():
    with pytest.raises(NotFittedError):
        make("ward").cut(2)
    model = make("ward").fit(np.eye(3))
    for count, threshold, message in [
        (None, None, "Exactly one"),
        (2, 1.0, "Exactly one"),
        (4, None, "n_samples=3"),
        (None, np.nan, "distance_threshold must"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.cut(count, distance_threshold=threshold)
        with pytest.raises(ValueError, match=message):
            make("divisive", count, distance_threshold=threshold).fit(np.eye(3))


def branches(node, size_max):
    """The largest subtrees of at most so many rows."""
    if node.count <= size_max:
        return [node]
    return branches(node.left, size_max) + branches(node.right, size_max)


def clusters_of(labels):
    return {frozenset(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)}


@pytest.mark.parametrize("method", ["ward", "single", "divisive"])
@pytest.mark.parametrize(("least", "most"), [(1, 30), (4, 200), (5, 40), (9, 9)])
def test_cuts_by_size_equal_splitting_one_at_a_time(method, least, most, blobs):
    model = make(method).fit(blobs[0])
    nodes = branches(hierarchy.to_tree(model.linkage_matrix_), most)
    nodes, seen = [node for node in nodes if node.count >= least], set()
    sizes = {"size_min": least, "size_max": most}
    assert clusters_of(model.cut(**sizes)) == {frozenset(node.pre_order()) for node in nodes}
    while nodes and len(seen) < 12:
        if len(nodes) not in seen:
            expected = {frozenset(node.pre_order()) for node in nodes}
            assert clusters_of(model.cut(len(nodes), **sizes)) == expected
            seen.add(len(nodes))
        parents = [n for n in nodes if n.count > 1 and max(n.left.count, n.right.count) >= least]
        if not parents:
            with pytest.raises(ValueError, match=f"from {min(seen)} to {len(nodes)}"):
                model.cut(len(nodes) + 1, **sizes)
            break
        top = max(parents, key=lambda node: node.id)
        nodes = [n for n in [*nodes, top.left, top.right] if n is not top and n.count >= least]


def test_sizes_with_a_threshold_and_bad_sizes():
    model = make("single").fit([[90], [0], [1], [3], [4], [20], [21]])
    assert model.cut(distance_threshold=9, size_min=2).tolist() == [-1, 0, 0, 0, 0, 1, 1]
    assert model.cut(distance_threshold=9, size_max=3).tolist() == [0, 1, 1, 2, 2, 3, 3]
    assert model.cut(distance_threshold=9, size_min=8).tolist() == [-1] * 7
    for params, message in [
        ({"size_min": 2}, "Exactly one"),
        ({"size_min": 3, "size_max": 2}, "size_max must"),
        ({"n_clusters": 2, "size_min": 0}, "size_min must"),
        ({"n_clusters": 2, "size_max": 2}, "from 4 to 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.cut(**params)


def test_asymmetric_distances_are_refused():
    matrix = 1 - np.eye(300)
    matrix[290, 3] = 2
    with pytest.raises(ValueError, match=r"X\[3, 290\] is 1, but X\[290, 3\] is 2"):
        make("single", metric="precomputed").fit(matrix)


@pytest.mark.parametrize(("method", "need"), [("average", "37.3"), ("divisive", "74.5")])
def test_a_matrix_that_would_not_fit_is_refused(method, need, monkeypatch):
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**30)
    with pytest.raises(MemoryError, match=f"(?i)ward.* keep none.* needs {need} GiB"):
        make(method).fit(np.zeros((100_000, 1)))
