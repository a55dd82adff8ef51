"""The members of the ensemble: models that learn from rows with probabilities of clusters.

Each is fitted once without each fold of those rows, which gives it scores for rows that it has not
seen, and once with all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s, Mask
from kmcore._native import engine
from kmcore.semi_supervised._algebra import prototypes, softmax
from kmcore.semi_supervised._centroids import Centroids, settle
from kmcore.semi_supervised._embedding import Embedded
from kmcore.semi_supervised._kernel import Basis, Expansion, normal_equations, ridges
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._spreading import Graph, Spread, scores_of

Model: TypeAlias = Mixture | Expansion | Spread | Centroids

# Many rows need fewer folds, since a model loses little by leaving a third of them out.
_FOLDS_OF_FEW, _FOLDS_OF_MANY, _MANY_ROWS = 5, 3, 300
# In two of the mixtures, the other rows together weigh so many times as much as the taught ones.
_OTHER_WEIGHTS = 1.5, 20.0
_EM_STEPS = 6
# The third mixture, from which EM starts, has the taught rows alone and a rounder covariance.
_ROUND_SHRINKAGE = 3.0
# Whether it is in the learned metric; the inverse squared width; the variance of the noise.
_KERNELS = (False, 0.5, 0.1), (True, 0.5, 0.1), (True, 2.0, 0.3)
# The share of its mass that a node passes on, in each graph.
_PLAIN_ALPHA, _SHARPENED_ALPHA, _LEARNED_ALPHA = 0.8, 0.99, 0.9
_MOST_NODES = 3000
# With so many taught rows for each column, the folds share one learned metric.
_ROWS_A_COLUMN = 30
# The factors that turn each kind's scores into log probabilities, before calibration.
_SHARPNESS = {Mixture: 0.5, Expansion: 6.0, Spread: 1.5, Centroids: 1.0}


class Member(NamedTuple):
    """A fitted model, its scores for rows that it had not seen, a factor for them, and its cut.

    The cut is that of its clusters in the graph of nearest neighbors. Near 0, they end at gaps.
    `of_sample` has its scores for the whole sample, if the cut took those.
    """

    model: Model
    held_out: Floats
    sharpness: float
    cut: float
    of_sample: Floats | None


def scores(model: Model, rows: Embedded, n_threads: int) -> Floats:
    """Return a model's score of each cluster for each row."""
    return model.scores(rows.text if isinstance(model, Centroids) else rows.points, n_threads)


class Trainer:
    """Fits the members to targets for some `rows` of a sample, whose covariance is given."""

    def __init__(
        self, sample: Embedded, rows: Int64s, covariance: Floats, rng_key: int, n_threads: int
    ) -> None:
        self._taught, self._covariance, self._n_threads = sample.take(rows), covariance, n_threads
        self._others = sample.take(np.delete(np.arange(len(sample.points)), rows))
        self._rng_key = engine.subkey(rng_key, 0)
        nodes = prototypes(sample.points, _MOST_NODES, engine.subkey(rng_key, 1), n_threads)
        self._graph = Graph(nodes, None, n_threads)
        self._nodes_are_sample = nodes is sample.points

    def members(self, targets: Floats, n_centers: int) -> Iterator[Member]:
        """Yield every member. The kernel models have at most `n_centers` centers."""
        points, n_threads, folds = self._taught.points, self._n_threads, _Folds.of(targets)
        mixtures = list(self._mixtures(folds))
        yield from (self._validated(models, folds) for models in mixtures)
        # A metric that has seen a fold flatters the models on it, unless the rows are many.
        is_shared = len(points) >= _ROWS_A_COLUMN * points.shape[1]
        learned = [mixture.metric() for mixture in mixtures[0][-1 if is_shared else 0 :]]
        centers = prototypes(points, n_centers, self._rng_key, n_threads)
        for is_learned, gamma, noise in _KERNELS:
            metrics = learned if is_learned else [None]
            bases = [Basis.at(centers, metric, self._covariance, gamma) for metric in metrics]
            yield self._validated(self._ridges(bases, noise, folds), folds)
        yield self._spread([self._graph], _PLAIN_ALPHA, folds)
        yield self._spread([self._graph.sharpened()], _SHARPENED_ALPHA, folds)
        graphs = [Graph(self._graph.anchors.centers, metric, n_threads) for metric in learned]
        yield self._spread(graphs, _LEARNED_ALPHA, folds)
        if (text := self._taught.text) is not None:
            sums, scale = settle(text.T @ targets.T, self._others.text)
            models = [Centroids.of(text.T @ seen.T + sums, scale) for seen in folds.seen()]
            yield self._validated(models, folds)

    def _member(self, model: Model, held_out: Floats, of_nodes: Floats | None = None) -> Member:
        sharpness = _SHARPNESS[type(model)]
        # The graph of text is that of its projection, which not every member reads.
        if self._taught.text is not None:
            return Member(model, held_out, sharpness, 1.0, None)
        if of_nodes is None:
            of_nodes = model.scores(self._graph.anchors.centers, self._n_threads)
        cut = self._graph.cut(of_nodes.argmax(axis=0))
        return Member(model, held_out, sharpness, cut, of_nodes if self._nodes_are_sample else None)

    def _validated(self, models: Sequence[Model], folds: _Folds) -> Member:
        held_out = np.zeros_like(folds.targets)
        for model, mask in zip(models[:-1], folds.masks, strict=False):
            held_out[:, ~mask] = scores(model, self._taught.take(~mask), self._n_threads)
        return self._member(models[-1], held_out)

    def _mixtures(self, folds: _Folds) -> Iterator[list[Mixture]]:
        """Yield the folds' mixtures for each weight of the other rows.

        Each fold runs its own EM. Shared memberships would carry its labels, and hide the cases
        in which the other rows mislead.
        """
        others, (k, n_taught), n_threads = self._others.points, folds.targets.shape, self._n_threads
        own = [Moments.of(self._taught.points, seen, n_threads) for seen in folds.seen()]
        initial = [Mixture.of(moments, _ROUND_SHRINKAGE) for moments in own]
        if not len(others):
            yield from ([Mixture.of(moments) for moments in own], initial)
            return
        columns = np.ascontiguousarray(others.T)
        unassigned = Moments.of(others, np.ones((1, len(others))), n_threads)

        def em(mixture: Mixture, moments: Moments, weight: float) -> Mixture:
            for _ in range(_EM_STEPS):
                memberships = softmax(mixture.column_scores(columns, n_threads))
                rest = unassigned.reassigned(others, memberships, n_threads)
                mixture = Mixture.of(moments.plus(rest, weight))
            return mixture

        for factor in _OTHER_WEIGHTS:
            weight = min(1, factor * (n_taught + 3 * k) / (n_taught + len(others)))
            yield [em(*each, weight) for each in zip(initial, own, strict=True)]
        yield initial

    def _ridges(self, bases: list[Basis], noise: float, folds: _Folds) -> list[Expansion]:
        """Return the folds' kernel models, on one basis for all or on one for each."""

        def equations(basis: Basis, mask: Mask) -> Floats:
            points, targets = self._taught.points[mask], folds.targets[:, mask]
            return normal_equations(basis, points, targets, self._n_threads)

        if len(bases) > 1:
            each = zip(bases, folds.masks, strict=True)
            return [ridges(basis, [equations(basis, mask)], noise, 1)[0] for basis, mask in each]
        parts = [equations(bases[0], ~mask) for mask in folds.masks[:-1]]
        always = np.all(folds.masks, axis=0)
        total = np.sum([*parts, equations(bases[0], always)] if always.any() else parts, axis=0)
        return ridges(bases[0], [total - part for part in [*parts, 0]], noise, self._n_threads)

    def _spread(self, graphs: list[Graph], alpha: float, folds: _Folds) -> Member:
        """Spread the labels, over one graph for all folds or over one for each."""
        ties = [graph.anchors.ties(self._taught.points, self._n_threads) for graph in graphs]
        given = [seen.T for seen in folds.seen()]
        # Folds that share a graph are spread at once, as further columns.
        each = zip(graphs, ties, [np.hstack(given)] if len(graphs) == 1 else given, strict=True)
        found = [graph.spread(tied.T @ source, alpha) for graph, tied, source in each]
        *partial, whole = np.hsplit(np.hstack(found), len(given))
        held_out = np.zeros_like(folds.targets)
        for masses, tied, mask in zip(partial, itertools.cycle(ties), folds.masks, strict=False):
            held_out[:, ~mask] = scores_of(tied, masses)[:, ~mask]
        model = Spread(graphs[-1].anchors, whole.copy())
        return self._member(model, held_out, graphs[-1].own_scores(model.masses))


def can_hold_out(targets: Floats) -> Mask:
    """Tell which rows can be predicted from the others, as a cluster's only row cannot."""
    guesses = targets.argmax(axis=0)
    return np.asarray(np.bincount(guesses)[guesses] > 1)


class _Folds(NamedTuple):
    """The targets, and the rows that each fit sees. The last fit sees all of them."""

    targets: Floats
    masks: list[Mask]

    @classmethod
    def of(cls, targets: Floats) -> _Folds:
        """Deal each cluster's rows out to the folds in turn."""
        rows = np.flatnonzero(can_hold_out(targets))
        rows = rows[np.argsort(targets.argmax(axis=0)[rows], kind="stable")]
        count = min(_FOLDS_OF_MANY if len(rows) > _MANY_ROWS else _FOLDS_OF_FEW, len(rows))
        masks = np.ones((count + 1, targets.shape[1]), bool)
        for fold in range(count):
            masks[fold, rows[fold::count]] = False
        return cls(targets, list(masks))

    def seen(self) -> Iterator[Floats]:
        """Yield each fit's targets, which are zero for the rows that it does not see."""
        return (self.targets * mask for mask in self.masks)
