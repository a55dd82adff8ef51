"""Nothing but the values, the constraints, the parameters and the seed reaches a result."""

import hashlib

import numpy as np
import pytest
import scipy.sparse

import adversary
import puzzles
from adversary import KINDS, SETTINGS, forced, portable_rows
from kmcore import ConstrainedKMeans, SeededKMeans
from kmcore._native import engine


def digest(model):
    numbers = np.array([getattr(model, "objective_", model.inertia_), model.n_iter_])
    parts = model.cluster_centers_, model.labels_, numbers
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]


def bits(X, k, knowledge, **params):
    model = ConstrainedKMeans(k, **{"random_state": 0, "n_threads": 1, "max_iter": 24, **params})
    return digest(model.fit(X, **knowledge))


def in_every_setting(*job, **params):
    results = {}
    for setting in SETTINGS:
        with forced(*setting):
            results[setting] = bits(*job, **params)
    return results


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "d", "dtype", "weight"), [(400, 5, np.float32, np.inf), (150, 515, np.float64, "auto")]
)
def test_every_strategy_and_instruction_set(kind, n, d, dtype, weight):
    rng = np.random.default_rng(0)
    knowledge = puzzles.knowledge_within(rng, rng.integers(7, size=n), n // 10, 2 * n)
    X = adversary.make(kind, 0, n, d, dtype)
    results = in_every_setting(X, 7, knowledge, must_link_weight=weight)
    assert len(set(results.values())) == 1, results


@pytest.mark.parametrize("sparse", [False, True])
def test_a_long_run_in_which_the_centers_creep(sparse):
    """Late iterations carry their intervals over."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 24))
    X = scipy.sparse.csr_array(X * (X > 0.5)) if sparse else X
    knowledge = puzzles.knowledge_within(rng, rng.integers(5, size=3000), 100, 2000)
    results = in_every_setting(X, 5, knowledge, tol=0, max_iter=45)
    assert len(set(results.values())) == 1, results


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("weight", [np.inf, 3.0])
def test_a_job_with_more_nodes_than_a_reader_can_cache(weight):
    n, k, rng = 4200, 300, np.random.default_rng(0)
    X = adversary.make("blobs", 0, n, 4, np.float32)
    order = np.argsort(X[:, 0])
    near = [np.column_stack((order[:-gap], order[gap:])) for gap in range(1, 13)]
    knowledge = {"cannot_link": np.concatenate(near), "cannot_link_weight": weight}
    knowledge |= {"must_link": rng.integers(n, size=(300, 2)), "must_link_weight": 50}
    results = {}
    for setting in [(isa, "") for isa in engine.instruction_sets()] + [("", "codes")]:
        with forced(*setting):
            results[setting] = bits(X, k, knowledge, max_iter=4)
    results["threads"] = bits(X, k, knowledge, max_iter=4, n_threads=3)
    assert len(set(results.values())) == 1, results


@pytest.mark.parametrize(("sparse", "metric"), [(False, "euclidean"), (True, "cosine")])
def test_any_number_of_threads(sparse, metric):
    rng, X = np.random.default_rng(0), adversary.make("blobs", 0, 5000, 200, np.float64)
    X = scipy.sparse.csr_array(X * (X > 3)) if sparse else X
    knowledge = puzzles.knowledge_within(rng, rng.integers(40, size=5000), 500, 4000)
    knowledge["sample_weight"], results = rng.random(5000), set()
    for n_threads in (1, 2, 5):
        engine.peak_threads()
        results.add(bits(X, 40, knowledge, metric=metric, n_threads=n_threads, max_iter=6))
        assert engine.peak_threads() == n_threads
    assert len(results) == 1


def portable_knowledge(n):
    """Return constraints that rows of the same number modulo 6 would meet in one cluster."""
    rows = np.arange(n)
    pairs = np.column_stack((rows, rows**2 * 7919 % 10007 % n))[: n // 2]
    same = pairs[:, 0] % 6 == pairs[:, 1] % 6
    known = np.where(rows % 50 == 0, rows % 6, -1)
    return {"must_link": pairs[same], "cannot_link": pairs[~same], "known_labels": known}


def seeded(X, known, init):
    return digest(SeededKMeans(6, init=init, random_state=0).fit(X, known["known_labels"]))


STORED = {
    "hard": ("2d9c2e0d22465a8a", lambda X, known: bits(X, 6, known)),
    "float32": ("3664fa0ab9fc4c25", lambda X, known: bits(X.astype(np.float32), 6, known)),
    "soft": (
        "49e06227ba51ed70",
        lambda X, known: bits(X, 6, known, must_link_weight=9, cannot_link_weight="auto"),
    ),
    "sparse": (
        "382956c1eea10c7a",
        lambda X, known: bits(scipy.sparse.csr_array(X * (X > 9)), 6, known),
    ),
    "cosine": ("0059137ae4ce5959", lambda X, known: bits(X, 6, known, metric="cosine")),
    "sample": ("cfa360cb1beea09f", lambda X, known: bits(X, 6, known, max_samples=100)),
    "refine": (
        "a9beadcc8b3c33f3",
        lambda X, _: bits(
            X[:40],
            3,
            {"cannot_link": portable_knowledge(40)["cannot_link"]},
            init="k-means++",
            refine=True,
        ),
    ),
    "seeded": ("31be4a8ff73af1ca", lambda X, known: seeded(X, known, "k-means++")),
    "segment-mean": ("cac80d0c68b2a281", lambda X, known: seeded(X, known, "segment-mean")),
}


@pytest.mark.parametrize("case", STORED)
def test_stored_hashes(case):
    """A change here changes what users' seeds give, and belongs in the changelog."""
    expected, fit = STORED[case]
    for isa in engine.instruction_sets():
        with forced(isa):
            assert fit(portable_rows(1000, 27), portable_knowledge(1000)) == expected
