"""Fits and queries that run side by side in Python threads give what they give alone.

tools/check_python.sh also runs these tests on a Python without the GIL.
"""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kmcore
from conformance.estimators import every_estimator
from conformance.states import answers, assert_same

N_THREADS = 3


def side_by_side(job):
    """Return the results of a job that several threads start at the same moment."""
    start = threading.Barrier(N_THREADS)

    def run(_):
        start.wait()
        return job()

    with ThreadPoolExecutor(N_THREADS) as pool:
        return list(pool.map(run, range(N_THREADS)))


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@pytest.mark.sampled(every=4)
@every_estimator
def test_fits_on_shared_rows_and_queries_of_a_shared_model(entry):
    job = entry.threaded_fits[0]
    X = job.rows()[:1500]
    filters = list(warnings.filters)

    def fit():
        return entry.make(**job.params, n_threads=2).fit(X, entry.labels(X.shape[0]))

    models, alone = side_by_side(fit), fit()
    for model in models:
        assert_same(model, alone)
    # The shared model has answered nothing yet, so the threads also race to fill its caches.
    expected = answers(alone, X)
    for found in side_by_side(lambda: answers(models[0], X)):
        assert_same(found, expected)
    assert warnings.filters == filters


def test_queries_on_shared_and_separate_mapped_files(tmp_path):
    X = np.random.default_rng(0).normal(size=(64, 2))
    np.save(path := tmp_path / "rows.npy", X)
    shared = np.load(path, mmap_mode="r")
    model = kmcore.KMeans.from_centers(X[:3])

    def scores():
        return {model.score(rows) for rows in [shared, np.load(path, mmap_mode="r")] * 200}

    assert side_by_side(scores) == [{model.score(X)}] * N_THREADS
