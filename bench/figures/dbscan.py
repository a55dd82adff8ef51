"""DBSCAN in 2 and in 16 columns, against scikit-learn and the dbscan package."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Measurement, Results
from bench.report import at_least, duration, get, megabytes, number, speedup, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

OURS, SKLEARN, GRID = "kmcore", "scikit-learn", "dbscan"
MIN_SAMPLES = 10
# Case -> its file, eps, and the least speed-up over each peer. A grid does not suit 16 columns.
CASES = {
    "birch1": ("shapes/birch1.csv.gz", 5000.0, {SKLEARN: 3, GRID: 1}),
    "letter": ("uci/letter.csv.gz", 3.0, {SKLEARN: 3}),
}


def measure(runner: Runner) -> None:
    """Time whole fits."""
    for case, (file, eps, peers) in CASES.items():
        data = partial(read_labelled, *local_files(file))
        settings = {"eps": eps, "min_samples": MIN_SAMPLES}
        jobs = {each: Job(each, "dbscan", data, settings) for each in (OURS, *peers)}
        runner.compare(case, jobs, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the times, what was found, and the goals."""
    fits, goals = [], []
    for case, row in results.items():
        peers = CASES[case][2]
        ours = get(row, OURS)
        fits += [[case, _shown(name), *_cells(get(row, name), ours)] for name in (OURS, *peers)]
        for name, least in peers.items():
            ratio = speedup(row, [name], OURS)
            goals.append([case, _shown(name), times(ratio), f"{least}x", at_least(ratio, least)])
    found = ["Clusters", "Core rows", "Noise", "Same as kmcore"]
    yield table(["Data", "Library", "Time", "Peak memory", *found], fits)
    yield table(["Data", "Against", "Speed-up", "Target", "Verdict"], goals)


def _shown(name: str) -> str:
    return name.removesuffix("-density")


def _cells(fit: Measurement, ours: Measurement) -> list[str]:
    counts = [number(fit.extras.get(key, nan), ",.0f") for key in ("clusters", "cores", "noise")]
    same = fit.extras.get("checksum", nan) == ours.extras.get("checksum")
    return [duration(fit), megabytes(fit.peak_bytes), *counts, "yes" if same else "no"]
