"""Divide customers into sales territories of equal demand, and draw a map.

The CSV file has a header and three columns: x, y and demand. Project longitudes and latitudes onto
a plane first. Without a file, the customers are generated around a few towns.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kmcore import ConstrainedKMeans, KMeans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", type=Path, nargs="?")
    add("--territories", type=int, default=8)
    add("--tolerance", type=float, default=0.02, help="a share of the mean demand")
    add(
        "--depot",
        type=float,
        nargs=2,
        action="append",
        metavar=("X", "Y"),
        help="a center that cannot move; repeat for more (default: the three largest customers)",
    )
    add("--picture", type=Path, default=Path("territories.png"))
    options = parser.parse_args()
    table = np.loadtxt(options.csv, delimiter=",", skiprows=1) if options.csv else generate()
    places, demand, k = table[:, :2], table[:, 2], options.territories
    depots = np.array(options.depot or places[np.argsort(-demand)[: min(3, k)]])

    restarts = {"n_init": 10, "random_state": 0}
    balance = {"balanced": True, "balance_tolerance": options.tolerance, **restarts}
    # With size_weight alone, the cheapest way to even out demand is to send the largest customers
    # far away. Weighting distances by demand too keeps each territory in one piece.
    weights = {"sample_weight": demand, "size_weight": demand}
    anchored = ConstrainedKMeans(k, fixed_centers=depots, **balance)
    models = {
        "Plain k-means": KMeans(k, **restarts).fit(places, sample_weight=demand),
        "Equal demand": ConstrainedKMeans(k, **balance).fit(places, **weights),
        "Equal demand, fixed depots": anchored.fit(places, **weights),
    }

    figure = Figure(figsize=(11, 4), dpi=80, layout="constrained")
    print("| Method | Least demand | Most demand | Mean distance, by demand |")
    print("|---" * 4 + "|")
    for axes, (name, model) in zip(figure.subplots(1, 3), models.items(), strict=True):
        shares = np.bincount(model.labels_, demand, k) / (demand.sum() / k)
        trips = np.linalg.norm(places - model.cluster_centers_[model.labels_], axis=1)
        distance = np.average(trips, weights=demand)
        print(f"| {name} | {shares.min():.1%} | {shares.max():.1%} | {distance:.2f} |")
        draw(axes, places, demand, model, shares, len(depots) if model is anchored else 0)
        axes.set_title(name)
    figure.supxlabel("Each center shows its demand against the mean; black ones are depots.")
    figure.savefig(options.picture)


def generate() -> NDArray[np.float64]:
    """Return x, y and demand for customers in twelve uneven towns and the country between them."""
    rng = np.random.default_rng(0)
    towns, sizes = rng.uniform(10, 90, (12, 2)), 800 // np.arange(1, 13)
    urban = [rng.normal(town, n**0.5 / 5, (n, 2)) for town, n in zip(towns, sizes, strict=True)]
    places = np.vstack([*urban, rng.uniform(0, 100, (500, 2))])
    return np.column_stack((places, rng.lognormal(sigma=0.8, size=len(places))))


def draw(
    axes: Any,
    places: NDArray[Any],
    demand: NDArray[Any],
    model: Any,
    shares: NDArray[Any],
    n_depots: int,
) -> None:
    """Draw the customers, with areas by demand, and each territory's share at its center."""
    colors = colormaps["tab10" if len(shares) <= 10 else "tab20"](model.labels_ % 20)
    axes.scatter(*places.T, s=7 * demand / demand.mean(), c=colors, linewidths=0)
    for territory, center in enumerate(model.cluster_centers_):
        ink, paper = ("white", "black") if territory < n_depots else ("black", "white")
        box = {"boxstyle": "round,pad=0.2", "facecolor": paper, "alpha": 0.85}
        axes.text(*center, f"{shares[territory]:.0%}", ha="center", va="center", c=ink, bbox=box)
    axes.set(aspect="equal", xticks=[], yticks=[])


if __name__ == "__main__":
    main()
