"""The classifiers that vote in `GuidedKMeans`, each behind the same small interface.

A *voter* is fitted to some labelled rows, and returns a function that gives any rows a probability
for each cluster. `_vote` weighs the voters by cross-validation. They are the first guess (the
nearest labelled row, or the user's classifier), the random walk on the sub-clusters, a linear
discriminant with shrinkage (Friedman 1989) and seeded k-means (Basu, Banerjee and Mooney 2002).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._data import group_means
from kmcore._distances import Distances
from kmcore._estimator._nested import protected_rows, seeded_copy, takes_weights
from kmcore._input import Csr, as_labels
from kmcore._native import engine
from kmcore._numerics import exp, log, matmul
from kmcore._sampling import Purpose, derive_key
from kmcore.kmeans._guided._label_propagation import walk
from kmcore.seeding._rows import give_direction

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset
    from kmcore.kmeans._guided._links import AnchorGraph
    from kmcore.kmeans._guided._subclusters import Runner

Predictor: TypeAlias = Callable[[Indices], Floats]
Voter: TypeAlias = Callable[[Indices], Predictor]

# The discriminant's covariance comes from at most so many labelled rows.
_SCATTER_ROWS = 4096

# Rows are predicted in blocks of about so many values.
_BLOCK_VALUES = 2**21


class Problem(NamedTuple):
    """The rows, and the cluster of each one's label or -1. Every labelled row has weight."""

    source: MemoryDataset
    known: Int32s
    n_clusters: int

    def weights_of(self, rows: Indices) -> Floats:
        """Return the weights of some rows, scaled to a mean of 1."""
        weights = self.source.weights
        return np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()

    def certain(self, clusters: Int32s) -> Floats:
        """Return probabilities of 1 for these clusters."""
        return np.equal.outer(clusters, np.arange(self.n_clusters)).astype(np.float64)

    def most_likely(self, predictor: Predictor) -> Int32s:
        """Return the best cluster of every row, without holding all probabilities at once."""
        n_rows, n_columns = self.source.data.shape
        width = self.n_clusters + min(n_columns, 1024)
        blocks = np.array_split(np.arange(n_rows), min(n_rows, 1 + n_rows * width // _BLOCK_VALUES))
        return np.concatenate([predictor(rows).argmax(axis=1) for rows in blocks]).astype(np.int32)


def first_guess(problem: Problem, classifier: Any, seed: int, labelled: Indices) -> Predictor:
    """Fit a copy of the user's classifier, or else answer with the nearest labelled row."""
    source, clusters = problem.source, problem.known[labelled]
    if np.ptp(clusters) == 0:  # Some classifiers refuse one class.
        return lambda rows: problem.certain(clusters[:1].repeat(len(rows)))
    if classifier is not None:
        return _fit_classifier(problem, classifier, seed, labelled)
    if isinstance(source.data.values, Csr):  # As centers, the labelled rows would turn dense.
        points = source.subset(labelled).data

        def nearest(part: MemoryDataset) -> Int32s:
            return Distances(part.data, "euclidean", source.n_threads).nearest(points)[0]
    else:
        centers = source.take(labelled)

        def nearest(part: MemoryDataset) -> Int32s:
            return part.label(centers)

    return lambda rows: problem.certain(clusters[nearest(source.subset(rows))])


def _fit_classifier(problem: Problem, classifier: Any, seed: int, labelled: Indices) -> Predictor:
    """Fit the copy, which sees the classes 0, 1, 2 ..., and check its answers."""
    source = problem.source
    model, extras = seeded_copy(classifier, derive_key(seed, Purpose.CLASSIFIER), None), {}
    if source.weights is not None and takes_weights(model):
        extras["sample_weight"] = np.ldexp(source.weights[labelled], source.weight_exponent)
    classes, codes = np.unique(problem.known[labelled], return_inverse=True)
    model.fit(protected_rows(source.data, labelled), codes, **extras)

    def by_class(rows: Indices) -> Floats:
        answer = model.predict(protected_rows(source.data, rows))
        labels = as_labels(answer, len(rows), "classifier.predict(X)")
        if labels.codes.min() < 0 or not set(labels.classes.tolist()) <= set(range(len(classes))):
            raise ValueError(
                "classifier.predict(X) must give every row one of the classes that classifier.fit "
                f"got, which are the integers from 0 to {len(classes) - 1}."
            )
        return problem.certain(classes[labels.classes.astype(np.intp)][labels.codes])

    def by_probability(rows: Indices) -> Floats:
        answer = np.asarray(model.predict_proba(protected_rows(source.data, rows)), np.float64)
        if answer.shape != (len(rows), len(classes)):
            raise ValueError(
                f"classifier.predict_proba(X) has shape {answer.shape}. It must have one column "
                f"for each of the {len(classes)} classes, for each of the {len(rows)} rows."
            )
        if not np.isfinite(answer).all():  # As naive Bayes gives for one row of a class.
            return by_class(rows)
        chances = np.zeros((len(rows), problem.n_clusters))
        chances[:, classes] = answer.clip(0, 1)
        return chances

    return by_probability if hasattr(model, "predict_proba") else by_class


def random_walk(problem: Problem, graph: AnchorGraph, labelled: Indices) -> Predictor:
    """Give each row the chances of the walks from its nearest sub-clusters."""
    votes = graph.votes(labelled, problem.known, problem.source.weights, problem.n_clusters)
    chances = walk(graph.links, votes, graph.weights, problem.source.n_threads).chances
    return lambda rows: graph.interpolate(chances, rows)


def seeded_kmeans(problem: Problem, runner: Runner, labelled: Indices) -> Predictor:
    """Run k-means on all rows from the means of the classes."""
    source, groups = problem.source, np.full(len(problem.known), -1, np.int32)
    classes, groups[labelled] = np.unique(problem.known[labelled], return_inverse=True)
    means = group_means(source, groups, len(classes))
    if source.metric == "cosine":
        give_direction(means, source)
    labels = runner.run(source, source.as_centers(means, means))[1]
    return lambda rows: problem.certain(classes[labels[rows]])


def discriminant(problem: Problem, labelled: Indices) -> Predictor:
    """Model the classes as Gaussians of one covariance, which is shrunk toward a sphere.

    The sphere counts for as many rows as there are columns, so it rules while the labels are too
    few to estimate a covariance.
    """
    source, threads = problem.source, problem.source.n_threads
    groups, n_columns = np.full(len(problem.known), -1, np.int32), source.data.shape[1]
    classes, groups[labelled] = np.unique(problem.known[labelled], return_inverse=True)
    means = group_means(source, groups, len(classes))
    sample = labelled[:: math.ceil(len(labelled) / _SCATTER_ROWS)]
    points = source.take(sample)
    origin = points.mean(axis=0)
    unit = max(np.abs(points - origin).max(), np.abs(means - origin).max()) or 1.0
    points, means = (points - origin) / unit, (means - origin) / unit
    residuals = (points - means[groups[sample]]) * np.sqrt(problem.weights_of(sample))[:, None]
    freedom = max(len(sample) - len(classes), 0)
    # One imaginary row with the whole variance keeps the ridge positive with one label a class.
    ridge = ((residuals**2).sum() + ((points**2).sum() / len(sample) or 1.0)) / (freedom + 1)
    slopes = _solve_ridge(residuals, ridge, means.T, threads) * (freedom + n_columns)
    priors = np.bincount(groups[labelled], problem.weights_of(labelled))
    offsets = log(priors) - (means.T * slopes).sum(axis=0) / 2

    def predict(rows: Indices) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # A row may lie 1e280 units away.
            scores = matmul((source.take(rows) - origin) / unit, slopes, threads) + offsets
        scores = np.nan_to_num(scores).clip(-1e300, 1e300)
        odds = exp(scores - scores.max(axis=1, keepdims=True))
        chances = np.zeros((len(rows), problem.n_clusters))
        chances[:, classes] = odds / odds.sum(axis=1, keepdims=True)
        return chances

    return predict


def _solve_ridge(rows: Floats, ridge: float, targets: Floats, n_threads: int) -> Floats:
    """Solve (R'R + ridge I) x = targets. With fewer rows than columns, by Woodbury's identity."""
    is_wide = rows.shape[0] < rows.shape[1]
    gram = matmul(rows, rows.T, n_threads) if is_wide else matmul(rows.T, rows, n_threads)
    gram[np.diag_indices_from(gram)] += ridge
    root = engine.invert_upper(engine.cholesky(gram[None], n_threads)[0], n_threads)[0]

    def solve(right: Floats) -> Floats:
        return matmul(root, matmul(root.T, right, n_threads), n_threads)

    if not is_wide:
        return solve(targets)
    return (targets - matmul(rows.T, solve(matmul(rows, targets, n_threads)), n_threads)) / ridge
