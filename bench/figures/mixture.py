"""Gaussian mixtures on UCI sets, against scikit-learn's."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Results, Row
from bench.report import at_least, at_most, duration, get, megabytes, number, speedup, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

# Contender -> adapter.
LIBRARIES = ("kmcore", "scikit-learn")
KINDS = ("full", "tied", "diag", "spherical")
DEFAULT_SETS = ("iris", "waveform", "letter")
LEAST_SPEEDUP = 5
# Mean log-likelihoods this close count as the same.
LARGEST_GAP = 1e-6


def measure(runner: Runner) -> None:
    """Run the same iterations from the same parameters, for each covariance type; then defaults."""
    data = partial(read_labelled, *local_files("uci/letter.csv.gz"))
    for kind in KINDS:
        jobs = {name: Job(name, "same_em", data, {"kind": kind}) for name in LIBRARIES}
        runner.compare(kind, jobs)
    for title in DEFAULT_SETS:
        data = partial(read_labelled, *local_files(f"uci/{title}.csv.gz"))
        jobs = {name: Job(name, "mixture", data) for name in LIBRARIES}
        runner.compare(f"full, defaults on {title}", jobs)


def report(results: Results) -> Iterator[str]:
    """Yield each type's fits, and the goals for full covariances."""
    yield table(
        ["Covariances", *LIBRARIES, "Speed-up", "Mean log-likelihood", "Peak memory"],
        (
            [
                kind,
                *(duration(get(row, name)) for name in LIBRARIES),
                times(speedup(row, ["scikit-learn"])),
                " / ".join(number(each, ".9f") for each in _likelihoods(row)),
                " / ".join(megabytes(get(row, name).peak_bytes) for name in LIBRARIES),
            ]
            for kind, row in results.items()
        ),
    )
    full = results.get("full", {})
    ratio, (ours, theirs) = speedup(full, ["scikit-learn"]), _likelihoods(full)
    gap = abs(ours - theirs)
    yield table(
        ["Figure, full covariances", "Measured", "Target", "Verdict"],
        [
            ["Speed-up", times(ratio), f"{LEAST_SPEEDUP}x", at_least(ratio, LEAST_SPEEDUP)],
            [
                "Gap in likelihood",
                number(gap, ".0e"),
                f"{LARGEST_GAP:g}",
                at_most(gap, LARGEST_GAP),
            ],
        ],
    )


def _likelihoods(row: Row) -> list[float]:
    return [get(row, name).extras.get("likelihood", nan) for name in LIBRARIES]
