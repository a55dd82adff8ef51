"""Refinement on instances with a proved or best known objective."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench.records import Job, Results
from bench.report import at_least, at_most, get, table
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import Workload

OURS, PEER = "kmcore, refine=True", "scikit-learn, n_init=10"
CONTENDERS = {
    "kmcore": ("kmcore", {}),
    OURS: ("kmcore", {"refine": True}),
    PEER: ("scikit-learn", {"n_init": 10}),
    "bkmeans": ("bkmeans", {}),
}
STATUSES = ("proved_optimal", "best_known")
MOST_MEAN_GAP, CLOSE, LEAST_CLOSE = 0.0015, 0.0001, 0.75


def read(path: Path, k: int) -> Workload:
    """Read a CSV file of numbers with a header."""
    X = np.loadtxt(path, delimiter=",", skiprows=1)
    return Workload(path.name, X, k, X[:k])


def measure(runner: Runner) -> None:
    """Fit each instance once, with seed 0."""
    (index,) = local_files("mssc/best_known.csv")
    for line in csv.DictReader(index.read_text(encoding="utf-8").splitlines()):
        if line["status"] not in STATUSES:
            continue
        data = partial(read, index.with_name(f"{line['instance']}.csv.gz"), int(line["k"]))
        jobs = {
            name: Job(each, "fit", data, settings) for name, (each, settings) in CONTENDERS.items()
        }
        row = runner.compare(
            f"{line['instance']}, k = {line['k']}", jobs, once_over=0, keep_processes=True
        )
        for each in row.values():
            each.extras["best"] = float(line["objective"])


def report(results: Results) -> Iterator[str]:
    """Yield each contender's gaps and total time, and the goals."""
    gaps, seconds = {}, {}
    for name in CONTENDERS:
        fits = [get(row, name) for row in results.values()]
        gaps[name] = np.array([fit.sse / fit.extras.get("best", np.nan) - 1 for fit in fits])
        seconds[name] = sum(fit.seconds for fit in fits)
    yield table(
        [f"{len(results)} instances", "Mean gap", "Worst gap", f"Within {CLOSE:.2%}", "Total time"],
        (
            [
                name,
                f"{gap.mean():.3%}",
                f"{gap.max():.2%}",
                f"{(gap <= CLOSE).mean():.0%}",
                f"{seconds[name]:.2f} s",
            ]
            for name, gap in gaps.items()
        ),
    )
    yield table(
        ["Figure", "Target", "Verdict"],
        [
            ["Mean gap", f"{MOST_MEAN_GAP:.2%}", at_most(gaps[OURS].mean(), MOST_MEAN_GAP)],
            [
                f"Within {CLOSE:.2%}",
                f"{LEAST_CLOSE:.0%}",
                at_least((gaps[OURS] <= CLOSE).mean(), LEAST_CLOSE),
            ],
            ["Total time", PEER, at_most(seconds[OURS], seconds[PEER])],
        ],
    )
