"""AutoClass's agreement with known classes, against a Gaussian mixture chosen by BIC."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement, Results
from bench.report import at_least, duration, number, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files
from kmcore import AutoClass
from kmcore.metrics import adjusted_rand_score

Labelled = tuple[NDArray[np.float64], NDArray[Any]]

SHAPES = ("r15", "d31", "s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance")
# Rows, columns and groups of the generated sets, each of which is made in every kind.
SIZES = ((300, 2, 3), (1000, 5, 6), (600, 20, 4))
KINDS = ("round", "shared covariance", "own covariances")
# Larger sets are sampled.
MOST_ROWS = 2000
# The mixture tries more components until this many counts in a row bring no better BIC.
MOST_COMPONENTS, PATIENCE = 50, 5


def blobs(n_rows: int, width: int, count: int, kind: str, seed: int) -> Labelled:
    """Return Gaussian groups with centers drawn from a box."""
    rng = np.random.default_rng([seed, n_rows, KINDS.index(kind)])
    classes, X = rng.integers(count, size=n_rows), rng.normal(size=(n_rows, width))
    if kind != "round":
        maps = rng.normal(size=(count, width, width)) * 2 / np.sqrt(width)
        X = np.einsum("ij,ijk->ik", X, maps[classes * (kind == "own covariances")])
    return X + rng.uniform(-10, 10, (count, width))[classes], classes


def data_sets(seed: int = 0) -> Iterator[tuple[str, Labelled]]:
    """Yield each set's name, which starts with its group, and its rows and classes."""
    shapes = [local_files(f"shapes/{name}.csv.gz")[0] for name in SHAPES]
    for group, paths in ("UCI", local_files("uci/*.csv.gz")), ("Blobs", shapes):
        for path in paths:
            X, classes = labelled_table(path)
            rows = np.random.default_rng(seed).permutation(len(X))[:MOST_ROWS]
            yield f"{group}: {path.name.partition('.')[0]}", (X[rows], classes[rows])
    for kind in KINDS:
        for size in SIZES:
            yield "Blobs: {} x {}, {} groups, ".format(*size) + kind, blobs(*size, kind, seed)


def mixture_by_bic(X: NDArray[np.float64]) -> NDArray[Any]:
    """Return the labels of scikit-learn's best full-covariance mixture, on standardized columns."""
    from sklearn.mixture import GaussianMixture
    from sklearn.preprocessing import scale

    X, fits = scale(X), []
    for count in range(1, MOST_COMPONENTS + 1):
        model = GaussianMixture(count, random_state=0).fit(X)
        fits.append((model.bic(X), count, model))
        if count - min(fits)[1] == PATIENCE:
            break
    return np.asarray(min(fits)[2].predict(X))


CONTENDERS: dict[str, Callable[[NDArray[np.float64]], NDArray[Any]]] = {
    "kmcore": lambda X: AutoClass(random_state=0).fit(X).labels_,
    "scikit-learn": mixture_by_bic,
}


def measure(runner: Runner) -> None:
    """Fit both to every set. Neither is told the number of classes."""
    for name, (X, classes) in data_sets():
        row = {}
        for contender, cluster in CONTENDERS.items():
            start = perf_counter()
            labels = cluster(X)
            seconds, extras = perf_counter() - start, {"ari": adjusted_rand_score(classes, labels)}
            row[contender] = Measurement(seconds, k=len(np.unique(labels)), extras=extras)
        runner.record(name, row)


def report(results: Results) -> Iterator[str]:
    """Yield each set's figures, and the mean adjusted Rand index of each group."""
    yield table(
        ["Data", "AutoClass: ARI, classes, time", "Mixture by BIC"],
        (
            [name, *(_cell(row[contender]) for contender in CONTENDERS)]
            for name, row in results.items()
        ),
    )
    lines = []
    for group in ("UCI", "Blobs", ""):
        rows = [row for name, row in results.items() if name.startswith(group)]
        ours, theirs = (
            float(np.mean([row[contender].extras["ari"] for row in rows]))
            for contender in CONTENDERS
        )
        means = number(ours, ".3f"), number(theirs, ".3f")
        lines.append([group or "All", len(rows), *means, at_least(ours, theirs)])
    yield table(["Mean ARI", "Sets", "AutoClass", "Mixture by BIC", "Verdict"], lines)


def _cell(fit: Measurement) -> str:
    return f"{fit.extras['ari']:.2f}, {fit.k}, {duration(fit)}"
