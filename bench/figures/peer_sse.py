"""The SSE that the peers reach in long runs, which default-fit and large-k compare with.

Nothing here is timed, so it can run on a busy machine, and its results serve every later run.
"""

from collections.abc import Iterator
from functools import partial
from math import nan
from statistics import fmean

from bench import store
from bench.index_quality import without_queries
from bench.records import Job, Results
from bench.report import number, seeds_of, table
from bench.runner import Runner
from bench.workloads import DENSE, LARGE_K

SEEDS = 5


def measure(runner: Runner) -> None:
    """Run 25 iterations of faiss at large k, and scikit-learn's default from each seed."""
    for name in runner.select(LARGE_K):
        job = Job("faiss", "train", partial(without_queries, name), {"niter": 25})
        runner.compare(name, {"faiss/0": job}, once_over=0)
    for name, data in runner.select(DENSE).items():
        jobs = {
            f"scikit-learn/{seed}": Job("scikit-learn", "fit", data, {"random_state": seed})
            for seed in range(SEEDS)
        }
        runner.compare(name, jobs, once_over=0)


def saved_sse(workload: str, library: str) -> float:
    """Return a peer's mean SSE over its seeds, or NaN if this figure has not run."""
    return _mean_sse(store.read("peer-sse").results, workload, library)


def _mean_sse(results: Results, workload: str, library: str) -> float:
    return fmean([run.sse for run in seeds_of(results.get(workload, {}), library)] or [nan])


def report(results: Results) -> Iterator[str]:
    """Yield the SSE of each peer."""
    peers = "faiss", "scikit-learn"
    yield table(
        ["Workload", "faiss, 25 iterations", f"scikit-learn, mean of {SEEDS} seeds"],
        ([name, *(number(_mean_sse(results, name, p), ".7g") for p in peers)] for name in results),
    )
