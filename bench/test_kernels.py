"""The kernels, timed through the public API: ``python -m pytest bench/test_kernels.py``.

The rows are generated, so nothing is downloaded. Compare two commits with pytest-benchmark's
``--benchmark-autosave`` and ``--benchmark-compare``.
"""

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from scipy import sparse

import kmcore
from bench import machine
from bench.workloads import Workload, distinct_rows, generate
from kmcore.seeding import kmeans_plusplus

pytestmark = pytest.mark.benchmark(max_time=0.2, min_rounds=3)

# Instruction set -> the processor flag it needs.
FLAGS = {"baseline": None, "avx2": "avx2", "avx512": "avx512f"}
# Rows, columns and clusters.
SHAPES = {"narrow": (100_000, 3, 64), "medium": (20_000, 32, 256), "wide": (4000, 512, 128)}


@pytest.fixture(params=FLAGS, autouse=True)
def instruction_set(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, benchmark: BenchmarkFixture
) -> None:
    """Run a case once per instruction set, and show those runs in one table."""
    flag = FLAGS[request.param]
    if flag and not machine.has(flag):
        pytest.skip(f"This processor has no {request.param}.")
    monkeypatch.setenv("KMCORE_ISA", request.param)
    monkeypatch.delenv("KMCORE_ENGINE", raising=False)
    benchmark.group = request.node.name.replace(f"{request.param}-", "")


@pytest.fixture(params=["float32", "float64"])
def dtype(request: pytest.FixtureRequest) -> str:
    """Both float types."""
    return str(request.param)


@pytest.fixture(params=SHAPES)
def workload(request: pytest.FixtureRequest, dtype: str) -> Workload:
    """Clustered rows in each regime."""
    return generate(*SHAPES[request.param], dtype, clustered=True)


@pytest.mark.parametrize("strategy", ["plain", "codes"])
def test_assignment(
    benchmark: BenchmarkFixture, monkeypatch: pytest.MonkeyPatch, workload: Workload, strategy: str
) -> None:
    """The float32 tile and the integer tiles."""
    monkeypatch.setenv("KMCORE_ENGINE", strategy)
    labels = benchmark(kmcore.KMeans.from_centers(workload.centers).predict, workload.X)
    assert labels.shape == (len(workload.X),)


def test_update(benchmark: BenchmarkFixture, dtype: str) -> None:
    """With two centers and one iteration, summing the rows is a large share of a fit."""
    workload = generate(50_000, 128, 2, dtype, clustered=False)
    model = kmcore.KMeans(2, init=workload.centers, n_init=1, max_iter=1, algorithm="lloyd")
    assert benchmark(model.fit, workload.X).n_iter_ == 1


def test_seeding(benchmark: BenchmarkFixture, workload: Workload) -> None:
    """Greedy k-means++."""
    centers, _ = benchmark(kmeans_plusplus, workload.X, workload.k, random_state=0)
    assert centers.shape == workload.centers.shape


def test_transform(benchmark: BenchmarkFixture, workload: Workload) -> None:
    """All n x k distances."""
    distances = benchmark(kmcore.KMeans.from_centers(workload.centers).transform, workload.X)
    assert distances.shape == (len(workload.X), workload.k)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_assignment(benchmark: BenchmarkFixture, dtype: str, metric: str) -> None:
    """Rows of about 50 non-zeros against dense centers."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 10_000), density=0.005, format="csr", dtype=dtype, rng=rng)
    labels, _ = benchmark(kmcore.assign, X, distinct_rows(X, 64), metric=metric)
    assert labels.shape == (X.shape[0],)
