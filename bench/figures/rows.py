"""Time and memory for ten times the rows."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Results
from bench.report import at_most, duration, get, megabytes, number, table, times
from bench.runner import Runner

MOST_TIME = 13
MOST_MEMORY = 10
# Few enough that the smaller fit does not converge first.
SETTINGS = {"max_iter": 10}


def measure(runner: Runner) -> None:
    """Fit a random tenth of each workload, then all of it, each in a fresh process."""
    names = ["pixels", "patch16", "patch64", "table", "fashion256", "noise"]
    for name, data in runner.select(names).items():
        whole = runner.compare(name, {"all": Job("kmcore", "same_work", data, SETTINGS)})
        if n_rows := get(whole, "all").n_rows:
            tenth = partial(data, n_rows=n_rows // 10)
            runner.compare(name, {"tenth": Job("kmcore", "same_work", tenth, SETTINGS)})


def report(results: Results) -> Iterator[str]:
    """Yield the growth of time and memory."""
    lines = []
    for name, row in results.items():
        tenth, whole = get(row, "tenth"), get(row, "all")
        time = whole.seconds / tenth.seconds if whole.iterations == tenth.iterations else nan
        memory = whole.peak_bytes / (tenth.peak_bytes or nan)
        lines.append(
            [
                name,
                " / ".join(number(each.iterations, ".0f") for each in (tenth, whole)),
                f"{duration(tenth)} / {duration(whole)}",
                times(time),
                at_most(time, MOST_TIME),
                f"{megabytes(tenth.peak_bytes)} / {megabytes(whole.peak_bytes)}",
                times(memory),
                at_most(memory, MOST_MEMORY),
            ]
        )
    yield "Pairs are a random tenth of the rows, then all of them."
    header = ["Workload", "Iterations", "Time", "Growth", f"At most {MOST_TIME}x"]
    yield table([*header, "Peak memory", "Growth", f"At most {MOST_MEMORY}x"], lines)
