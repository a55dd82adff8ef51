"""The cost of small calls against scikit-learn's."""

from collections.abc import Iterator

from bench.records import Job, Results
from bench.report import goals, head_to_head, speedup
from bench.runner import Runner

PEER = "scikit-learn"
# Case -> workload, task, calls a run, target.
CASES = {
    "Default fit, iris": ("iris", "fit", 200, 2),
    "Predict one row, iris": ("iris", "predict_one_row", 2000, 5),
    "Predict one row, tokens": ("tokens", "predict_one_row", 1000, 5),
}


def measure(runner: Runner) -> None:
    """Average each call over many."""
    for case, (name, task, calls, _) in CASES.items():
        for data in runner.select([name]).values():
            jobs = {each: Job(each, task, data, calls=calls) for each in ("kmcore", PEER)}
            runner.compare(case, jobs, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield times and goals."""
    yield head_to_head(results, PEER)
    yield goals(
        *((case, speedup(row, [PEER]), CASES[case][-1], None) for case, row in results.items())
    )
