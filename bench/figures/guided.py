"""Guided k-means against its own first guess and seeded k-means, on tables and on text."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from bench import sources, workloads
from bench.records import Measurement, Results
from bench.report import at_least, table
from bench.runner import Runner
from bench.supervision_protocol import SEEDS, accuracy, draw_labels, set_names, trial
from kmcore import GuidedKMeans, SeededKMeans

TEXT = "20 Newsgroups"
METHODS = ("1-NN", "Guided", "Logistic", "Guided by logistic", "Seeded")
TARGET = 77


def measure(runner: Runner) -> None:
    """Fit each draw of 5% labels. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name in set_names():
        trials = [each for seed in SEEDS if (each := trial(name, "5% labels", seed))]
        scores = [_scores(t.X, t.y, t.classes, seed, "euclidean") for seed, t in enumerate(trials)]
        runner.record(name, _means(scores))
    X, classes = workloads.load("news").X, sources.news_classes()
    draws = [draw_labels(classes, 0.05, np.random.default_rng(seed)) for seed in SEEDS]
    runner.record(TEXT, _means([_scores(X, y, classes, s, "cosine") for s, y in enumerate(draws)]))


def report(results: Results) -> Iterator[str]:
    """Yield the accuracies, and the verdict."""
    yield "Mean accuracy with 5% labels, in percent. On the text, Seeded has the cosine metric."
    halves = {"Development half": "development", "Test half": "test", "All 21 sets": None}
    groups = {name: [name] for name in results} | {k: set_names(v) for k, v in halves.items()}
    means = {
        title: [100 * fmean(results[name][m].extras["mean"] for name in names) for m in METHODS]
        for title, names in groups.items()
    }
    yield table(["Set", *METHODS], ([k, *(f"{x:.1f}" for x in v)] for k, v in means.items()))
    yield f"Guided against {TARGET}: {at_least(means['All 21 sets'][1], TARGET)}"


def _scores(X: Any, y: Any, classes: Any, seed: int, seeded_metric: str) -> list[float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import KNeighborsClassifier

    logistic, labelled = LogisticRegression(max_iter=1000), y >= 0
    found = (
        KNeighborsClassifier(1).fit(X[labelled], y[labelled]).predict(X),
        GuidedKMeans(random_state=seed).fit_predict(X, y),
        LogisticRegression(max_iter=1000).fit(X[labelled], y[labelled]).predict(X),
        GuidedKMeans(classifier=logistic, random_state=seed).fit_predict(X, y),
        SeededKMeans(metric=seeded_metric, random_state=seed).fit_predict(X, y),
    )
    return [accuracy(classes[~labelled], labels[~labelled]) for labels in found]


def _means(scores: list[list[float]]) -> dict[str, Measurement]:
    means = np.mean(scores, axis=0).tolist()
    return {m: Measurement(extras={"mean": mean}) for m, mean in zip(METHODS, means, strict=True)}
