"""The members of the ensemble: models that learn from rows with probabilities of clusters.

Each is fitted once without each fold of those rows, which gives it scores for rows that it has not
seen, and once with all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s, Mask
from kmcore._native import engine
from kmcore.semi_supervised._algebra import prototypes, softmax, sq_distances
from kmcore.semi_supervised._centroids import Centroids, settle
from kmcore.semi_supervised._embedding import Embedded
from kmcore.semi_supervised._kernel import Basis, Expansion, normal_equations, ridge
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._spreading import Graph, Spread, scores_of

Model: TypeAlias = Mixture | Expansion | Spread | Centroids

# Many rows need fewer folds, since a model loses little by leaving a third of them out.
_FOLDS_OF_FEW, _FOLDS_OF_MANY, _MANY_ROWS = 5, 3, 300
# In the two mixtures, the other rows together weigh so many times as much as the labelled ones.
OTHER_WEIGHTS = 1.5, 20.0
EM_STEPS = 6
# Whether it is in the learned metric; the inverse squared width; the variance of the noise.
KERNELS = (False, 0.5, 0.1), (True, 0.5, 0.1), (True, 2.0, 0.3)
# The share of its mass that a node passes on, in the plain metric and in the learned one.
ALPHAS = (0.8, 0.99), (0.9,)
MOST_NODES = 3000
# With so many taught rows for each column, the folds share one learned metric.
_ROWS_A_COLUMN = 30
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
        # A metric that has seen a fold flatters the models on it, unless the rows are many.
        is_shared = len(points) >= _ROWS_A_COLUMN * points.shape[1]
        learned = [mixture.metric() for mixture in mixtures[0][-1 if is_shared else 0 :]]
        centers = prototypes(points, n_centers, engine.subkey(rng_key, 0), n_threads)
        for is_learned, gamma, noise in KERNELS:
            metrics = learned if is_learned else [None]
            bases = [Basis.at(centers, metric, covariance, gamma) for metric in metrics]
            yield self._validated(self._ridges(bases, noise))
        nodes = prototypes(self._sample.points, MOST_NODES, engine.subkey(rng_key, 1), n_threads)
        yield from self._spreads([Graph(nodes, None, n_threads)], ALPHAS[0])
        yield from self._spreads([Graph(nodes, metric, n_threads) for metric in learned], ALPHAS[1])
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

    def _ridges(self, bases: list[Basis], noise: float) -> list[Model]:
        """Return the folds' kernel models, on one basis for all or on one for each."""

        def equations(basis: Basis, mask: Mask) -> Floats:
            points, targets = self._taught.points[mask], self._targets[:, mask]
            return normal_equations(basis, points, targets, self._n_threads)

        if len(bases) > 1:
            # A single row leaves no fold to spare.
            masks = [mask if mask.any() else ~mask for mask in self._masks]
            return [ridge(b, equations(b, m), noise) for b, m in zip(bases, masks, strict=True)]
        parts = [equations(bases[0], ~mask) for mask in self._masks[:-1]]
        total = np.sum(parts, axis=0)
        return [ridge(bases[0], total - part, noise) for part in [*parts, 0]]

    def _spreads(self, graphs: list[Graph], alphas: tuple[float, ...]) -> Iterator[Member]:
        """Yield a member for each alpha, from one graph for all folds or one for each."""
        ties = [graph.anchors.ties(self._taught.points, self._n_threads) for graph in graphs]
        given = [(self._targets * mask).T for mask in self._masks]
        # Folds that share a graph are spread at once, as further columns.
        sources = [np.hstack(given)] if len(graphs) == 1 else given
        for alpha in alphas:
            each = zip(graphs, ties, sources, strict=True)
            found = [graph.spread(tied.T @ source, alpha) for graph, tied, source in each]
            *folds, whole = np.hsplit(np.hstack(found), len(given))
            held_out = np.empty_like(self._targets)
            for masses, tied, mask in zip(folds, itertools.cycle(ties), self._masks, strict=False):
                held_out[:, ~mask] = scores_of(tied, masses)[:, ~mask]
            yield Member(Spread(graphs[-1].anchors, whole.copy()), held_out, _SHARPNESS[Spread])
