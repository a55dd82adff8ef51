"""What holds for every tree: its format, its cuts, its limits and the promises."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy

from kmcore import AgglomerativeClustering, DivisiveClustering, NotFittedError
from kmcore._native import engine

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


@every_method
def test_same_bits_for_threads_and_instruction_sets(method, monkeypatch):
    X = np.random.default_rng(0).integers(4, size=(600, 9)) / 3
    expected = make(method, n_threads=1).fit(X).linkage_matrix_
    engine.peak_threads()
    for threads in (2, 3):
        assert_array_equal(make(method, n_threads=threads).fit(X).linkage_matrix_, expected)
    assert engine.peak_threads() > 1 or not engine.openmp_version()
    for name in engine.instruction_sets():
        monkeypatch.setenv("KMCORE_ISA", name)
        assert_array_equal(make(method, n_threads=1).fit(X).linkage_matrix_, expected)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_ends_long_fits(run_python):
    output = run_python("""
        import signal, numpy as np
        from kmcore import AgglomerativeClustering, DivisiveClustering
        rng = np.random.default_rng(0)
        tall, wide = rng.random((1_000_000, 2)), rng.random((10_000, 1000))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for model, X in [
            (AgglomerativeClustering(), tall),
            (AgglomerativeClustering(linkage="single"), tall),
            (AgglomerativeClustering(linkage="average", n_threads=1), wide),
            (DivisiveClustering(n_threads=1), wide),
        ]:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                model.fit(X)
            except KeyboardInterrupt:
                print(hasattr(model, "labels_"))
    """)
    assert output.split() == ["False"] * 4


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize(
    "model", [make("ward"), make("average", metric="precomputed"), make("divisive")], ids=repr
)
def test_check_estimator(model):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    results = checks.check_estimator(model, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    if model.metric != "precomputed":
        checks.check_clustering(type(model).__name__, model)
