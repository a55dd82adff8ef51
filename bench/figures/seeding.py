"""Greedy k-means++ against scikit-learn's."""

from collections.abc import Iterator

from bench.records import Job, Results
from bench.report import goals, head_to_head, speedup
from bench.runner import Runner

PEER = "scikit-learn"


def measure(runner: Runner) -> None:
    """Seed a wide workload and a narrow one."""
    for name, data in runner.select(["fashion256", "patch16"]).items():
        runner.compare(name, {each: Job(each, "seed", data) for each in ("kmcore", PEER)})


def report(results: Results) -> Iterator[str]:
    """Yield times and goals."""
    yield head_to_head(results, PEER)
    yield goals(*((name, speedup(row, [PEER]), 12, 30) for name, row in results.items()))
