"""KModes and KPrototypes, encoding included, against the kmodes package."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.mode_workloads import read_table
from bench.records import Job, Results
from bench.report import at_least, at_most, duration, get, number, table, times
from bench.runner import Runner
from bench.sources import local_files

OURS, PEER = "kmcore", "kmodes"
LEAST_SPEEDUP = 50
# Two sums of the same costs may differ by their rounding.
MOST_COST = 1 + 1e-12
# Case -> the task, the file, k and the copies of the rows.
CASES = {
    "mushroom, 20 modes": ("modes", "mushroom", 20, 1),
    "credit x 20, 5 prototypes": ("prototypes", "credit_german_mixed", 5, 20),
}
# Contender -> its library and its number of restarts. Ten is the default of both libraries, but
# kmodes then makes one run of KModes, and takes minutes over KPrototypes.
CONTENDERS = {"one run": (OURS, 1), "ten restarts": (OURS, 10), PEER: (PEER, 1)}


def measure(runner: Runner) -> None:
    """Fit an array of objects from Cao's initialization, the default of both."""
    for case, (task, file, k, copies) in CASES.items():
        (path,) = local_files(f"categorical/{file}.csv.gz")
        data = partial(read_table, path, k, copies)
        jobs = {
            name: Job(library, task, data, {"n_init": n_init, "random_state": 0})
            for name, (library, n_init) in CONTENDERS.items()
        }
        runner.compare(case, jobs, once_over=1, keep_processes=True, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield each of kmcore's fits beside one run of kmodes."""
    lines = []
    for case, row in results.items():
        for name in ("one run", "ten restarts"):
            pair = ours, theirs = get(row, name), get(row, PEER)
            costs = [each.extras.get("cost", nan) for each in pair]
            speedup = theirs.seconds / ours.seconds
            lines.append(
                [
                    case,
                    name,
                    " / ".join(map(duration, pair)),
                    times(speedup),
                    at_least(speedup, LEAST_SPEEDUP),
                    " / ".join(number(cost, ",.0f") for cost in costs),
                    at_most(costs[0] / costs[1], MOST_COST),
                ]
            )
    yield "Pairs are kmcore, then one run of kmodes."
    yield table(
        ["Case", "kmcore", "Time", "Speed-up", f"At least {LEAST_SPEEDUP}x", "Cost", "No worse"],
        lines,
    )
