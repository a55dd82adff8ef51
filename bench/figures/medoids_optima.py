"""k-medoids against the proved optima of OR-Library's p-median instances."""

import csv
from collections.abc import Iterator
from statistics import fmean
from time import perf_counter

import numpy as np

import kmcore
from bench.records import Measurement, Results
from bench.report import at_most, seeds_of, table
from bench.runner import Runner
from bench.sources import local_files

SEEDS = 10
LARGEST_GAP = 0.001
FITS = {"plain": False, "refined": True}


def measure(runner: Runner) -> None:
    """Fit each instance from several seeds. No peer runs, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    (listing,) = local_files("pmed/optima.csv")
    for instance in csv.DictReader(listing.read_text().splitlines()):
        path = listing.with_name(f"{instance['instance']}.csv.gz")
        distances, k = np.loadtxt(path, delimiter=",", skiprows=1), int(instance["k"])
        row = {}
        for name, refine in FITS.items():
            for seed in range(SEEDS):
                model = kmcore.KMedoids(k, metric="precomputed", refine=refine, random_state=seed)
                start = perf_counter()
                model.fit(distances)
                seconds = perf_counter() - start
                loss = distances[:, model.medoid_indices_].min(axis=1).sum()
                gap = float(loss / float(instance["objective"]) - 1)
                row[f"{name}/{seed}"] = Measurement(
                    seconds, n_rows=len(distances), k=k, extras={"gap": gap}
                )
        runner.record(instance["instance"], row)


def report(results: Results) -> Iterator[str]:
    """Yield each instance's gaps, and the goal."""
    lines, worst = [], 0.0
    for case, row in results.items():
        line = [case, row["plain/0"].n_rows, row["plain/0"].k]
        for name in FITS:
            gaps = [each.extras["gap"] for each in seeds_of(row, name)]
            seconds = fmean(each.seconds for each in seeds_of(row, name))
            line += [f"{fmean(gaps):.3%} ({max(gaps):.3%})", f"{1000 * seconds:.1f} ms"]
        lines.append([*line, f"{gaps.count(0)} of {len(gaps)}"])
        worst = max(worst, *gaps)
    yield f"Mean gap over {SEEDS} seeds, and in parentheses the worst."
    yield table(["Instance", "n", "k", "Plain", "Time", "refine=True", "Time", "Optimal"], lines)
    yield table(
        ["Figure", "Measured", "Target", "Verdict"],
        [["Worst refined gap", f"{worst:.3%}", f"{LARGEST_GAP:.1%}", at_most(worst, LARGEST_GAP)]],
    )
