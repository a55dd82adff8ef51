"""Find segments of customers in a table as it is, say what they mean, and save the model.

The CSV file has a header, and any columns. Without a file, a messy table of four kinds of
customers is generated. This script needs pandas.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import kmcore


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", type=Path, nargs="?")
    add("--segments", type=int, help="how many; by default the rows decide")
    add("--output", type=Path, default=Path("segments.csv"), help="each row's segment")
    add("--model", type=Path, default=Path("segments.kmcore"))
    add("--picture", type=Path, default=Path("customer_segments.png"))
    options = parser.parse_args()
    outputs = options.output, options.model, options.picture
    if options.csv and options.csv.resolve() in map(Path.resolve, outputs):
        parser.error("an output would overwrite the input")
    # The fit parses text itself, and so a code such as 007 keeps its zeros.
    customers = pd.read_csv(options.csv, dtype=str) if options.csv else generate()

    model = kmcore.TableClustering(options.segments or "auto").fit(customers)
    print(model.columns_, end="\n\n")
    if model.has_structure_ is False:
        print("These customers form one cloud. To divide them all the same, pass --segments.")
        return
    print(kmcore.describe(customers, model.labels_))
    pd.Series(model.labels_, name="segment").to_csv(options.output, index_label="row")
    kmcore.save(model, options.model)

    used = [name for name, use in model.columns_.items() if use.weight]
    figure = Figure(figsize=(12, 5), dpi=75, layout="constrained")
    left, right = (panel.add_subplot() for panel in figure.subfigures(1, 2, width_ratios=[2, 3]))
    kmcore.plot.clusters(model.encode(customers), model.labels_, ax=left)
    kmcore.plot.profiles(customers[used], model.labels_, ax=right)
    figure.savefig(options.picture)


def generate(n: int = 2000) -> pd.DataFrame:
    """Return regulars, bulk buyers, bargain hunters and lapsed customers, with 3% blanks."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(4, n, p=[0.35, 0.1, 0.3, 0.25])
    typical = np.array([(30, 40, 8, 6), (6, 900, 40, 5), (12, 25, 25, 35), (2, 50, 250, 8)])
    orders, basket, idle, discount = (typical[kinds] * rng.lognormal(0, 0.35, (n, 4))).T
    usual = np.array(["app", "phone", "web", "web"])[kinds]
    channel = np.where(rng.random(n) < 0.8, usual, rng.choice(["app", "Web ", "phone"], n))
    table = pd.DataFrame(
        {
            "orders": np.ceil(orders),
            "basket": [f"${amount:,.2f}" for amount in basket],
            "last order": np.datetime64("2025-06-30") - idle.astype("m8[D]"),
            "discount": [f"{share:.0f}%" for share in discount],
            "channel": channel,
            "newsletter": rng.random(n) < np.array([0.7, 0.3, 0.9, 0.1])[kinds],
            "region": rng.choice(["north", "south", "east", "west"], n),
            "age": rng.integers(18, 80, n),
            "note": [f"called about order {number}" for number in rng.integers(10**6, size=n)],
            "currency": "USD",
        }
    )
    table = table.mask(rng.random(table.shape) < 0.03)
    table.insert(0, "customer id", [f"{number:05}" for number in range(n)])
    return table


if __name__ == "__main__":
    main()
