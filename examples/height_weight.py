"""Tell the sexes apart by height and weight, with and without a few labelled rows.

The CSV file has a header and three columns: height, weight and class. Without a file, the
script generates a table.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from kmcore import KMeans, SeededKMeans

DRAWS = 200
# Method -> the `init` of SeededKMeans.
SEEDED = {"seeded": "k-means++", "segment-mean": "segment-mean", "segment-middle": "segment-middle"}
METHODS = ("plain", *SEEDED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, nargs="?")
    parser.add_argument("--labelled", type=int, default=3, help="labelled rows a class")
    parser.add_argument("--picture", type=Path, default=Path("height_weight.png"))
    options = parser.parse_args()
    table = read(options.csv) if options.csv else generate()
    sizes = table[:, :2].astype(float)
    names, classes, counts = np.unique(table[:, 2], return_inverse=True, return_counts=True)
    if not 1 <= options.labelled < counts.min():
        parser.error(f"--labelled must be from 1 to {counts.min() - 1}, below the smallest class")
    # Centimeters and kilograms cannot be compared as they are.
    X = (sizes - sizes.mean(axis=0)) / sizes.std(axis=0)

    draws = [reveal(classes, options.labelled, seed) for seed in range(DRAWS)]
    results = [trial(X, classes, y, seed) for seed, y in enumerate(draws)]
    accuracy, iterations = np.transpose(results)
    print(f"{DRAWS} draws of labelled rows, {options.labelled} a class; scored on the others.\n")
    print("| Method | Mean accuracy | Worst | Best | Draws under 50% | Mean iterations |")
    print("|---" * 6 + "|")
    for method, scores, steps in zip(METHODS, accuracy, iterations, strict=True):
        spread = f"{scores.mean():.1%} | {scores.min():.1%} | {scores.max():.1%}"
        print(f"| {method} | {spread} | {np.sum(scores < 0.5)} | {steps.mean():.1f} |")

    figure = Figure(figsize=(10, 3.6), dpi=90, layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(1.2, 1, 1))
    draw_fit(left, sizes, X, names, classes, draws[0])
    draw_spread(middle, 100 * accuracy, "Accuracy over the draws, %")
    draw_spread(right, iterations, "Iterations")
    figure.savefig(options.picture)


def read(path: Path) -> NDArray[np.str_]:
    return np.loadtxt(path, str, delimiter=",", skiprows=1, quotechar='"', encoding="utf-8")


def generate() -> NDArray[np.str_]:
    """Return the centimeters, kilograms and sex of 500 adults."""
    rng = np.random.default_rng(0)
    is_male = np.arange(500) % 2 == 0
    height = rng.normal(np.where(is_male, 178, 165), 7)
    weight = rng.normal(np.where(is_male, 70, 64) + 0.8 * (height - 170), 8)
    return np.column_stack([height.round(1), weight.round(1), np.where(is_male, "male", "female")])


def reveal(classes: NDArray[Any], count: int, seed: int) -> NDArray[Any]:
    """Return the labels of ``count`` random rows of each class, and -1 for the other rows."""
    rng, y = np.random.default_rng(seed), np.full(len(classes), -1)
    for each in np.unique(classes):
        y[rng.choice(np.flatnonzero(classes == each), count, replace=False)] = each
    return y


def trial(
    X: NDArray[Any], classes: NDArray[Any], y: NDArray[Any], seed: int
) -> list[tuple[float, int]]:
    """Return each method's accuracy on the unlabelled rows, and its iterations."""
    k, hidden = int(classes.max()) + 1, y < 0
    plain = KMeans(k, random_state=seed).fit(X)
    # Plain clusters have no names, so they get the best ones in hindsight.
    counts = np.bincount((k * plain.labels_ + classes)[hidden], minlength=k * k).reshape(k, k)
    right = counts[linear_sum_assignment(counts, maximize=True)].sum()
    results = [(right / hidden.sum(), plain.n_iter_)]
    for init in SEEDED.values():
        model = SeededKMeans(init=init, random_state=seed).fit(X, y)
        results.append(
            (np.mean(model.predict_classes(X[hidden]) == classes[hidden]), model.n_iter_)
        )
    return results


def draw_fit(
    axes: Any,
    sizes: NDArray[Any],
    X: NDArray[Any],
    names: NDArray[Any],
    classes: NDArray[Any],
    y: NDArray[Any],
) -> None:
    """Draw the rows by their true class, and mark those that one seeded fit gets wrong."""
    wrong = SeededKMeans().fit(X, y).predict_classes(X) != classes
    for each, name in enumerate(names):
        axes.scatter(*sizes[(classes == each) & ~wrong].T, s=8, color=f"C{each}", label=name)
        axes.scatter(*sizes[(classes == each) & wrong].T, s=16, color=f"C{each}", marker="x", lw=1)
    axes.scatter([], [], s=16, color="gray", marker="x", lw=1, label="misplaced")
    axes.scatter(*sizes[y >= 0].T, s=70, color="none", edgecolor="black", label="labelled")
    axes.set(title="One seeded fit", xlabel="height", ylabel="weight")
    axes.legend(fontsize=8)


def draw_spread(axes: Any, values: NDArray[Any], title: str) -> None:
    """Draw each method's draws and their mean."""
    places = np.arange(len(METHODS))[:, None] + np.linspace(-0.3, 0.3, DRAWS)
    axes.scatter(places, values, s=5, color="darkgray", label="a draw")
    axes.plot(values.mean(axis=1), "o", color="black", label="mean")
    axes.set_xticks(range(len(METHODS)), METHODS, rotation=20)
    axes.set_title(title)
    axes.margins(y=0.18)
    axes.legend(fontsize=8, ncols=2, loc="upper right")


if __name__ == "__main__":
    main()
