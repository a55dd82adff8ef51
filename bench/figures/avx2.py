"""The same work with every library held to AVX2."""

from collections.abc import Iterator

from bench.figures.same_work import CONTENDERS, coverage, quality_table, time_table
from bench.libraries import PEERS
from bench.records import Job, Results
from bench.report import goals, mean_ratio, speedup
from bench.runner import Runner
from bench.workloads import DENSE


def measure(runner: Runner) -> None:
    """Run all libraries on each workload."""
    for name, data in runner.select(DENSE).items():
        jobs = {each: Job(each, "same_work", data, hold_to_avx2=True) for each in CONTENDERS}
        runner.compare(name, jobs)


def report(results: Results) -> Iterator[str]:
    """Yield times, the goal and quality."""
    mean = mean_ratio(speedup(row, PEERS) for row in results.values())
    yield time_table(results)
    yield goals(("Fastest peer, geometric mean", mean, 2.5, 4))
    yield from coverage(results)
    yield "SSE in float64, and iterations run."
    yield quality_table(results)
    yield (
        "kmcore, OpenBLAS, MKL, NumPy and faiss are held by their environment variables. The "
        "kernels of SuperKMeans and oneDAL themselves are not held."
    )
