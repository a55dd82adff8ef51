"""Nothing but the values, the parameters and the seed reaches a result."""

import functools
import hashlib
import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import adversary
import kmcore
from adversary import KINDS, SETTINGS, forced, portable_rows
from kmcore._data import MemoryAssigner, MemoryDataset
from kmcore._input import as_data
from kmcore._native import engine


def bits(X, sample_weight=None, **params):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        model = kmcore.KMeans(**{"random_state": 0, "max_iter": 12, **params})
        model.fit(X, sample_weight=sample_weight)
    parts = model.cluster_centers_, model.labels_, np.array([model.inertia_, model.n_iter_])
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "d", "dtype"), [(2500, 3, np.float32), (900, 45, np.float64), (500, 130, np.float32)]
)
def test_every_strategy_and_instruction_set(kind, n, d, dtype):
    X = adversary.make(kind, 0, n, d, dtype)
    results = {name: bits(X, n_clusters=50, algorithm=name) for name in ("auto", "lloyd", "elkan")}
    for setting in SETTINGS:
        with forced(*setting):
            results[setting] = bits(X, n_clusters=50)
    assert len(set(results.values())) == 1, results


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k", "sparse"),
    [(70_000, 2, 40, False), (4000, 200, 150, False), (5000, 300, 40, True)],
)
def test_any_number_of_threads(n, d, k, sparse, weighted, metric):
    X = adversary.make("blobs", 0, n, d, np.float64)
    X = scipy.sparse.csr_array(X * (X > 5)) if sparse else X
    weights = np.random.default_rng(0).random(n) if weighted else None
    results = set()
    for n_threads in (1, 2, 5):
        engine.peak_threads()
        results.add(bits(X, weights, n_clusters=k, metric=metric, n_threads=n_threads))
        assert engine.peak_threads() == n_threads
    assert len(results) == 1


def test_rows_at_one_distance_fill_empty_clusters_together():
    X = np.concatenate([np.zeros((50, 30)), np.eye(30), np.eye(30)])
    assigner = MemoryAssigner(MemoryDataset(as_data(X, 1), None, "euclidean", 1), "auto", 1)
    assigner.step(np.zeros((1, 30)))
    assert_array_equal(assigner.farthest(40).points, np.eye(30))


def test_a_repeated_step_changes_nothing():
    X = adversary.make("blobs", 0, 2000, 9, np.float64)
    assigner = MemoryAssigner(MemoryDataset(as_data(X, 1), None, "euclidean", 1), "elkan", 30)
    first = assigner.step(X[:40].copy()).records.copy()
    assigner.step(X[40:80].copy())
    assigner.step(X[:7].copy())
    for _ in range(2):
        assert_array_equal(assigner.step(X[:40].copy()).records, first)


plain = functools.partial(bits, n_clusters=20, init="k-means++")

STORED = {
    "float64": ("1177436206f36f9e", plain),
    "float32": ("5f9ebb1d92033396", lambda X: plain(X.astype(np.float32))),
    "two columns": ("6bd2499a92fadeba", lambda X: plain(X[:, :2])),
    "weights": ("e70543e7a2d28978", lambda X: plain(X, abs(X[:, 1]))),
    "sparse": (
        "26a347679723ea48",
        lambda X: plain(scipy.sparse.csr_array(X * (X > 9))),
    ),
    "cosine": ("db3490fbf7ea1177", lambda X: plain(X, metric="cosine")),
    "sample": ("35de1cba6b380cce", lambda X: plain(X, max_samples=500)),
    "plain k-means++": ("144d0fd3d048a5a3", lambda X: plain(X, n_local_trials=1)),
    "random": (
        "462af2b08267f66f",
        lambda X: bits(X, abs(X[:, 1]), n_clusters=20, init="random", n_init=3),
    ),
    "segment-mean": ("31124090d8118611", lambda X: bits(X, n_clusters=20, init="segment-mean")),
    "segment-middle": ("cedffd826e4973ff", lambda X: bits(X, n_clusters=20, init="segment-middle")),
}


@pytest.mark.parametrize("case", STORED)
def test_stored_hashes(case):
    """A change here changes what users' seeds give, and belongs in the changelog."""
    expected, fit = STORED[case]
    for isa in engine.instruction_sets():
        with forced(isa):
            assert fit(portable_rows(5000, 27)) == expected
