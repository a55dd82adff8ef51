"""The selective ensemble and guided k-means against k-means, on the UCI sets."""

from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.figures.guided_shapes import LABELLED, reveal
from bench.records import Measurement, Results
from bench.report import table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import GuidedKMeans, KMeans, SeededKMeans, SelectiveEnsemble
from kmcore.metrics import adjusted_rand_score, matched_accuracy

SEEDS = 20
# A set is won or lost by more than this, in the mean over the seeds.
MARGIN = 0.01
METHODS = ("Simple", "k-means++", "Ensemble", "Seeded", "Ensemble, labels", "Guided")
MEASURES = {"Accuracy": matched_accuracy, "Adjusted Rand": adjusted_rand_score}


def measure(runner: Runner) -> None:
    """Fit every set with standardized columns. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for path in local_files("uci/*.csv.gz"):
        X, classes = labelled_table(path)
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        trials = [_trial(X, classes, seed) for seed in range(SEEDS)]
        row = {}
        for key in trials[0]:
            scores = [trial[key] for trial in trials]
            row[key] = Measurement(extras={"mean": fmean(scores), "spread": stdev(scores)})
        runner.record(path.name.removesuffix(".csv.gz"), row)


def report(results: Results) -> Iterator[str]:
    """Yield a table for each measure."""
    yield (
        f"Mean and standard deviation over {SEEDS} seeds, times 100. The last three methods see "
        f"the classes of {LABELLED:.0%} of the rows, and all are scored on the other rows. Simple "
        f"is k-means from random rows. A set is won or lost by more than {100 * MARGIN:g}."
    )
    for name in MEASURES:
        cells = np.array(
            [
                [[row[f"{m}/{name}"].extras[part] for part in ("mean", "spread")] for m in METHODS]
                for row in results.values()
            ]
        )
        lines = [
            [case, *(f"{100 * mean:.1f} ± {100 * spread:.1f}" for mean, spread in line)]
            for case, line in zip([*results, "**Mean**"], [*cells, cells.mean(axis=0)], strict=True)
        ]
        for rival in "Simple", "k-means++", "Seeded":
            gains = cells[:, :, 0].T - cells[:, METHODS.index(rival), 0]
            tallies = [f"{(gain > MARGIN).sum()} / {(gain < -MARGIN).sum()}" for gain in gains]
            tallies[METHODS.index(rival)] = "-"
            lines.append([f"Won / lost against {rival}", *tallies])
        yield table([name, *METHODS], lines)


def _trial(X: NDArray[Any], classes: NDArray[Any], seed: int) -> dict[str, float]:
    y, k = reveal(classes, np.random.default_rng(seed)), int(classes.max()) + 1
    models = (
        KMeans(k, init="random", n_init=1, random_state=seed).fit(X),
        KMeans(k, init="k-means++", random_state=seed).fit(X),
        SelectiveEnsemble(k, random_state=seed).fit(X),
        SeededKMeans(random_state=seed).fit(X, y),
        SelectiveEnsemble(k, random_state=seed).fit(X, known_labels=y),
        GuidedKMeans(random_state=seed).fit(X, y),
    )
    return {
        f"{method}/{name}": score(classes[y < 0], model.labels_[y < 0])
        for method, model in zip(METHODS, models, strict=True)
        for name, score in MEASURES.items()
    }
