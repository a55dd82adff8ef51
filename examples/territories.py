"""Divide customers into territories that are even in both stops and load, and draw a map.

The CSV file has a header and three columns: latitude and longitude in degrees, and load. Without a
file, the customers are generated around a few towns.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kmcore import ConstrainedKMeans, KMeans

EARTH_KM = 6371


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", type=Path, nargs="?")
    add("--territories", type=int, default=8)
    add("--tolerance", type=float, default=0.1, help="a share of the mean stops and load")
    add("--radius", type=float, help="the longest way from a center, in km")
    add(
        "--depot",
        type=float,
        nargs=2,
        action="append",
        metavar=("LATITUDE", "LONGITUDE"),
        help="a center that cannot move; repeat for more",
    )
    add("--picture", type=Path, default=Path("territories.png"))
    options = parser.parse_args()
    table = np.loadtxt(options.csv, delimiter=",", skiprows=1) if options.csv else generate()
    places, k = np.radians(table[:, :2]), options.territories
    demands = np.column_stack((np.ones(len(table)), table[:, 2]))  # A customer is one stop.

    common: dict[str, Any] = {"metric": "haversine", "n_init": 5, "random_state": 0}
    even = ConstrainedKMeans(
        k,
        balanced=True,
        balance_tolerance=options.tolerance,
        max_radius=options.radius and options.radius / EARTH_KM,
        fixed_centers=options.depot and np.radians(options.depot),
        **common,
    )
    models = {
        "Plain k-means": KMeans(k, **common).fit(places),
        "Even stops and load": even.fit(places, size_weight=demands),
    }

    figure = Figure(figsize=(12, 6), dpi=80)
    print("| Method | Fewest stops | Most stops | Least load | Most load | Mean km | Longest km |")
    print("|---" * 7 + "|")
    for axes, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
        stops, load = (np.bincount(model.labels_, each, k) * k / each.sum() for each in demands.T)
        km = EARTH_KM * model.transform(places)[np.arange(len(places)), model.labels_]
        shares = (f"{share:.0%}" for share in (stops.min(), stops.max(), load.min(), load.max()))
        print(f"| {name} | {' | '.join(shares)} | {km.mean():.1f} | {km.max():.1f} |")
        draw(axes, table, model, stops, load)
        axes.set_title(name)
    figure.savefig(options.picture, bbox_inches="tight")


def generate() -> NDArray[np.float64]:
    """Return latitude, longitude and load for twelve uneven towns and the country between them."""
    rng = np.random.default_rng(0)
    towns, sizes = rng.uniform(10, 90, (12, 2)), 800 // np.arange(1, 13)
    urban = [rng.normal(town, n**0.5 / 5, (n, 2)) for town, n in zip(towns, sizes, strict=True)]
    grid = np.vstack([*urban, rng.uniform(0, 100, (500, 2))])
    degrees = (47, 6) + grid * (0.02, 0.03)
    return np.column_stack((degrees, rng.lognormal(sigma=0.8, size=len(grid))))


def draw(
    axes: Any, table: NDArray[Any], model: Any, stops: NDArray[Any], load: NDArray[Any]
) -> None:
    """Draw the customers, with areas by load, and list each territory's shares of the mean."""
    latitude, longitude, sizes = table.T
    centers = np.degrees(model.cluster_centers_)
    # Longitudes are counted on from the first customer's, so that the date line splits nothing.
    west = longitude[0] - 180
    longitude, centers[:, 1] = ((each - west) % 360 + west for each in (longitude, centers[:, 1]))
    colors = colormaps["tab10" if len(centers) <= 10 else "tab20"](np.arange(len(centers)) % 20)
    axes.scatter(longitude, latitude, 10 * sizes / sizes.mean(), colors[model.labels_], lw=0)
    for at, (north, east) in enumerate(centers):
        label = f"{at + 1}: {stops[at]:.0%} stops, {load[at]:.0%} load"
        axes.scatter(east, north, 200, "white", edgecolors=colors[at], lw=2, label=label)
        axes.text(east, north, at + 1, ha="center", va="center_baseline")
    axes.set(xlabel="Longitude", ylabel="Latitude", aspect=1 / np.cos(np.radians(latitude.mean())))
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, markerscale=0.7, fontsize=9
    )


if __name__ == "__main__":
    main()
