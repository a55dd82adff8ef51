"""List the rows that lie far from their cluster's center.

The CSV file has a header and numeric columns in comparable units. Without a file, three groups of
unequal spread are generated, with a few strays.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kmcore import KMeans, assign, plot

# A cluster with less than this share of the mean size is made of outliers itself.
TINY = 0.05
ROUNDS, LISTED = 10, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", type=Path, nargs="?")
    add("--clusters", type=int, default=3)
    add("--threshold", type=float, default=3.5, help="in median distances of the row's cluster")
    add("--picture", type=Path, default=Path("outliers.png"))
    options = parser.parse_args()
    if not options.threshold > 1:
        parser.error("--threshold must be above 1, or half of the rows are outliers")
    X = np.loadtxt(options.csv, delimiter=",", skiprows=1, ndmin=2) if options.csv else generate()

    centers, labels, scores = detect(X, options.clusters, options.threshold)
    outliers = np.argsort(-scores)[: np.count_nonzero(scores > options.threshold)]
    print(f"{len(outliers)} of {len(X)} rows are outliers. The farthest, counting rows from 0:\n")
    print("| Row | Nearest cluster | Distance, in that cluster's medians |\n" + "|---" * 3 + "|")
    for row in outliers[:LISTED]:
        print(f"| {row} | {labels[row]} | {scores[row]:.1f} |")

    figure = Figure(figsize=(9, 3.4), dpi=80, layout="constrained")
    left, right = figure.subplots(1, 2)
    labels[outliers] = -1
    plot.clusters(X, labels, centers, ax=left).set_title("Outliers as noise")
    right.hist(scores[np.isfinite(scores)], 60, log=True, color="gray")
    right.axvline(options.threshold, color="black", linestyle="--")
    right.set(title="Scores and the threshold", xlabel="distance, in medians", ylabel="rows")
    figure.savefig(options.picture)


def detect(X: NDArray[Any], k: int, threshold: float) -> tuple[NDArray[Any], ...]:
    """Return the centers, and each row's cluster and score.

    Outliers drag centers toward them, and a far one takes a center for itself, at distance zero.
    So the fit repeats without the rows that it finds, until those stay the same.
    """
    is_kept = np.ones(len(X), bool)
    for _ in range(ROUNDS):
        model = KMeans(k, refine=True, random_state=0).fit(X[is_kept])
        centers = model.cluster_centers_[np.bincount(model.labels_) >= TINY * is_kept.sum() / k]
        labels, sq_distances = assign(X, centers)
        distances = np.sqrt(sq_distances)
        medians = np.array([np.median(distances[labels == j]) for j in range(len(centers))])
        with np.errstate(divide="ignore"):  # Most rows of a cluster may be equal.
            scores = np.divide(distances, medians[labels], np.zeros(len(X)), where=distances > 0)
        if np.array_equal(is_kept, scores <= threshold):
            break
        is_kept = scores <= threshold
    return centers, labels, scores


def generate() -> NDArray[np.float64]:
    """Return 900 rows in three groups, and then six strays."""
    rng = np.random.default_rng(0)
    groups = [((0, 0), 0.5), ((10, 1), 1.0), ((4, 11), 1.5)]
    strays = [(3, -1), (-3, 2), (16, 6), (-5, 15), (13, -5), (22, 18)]
    return np.vstack([*(rng.normal(mean, spread, (300, 2)) for mean, spread in groups), strays])


if __name__ == "__main__":
    main()
