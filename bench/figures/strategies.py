"""Every forced strategy beside the automatic choice, on the dense workloads."""

from collections.abc import Iterator
from math import isnan

from bench.libraries import strategies
from bench.records import Job, Results, Row
from bench.report import at_least, duration, fastest, get, speedup, table, times
from bench.runner import Runner
from bench.workloads import DENSE, n_columns

# A rival is clearly faster when auto has under this share of its speed; less is timing noise.
CLEARLY_SLOWER = 0.8


def measure(runner: Runner) -> None:
    """Run the same work with each strategy that applies."""
    for name, data in runner.select(DENSE).items():
        d = n_columns(name)
        jobs = {"auto": Job("kmcore", "same_work", data)}
        jobs |= {each: Job("kmcore", "same_work", data, strategy=each) for each in strategies(d)}
        runner.compare(name, jobs, once_over=1, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield each strategy's time, and auto's speed relative to the best."""
    names = ["auto", *strategies()]
    lines = []
    for name, row in results.items():
        ratio = speedup(row, strategies(), ours="auto")
        durations = [duration(get(row, each)) for each in names]
        judged = [fastest(row, strategies()), times(ratio), at_least(ratio, CLEARLY_SLOWER)]
        lines.append([name, *durations, *judged, "yes" if strategies_agree(row) else "NO"])
    header = ["Workload", *names, "Best forced", "Auto's speed", f"At least {CLEARLY_SLOWER}x"]
    yield table([*header, "Same SSE"], lines)


def strategies_agree(row: Row) -> bool:
    """Return whether every strategy that finished gave the same SSE to the last bit."""
    values = [get(row, each).sse for each in ("auto", *strategies())]
    return len({value for value in values if not isnan(value)}) <= 1
