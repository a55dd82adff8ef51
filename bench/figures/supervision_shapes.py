"""`SemiSupervisedClustering` on free-form shapes and on text, against the specialists for each."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from bench import sources, workloads
from bench.figures.guided_shapes import DRAWS, OTHERS, WITH_TARGET, shape
from bench.records import Measurement, Results
from bench.report import at_least, table
from bench.runner import Runner
from bench.supervision_protocol import SEEDS, accuracy, draw_labels
from kmcore import GuidedKMeans, SeededKMeans, SemiSupervisedClustering

LABELLED = 0.05
SHAPES = *WITH_TARGET, *OTHERS
# Name -> the step between the newsgroups that it keeps, in alphabetical order.
TEXTS = {"20 Newsgroups": 1, "4 of the newsgroups": 5}
OURS, GUIDED, SEEDED = METHODS = "SemiSupervisedClustering", "GuidedKMeans", "SeededKMeans"
# The most points by which it may be behind the specialist.
MOST_BEHIND = 1


def measure(runner: Runner) -> None:
    """Fit each draw of the labels. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name in SHAPES:
        scores = [_scores(*shape(name, seed), seed, "euclidean") for seed in range(DRAWS)]
        runner.record(name, _means(scores))
    X, groups = workloads.load("news").X, sources.news_classes()
    for name, step in TEXTS.items():
        kept = groups % step == 0
        scores = [_scores(X[kept], groups[kept] // step, seed, "cosine") for seed in SEEDS]
        runner.record(name, _means(scores))


def report(results: Results) -> Iterator[str]:
    """Yield the accuracies, and the verdicts."""
    yield f"Mean accuracy in percent, with {LABELLED:.0%} labels. On text, {SEEDED} has the cosine."
    lines = []
    for title, names in ({name: (name,) for name in results} | {"All shapes": SHAPES}).items():
        means = {m: fmean(results[name][m].extras["accuracy"] for name in names) for m in METHODS}
        lead = means[OURS] - means[SEEDED if title in TEXTS else GUIDED]
        cells = (f"{means[method]:.1f}" for method in METHODS)
        lines.append([title, *cells, at_least(lead, -MOST_BEHIND, 0)])
    yield table(["Data", *METHODS, f"Within {MOST_BEHIND} of the specialist"], lines)


def _scores(X: Any, classes: Any, seed: int, metric: str) -> list[float]:
    y = draw_labels(classes, LABELLED, np.random.default_rng(seed))
    models = SemiSupervisedClustering(), GuidedKMeans(), SeededKMeans(metric=metric)
    found = (model.set_params(random_state=seed).fit(X, y).labels_ for model in models)
    return [100 * accuracy(classes[y < 0], labels[y < 0]) for labels in found]


def _means(scores: list[list[float]]) -> dict[str, Measurement]:
    means = zip(METHODS, np.mean(scores, axis=0).tolist(), strict=True)
    return {method: Measurement(extras={"accuracy": mean}) for method, mean in means}
