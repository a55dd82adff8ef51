"""Sparse tf-idf rows against scikit-learn."""

from collections.abc import Iterator

from bench.records import Job, Results
from bench.report import goals, head_to_head, speedup
from bench.runner import Runner

PEER = "scikit-learn"


def measure(runner: Runner) -> None:
    """Run the same work and the default fit."""
    for data in runner.select(["news"]).values():
        for case, task in (("25 iterations", "same_work"), ("default fit", "fit")):
            runner.compare(case, {each: Job(each, task, data) for each in ("kmcore", PEER)})


def report(results: Results) -> Iterator[str]:
    """Yield times and goals."""
    yield head_to_head(results, PEER)
    yield goals(*((case, speedup(row, [PEER]), 10, 25) for case, row in results.items()))
