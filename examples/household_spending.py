"""Group regions by household spending, and compare the seedings in iterations and SSE.

The CSV file has a header, the region's name in the first column, and amounts in the others.
Without a file, the script generates a table.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kmcore import KMeans

CLUSTERS = (2, 3, 4, 5, 6)
# Seeding -> its number of seeds. The segment seedings draw nothing.
SEEDINGS = {"random": 200, "k-means++": 200, "segment-mean": 1, "segment-middle": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, nargs="?")
    parser.add_argument("--clusters", type=int, default=4, help="how many groups to list")
    parser.add_argument("--picture", type=Path, default=Path("household_spending.png"))
    options = parser.parse_args()
    table = read(options.csv) if options.csv else generate()
    regions, X = table[:, 0], table[:, 1:].astype(float)

    iterations, excess = compare_seedings(X)
    print("Mean iterations, and in parentheses mean SSE above the lowest of all fits.\n")
    print("| k |", " | ".join(SEEDINGS), "|\n" + "|---" * (len(SEEDINGS) + 1) + "|")
    for k, counts, gaps in zip(CLUSTERS, iterations, excess, strict=True):
        cells = (f"{count:.1f} ({gap:.1%})" for count, gap in zip(counts, gaps, strict=True))
        print(f"| {k} |", " | ".join(cells), "|")

    model = KMeans(options.clusters, n_init=100, random_state=0).fit(X)
    totals = model.cluster_centers_.sum(axis=1)
    print("\nThe groups from the best of 100 k-means++ restarts, by mean total spending:")
    for cluster in np.argsort(-totals):
        print(f"- {totals[cluster]:.0f}:", ", ".join(regions[model.labels_ == cluster]))
    draw(iterations, excess).savefig(options.picture)


def read(path: Path) -> NDArray[np.str_]:
    return np.loadtxt(path, str, delimiter=",", skiprows=1, quotechar='"', encoding="utf-8")


def generate() -> NDArray[np.str_]:
    """Return 31 regions at four levels of income, with eight kinds of spending."""
    rng = np.random.default_rng(0)
    levels = np.repeat([1, 1.3, 1.7, 2.4], [15, 8, 5, 3])[:, None]
    amounts = levels * [1500, 450, 300, 200, 250, 450, 350, 150] * rng.lognormal(0, 0.12, (31, 8))
    return np.column_stack([[f"region {row + 1}" for row in range(31)], amounts.round()])


def compare_seedings(X: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return mean iterations and mean relative excess of SSE, with a row for each k."""
    iterations, excess = np.zeros((2, len(CLUSTERS), len(SEEDINGS)))
    for row, k in enumerate(CLUSTERS):
        fits = [
            [KMeans(k, init=init, n_init=1, random_state=seed).fit(X) for seed in range(n_seeds)]
            for init, n_seeds in SEEDINGS.items()
        ]
        lowest = min(fit.inertia_ for each in fits for fit in each)
        iterations[row] = [np.mean([fit.n_iter_ for fit in each]) for each in fits]
        excess[row] = [np.mean([fit.inertia_ / lowest - 1 for fit in each]) for each in fits]
    return iterations, excess


def draw(iterations: NDArray[np.float64], excess: NDArray[np.float64]) -> Figure:
    """Draw a bar for each seeding at each k."""
    figure = Figure(figsize=(9, 3.4), dpi=90, layout="constrained")
    panels = {"Mean iterations": iterations, "Mean SSE above the lowest found, %": 100 * excess}
    colors = ("#b8bfc7", "#6b747e", "#0b62c4", "#d1600a")
    for axes, (title, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for column, (init, color) in enumerate(zip(SEEDINGS, colors, strict=True)):
            places = np.add(CLUSTERS, 0.2 * (column - 1.5))
            bars = axes.bar(places, values[:, column], 0.2, color=color, label=init)
            axes.bar_label(bars, ["0" if v < 0.05 else "" for v in values[:, column]], color=color)
        axes.set(title=title, xlabel="k")
        axes.spines[["top", "right"]].set_visible(False)
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(SEEDINGS), frameon=False)
    return figure


if __name__ == "__main__":
    main()
