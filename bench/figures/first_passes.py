"""Ten iterations, and `predict` on all rows, with every library held to AVX2.

Bounds from earlier passes do little for the first and nothing for the second.
"""

from collections.abc import Iterator

from bench.contenders import LIBRARIES, lead, quality_table, same_work_jobs, time_table
from bench.figures.avx2 import WHAT_IS_HELD
from bench.figures.same_work import coverage
from bench.records import Job, Results
from bench.report import goals, worst
from bench.runner import Runner
from bench.workloads import SAME_WORK

ITERATIONS = 10
FIT, PREDICT = f"{ITERATIONS} iterations", "predict"


def measure(runner: Runner) -> None:
    """Run all libraries on each workload."""
    for name, data in runner.select(SAME_WORK).items():
        jobs = same_work_jobs(name, data, hold_to_avx2=True, max_iter=ITERATIONS)
        runner.compare(f"{name}, {FIT}", jobs, keep_processes=True)
        jobs = {each: Job(each, "predict", data, hold_to_avx2=True) for each in LIBRARIES}
        runner.compare(f"{name}, {PREDICT}", jobs, keep_processes=True, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield times, goals and quality."""
    fits, predictions = (
        {case: row for case, row in results.items() if case.endswith(kind)}
        for kind in (FIT, PREDICT)
    )
    for part in fits, predictions:
        yield from time_table(part)
        yield from coverage(part)
    yield goals(
        (f"{FIT}, worst workload", worst(map(lead, fits.values())), 2.5, 5),
        (f"{PREDICT}, worst workload", worst(map(lead, predictions.values())), 2, 4),
    )
    yield from quality_table(fits)
    yield WHAT_IS_HELD
