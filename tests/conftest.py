"""Settings and fixtures for the whole suite: its worker processes, and its sample of slow tests."""

import collections
import os
import subprocess
import sys
import textwrap
from pathlib import Path

# The libraries read these as they load. Idle threads that spin would starve the other workers.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest

import kmcore
from kmcore._threads import thread_limit

# Each worker takes seconds to collect the tests, and half a gigabyte to run them.
MOST_WORKERS = 4


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Unless `-n` is given, run the whole suite in worker processes and named tests in this one."""
    is_whole_suite = config.args_source is pytest.Config.ArgsSource.TESTPATHS
    is_worker = hasattr(config, "workerinput")
    if is_whole_suite and not is_worker and config.option.numprocesses is None:
        config.option.numprocesses, config.option.dist = "auto", "worksteal"
    return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Follow the CPU quota of a container, which pytest-xdist does not read."""
    return min(thread_limit(None), MOST_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `exhaustive` all but the first of every n cases of a `sampled(every=n)` test.

    Choose an n that shares no factor with the number of values of any parameter. Otherwise the
    sample may hold only one value of that parameter.
    """
    n_seen = collections.Counter()
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            test = item.nodeid.partition("[")[0]
            if n_seen[test] % sampled.kwargs["every"]:
                item.add_marker("exhaustive")
            n_seen[test] += 1


@pytest.fixture(scope="session")
def python_environment():
    """Variables under which a new interpreter imports the kmcore that is under test."""
    paths = [str(Path(kmcore.__file__).parent.parent), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}


@pytest.fixture
def run_python(python_environment, tmp_path):
    """A function that runs code in a new interpreter and returns what it printed."""

    def run(code, **variables):
        result = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env={**python_environment, **variables},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run


@pytest.fixture(params=["dense", "sparse"])
def form(request):
    """A function that turns rows into an array, and in a second run into a CSR array."""
    if request.param == "dense":
        return np.asarray
    sparse = pytest.importorskip("scipy.sparse")
    return lambda rows: sparse.csr_array(np.asarray(rows))


@pytest.fixture
def blobs():
    """Four well-separated groups of 50 rows in three columns, shuffled, and each row's group."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(4), 50))
    corners = np.array([[0, 0, 0], [20, 0, 0], [0, 20, 0], [0, 0, 20]])
    return corners[groups] + rng.normal(scale=0.5, size=(200, 3)), groups
