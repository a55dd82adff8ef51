"""Queries of fixed centers, against faiss's flat search and SciPy's k-d tree.

``--cases`` selects cases by name, and ``--avx2`` holds every library to AVX2.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench.records import Job, Results
from bench.report import duration, get, goals, speedup, table, times
from bench.runner import Runner
from bench.workloads import Workload, generate

HELD = ", AVX2"
# So many products make one timing of a short call, which is repeated to fill it.
PRODUCTS = 2e6
MOST_CALLS = 200


def _query(k: int, n_rows: int, n_nearest: int = 1, holds_centers: bool = False) -> dict[str, int]:
    return {"k": k, "n_rows": n_rows, "n_nearest": n_nearest, "holds_centers": holds_centers}


MANY_NEAREST = {
    f"{m} nearest, 4,000 rows, k = 4,096": (_query(4096, 4000, m), 2, 3) for m in (8, 32, 256)
}
# Case -> settings of the task "query", target, aim.
QUERIES = {
    **{
        f"{'Predict' if m == 1 else f'{m} nearest,'} {n} row{'s' * (n > 1)}, k = {k:,}": (
            _query(k, n, m),
            *((0.8, 2) if n == 1 else (1.5, 3)),
        )
        for k in (1024, 50_000)
        for n in (1, 10, 100)
        for m in (1, 8)
    },
    **{
        f"Predict 1 row, k = {k:,}, centers held": (_query(k, 1, holds_centers=True), 0.8, 2)
        for k in (1024, 50_000)
    },
    **MANY_NEAREST,
}
# Workload -> its cases. Verifying many centers costs most on wide rows.
CASES = {"text4k": QUERIES, "gpt2": MANY_NEAREST}


def measure(runner: Runner) -> None:
    """Query a model and an index that are built beforehand, and then time whole jobs."""
    for name, data in runner.select(CASES).items():
        for case, (settings, _, _) in CASES[name].items():
            calls = min(1 + int(PRODUCTS / (settings["k"] * settings["n_rows"])), MOST_CALLS)
            _compare(
                runner, f"{name}: {case}", "faiss", "query", data, settings=settings, calls=calls
            )
    cases = [
        (name, data, "faiss") for name, data in runner.select(["patch64", "fashion1024"]).items()
    ]
    plane = partial(generate, 300_000, 2, 20_000, "float64", clustered=False)
    for name, data, peer in [*cases, ("300,000 x 2, k = 20,000", plane, "SciPy")]:
        _compare(runner, f"Assign, {name}", peer, "assign", data)


def _compare(
    runner: Runner, case: str, peer: str, task: str, data: Callable[..., Workload], **options: Any
) -> None:
    if re.search(runner.cases, case, re.IGNORECASE):
        jobs = {
            each: Job(each, task, data, hold_to_avx2=runner.avx2, **options)
            for each in ("kmcore", peer)
        }
        runner.compare(case + HELD * runner.avx2, jobs, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield times and goals."""
    lines, ratios = [], []
    for case, row in results.items():
        peer = "SciPy" if "SciPy" in row else "faiss"
        ours, theirs, ratio = get(row, "kmcore"), get(row, peer), speedup(row, [peer])
        lines.append([case, duration(ours), f"{peer}, {duration(theirs)}", times(ratio)])
        query = QUERIES.get(case.removesuffix(HELD).partition(": ")[2])
        target, aim = query[1:] if query else (2, 4 if peer == "faiss" else None)
        ratios.append((case, ratio, target, aim))
    yield table(["Job", "kmcore", "Peer", "Speed-up"], lines)
    yield goals(*ratios)
