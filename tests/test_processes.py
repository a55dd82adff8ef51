"""Forks, other users of OpenMP, and limits on threads. Each test runs in a new interpreter."""

import os
import sys
import textwrap

import pytest

from kmcore._native import engine
from kmcore._threads import thread_limit

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or engine.openmp_runtime() == "libomp",
    reason="needs Linux, with libgomp or the engine's own pool",
)
libgomp = pytest.mark.skipif(engine.openmp_runtime() != "libgomp", reason="needs libgomp")
two_cpus = pytest.mark.skipif(thread_limit(None) < 2, reason="needs two CPUs")

PRELUDE = """
import ctypes, os, resource, signal, sys
signal.alarm(60)

def fit(n_threads=None):
    '''Return the inertia of a fit, and the most threads that it used.'''
    import numpy as np, kmcore
    from kmcore._native import engine
    X = np.random.default_rng(0).random((30_000, 32), dtype=np.float32)
    engine.peak_threads()
    model = kmcore.KMeans(200, init=X[:200], max_iter=2, n_threads=n_threads).fit(X)
    return model.inertia_, engine.peak_threads()

def other_library(threads=3):
    '''Run a parallel region on the shared libgomp, as PyTorch does.'''
    # A wheel has its own copy.
    loaded = [line.split()[-1] for line in open("/proc/self/maps") if "/libgomp" in line]
    runtime = ctypes.CDLL([*loaded, "libgomp.so.1"][0], os.RTLD_GLOBAL)
    runtime.GOMP_parallel(ctypes.CDLL(None).getpid, None, threads, 0)

def in_child(function):
    if os.fork() == 0:
        signal.alarm(30)
        function()
        sys.stdout.flush()
        os._exit(0)
    assert os.wait()[1] == 0

def leave_room(n_bytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + n_bytes, resource.RLIM_INFINITY))
"""


@pytest.fixture
def run(run_python):
    return lambda code, **variables: run_python(PRELUDE + textwrap.dedent(code), **variables)


def test_importing_kmcore_does_not_import_numpy(run_python):
    assert run_python("import sys, kmcore; print('numpy' in sys.modules)") == "False"


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize(
    "parent",
    ["import kmcore; other_library()", "other_library(); import kmcore", "other_library()"],
)
def test_a_fit_in_a_child_and_a_grandchild_after_another_library_used_threads(run, parent):
    lines = run(f"""
        {parent}
        def child():
            print(*fit(2), flush=True)
            in_child(lambda: print(*fit(2)))
        in_child(child)
        print(*fit(2))
    """).splitlines()
    assert lines == [lines[-1]] * 3
    assert lines[0].endswith(" 2")


def test_forks_while_other_threads_fit(run):
    output = run("""
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected, is_over = fit(1)[0], threading.Event()
        def keep_fitting():
            while not is_over.is_set():
                assert fit(3)[0] == expected
        others = [threading.Thread(target=keep_fitting) for _ in range(2)]
        for other in others:
            other.start()
        for _ in range(4):
            in_child(lambda: print(fit(2) == (expected, 2)))
        print(all(other.is_alive() for other in others))
        is_over.set()
    """)
    assert output.split() == ["True"] * 5


@two_cpus
def test_the_first_fit_follows_threadpoolctl(run):
    pytest.importorskip("threadpoolctl")
    output = run("""
        import kmcore, threadpoolctl
        with threadpoolctl.threadpool_limits(1):
            print(fit()[1])
        print(fit()[1] > 1)
    """)
    assert output.split() == ["1", "True"]


@libgomp
@two_cpus
@pytest.mark.parametrize(
    ("variable", "value", "first"),
    [
        ("OMP_PROC_BIND", "true", "pass"),
        ("OMP_PLACES", "threads", "other_library()"),
        ("OMP_PROC_BIND", "spread", "import sklearn"),  # Its wheel has a libgomp of its own.
    ],
)
def test_bound_threads_are_all_used(run, variable, value, first):
    if "sklearn" in first:
        pytest.importorskip("sklearn")
    output = run(
        f"""
        {first}
        before = os.sched_getaffinity(0)
        import kmcore
        print(os.sched_getaffinity(0) == before, fit()[1])
        """,
        **{variable: value},
    )
    assert output == f"True {thread_limit(None)}"


@libgomp
def test_threads_that_are_bound_to_one_cpu_are_not_used(run):
    assert run("print(fit()[1])", OMP_PLACES=f"{{{min(os.sched_getaffinity(0))}}}") == "1"


@pytest.mark.parametrize(
    ("threads", "stack", "before"),
    [
        (200, "", "fit(1)"),
        pytest.param(2, " 1 g", "fit(1)", marks=libgomp),
        # The pool shrinks.
        pytest.param(
            4, "500M", "fit(4); other_library(2); import time; time.sleep(0.1)", marks=libgomp
        ),
    ],
)
def test_no_room_for_the_stacks_leaves_one_thread(run, threads, stack, before):
    output = run(
        f"""
        {before}
        leave_room(200 * 2**20)
        print(fit({threads}) == fit(1))
        """,
        **({"OMP_STACKSIZE": stack} if stack else {}),
    )
    assert output == "True"


def test_a_limit_on_processes_leaves_one_thread(run):
    output = run("""
        expected = fit(1)
        if os.getuid() == 0:
            os.setuid(54321)  # The limit does not bind root.
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        print(fit(2) == expected)
    """)
    assert output == "True"
