"""Ten medoids of pendigits, distances included, against the kmedoids package."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from bench.records import Job, Measurement, Results
from bench.report import at_least, at_most, duration, get, megabytes, number, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

OURS, PEER = "kmcore", "kmedoids"
SEEDS = 6
LEAST_SPEEDUP = 2


def measure(runner: Runner) -> None:
    """Fit once a seed, each library from its own default initialization."""
    data = partial(read_labelled, *local_files("uci/pendigits.csv.gz"))
    for seed in range(SEEDS):
        jobs = {each: Job(each, "medoids", data, {"random_state": seed}) for each in (OURS, PEER)}
        runner.compare(f"seed {seed}", jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield each seed's fits, and the goals."""
    ours, theirs = ([get(row, each) for row in results.values()] for each in (OURS, PEER))
    yield table(
        ["Case", "kmcore", "Loss", "Peak memory", PEER, "Loss", "Peak memory"],
        (
            [case, *_cells(one), *_cells(other)]
            for case, one, other in zip(results, ours, theirs, strict=True)
        ),
    )
    speedup = fmean(each.seconds for each in theirs) / fmean(each.seconds for each in ours)
    loss = fmean(map(_loss, ours)) / fmean(map(_loss, theirs))
    yield table(
        ["Figure", "Measured", "Target", "Verdict"],
        [
            ["Speed-up", times(speedup), f"{LEAST_SPEEDUP}x", at_least(speedup, LEAST_SPEEDUP)],
            ["Mean loss, ours / theirs", number(loss, ".6f"), "1", at_most(loss, 1)],
        ],
    )


def _loss(measurement: Measurement) -> float:
    return measurement.extras.get("loss", float("nan"))


def _cells(each: Measurement) -> list[str]:
    return [duration(each), number(_loss(each), ",.1f"), megabytes(each.peak_bytes)]
