"""Time of `SemiSupervisedClustering` against LabelSpreading, and its growth with the input."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import nan

import numpy as np

from bench import sources, workloads
from bench.cases import Blobs
from bench.records import Job, Results
from bench.report import at_most, duration, get, goals, megabytes, number, speedup, table, times
from bench.runner import Runner
from bench.supervision_protocol import draw_labels, draw_pairs
from bench.workloads import Workload

FASHION, GROWTH, PEER = "Fashion-MNIST", "Blobs", "scikit-learn"
LABELLED = 0.01
SIZES = 100_000, 1_000_000
# The most growth of time and of memory, for ten times the rows, labels and pairs.
MOST_TIME, MOST_MEMORY = 13, 10


def fashion() -> Workload:
    """Return the images with a few labels."""
    classes = sources.fashion_classes()
    y = draw_labels(classes, LABELLED, np.random.default_rng(0))
    return replace(workloads.load("fashion10"), constraints={"y": y}, groups=classes)


def blobs(n_rows: int) -> Workload:
    """Return ten groups in 32 columns, with a few labels and a pair for every ten rows."""
    workload, rng = Blobs(n_rows, 32, 10)(), np.random.default_rng(0)
    y = draw_labels(workload.groups, LABELLED, rng)
    together, apart = draw_pairs(workload.groups, np.arange(n_rows), n_rows // 10, rng)
    return replace(workload, constraints={"y": y, "must_link": together, "cannot_link": apart})


def measure(runner: Runner) -> None:
    """Run default fits. Each size has a process of its own."""
    if runner.select(["fashion10"]):
        jobs = {each: Job(each, "semi_supervised", fashion) for each in ("kmcore", PEER)}
        runner.compare(FASHION, jobs, with_sse=False)
    for n in SIZES:
        job = Job("kmcore", "semi_supervised", partial(blobs, n))
        runner.compare(GROWTH, {str(n): job}, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the times, and the verdicts."""
    lines = (
        [
            f"{case}, {name}",
            duration(each),
            megabytes(each.peak_bytes),
            number(each.extras.get("accuracy", nan), ".1%"),
        ]
        for case, row in results.items()
        for name, each in row.items()
    )
    yield table(["Case", "Time", "Peak memory", "Accuracy"], lines)
    yield goals((FASHION, speedup(results.get(FASHION, {}), [PEER]), 5, 15))
    small, large = (get(results.get(GROWTH, {}), str(n)) for n in SIZES)
    growths = (
        ("Time", large.seconds / small.seconds, MOST_TIME),
        ("Memory", large.peak_bytes / small.peak_bytes, MOST_MEMORY),
    )
    yield table(
        ["For ten times the input", "Growth", "Limit", "Verdict"],
        ([name, times(ratio), f"{most}x", at_most(ratio, most)] for name, ratio, most in growths),
    )
