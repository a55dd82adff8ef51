"""The method of the mini-batch and bisecting figures: default fits, averaged over seeds."""

from collections.abc import Iterator
from math import nan, sqrt
from statistics import fmean, variance

from bench.records import Job, Measurement, Results
from bench.report import at_least, at_most, duration, megabytes, number, seeds_of, table, times
from bench.runner import Runner
from bench.workloads import NAMES

LIBRARIES = ("kmcore", "scikit-learn")
WORKLOADS = ("pixels", "patch16", "fashion256")
TARGET = 5


def measure(runner: Runner, task: str, n_seeds: int) -> None:
    """Fit once from each seed, on the usual three workloads unless the user names some."""
    names = WORKLOADS if set(runner.workloads) == set(NAMES) else NAMES
    for case, data in runner.select(names).items():
        jobs = {
            f"{name}/{seed}": Job(name, task, data, {"random_state": seed})
            for seed in range(n_seeds)
            for name in LIBRARIES
        }
        runner.compare(case, jobs, once_over=0)


def report(results: Results) -> Iterator[str]:
    """Yield mean times and SSE, with a verdict on each."""
    lines = []
    for case, row in results.items():
        runs = [seeds_of(row, name) or [Measurement()] for name in LIBRARIES]
        ours, theirs = (fmean(run.seconds for run in each) for each in runs)
        our_sse, their_sse = (fmean(run.sse for run in each) for each in runs)
        error = sqrt(sum(map(_variance_of_mean, runs))) / their_sse
        lines.append(
            [
                case,
                *(duration(Measurement(seconds, runs=len(runs[0]))) for seconds in (ours, theirs)),
                times(theirs / ours),
                at_least(theirs / ours, TARGET),
                f"{number(our_sse / their_sse, '.4f')} ± {number(error, '.4f')}",
                at_most(our_sse, their_sse),
                " / ".join(megabytes(max(run.peak_bytes for run in each)) for each in runs),
            ]
        )
    yield "Means over the seeds, with the standard error of the ratio."
    yield table(
        [
            "Case",
            *LIBRARIES,
            "Speed-up",
            f"{TARGET}x",
            "SSE, ours / theirs",
            "No worse",
            "Peak memory",
        ],
        lines,
    )


def _variance_of_mean(runs: list[Measurement]) -> float:
    if len(runs) < 2 or any(run.error for run in runs):
        return nan
    return variance(run.sse for run in runs) / len(runs)
