"""Find segments of customers: whether there are any, how many, and what sets each apart.

The CSV file has a header, the customer in the first column, and numbers in the others. Without a
file, customers of four kinds are generated. This script needs pandas.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kmcore import choose_k, metrics, plot

# A column with a skewness above this is taken by its logarithm, if it has no negative value.
SKEWED = 1.0
# A segment is named for at most two columns, in which it lies so many standard deviations out.
NOTABLE = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", type=Path, nargs="?")
    add("--most", type=int, default=10, help="the most segments to try")
    add("--output", type=Path, default=Path("segments.csv"), help="each customer's segment")
    add("--picture", type=Path, default=Path("customer_segments.png"))
    options = parser.parse_args()
    table = pd.read_csv(options.csv, index_col=0) if options.csv else generate()
    customers = table.select_dtypes("number").dropna()
    customers = customers.loc[:, customers.nunique() > 1]
    print(f"Using {len(customers)} of {len(table)} rows, and the columns {list(customers)}.")
    X = standardize(customers)

    print(f"Hopkins statistic: {metrics.hopkins(X, random_state=0):.2f} (0.5 for uniform rows)")
    result = choose_k(X, range(2, options.most + 1), random_state=0)
    if not result.has_structure:
        print("These customers form one cloud: any segments would be arbitrary cuts through it.")
        return
    print(f"{result.best_k} segments. The criteria pick {result.picks}.\n")
    names = name_segments(pd.DataFrame(result.model.cluster_centers_, columns=X.columns))
    segments = pd.Series(names[result.model.labels_], customers.index, name="segment")
    segments.to_csv(options.output)

    print("| Segment | Customers |", " | ".join(f"Median {name}" for name in customers), "|")
    print("|---" * (2 + customers.shape[1]) + "|")
    for name, members in customers.groupby(segments.to_numpy()):
        print(f"| {name} | {len(members)} |", " | ".join(f"{v:g}" for v in members.median()), "|")

    figure = Figure(figsize=(12, 7.5), dpi=75, layout="constrained")
    axes = [panel.add_subplot() for panel in figure.subfigures(2, 2).flat]
    plot.choice(result, ax=axes[0])
    plot.clusters(X, segments, ax=axes[1])
    plot.silhouettes(X, segments, ax=axes[2])
    plot.profiles(customers, segments, ax=axes[3])
    figure.savefig(options.picture)


def standardize(customers: pd.DataFrame) -> pd.DataFrame:
    """Put the columns on one scale, on which a few large customers do not decide everything."""
    X = customers.astype(float)
    skewed = X.columns[(X.skew() > SKEWED) & (X.min() >= 0)]
    X[skewed] = np.log1p(X[skewed])
    return (X - X.mean()) / X.std()


def name_segments(centers: pd.DataFrame) -> np.ndarray:
    """Name each center by its most unusual columns. A number keeps equal names apart."""
    names = []
    for number, center in centers.iterrows():
        notable = center[center.abs() >= NOTABLE].abs().nlargest(2).index
        traits = [f"{'high' if center[name] > 0 else 'low'} {name}" for name in notable]
        names.append(f"{number + 1}: {', '.join(traits) or 'average'}")
    return np.array(names, object)


def generate() -> pd.DataFrame:
    """Return 2,000 customers: regulars, bulk buyers, bargain hunters and lapsed ones."""
    rng = np.random.default_rng(0)
    typical = [(30, 40, 8, 6), (6, 400, 40, 5), (12, 25, 25, 35), (2, 50, 250, 8)]
    kinds = np.repeat(typical, (700, 200, 600, 500), axis=0)
    values = np.ceil(kinds * rng.lognormal(sigma=0.35, size=kinds.shape))
    columns = ["orders", "basket $", "days idle", "discount %"]
    return pd.DataFrame(values, columns=columns).rename_axis("customer")


if __name__ == "__main__":
    main()
