"""How often every true cluster gets a center, with and without refinement."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np
from scipy.spatial.distance import cdist

from bench.records import Measurement, Results
from bench.report import at_least, duration, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import KMeans

SETS = ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2")
SEEDS, LEAST_FOUND = 20, 19


def measure(runner: Runner) -> None:
    """Count the seeds with a centroid index of 0, which pairs the two sets of centers off."""
    for name in SETS:
        X, classes = labelled_table(*local_files(f"shapes/{name}.csv.gz"))
        truth = np.array([X[classes == each].mean(axis=0) for each in np.unique(classes)])
        for contender, refine in ("plain", False), ("refine", True):
            start = perf_counter()
            models = [
                KMeans(len(truth), refine=refine, random_state=seed).fit(X) for seed in range(SEEDS)
            ]
            seconds = (perf_counter() - start) / SEEDS
            gaps = [cdist(truth, model.cluster_centers_) for model in models]
            found = sum(
                len(set(gap.argmin(0))) == len(set(gap.argmin(1))) == len(truth) for gap in gaps
            )
            runner.record(
                name,
                {
                    contender: Measurement(
                        seconds, k=len(truth), runs=SEEDS, extras={"found": found}
                    )
                },
            )


def report(results: Results) -> Iterator[str]:
    """Yield the counts."""
    yield table(
        ["Set", "k", f"Plain, of {SEEDS}", "Refined", "A refined fit", f"At least {LEAST_FOUND}"],
        (
            [
                name,
                row["plain"].k,
                row["plain"].extras["found"],
                row["refine"].extras["found"],
                duration(row["refine"]),
                at_least(row["refine"].extras["found"], LEAST_FOUND),
            ]
            for name, row in results.items()
        ),
    )
