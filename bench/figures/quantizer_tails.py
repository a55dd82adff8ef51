"""The SSE that CoarseQuantizer gives up for even lists, on rows with far groups or long tails."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench.records import Job, Results
from bench.report import get, number, table
from bench.runner import Runner
from bench.workloads import Workload, generate

N_ROWS, N_COLUMNS, K = 100_000, 64, 1024
FAR_GROUPS, LONG_TAILS, OUTLIERS = "20 far groups of 20 rows", "log-normal lengths", "20 outliers"
# Contender -> its library and settings.
CONTENDERS = {
    "CoarseQuantizer": ("kmcore", {"kind": "CoarseQuantizer"}),
    "KMeans": ("kmcore", {}),
    "faiss": ("faiss", {}),
}


def tailed(case: str) -> Workload:
    """Return blobs of which a few rows are far out, or whose rows' lengths vary widely."""
    workload, rng = generate(N_ROWS, N_COLUMNS, K, "float32", True), np.random.default_rng(1)
    X = workload.X.copy()
    if case == FAR_GROUPS:
        X[:400] += 20 * rng.standard_normal((20, N_COLUMNS)).repeat(20, axis=0)
    elif case == LONG_TAILS:
        X *= rng.lognormal(sigma=0.7, size=(N_ROWS, 1))
    else:
        X[:20] *= 100
    return replace(workload, X=X)


def measure(runner: Runner) -> None:
    """Train once, each library from its own initial centers."""
    for case in FAR_GROUPS, LONG_TAILS, OUTLIERS:
        jobs = {
            name: Job(library, "train", partial(tailed, case), settings)
            for name, (library, settings) in CONTENDERS.items()
        }
        runner.compare(case, jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield kmcore's SSE against that of ten faiss iterations."""
    ours = "CoarseQuantizer", "KMeans"
    yield table(
        ["Case", *ours],
        (
            [
                case,
                *(number(get(row, name).sse / get(row, "faiss").sse - 1, "+.1%") for name in ours),
            ]
            for case, row in results.items()
        ),
    )
