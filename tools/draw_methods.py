"""Draws docs/images/methods.png: each method on data that breaks an assumption of k-means."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

import kmcore

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "methods.png"
RESTARTS = {"n_init": 10, "random_state": 0}
METHODS = {
    "KMeans": kmcore.KMeans(3, **RESTARTS),
    "BisectingKMeans": kmcore.BisectingKMeans(3, **RESTARTS),
    "FuzzyCMeans": kmcore.FuzzyCMeans(3, **RESTARTS),
    "KMedoids": kmcore.KMedoids(3, refine=True, random_state=0),
    "GaussianMixture": kmcore.GaussianMixture(3, random_state=0),
}


def groups(
    means: list[list[float]], spreads: list[float], sizes: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(truth), 2))
    return np.array(means)[truth] + np.array(spreads)[truth, None] * noise, truth


def main() -> None:
    bars, bar_truth = groups([[0, 0], [0, 6], [0, 12]], [1, 1, 1], [300] * 3)
    cases = {
        "Outliers": groups([[0, 0], [7, 0], [3, 6], [36, 20]], [1, 1, 1, 4], [200, 200, 200, 8]),
        "Unequal sizes": groups([[0, 0], [5, 2], [5, -2]], [1.2, 0.4, 0.4], [1200, 40, 40]),
        "Unequal densities": groups([[0, 0], [6, 1], [6, -2]], [2.2, 0.35, 0.35], [300] * 3),
        "Elongated groups": (bars @ [[4, 2], [-0.2, 0.5]], bar_truth),
    }
    figure = Figure(figsize=(11, 7.5), dpi=80, layout="constrained")
    grid = figure.subplots(len(cases), len(METHODS), subplot_kw={"xticks": [], "yticks": []})
    for row, (case, (X, truth)) in zip(grid, cases.items(), strict=True):
        row[0].set_ylabel(case)
        for axes, (name, model) in zip(row, METHODS.items(), strict=True):
            labels = model.fit_predict(X)
            accuracy = kmcore.metrics.matched_accuracy(truth[truth < 3], labels[truth < 3])
            axes.scatter(*X.T, s=5, c=colormaps["tab10"](labels), linewidths=0)
            axes.set_aspect("equal", "datalim")
            axes.set_title(f"{name}: {accuracy:.0%}", fontsize=10)
    figure.savefig(PICTURE)


if __name__ == "__main__":
    main()
