"""KMeans shares a process politely: threads, signals, forks and global state."""

import os
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import kmcore
from kmcore import KMeans, _cgroups, _threads
from kmcore._native import engine

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")


@pytest.fixture(scope="module")
def rows():
    """Enough work that the engine uses several threads if it may."""
    return np.random.default_rng(0).random((60_000, 32), dtype=np.float32)


def threads_used(X, n_clusters=64, **params):
    engine.peak_threads()
    KMeans(n_clusters, max_iter=2, random_state=0, **params).fit(X)
    return engine.peak_threads()


@pytest.fixture
def large_host(monkeypatch):
    """Imitate 8 CPUs with no quota."""
    monkeypatch.setattr(_threads, "_usable_cpus", lambda: 8)
    monkeypatch.setattr(_cgroups, "cpu_quota", lambda: np.inf)
    _threads._quota_threads.cache_clear()
    with threadpool_limits(8, user_api="openmp"):
        yield
    _threads._quota_threads.cache_clear()


@pytest.mark.usefixtures("large_host")
class TestThreadCount:
    def test_a_large_fit_uses_many_and_a_small_fit_one(self, form, rows):
        assert threads_used(form(rows)) > 3
        assert threads_used(form(rows[:150, :4]), n_clusters=3) == 1

    def test_cpu_quota(self, rows, monkeypatch):
        monkeypatch.setattr(_cgroups, "cpu_quota", lambda: 2.0)
        assert threads_used(rows) == 2
        assert threads_used(rows, n_threads=3) == 3

    def test_threadpoolctl(self, rows):
        with threadpool_limits(1):
            assert threads_used(rows) == 1
            assert threads_used(rows, n_threads=2) == 2

    def test_n_threads_binds_every_method(self, form, rows):
        X = form(rows)
        engine.peak_threads()
        model = KMeans(64, max_iter=2, n_threads=1).fit(X)
        model.predict(X), model.transform(X), model.score(X)
        kmcore.assign(X, model.cluster_centers_, n_threads=1)
        assert engine.peak_threads() == 1

    def test_n_threads_leaves_the_openmp_setting(self, rows):
        assert threads_used(rows, n_threads=2) == 2
        assert _threads.thread_limit(None) == 8


def test_fits_in_several_python_threads(form, rows):
    X = form(rows[:20_000])

    def centers(seed):
        return KMeans(32, max_iter=5, random_state=seed, n_threads=2).fit(X).cluster_centers_

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(centers, range(4))), [centers(seed) for seed in range(4)])


def test_one_model_predicts_in_several_python_threads(rows):
    model = KMeans(32, max_iter=2, random_state=0).fit(rows)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict, np.array_split(rows, 16)))
    assert_array_equal(np.concatenate(parts), model.labels_)


def most_sightings(work):
    """Return how often a watching thread finds the worker at one and the same instruction."""
    worker = threading.Thread(target=work)
    tick, sightings = threading.Event(), Counter()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            sightings[frame.f_code, frame.f_lasti] += 1
            tick.wait(0.002)
    finally:
        sys.setswitchinterval(interval)
        worker.join()
    return max(sightings.values(), default=0)


def test_the_gil_is_released(rows):
    # With switching all but off, the watcher runs only when the worker lets go of the GIL. To
    # find the worker at one instruction again and again, it must run during a long native call.
    # A busy machine may not run it then, so it gets several chances.
    model = KMeans.from_centers(rows[:8000], n_threads=1)
    assert any(most_sightings(lambda: model.predict(rows)) > 3 for _ in range(5))


@posix
def test_fit_after_fork(run_python):
    output = run_python("""
        import os, signal, numpy as np, kmcore
        X = np.random.default_rng(0).random((60_000, 32), dtype=np.float32)

        def fit():
            model = kmcore.KMeans(64, max_iter=3, random_state=0, n_threads=2).fit(X)
            return model.cluster_centers_.tobytes()

        expected = fit()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if fit() == expected else 1)
        print(os.wait()[1], fit() == expected)
    """)
    assert output == "0 True"


def test_no_global_state_changes(run_python):
    output = run_python("""
        import multiprocessing, os, pickle, random, signal, threading, warnings
        import numpy as np, tqdm

        def state():
            return [
                pickle.dumps(np.random.get_state()), random.getstate(), np.geterr(),
                np.get_printoptions(), list(warnings.filters), dict(os.environ),
                signal.getsignal(signal.SIGINT), threading.enumerate(), dict(vars(tqdm.tqdm)),
                multiprocessing.get_start_method(allow_none=True),
                float(np.float32(1e-38) / np.float32(16)),  # Zero if subnormals are flushed.
            ]

        X = np.random.default_rng(0).random((20_000, 16), dtype=np.float32)
        before = state()
        import kmcore
        repr(kmcore.KMeans(16, max_iter=3, random_state=0, verbose=1, n_threads=2).fit(X))
        print([(old, new) for old, new in zip(before, state()) if old != new])
    """)
    assert output == "[]"


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("copy_x", [True, False])
def test_inputs_are_not_modified(form, blobs, metric, copy_x):
    X, initial, weights = form(blobs[0].copy()), blobs[0][:4].copy(), np.arange(200.0)
    model = KMeans(4, init=initial, metric=metric, copy_x=copy_x).fit(X, sample_weight=weights)
    model.predict(X), model.transform(X), model.score(X, sample_weight=weights)
    assert (form(blobs[0]) != X).sum() == 0
    assert_array_equal(initial, blobs[0][:4])
    assert_array_equal(weights, np.arange(200.0))


def test_show_config(capsys):
    kmcore.show_config()
    printed = capsys.readouterr().out.lower()
    for expected in kmcore.__version__, "instruction set", "threads", "openmp":
        assert expected in printed
