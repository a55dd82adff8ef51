"""What 300 true pairs gain in spectral clustering, HDBSCAN and trees, on shapes and UCI tables."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from bench.records import Measurement, Results
from bench.report import table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import HDBSCAN, AgglomerativeClustering, SpectralClustering
from kmcore.metrics import adjusted_rand_score

N_PAIRS, MOST_ROWS, SEEDS = 300, 1000, (1, 2, 3)
SETS = {
    "shapes": "aggregation compound flame jain pathbased spiral",
    "uci": "balance ecoli glass haberman ionosphere iris optdigits pendigits pima satimage seeds "
    "segment sonar thyroid vehicle waveform wdbc wine yeast",
}
LINKAGES = "ward", "average", "complete", "single"
METHODS = "SpectralClustering", "HDBSCAN", *LINKAGES


def measure(runner: Runner) -> None:
    """Fit each draw of the pairs. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for folder, names in SETS.items():
        for name in names.split():
            X, classes = labelled_table(*local_files(f"{folder}/{name}.csv.gz"))
            if folder == "uci":
                X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
            means = np.mean([_trial(X, classes, seed) for seed in SEEDS], axis=0).tolist()
            row = {
                method: Measurement(extras={"before": before, "after": after, "broken": broken})
                for method, (before, after, broken) in zip(METHODS, means, strict=True)
            }
            runner.record(f"{folder}/{name}", row)


def report(results: Results) -> Iterator[str]:
    """Yield the mean scores of each method."""
    yield "Mean adjusted Rand index of the rows that are in no pair, without pairs and with them."
    lines = []
    for method in METHODS:
        cells, broken = [method], 0.0
        for folder in SETS:
            found = [row[method].extras for name, row in results.items() if name.startswith(folder)]
            before, after = (fmean(each[key] for each in found) for key in ("before", "after"))
            losses = sum(each["after"] < each["before"] - 0.01 for each in found)
            cells += [f"{before:.2f} / {after:.2f}", f"{losses} of {len(found)}"]
            broken += sum(each["broken"] for each in found)
        lines.append([*cells, f"{broken * len(SEEDS):.0f}"])
    yield table(["Method", "Shapes", "Sets that lose", "UCI", "Sets that lose", "Broken"], lines)


def _trial(X: Any, classes: Any, seed: int) -> list[tuple[float, float, int]]:
    """Draw the pairs among half of the rows, and score the other half."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(X))[:MOST_ROWS]
    X, classes, half = X[rows], classes[rows], len(rows) // 2
    pairs = np.array([rng.choice(half, 2, replace=False) for _ in range(N_PAIRS)])
    is_same = np.equal(*classes[pairs].T)
    k, scores = len(set(classes)), []
    trees = (AgglomerativeClustering(k, linkage=linkage) for linkage in LINKAGES)
    for model in SpectralClustering(k, random_state=seed), HDBSCAN(10), *trees:
        plain = model.fit_predict(X)
        guided = model.fit_predict(X, must_link=pairs[is_same], cannot_link=pairs[~is_same])
        one, other = guided[pairs].T
        is_broken = np.where(is_same, one != other, (one == other) & (one >= 0))
        # Noise counts as one more cluster.
        before, after = (adjusted_rand_score(classes[half:], z[half:] + 1) for z in (plain, guided))
        scores.append((before, after, int(is_broken.sum())))
    return scores
