"""The limit on threads."""

import os

import numpy as np
import pytest

from kmcore import _cgroups, _threads
from kmcore._native import _pool_limit
from kmcore._threads import thread_limit


@pytest.fixture
def host(monkeypatch):
    def imitate(cpus, quota, openmp):
        monkeypatch.setattr(_threads, "_usable_cpus", lambda: cpus)
        monkeypatch.setattr(_cgroups, "cpu_quota", lambda: quota)
        monkeypatch.setattr(_threads, "_runtime_threads", lambda: openmp)
        _threads._quota_threads.cache_clear()

    yield imitate
    _threads._quota_threads.cache_clear()


@pytest.mark.parametrize(
    ("cpus", "quota", "openmp", "expected"),
    [(64, np.inf, 64, 64), (3, 8, 64, 3), (64, 2, 64, 2), (64, 8, 5, 5), (64, 0.1, 64, 1)],
)
def test_the_tightest_limit_wins_unless_a_count_is_given(host, cpus, quota, openmp, expected):
    host(cpus, quota, openmp)
    assert thread_limit(None) == thread_limit(-1) == expected
    assert thread_limit(np.int64(100)) == 100


@pytest.mark.parametrize("n_threads", [0, -2, 1.0, -1.0, True, "2", 10**6, np.array([1, 2])])
def test_wrong_counts(n_threads):
    with pytest.raises(ValueError, match="n_threads must be an integer from 1"):
        thread_limit(n_threads)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_change_of_affinity_is_followed():
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        assert thread_limit(None) == 1
    finally:
        os.sched_setaffinity(0, cpus)


@pytest.mark.parametrize(
    ("text", "expected"), [("3", 3), (" 5,2", 5), ("0", 7), ("-2", 7), ("many", 7), ("", 7)]
)
def test_the_own_pool_reads_omp_num_threads_as_openmp_does(monkeypatch, text, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    assert _pool_limit._initial_threads() == expected


def test_omp_num_threads_is_followed(run_python):
    code = "from kmcore._threads import thread_limit; print(thread_limit(None), thread_limit(3))"
    assert run_python(code, OMP_NUM_THREADS="1") == "1 3"
