"""Two threads against one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench.records import Job, Results
from bench.report import at_least, duration, get, speedup, table, times
from bench.runner import Runner
from bench.workloads import DENSE, Workload

TARGET = 1.7
# With so few centers, a pass does little more than read X.
MEMORY_BOUND = ("table", "fashion10")


def measure(runner: Runner) -> None:
    """Run the same work everywhere, then default fits and large k, where serial steps grow."""

    def compare(case: str, task: str, data: Callable[[], Workload], **settings: Any) -> None:
        jobs = {str(n): Job("kmcore", task, data, {**settings, "n_threads": n}) for n in (1, 2)}
        runner.compare(case, jobs, once_over=3, keep_processes=True, with_sse=False)

    for name, data in runner.select(DENSE).items():
        compare(name, "same_work", data)
    for data in runner.select(["fashion256"]).values():
        compare("fashion256, default fit", "fit", data)
    for data in runner.select(["patch16"]).values():
        large = partial(data, n_rows=200_000, k=16_384)
        compare("patch16, 200,000 rows, k = 16,384, 10 iterations", "same_work", large, max_iter=10)
        large = partial(data, n_rows=100_000, k=4096)
        compare("patch16, 100,000 rows, k = 4,096, default fit", "fit", large)


def report(results: Results) -> Iterator[str]:
    """Yield the speed-ups."""
    lines = []
    for case, row in results.items():
        ratio = speedup(row, ["1"], ours="2")
        verdict = "exempt: bound by memory" if case in MEMORY_BOUND else at_least(ratio, TARGET)
        durations = [duration(get(row, n)) for n in ("1", "2")]
        lines.append([case, *durations, times(ratio), verdict])
    yield table(["Case", "1 thread", "2 threads", "Speed-up", f"Target {TARGET}x"], lines)
