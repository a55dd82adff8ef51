"""Guided k-means on groups that are not round, with and without noise rows."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement, Results
from bench.report import at_least, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import GuidedKMeans, SeededKMeans

DRAWS = 10
LABELLED = 0.05
# The least accuracy for each share of added noise rows, on the sets that have a target.
TARGETS = {0.0: 0.97, 0.1: 0.93}
WITH_TARGET = ("moons", "circles", "jain", "flame")
OTHERS = ("spiral", "pathbased", "compound", "aggregation")


def measure(runner: Runner) -> None:
    """Fit each draw. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name in (*WITH_TARGET, *OTHERS):
        row = {}
        for noise in TARGETS:
            trials = [_trial(*shape(name, seed), noise, seed) for seed in range(DRAWS)]
            for method in trials[0]:
                scores = [trial[method] for trial in trials]
                extras = {"mean": fmean(scores), "worst": min(scores)}
                row[f"{method}/{noise}"] = Measurement(extras=extras)
        runner.record(name, row)


def report(results: Results) -> Iterator[str]:
    """Yield the accuracies."""
    yield (
        f"Mean accuracy over {DRAWS} draws of {LABELLED:.0%} labelled rows, on the original rows "
        "that had no label. Noise rows are uniform in the bounding box."
    )
    lines = []
    for name, row in results.items():
        for noise, target in TARGETS.items():
            seeded, guided = (row[f"{method}/{noise}"].extras for method in ("seeded", "guided"))
            scores = (f"{each:.3f}" for each in (seeded["mean"], guided["mean"], guided["worst"]))
            verdict = f"{target}: {at_least(guided['mean'], target)}"
            lines.append([name, f"{noise:.0%}", *scores, verdict if name in WITH_TARGET else "-"])
    yield table(["Set", "Noise rows", "Seeded", "Guided", "Worst draw", "Target"], lines)


def reveal(classes: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """Return the classes of a random share of the rows, one of each class among them, or -1."""
    order = rng.permutation(len(classes))
    firsts = np.unique(classes[order], return_index=True)[1]
    order = np.concatenate((order[firsts], np.delete(order, firsts)))
    rows = order[: max(len(firsts), round(LABELLED * len(classes)))]
    y = np.full(len(classes), -1)
    y[rows] = classes[rows]
    return y


def shape(name: str, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a set's rows and classes. The seed matters to the generated sets."""
    from sklearn.datasets import make_circles, make_moons

    if name == "moons":
        return make_moons(500, noise=0.08, random_state=seed)
    if name == "circles":
        return make_circles(500, noise=0.06, factor=0.5, random_state=seed)
    return labelled_table(*local_files(f"shapes/{name}.csv.gz"))


def _trial(X: NDArray[Any], classes: NDArray[Any], noise: float, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    y = reveal(classes, rng)
    added = rng.uniform(X.min(axis=0), X.max(axis=0), (round(noise * len(X)), X.shape[1]))
    rows, labels, hidden = np.vstack((X, added)), np.append(y, np.full(len(added), -1)), y < 0
    return {
        name: fmean(
            kind(random_state=seed).fit(rows, labels).predict_classes(X[hidden]) == classes[hidden]
        )
        for name, kind in (("seeded", SeededKMeans), ("guided", GuidedKMeans))
    }
