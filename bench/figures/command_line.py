"""``kmcore fit`` on a CSV file of a million messy rows, against pandas and scikit-learn."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.records import Measurement, Results
from bench.report import at_least, at_most, duration, get, speedup, table, times
from bench.runner import Runner

N_ROWS, K = 1_000_000, 5
LEAST_SPEEDUP, MOST_SLOWDOWN = 5, 3
OURS, PEER = "kmcore", "scikit-learn"
GIVEN, CHOSEN, WRITTEN = "Fit, given k", "Fit, choosing k", "Fit, and write the labelled rows"

_SCRIPT = f"""
import sys, pandas
from bench.table_workloads import pipeline
frame = pandas.read_csv(sys.argv[1], parse_dates=["joined", "exported"])
frame["cluster"] = pipeline(frame, {K})
for out in sys.argv[2:]:
    frame.to_csv(out, index=False)
"""


def measure(runner: Runner) -> None:
    """Time whole processes, from their start, interleaved."""
    from bench.table_workloads import write_customers

    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "customers.csv"), Path(folder, "out.csv")
        write_customers(path, N_ROWS)
        fit, script = ["-m", "kmcore", "fit", path], ["-c", _SCRIPT, path]
        cases = {
            GIVEN: {OURS: [*fit, "-k", K], PEER: script},
            CHOSEN: {OURS: fit},
            WRITTEN: {OURS: [*fit, "-k", K, "--labels", out], PEER: [*script, out]},
        }
        for case, commands in cases.items():
            rounds = [[_time(each) for each in commands.values()] for _ in range(runner.repeats)]
            best = [Measurement(min(each), runs=len(each)) for each in zip(*rounds, strict=True)]
            runner.record(case, dict(zip(commands, best, strict=True)))


def report(results: Results) -> Iterator[str]:
    """Yield the times and the verdicts."""
    yield table(
        ["Job", "`kmcore fit`", "pandas and scikit-learn", "Speed-up"],
        (
            [case, duration(row[OURS]), duration(get(row, PEER)), times(speedup(row, [PEER]))]
            for case, row in results.items()
        ),
    )
    ratio = speedup(results[GIVEN], [PEER])
    cost = results[CHOSEN][OURS].seconds / results[GIVEN][OURS].seconds
    yield f"Given k, {times(ratio)} as fast: {at_least(ratio, LEAST_SPEEDUP)}."
    yield f"Choosing k takes {times(cost)} the time: {at_most(cost, MOST_SLOWDOWN)}."


def _time(arguments: list[object]) -> float:
    # An installed package has its bytecode, so the first round may write the checkout's.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment)
    return time.perf_counter() - start
