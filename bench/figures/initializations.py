"""The iterations and SSE that each seeding leads to, on the UCI sets."""

from collections.abc import Callable, Iterator
from functools import partial
from math import nan
from statistics import fmean
from typing import Any

from bench.records import Job, Measurement, Results, Row
from bench.report import mean_ratio, number, table
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

SEEDS = 10
DEFAULT = "k-means++"
# Seeding -> its settings, and the number of seeds it is averaged over.
SEEDINGS: dict[str, tuple[dict[str, Any], int]] = {
    DEFAULT: ({"init": "k-means++"}, SEEDS),
    "plain k-means++": ({"init": "k-means++", "n_local_trials": 1}, SEEDS),
    "k-means||": ({"init": "k-means||"}, SEEDS),
    "random": ({"init": "random"}, SEEDS),
    "segment-mean": ({"init": "segment-mean"}, 1),
    "segment-middle": ({"init": "segment-middle"}, 1),
}


def measure(runner: Runner) -> None:
    """Fit each set from each seeding, with one run and k set to its number of classes."""
    for path in local_files("uci/*.csv.gz"):
        job = partial(Job, "kmcore", "fit", partial(read_labelled, path))
        jobs = {
            f"{name}/{seed}": job({**settings, "n_init": 1, "random_state": seed})
            for name, (settings, n_seeds) in SEEDINGS.items()
            for seed in range(n_seeds)
        }
        runner.compare(path.name.removesuffix(".csv.gz"), jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield mean iterations and relative SSE."""
    iterations = {name: _means(row, lambda each: each.iterations) for name, row in results.items()}
    sse = {name: _means(row, lambda each: each.sse) for name, row in results.items()}
    relative = {name: [value / values[0] for value in values] for name, values in sse.items()}
    for columns in (iterations, relative):
        columns["Geometric mean"] = [mean_ratio(c) for c in zip(*columns.values(), strict=True)]
    yield (
        f"Iterations, and in parentheses SSE relative to {DEFAULT}. Seedings that draw are "
        f"averaged over {SEEDS} seeds. Columns are unscaled. This figure has no target."
    )
    yield table(
        ["Data set", *SEEDINGS],
        (
            [name]
            + [
                f"{number(count, '.1f')} ({number(ratio, '.3f')})"
                for count, ratio in zip(iterations[name], relative[name], strict=True)
            ]
            for name in iterations
        ),
    )


def _means(row: Row, value: Callable[[Measurement], float]) -> list[float]:
    return [
        fmean([value(each) for key, each in row.items() if key.startswith(f"{name}/")] or [nan])
        for name in SEEDINGS
    ]
