"""kmcore.assign against faiss's flat search."""

from collections.abc import Iterator

from bench.records import Job, Results
from bench.report import goals, head_to_head, speedup
from bench.runner import Runner

PEER = "faiss"


def measure(runner: Runner) -> None:
    """Find every row's nearest initial center."""
    for name, data in runner.select(["patch64", "fashion1024"]).items():
        runner.compare(name, {each: Job(each, "assign", data) for each in ("kmcore", PEER)})


def report(results: Results) -> Iterator[str]:
    """Yield times and goals."""
    yield head_to_head(results, PEER)
    yield goals(*((name, speedup(row, [PEER]), 2, 4) for name, row in results.items()))
