"""Fixtures for the whole suite."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import kmcore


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
