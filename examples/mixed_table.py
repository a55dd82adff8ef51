"""Group the rows of a table of numbers and categories, and print what marks each group.

The CSV file has a header. An empty cell, "?" or "NA" is missing. A column of numbers is numeric
unless --categorical names it. Without a file, the script generates a table.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmcore import KPrototypes

MISSING = ("", "?", "NA")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, nargs="?")
    parser.add_argument("--clusters", type=int, default=3)
    parser.add_argument("--gamma", type=float, help="the cost of a category that differs")
    for flag, purpose in (("categorical", "numbers that are codes"), ("drop", "ids and classes")):
        parser.add_argument(f"--{flag}", nargs="+", default=[], metavar="COLUMN", help=purpose)
    options = parser.parse_args()
    header, *rows = read(options.csv) if options.csv else generate()
    if unknown := {*options.categorical, *options.drop} - {*header}:
        parser.error(f"the file has no column {min(unknown)!r}")
    columns = {
        name: parse(cells, name in options.categorical)
        for name, cells in zip(header, zip(*rows, strict=True), strict=True)
        if name not in options.drop
    }

    is_categorical = [cells.dtype == object for cells in columns.values()]
    X = np.column_stack(list(columns.values()))
    model = KPrototypes(options.clusters, gamma=options.gamma, standardize=True)
    model.fit(X, categorical=is_categorical)

    sizes = np.bincount(model.labels_)
    groups = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    print(f"Cost {model.cost_:.1f} at gamma {model.gamma_:.2f}.")
    print("Means, and modes with their share of the group.\n")
    print("| Column |", " | ".join(f"{sizes[group]} rows" for group in groups), "|")
    print("|---" * (len(groups) + 1) + "|")
    for (name, cells), centers in zip(columns.items(), model.cluster_centers_.T, strict=True):
        summaries = (summary(cells[model.labels_ == group], centers[group]) for group in groups)
        print(f"| {name} |", " | ".join(summaries), "|")


def read(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(filter(None, csv.reader(file)))


def generate() -> list[list[str]]:
    """Return a header and 600 borrowers of three kinds, with a few cells missing."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=600)
    usual = np.where(rng.random((2, 600)) < 0.8, kinds, rng.integers(3, size=(2, 600)))
    columns = {
        "age": rng.normal(np.take([26, 55, 40], kinds), 5).round(),
        "amount": (np.take([1500, 2500, 9000], kinds) * rng.lognormal(0, 0.2, 600)).round(),
        "housing": np.take(["rent", "own", "mortgage"], usual[0]),
        "purpose": np.take(["furniture", "repairs", "car"], usual[1]),
    }
    cells = np.where(rng.random((600, 4)) < 0.02, "", np.column_stack(list(columns.values())))
    return [list(columns), *cells.tolist()]


def parse(cells: tuple[str, ...], is_categorical: bool) -> NDArray[Any]:
    """Return a column as floats with NaN if it can be, or else as objects with None."""
    values = np.array([None if cell.strip() in MISSING else cell for cell in cells], object)
    try:
        return values if is_categorical else values.astype(float)
    except ValueError:
        return values


def summary(cells: NDArray[Any], center: Any) -> str:
    """Describe one column of one group, in the file's units."""
    if cells.dtype == object:
        return f"{'missing' if center is None else center} ({np.mean(cells == center):.0%})"
    return "missing" if np.isnan(cells).all() else f"{np.nanmean(cells):.4g}"


if __name__ == "__main__":
    main()
