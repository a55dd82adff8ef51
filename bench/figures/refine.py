"""The default fit and refinement, on instances with a proved or best known objective."""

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

DEFAULT, ONE_START = "kmcore", "scikit-learn"
REFINED, TEN_STARTS = "kmcore, refine=True", "scikit-learn, n_init=10"
# Each has a library, settings and a number of seeds.
CONTENDERS = {
    DEFAULT: ("kmcore", {}, 5),
    'kmcore, init="k-means++"': ("kmcore", {"init": "k-means++"}, 5),
    REFINED: ("kmcore", {"refine": True}, 1),
    ONE_START: ("scikit-learn", {}, 5),
    TEN_STARTS: ("scikit-learn", {"n_init": 10}, 1),
    "bkmeans": ("bkmeans", {}, 1),
}
STATUSES = ("proved_optimal", "best_known")
DEFAULT_GAP, REFINED_GAP, CLOSE, LEAST_CLOSE = 0.008, 0.0015, 0.0001, 0.75


def read(path: Path, k: int) -> Workload:
    """Read a CSV file of numbers with a header."""
    X = np.loadtxt(path, delimiter=",", skiprows=1)
    return Workload(path.name, X, k, X[:k])


def measure(runner: Runner) -> None:
    """Fit each instance once with each seed."""
    (index,) = local_files("mssc/best_known.csv")
    for line in csv.DictReader(index.read_text(encoding="utf-8").splitlines()):
        if line["status"] not in STATUSES:
            continue
        data = partial(read, index.with_name(f"{line['instance']}.csv.gz"), int(line["k"]))
        jobs = {
            f"{name}, seed {seed}": Job(library, "fit", data, {**settings, "random_state": seed})
            for name, (library, settings, n_seeds) in CONTENDERS.items()
            for seed in range(n_seeds)
        }
        row = runner.compare(
            f"{line['instance']}, k = {line['k']}", jobs, once_over=0, keep_processes=True
        )
        for each in row.values():
            each.extras["best"] = float(line["objective"])


def report(results: Results) -> Iterator[str]:
    """Yield each contender's gaps and total time, averaged over its seeds, and the goals."""
    gaps, seconds = {}, {}
    for name, (_, _, n_seeds) in CONTENDERS.items():
        fits = [
            get(row, f"{name}, seed {seed}") for row in results.values() for seed in range(n_seeds)
        ]
        gaps[name] = np.array([fit.sse / fit.extras.get("best", np.nan) - 1 for fit in fits])
        seconds[name] = np.reshape([fit.seconds for fit in fits], (-1, n_seeds)).mean(axis=1)
    yield table(
        [
            f"{len(results)} instances",
            "Seeds",
            "Mean gap",
            "Worst gap",
            f"Within {CLOSE:.2%}",
            "Total time",
        ],
        (
            [
                name,
                len(gap) // len(results),
                f"{gap.mean():.3%}",
                f"{gap.max():.2%}",
                f"{(gap <= CLOSE).mean():.0%}",
                f"{seconds[name].sum():.2f} s",
            ]
            for name, gap in gaps.items()
        ),
    )
    ratios = seconds[DEFAULT] / seconds[ONE_START]
    yield (
        f"The default fit is faster than scikit-learn's on {(ratios < 1).sum()} instances. "
        f"The ratio of times is {np.median(ratios):.2f} at the median, {ratios.max():.2f} at most."
    )
    total = {name: times.sum() for name, times in seconds.items()}
    default, refined = gaps[DEFAULT], gaps[REFINED]
    yield table(
        ["Figure", "Target", "Verdict"],
        [
            ["Default: mean gap", f"{DEFAULT_GAP:.2%}", at_most(default.mean(), DEFAULT_GAP)],
            ["Default: total time", ONE_START, at_most(total[DEFAULT], total[ONE_START])],
            ["Refined: mean gap", f"{REFINED_GAP:.2%}", at_most(refined.mean(), REFINED_GAP)],
            [
                f"Refined: within {CLOSE:.2%}",
                f"{LEAST_CLOSE:.0%}",
                at_least((refined <= CLOSE).mean(), LEAST_CLOSE),
            ],
            ["Refined: total time", TEN_STARTS, at_most(total[REFINED], total[TEN_STARTS])],
        ],
    )
