"""The cost of importing kmcore, beyond importing NumPy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.records import Measurement, Results
from bench.report import at_most, duration, get, number, table
from bench.runner import Runner

BASELINE = "import numpy"
# kmcore loads its names lazily, so the last statement shows what a user really waits for.
STATEMENTS = (BASELINE, "import kmcore", "from kmcore import KMeans")
MOST_EXTRA_MS = 50
# Imports are short and noisy, so they get more rounds than other figures.
ROUNDS_PER_REPEAT = 3


def measure(runner: Runner) -> None:
    """Time each statement inside fresh interpreters, interleaved."""
    n_rounds = ROUNDS_PER_REPEAT * runner.repeats
    rounds = [[_time(statement) for statement in STATEMENTS] for _ in range(n_rounds)]
    best = [Measurement(min(seconds), runs=n_rounds) for seconds in zip(*rounds, strict=True)]
    runner.record("import", dict(zip(STATEMENTS, best, strict=True)))


def report(results: Results) -> Iterator[str]:
    """Yield each statement's time."""
    row = results["import"]
    lines = [[f"`{BASELINE}`", duration(get(row, BASELINE)), "-", "-"]]
    for statement in STATEMENTS[1:]:
        extra = 1e3 * (get(row, statement).seconds - get(row, BASELINE).seconds)
        verdict = at_most(extra, MOST_EXTRA_MS)
        cost = duration(get(row, statement))
        lines.append([f"`{statement}`", cost, number(extra, "+.1f", " ms"), verdict])
    yield table(["Statement", "Time", "Beyond NumPy", f"Within {MOST_EXTRA_MS} ms"], lines)


def _time(statement: str) -> float:
    code = f"from time import perf_counter as now; start = now(); {statement}; print(now() - start)"
    root = Path(__file__).parents[2]
    # An installed package has its bytecode, so the first round may write the checkout's.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment))
