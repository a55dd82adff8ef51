"""KMeans(k).fit(X) against scikit-learn's default, in time and in SSE.

scikit-learn needs minutes for one round, so its mean SSE is the one that peer-sse has saved.
"""

from collections.abc import Iterator
from math import nan
from statistics import fmean

from bench.figures.peer_sse import SEEDS, saved_sse
from bench.records import Job, Results, Row
from bench.report import (
    at_most,
    duration,
    get,
    goals,
    mean_ratio,
    megabytes,
    number,
    seeds_of,
    speedup,
    table,
    times,
)
from bench.runner import Runner
from bench.workloads import DENSE

OURS, PEER = "kmcore", "scikit-learn"
# Only fits of under this many seconds are repeated.
ONCE_OVER = 3.0
LEAST_SPEEDUP, AIM, MOST_SSE = 20, 40, 1.001


def measure(runner: Runner) -> None:
    """Time both libraries with seed 0, and fit kmcore once with each seed for its SSE."""
    for name, data in runner.select(DENSE).items():
        jobs = {each: Job(each, "fit", data) for each in (OURS, PEER)}
        runner.compare(name, jobs, once_over=ONCE_OVER, with_sse=False)
        seeds = {
            f"{OURS}/{seed}": Job(OURS, "fit", data, {"random_state": seed})
            for seed in range(SEEDS)
        }
        runner.compare(name, seeds, once_over=0)


def report(results: Results) -> Iterator[str]:
    """Yield the times and the mean SSE of each workload, and the goals."""
    rows = {name: results[name] for name in DENSE if name in results}
    ratios = {name: _mean_sse(row) / saved_sse(name, PEER) for name, row in rows.items()}
    sse = f"Mean SSE of {SEEDS} seeds, ours / theirs"
    yield table(
        ["Case", OURS, PEER, "Speed-up", sse, f"At most {MOST_SSE}", "Peak memory"],
        (
            [
                name,
                *(duration(get(row, each)) for each in (OURS, PEER)),
                times(speedup(row, [PEER])),
                number(ratios[name], ".5f"),
                at_most(ratios[name], MOST_SSE),
                " / ".join(megabytes(get(row, each).peak_bytes) for each in (OURS, PEER)),
            ]
            for name, row in rows.items()
        ),
    )
    mean = mean_ratio(speedup(row, [PEER]) for row in rows.values())
    yield goals(
        (f"Geometric mean, {len(rows)} of {len(DENSE)} workloads", mean, LEAST_SPEEDUP, AIM)
    )
    overall = mean_ratio(ratios.values())
    yield f"SSE, ours / theirs, over all: {number(overall, '.5f')} ({at_most(overall, 1)})."


def _mean_sse(row: Row) -> float:
    return fmean([each.sse for each in seeds_of(row, OURS)] or [nan])
