"""Filters, margins and threads have no part in a fit with sizes, even among ties."""

import hashlib

import numpy as np
import pytest

import adversary
from kmcore import ConstrainedKMeans
from kmcore._native import engine
from kmcore.constraints import pairs_from_labels
from kmcore.kmeans._constrained import _min_cost_flow

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")


def bits(X, mode, k=20, **settings):
    rows = np.arange(len(X))
    known = {
        "counts": {},
        "weights": {"sample_weight": rows % 3},
        "demands": {"sample_weight": 1, "size_weight": 1 + rows % 7 / 4},
        "pairs": {"cannot_link": pairs_from_labels(rows % k, len(X) // 2, random_state=0)[1]},
    }[mode]
    model = ConstrainedKMeans(
        k, balanced=True, balance_tolerance=0.02, max_iter=4, random_state=0, **settings
    ).fit(X, **known)
    return hashlib.sha256(model.labels_.tobytes() + model.cluster_centers_.tobytes()).hexdigest()


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize("mode", ["counts", "weights", "demands"])
def test_every_filter_and_margin(kind, mode, monkeypatch):
    X = adversary.make(kind, 0, 1400, 6, np.float32)
    results = set()
    for isa in engine.instruction_sets():
        with adversary.forced(isa, "plain"):
            results.add(bits(X, mode))
    with adversary.forced("", "reference"):
        results.add(bits(X, mode))
    monkeypatch.setattr(_min_cost_flow, "_FIRST_MARGIN", 0)
    assert results == {bits(X, mode)}


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("mode", ["counts", "demands", "pairs"])
@pytest.mark.parametrize("kind", ["blobs", "ties"])
def test_threads_and_a_narrow_cost_table(kind, mode):
    X = adversary.make(kind, 0, 8000, 4, np.float64)
    results = {bits(X, mode, n_threads=count) for count in (1, 2, 5)}
    for setting in ("baseline", "plain"), ("", "codes"), ("", "reference"):
        with adversary.forced(*setting):
            results.add(bits(X, mode))
    assert len(results) == 1


def test_stored_hashes():
    X = (engine.integers(1, 6000) % np.uint64(50)).reshape(-1, 3)
    modes = "counts", "weights", "demands", "pairs"
    found = [bits(X, mode, k=9, init="k-means++")[:12] for mode in modes]
    assert found == ["a2ed04ae79cc", "56c5de9a2259", "b61a0582a57c", "73d022bb77d3"]
