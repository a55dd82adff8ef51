"""How often every true cluster gets a center, from plain k-means++ to refinement."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from bench.records import Measurement, Results
from bench.report import at_least, duration, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import KMeans

SETS = ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2")
SEEDS, LEAST_FOUND = 20, 19
CONTENDERS: dict[str, dict[str, Any]] = {
    "plain": {"init": "k-means++"},
    "default": {},
    "refine": {"refine": True},
}


def measure(runner: Runner) -> None:
    """Count the seeds with a centroid index of 0, which pairs the two sets of centers off."""
    for name in SETS:
        X, classes = labelled_table(*local_files(f"shapes/{name}.csv.gz"))
        truth = np.array([X[classes == each].mean(axis=0) for each in np.unique(classes)])
        for contender, settings in CONTENDERS.items():
            start = perf_counter()
            models = [
                KMeans(len(truth), random_state=seed, **settings).fit(X) for seed in range(SEEDS)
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
    """Yield the counts and the time of a fit. The goal holds for the default and for refinement."""
    yield table(
        ["Set", "k", f"Plain, of {SEEDS}", "Default", "Refined", f"At least {LEAST_FOUND}"],
        (
            [
                name,
                row["plain"].k,
                *(f"{row[each].extras['found']} ({duration(row[each])})" for each in CONTENDERS),
                at_least(
                    min(row[each].extras["found"] for each in ("default", "refine")), LEAST_FOUND
                ),
            ]
            for name, row in results.items()
        ),
    )
