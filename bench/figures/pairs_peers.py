"""The same instances, against the greedy method and active-semi-supervised-clustering."""

from collections.abc import Iterator
from functools import partial
from math import isnan, nan
from statistics import median

from bench.audit import solved
from bench.pair_workloads import instances, read_instance
from bench.records import Job, Results
from bench.report import mean_ratio, number, table, times
from bench.runner import Runner

TIME_LIMIT = 3
# Library -> its settings, and its number of seeds.
LIBRARIES = {
    "kmcore": ({}, 5),
    "greedy": ({}, 5),
    "active-semi": ({"time_limit": TIME_LIMIT}, 1),
}


def measure(runner: Runner) -> None:
    """Fit every instance with each library's defaults, once a seed."""
    for name in instances():
        data = partial(read_instance, name)
        jobs = {
            f"{library}/{seed}": Job(library, "constrained", data, {**more, "random_state": seed})
            for library, (more, n_seeds) in LIBRARIES.items()
            for seed in range(n_seeds)
        }
        runner.compare(name, jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield how each library's fits ended, and their time and SSE beside kmcore's."""
    yield (
        f"Solved means k clusters and no broken pair. active-semi has one seed, and is stopped "
        f"after {TIME_LIMIT} s. Ratios are geometric means over a library's solved fits, against "
        "kmcore's default fit of the same instance and seed."
    )
    header = ["Library", "Solved", "Gave up", "Stopped", "Broke pairs", "Empty cluster"]
    yield table(
        [*header, "Median solved fit", "Time / ours", "SSE / ours", "Lower SSE than ours"],
        (_line(results, library) for library in LIBRARIES),
    )


def _line(results: Results, library: str) -> list[object]:
    fits = [
        (row[f"{library}/{seed}"], row.get(f"kmcore/{seed}"))
        for row in results.values()
        for seed in range(LIBRARIES[library][1])
        if f"{library}/{seed}" in row and not row[f"{library}/{seed}"].error
    ]
    limit = LIBRARIES[library][0].get("time_limit", nan)
    unfinished = [each for each, _ in fits if isnan(each.sse)]
    stopped = sum(each.seconds >= limit for each in unfinished)
    good = [each for each, _ in fits if solved(each)]
    broke = sum(each.extras.get("broken", 0) > 0 for each, _ in fits)
    both = [(each, ours) for each, ours in fits if ours and solved(each) and solved(ours)]
    return [
        library,
        f"{len(good)} of {len(fits)}",
        len(unfinished) - stopped,
        stopped,
        broke,
        len(fits) - len(good) - len(unfinished) - broke,
        number(1e3 * median([each.seconds for each in good] or [nan]), ".1f", " ms"),
        times(mean_ratio(each.seconds / ours.seconds for each, ours in both)),
        number(mean_ratio(each.sse / ours.sse for each, ours in both), ".3f"),
        f"{sum(each.sse < ours.sse * (1 - 1e-9) for each, ours in both)} of {len(both)}",
    ]
