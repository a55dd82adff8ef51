"""The members of the ensemble: models that learn from rows with probabilities of clusters.

Each is fitted once without each fold of those rows, which gives it scores for rows that it has not
seen, and once with all of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s, Mask
from kmcore._native import engine
from kmcore.semi_supervised._algebra import prototypes, softmax, sq_distances
from kmcore.semi_supervised._centroids import Centroids, settle
from kmcore.semi_supervised._embedding import Embedded
from kmcore.semi_supervised._kernel import Basis, Expansion, ridge
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._spreading import Graph, Spread, scores_of

Model: TypeAlias = Mixture | Expansion | Spread | Centroids

# Many rows need fewer folds, since a model loses little by leaving a third of them out.
_FOLDS_OF_FEW, _FOLDS_OF_MANY, _MANY_ROWS = 5, 3, 300
# In the two mixtures, the other rows together weigh so many times as much as the labelled ones.
OTHER_WEIGHTS = 0.3, 3.0
EM_STEPS = 6
# Whether it is in the learned metric; the inverse squared width; the variance of the noise.
KERNELS = (False, 0.5, 0.1), (True, 0.5, 0.1), (True, 2.0, 0.3)
# The share of its mass that a node passes on, in the plain metric and in the learned one.
ALPHAS = (0.8, 0.99), (0.9,)
MOST_NODES = 3000
# The factors that turn each kind's scores into log probabilities, before calibration.
_SHARPNESS = {Mixture: 0.5, Expansion: 6.0, Spread: 1.5, Centroids: 1.0}


class Member(NamedTuple):
    """A fitted model, its scores for the rows it was validated on, and a factor for them."""

    model: Model
    held_out: Floats
    sharpness: float


def scores(model: Model, rows: Embedded, n_threads: int) -> Floats:
    """Return a model's score of each cluster for each row."""
    return model.scores(rows.text if isinstance(model, Centroids) else rows.points, n_threads)


class Trainer:
    """Fits the members to the `targets` of some `rows` of a sample."""

    def __init__(self, sample: Embedded, rows: Int64s, targets: Floats, n_threads: int) -> None:
        self._sample, self._rows, self._targets, self._n_threads = sample, rows, targets, n_threads
        self._taught = sample.take(rows)
        self._others = sample.take(np.delete(np.arange(len(sample.points)), rows))
        # Each cluster's rows are dealt out to the folds in turn. The last mask has all rows.
        count = min(_FOLDS_OF_MANY if len(rows) > _MANY_ROWS else _FOLDS_OF_FEW, len(rows))
        folds = np.argsort(np.argsort(targets.argmax(axis=0), kind="stable")) % count
        self._masks: list[Mask] = [folds != fold for fold in range(count + 1)]

    def members(self, covariance: Floats, n_centers: int, rng_key: int) -> Iterator[Member]:
        """Yield every member. `covariance` is that of the sample."""
        points, targets, n_threads = self._taught.points, self._targets, self._n_threads
        mixtures = list(self._mixtures())
        yield from map(self._validated, mixtures)
        metrics = [mixture.metric() for mixture in mixtures[0]]
        centers = prototypes(points, n_centers, engine.subkey(rng_key, 0), n_threads)
        for is_learned, gamma, noise in KERNELS:
            models: list[Model] = []
            for mask, metric in zip(self._masks, metrics, strict=True):
                basis = Basis.at(centers, metric if is_learned else None, covariance, gamma)
                seen = mask if mask.any() else ~mask  # A single row leaves no fold to spare.
                models.append(ridge(basis, points[seen], targets[:, seen], noise, n_threads))
            yield self._validated(models)
        nodes = prototypes(self._sample.points, MOST_NODES, engine.subkey(rng_key, 1), n_threads)
        for learned, alphas in zip((None, metrics[-1]), ALPHAS, strict=True):
            yield from self._spreads(Graph(nodes, learned, n_threads), alphas)
        if (text := self._taught.text) is not None:
            sums, scale = settle(text.T @ targets.T, self._others.text)
            given = (text.T @ (targets * mask).T for mask in self._masks)
            yield self._validated([Centroids.of(own + sums, scale) for own in given])

    def _validated(self, models: list[Model] | list[Mixture]) -> Member:
        held_out = np.empty_like(self._targets)
        for model, mask in zip(models[:-1], self._masks, strict=False):
            held_out[:, ~mask] = scores(model, self._taught.take(~mask), self._n_threads)
        return Member(models[-1], held_out, _SHARPNESS[type(models[-1])])

    def _mixtures(self) -> Iterator[list[Mixture]]:
        """Yield the folds' mixtures for each weight. They share the other rows' memberships."""
        points, targets, n_threads = self._taught.points, self._targets, self._n_threads
        own = [Moments.of(points, targets * mask, n_threads) for mask in self._masks]
        others, (k, n_taught) = self._others.points, targets.shape
        if not len(others):
            yield [Mixture.of(moments) for moments in own]
            return
        columns = np.ascontiguousarray(others.T)
        if n_taught < 2 * k:  # So few rows tell nothing of the covariance.
            means = own[-1].sums / np.maximum(own[-1].sizes, 1e-9)[:, None]
            initial = softmax(-10 * sq_distances(means, others, n_threads))
        else:
            initial = softmax(Mixture.of(own[-1]).column_scores(columns, n_threads))
        first = Moments.of(others, initial, n_threads)
        for factor in OTHER_WEIGHTS:
            rest, weight = first, min(1, factor * (n_taught + 3 * k) / len(self._sample.points))
            for _ in range(EM_STEPS - 1):
                mixture = Mixture.of(own[-1].plus(rest, weight))
                memberships = softmax(mixture.column_scores(columns, n_threads))
                rest = rest.reassigned(others, memberships, n_threads)
            yield [Mixture.of(moments.plus(rest, weight)) for moments in own]

    def _spreads(self, graph: Graph, alphas: tuple[float, ...]) -> Iterator[Member]:
        """Spread the labels of all folds at once, as further columns."""
        ties = graph.anchors.ties(self._taught.points, self._n_threads)
        sources = ties.T @ np.hstack([(self._targets * mask).T for mask in self._masks])
        for alpha in alphas:
            *folds, whole = np.hsplit(graph.spread(sources, alpha), len(self._masks))
            held_out = np.empty_like(self._targets)
            for masses, mask in zip(folds, self._masks, strict=False):
                held_out[:, ~mask] = scores_of(ties, masses)[:, ~mask]
            yield Member(Spread(graph.anchors, whole.copy()), held_out, _SHARPNESS[Spread])
