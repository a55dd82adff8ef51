"""Accuracy from labels and pairs, against supervised and semi-supervised peers."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import isnan, nan
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmcore
from bench import supervision_protocol as protocol
from bench.records import Measurement, Results
from bench.report import at_least, number, table
from bench.runner import Runner
from bench.supervision_protocol import CASES, SEEDS, Trial

OURS, LEARNING = "SemiSupervisedClustering", "ConstrainedKMeans that learns"
# The target and the aim of each case, in percent.
TARGETS = dict(
    zip(
        CASES,
        zip(
            (73, 79, 82.5, 79.5, 73, 74, 79.5, 82.5, 79.5),
            (75, 81, 84, 82, 77, 76, 82, 85, 83),
            strict=True,
        ),
        strict=True,
    )
)
# No set may be more points than this behind the best peer on it.
MOST_BEHIND = 5

# Returns a label for every row, or None if the method does not take the trial's supervision.
Method = Callable[[Trial, int], NDArray[Any] | None]


def measure(runner: Runner) -> None:
    """Fit every trial with every method. Nothing is timed, so this needs no process."""
    for case in CASES:
        for name in protocol.set_names():
            trials = [trial for seed in SEEDS if (trial := protocol.trial(name, case, seed))]
            if not trials:
                continue
            row = dict(runner.earlier.get(f"{case}/{name}", {}))
            runner.results[f"{case}/{name}"] = row
            fresh = {}
            for method, (library, fit) in METHODS.items():
                if library in runner.libraries and (found := _scores(fit, trials)):
                    fresh[method] = Measurement(extras={"accuracy": 100 * fmean(found)})
            runner.record(f"{case}/{name}", fresh)


def report(results: Results) -> Iterator[str]:
    """Yield the mean accuracies, the two halves, and the sets on which a peer leads most."""
    yield f"Mean accuracy in percent, over the sets and {len(SEEDS)} seeds."
    lines = {method: [mean(results, case, method) for case in CASES] for method in METHODS}
    for half in ("development", "test"):
        lines[f"{OURS}, {half} half"] = [mean(results, c, OURS, half) for c in CASES]
        best = [_highest(mean(results, c, peer, half) for peer in PEERS) for c in CASES]
        lines[f"Best peer, {half} half"] = best
    cells = ([name, *(number(x, ".1f") for x in line)] for name, line in lines.items())
    yield table(["Method", *CASES], cells)
    goals = []
    for case, (target, aim) in TARGETS.items():
        ours = mean(results, case, OURS)
        gap, name, peer = min(_gaps(results, case), default=(nan, "", ""))
        worst = f"{number(gap, '+.1f')} on {name}, against {peer}"
        verdicts = at_least(ours, target, aim), at_least(gap, -MOST_BEHIND)
        goals.append([case, number(ours, ".1f"), target, aim, verdicts[0], worst, verdicts[1]])
    header = ["Case", "Accuracy", "Target", "Aim", "Verdict", "Worst set", f"Within {MOST_BEHIND}"]
    yield table(header, goals)


def mean(results: Results, case: str, method: str, half: str | None = None) -> float:
    """Return a method's mean accuracy over the sets, or NaN if it has none."""
    rows = _rows(results, case)
    names = protocol.half_of(sorted(_rows(results, next(iter(CASES)))), half)
    found = [rows[name].get(method, nan) for name in names if name in rows]
    return fmean(found) if found else nan


def _rows(results: Results, case: str) -> dict[str, dict[str, float]]:
    return {
        key.rpartition("/")[2]: {method: each.extras["accuracy"] for method, each in row.items()}
        for key, row in results.items()
        if key.rpartition("/")[0] == case
    }


def _highest(values: Iterator[float]) -> float:
    return max((value for value in values if not isnan(value)), default=nan)


def _gaps(results: Results, case: str) -> Iterator[tuple[float, str, str]]:
    for name, row in _rows(results, case).items():
        if OURS in row:
            yield from ((row[OURS] - row[peer], name, peer) for peer in PEERS if peer in row)


def _scores(fit: Method, trials: list[Trial]) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [fit(trial, seed) for seed, trial in zip(SEEDS, trials, strict=True)]
    # k-means has no names for its clusters, so it alone is always scored under the best renaming.
    trials = [trial._replace(renames=True) for trial in trials] if fit is _kmeans else trials
    return [t.score(labels) for t, labels in zip(trials, found, strict=True) if labels is not None]


def _ours(trial: Trial, seed: int) -> NDArray[Any]:
    model = kmcore.SemiSupervisedClustering(trial.n_clusters, random_state=seed)
    model.fit(trial.X, trial.y, must_link=trial.must_link, cannot_link=trial.cannot_link)
    return model.labels_


def _kmeans(trial: Trial, seed: int) -> NDArray[Any]:
    return kmcore.KMeans(trial.n_clusters, random_state=seed).fit(trial.X).labels_


def _constrained(trial: Trial, seed: int, **settings: Any) -> NDArray[Any]:
    """Fit with hard constraints, or with soft pairs if some of them are wrong."""
    model = kmcore.ConstrainedKMeans(trial.n_clusters, random_state=seed, **settings)
    if trial.y is not None:
        return model.fit(trial.X, known_labels=trial.y).labels_
    assert trial.must_link is not None
    assert trial.cannot_link is not None
    pairs: dict[str, Any] = {"must_link": trial.must_link, "cannot_link": trial.cannot_link}
    if np.equal(*trial.classes[trial.must_link.T]).all():
        try:
            return model.fit(trial.X, **pairs).labels_
        except (kmcore.InfeasibleConstraintsError, kmcore.ConstraintSearchError):
            pass
    return model.fit(trial.X, **pairs, must_link_weight="auto", cannot_link_weight="auto").labels_


def _guided(trial: Trial, seed: int) -> NDArray[Any] | None:
    if trial.y is None:
        return None
    return kmcore.GuidedKMeans(trial.n_clusters, random_state=seed).fit(trial.X, trial.y).labels_


def _classifier(name: str, trial: Trial, seed: int) -> NDArray[Any] | None:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
    from sklearn.svm import SVC

    if (y := trial.y) is None:
        return None
    X, labelled = trial.X, y >= 0
    if name == "LabelSpreading":
        return np.asarray(LabelSpreading(kernel="knn", n_neighbors=10).fit(X, y).transduction_)
    if name == "SelfTraining":
        return np.asarray(SelfTrainingClassifier(LogisticRegression()).fit(X, y).predict(X))
    # LDA needs more rows than classes. With one row of each it is the nearest labelled row.
    if name == "LDA" and labelled.sum() == len(set(y[labelled])):
        name = "1-NN"
    model = {
        "1-NN": KNeighborsClassifier(1),
        "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        "Logistic regression": LogisticRegression(),
        "SVC": SVC(C=10),
    }[name]
    return np.asarray(model.fit(X[labelled], y[labelled]).predict(X))


CLASSIFIERS = "1-NN", "LDA", "Logistic regression", "SVC", "LabelSpreading", "SelfTraining"
METHODS: dict[str, tuple[str, Method]] = {
    "KMeans": ("kmcore", _kmeans),
    "ConstrainedKMeans": ("kmcore", _constrained),
    LEARNING: ("kmcore", partial(_constrained, learn_metric=True, label_weight="auto")),
    "GuidedKMeans": ("kmcore", _guided),
    **{name: ("scikit-learn", partial(_classifier, name)) for name in CLASSIFIERS},
    OURS: ("kmcore", _ours),
}
# Plain k-means is no peer where it is renamed in hindsight and the others are not.
PEERS = [method for method in METHODS if method not in (OURS, "KMeans")]
