"""Published instances with hard pairs: success, and the objective with refinement."""

from collections.abc import Iterator
from functools import partial
from math import inf
from statistics import median

from bench.audit import solved
from bench.pair_workloads import instances, read_instance
from bench.records import Job, Results, Row
from bench.report import at_least, at_most, holds, seeds_of, table
from bench.runner import Runner

SEEDS = 5
MODES = {"default": {}, "refine": {"refine": True}}
# The published objectives have one decimal.
ROUNDING = 0.05


def measure(runner: Runner) -> None:
    """Fit every instance from every seed, once."""
    for name in instances():
        job = partial(Job, "kmcore", "constrained", partial(read_instance, name))
        jobs = {
            f"{mode}/{seed}": job({**settings, "random_state": seed})
            for mode, settings in MODES.items()
            for seed in range(SEEDS)
        }
        runner.compare(name, jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield both modes' outcomes, the goals, and the instances that refinement does not match."""
    published = {
        name: float(objective) for name in results if (objective := instances()[name]["objective"])
    }
    fits = {m: [each for row in results.values() for each in seeds_of(row, m)] for m in MODES}
    gaps = {
        mode: {
            name: _best(results[name], mode) / (v + ROUNDING) - 1 for name, v in published.items()
        }
        for mode in MODES
    }

    def describe(mode: str) -> list[str]:
        seconds = [each.seconds for each in fits[mode]]
        beaten = sum(_best(results[name], mode) < v - ROUNDING for name, v in published.items())
        return [
            f"{sum(map(solved, fits[mode]))} of {len(fits[mode])}",
            f"{sum(gap <= 0 for gap in gaps[mode].values())} of {len(published)}",
            str(beaten),
            f"{max([0, *gaps[mode].values()]):.2%}",
            f"{median(seconds):.3f} s",
            f"{max(seconds):.3f} s",
        ]

    yield (
        f"{len(results)} instances, {SEEDS} seeds. Solved means k clusters and no broken pair. "
        f"{len(published)} have a published objective, which with {ROUNDING} added is compared "
        "with the best seed."
    )
    header = ["Solved", "Matched or beaten", "Beaten", "Worst gap", "Median fit", "Slowest fit"]
    yield table(["Settings", *header], ([mode, *describe(mode)] for mode in MODES))

    refined = gaps["refine"]
    share = sum(gap <= 0 for gap in refined.values()) / max(len(refined), 1)
    worst = max([0, *refined.values()])
    slowest = max(each.seconds for each in fits["refine"])
    all_solved = holds(all(map(solved, fits["default"])))
    yield table(
        ["Figure", "Measured", "Target", "Verdict"],
        [
            ["Solved, default", describe("default")[0], "all", all_solved],
            ["Matched or beaten, refine", f"{share:.0%}", "90%", at_least(share, 0.9)],
            ["Worst gap, refine", f"{worst:.2%}", "1%", at_most(worst, 0.01)],
            ["Slowest fit, refine", f"{slowest:.2f} s", "2 s", at_most(slowest, 2)],
        ],
    )
    if missed := [f"{name} (+{gap:.3%})" for name, gap in refined.items() if gap > 0]:
        yield f"Not matched with refinement: {', '.join(missed)}."


def _best(row: Row, mode: str) -> float:
    return min((each.sse for each in seeds_of(row, mode) if solved(each)), default=inf)
