"""Equal sizes on letter, against k-means-constrained."""

from collections.abc import Iterator
from functools import partial
from math import nan
from statistics import fmean

from bench.records import Job, Results
from bench.report import at_least, at_most, get, head_to_head, holds, number, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled
from kmcore.seeding import kmeans_plusplus

PEER = "k-means-constrained"
SEEDS = 6
SMALLEST, LARGEST = 769, 770
LEAST_SPEEDUP = 50


def measure(runner: Runner) -> None:
    """Fit from one k-means++ initialization a seed, the same in both libraries."""
    data = partial(read_labelled, *local_files("uci/letter.csv.gz"))
    letter = data()
    for seed in range(SEEDS):
        init, _ = kmeans_plusplus(letter.X, letter.k, random_state=seed)
        settings = {"size_min": SMALLEST, "size_max": LARGEST, "n_init": 1, "init": init}
        jobs = {each: Job(each, "constrained", data, settings) for each in ("kmcore", PEER)}
        runner.compare(f"seed {seed}", jobs)


def report(results: Results) -> Iterator[str]:
    """Yield each seed's fits, and the goals."""
    ours, theirs = ([get(row, each) for row in results.values()] for each in ("kmcore", PEER))
    speedup = fmean(each.seconds for each in theirs) / fmean(each.seconds for each in ours)
    sse = fmean(each.sse for each in ours) / fmean(each.sse for each in theirs)
    within = sum(
        each.extras.get("smallest", nan) >= SMALLEST and each.extras["largest"] <= LARGEST
        for each in ours
    )
    yield head_to_head(results, PEER)
    yield table(
        ["Figure", "Measured", "Target", "Verdict"],
        [
            ["Sizes met", f"{within} of {len(ours)}", "all", holds(within == len(ours))],
            ["Speed-up", times(speedup), f"{LEAST_SPEEDUP}x", at_least(speedup, LEAST_SPEEDUP)],
            ["Mean SSE, ours / theirs", number(sse, ".4f"), "1", at_most(sse, 1)],
        ],
    )
