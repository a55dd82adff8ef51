"""The same work with every library held to AVX2."""

from collections.abc import Iterator

from bench.contenders import lead, quality_table, same_work_jobs, time_table
from bench.figures.same_work import coverage
from bench.records import Results
from bench.report import goals, mean_ratio
from bench.runner import Runner
from bench.workloads import SAME_WORK

WHAT_IS_HELD = (
    "kmcore, OpenBLAS, MKL, NumPy and faiss are held by their environment variables. The "
    "kernels of SuperKMeans and oneDAL themselves are not held."
)


def measure(runner: Runner) -> None:
    """Run all libraries on each workload."""
    for name, data in runner.select(SAME_WORK).items():
        runner.compare(name, same_work_jobs(name, data, hold_to_avx2=True), keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield times, the goal and quality."""
    yield from time_table(results)
    yield goals(("Fastest peer, geometric mean", mean_ratio(map(lead, results.values())), 5.5, 8))
    yield from coverage(results)
    yield from quality_table(results)
    yield WHAT_IS_HELD
