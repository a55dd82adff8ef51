"""The members of the ensemble: models that learn from rows with probabilities of clusters.

Each is fitted once without each fold of those rows, which gives it scores for rows that it has not
seen, and once with all of them. One mixture comes first. If it leaves the others nothing to mend,
they are not fitted and no graph is built, which saves most of the time.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Floats, Int64s, Mask
from kmcore._native import engine
from kmcore.semi_supervised._algebra import prototypes, softmax
from kmcore.semi_supervised._centroids import Centroids, settle
from kmcore.semi_supervised._early_exit import has_clear_borders, predicts_targets
from kmcore.semi_supervised._embedding import Embedded
from kmcore.semi_supervised._kernel import Basis, Expansion, normal_equations, ridges
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._spreading import Graph, Spread, scores_of

Model: TypeAlias = Mixture | Expansion | Spread | Centroids

# Many rows need fewer folds, since a model loses little by leaving a third of them out.
_FOLDS_OF_FEW, _FOLDS_OF_MANY, _MANY_ROWS = 5, 3, 300
# In two of the mixtures, the other rows together weigh so many times as much as the taught ones.
_LIGHT, _HEAVY = 1.5, 20.0
# EM takes so many steps at most. It ends when no cluster's memberships change by this part.
_EM_STEPS, _EM_TOLERANCE = 6, 0.01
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
        self._sample, self._rows, self._rng_key = sample, rows, rng_key

    @functools.cached_property
    def _nodes(self) -> Floats:
        rng_key = engine.subkey(self._rng_key, 1)
        return prototypes(self._sample.points, _MOST_NODES, rng_key, self._n_threads)

    @functools.cached_property
    def _graph(self) -> Graph:
        return Graph(self._nodes, None, self._n_threads)

    def members(self, targets: Floats, n_centers: int) -> Iterator[Member]:
        """Yield the members. The kernel models have at most `n_centers` centers."""
        points, n_threads, folds = self._taught.points, self._n_threads, _Folds.of(targets)
        fits = _MixtureFits(points, self._others.points, folds, n_threads)
        heavy = fits.with_others(_HEAVY)
        held_out = self._held_out(heavy, folds)
        if (alone := self._alone(heavy[-1], held_out, targets)) is not None:
            yield alone
            return
        light = heavy
        if len(self._others.points):
            light = fits.with_others(_LIGHT)
            yield self._validated(light, folds)
        yield self._member(heavy[-1], held_out)
        yield self._validated(fits.initial, folds)
        # A metric that has seen a fold flatters the models on it, unless the rows are many.
        is_shared = len(points) >= _ROWS_A_COLUMN * points.shape[1]
        learned = [mixture.metric() for mixture in light[-1 if is_shared else 0 :]]
        centers = prototypes(points, n_centers, engine.subkey(self._rng_key, 0), n_threads)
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

    def _alone(self, mixture: Mixture, held_out: Floats, targets: Floats) -> Member | None:
        """Return the mixture as the only member, if it suffices."""
        # It reads only the projection of text.
        if self._taught.text is not None or not predicts_targets(held_out, targets):
            return None
        of_sample = mixture.scores(self._sample.points, self._n_threads)
        if not has_clear_borders(of_sample, len(self._covariance)):
            return None
        return Member(mixture, held_out, _SHARPNESS[Mixture], 1.0, of_sample)

    def _member(self, model: Model, held_out: Floats, of_nodes: Floats | None = None) -> Member:
        sharpness = _SHARPNESS[type(model)]
        # The graph of text is that of its projection, which not every member reads.
        if self._taught.text is not None:
            return Member(model, held_out, sharpness, 1.0, None)
        if of_nodes is None:
            of_nodes = model.scores(self._graph.anchors.centers, self._n_threads)
        cut = self._graph.cut(of_nodes.argmax(axis=0))
        of_sample = of_nodes if self._nodes is self._sample.points else None
        return Member(model, held_out, sharpness, cut, of_sample)

    def _validated(self, models: Sequence[Model], folds: _Folds) -> Member:
        return self._member(models[-1], self._held_out(models, folds))

    def _held_out(self, models: Sequence[Model], folds: _Folds) -> Floats:
        held_out = np.zeros_like(folds.targets)
        for model, mask in zip(models[:-1], folds.masks, strict=False):
            held_out[:, ~mask] = scores(model, self._taught.take(~mask), self._n_threads)
        return held_out

    def _ridges(self, bases: list[Basis], noise: float, folds: _Folds) -> list[Expansion]:
        """Return the folds' kernel models, on one basis for all or on one for each."""

        def equations(basis: Basis, mask: Mask) -> Floats:
            points, targets = self._taught.points[mask], folds.targets[:, mask]
            return normal_equations(basis, points, targets, self._n_threads)

        if len(bases) > 1:
            systems = np.array([equations(*each) for each in zip(bases, folds.masks, strict=True)])
            return ridges(bases, systems, noise, self._n_threads)
        # Each row is in one part: that of the fold which leaves it out, or else the last.
        parts = [*(~mask for mask in folds.masks[:-1]), np.all(folds.masks, axis=0)]
        size = bases[0].size
        systems = np.zeros((len(parts), size + len(folds.targets), size))
        for system, part in zip(systems, parts, strict=True):
            if part.any():
                system[:] = equations(bases[0], part)
        systems[-1] = systems.sum(axis=0)
        np.subtract(systems[-1], systems[:-1], out=systems[:-1])
        return ridges(bases, systems, noise, self._n_threads)

    def _spread(self, graphs: list[Graph], alpha: float, folds: _Folds) -> Member:
        """Spread the labels, over one graph for all folds or over one for each."""
        ties = [self._ties(graph) for graph in graphs]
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

    def _ties(self, graph: Graph) -> Any:
        """Return the taught rows' ties to a graph, which has them already if they are nodes."""
        if self._nodes is self._sample.points:
            return graph.ties_of(self._rows)
        return graph.anchors.ties(self._taught.points, self._n_threads)


class _MixtureFits:
    """Fits a mixture for each fold. Those in `initial` have seen the taught rows alone.

    Each fold runs its own EM. Shared memberships would carry its labels, and hide the cases in
    which the other rows mislead.
    """

    def __init__(self, taught: Floats, others: Floats, folds: _Folds, n_threads: int) -> None:
        self._own = [Moments.of(taught, seen, n_threads) for seen in folds.seen()]
        self.initial = [Mixture.of(moments, _ROUND_SHRINKAGE) for moments in self._own]
        self._others, self._columns = others, np.ascontiguousarray(others.T)
        self._shape, self._n_threads = folds.targets.shape, n_threads

    @functools.cached_property
    def _unassigned(self) -> Moments:
        return Moments.of(self._others, np.ones((1, len(self._others))), self._n_threads)

    def with_others(self, factor: float) -> list[Mixture]:
        """Return the mixtures in which the other rows weigh `factor` times the taught ones."""
        if not len(self._others):
            return [Mixture.of(moments) for moments in self._own]
        k, n_taught = self._shape
        weight = min(1, factor * (n_taught + 3 * k) / (n_taught + len(self._others)))
        return [self._em(*each, weight) for each in zip(self.initial, self._own, strict=True)]

    def _em(self, mixture: Mixture, own: Moments, weight: float) -> Mixture:
        last = None
        for _ in range(_EM_STEPS):
            memberships = softmax(mixture.column_scores(self._columns, self._n_threads))
            rest = self._unassigned.reassigned(self._others, memberships, self._n_threads)
            mixture = Mixture.of(own.plus(rest, weight))
            if last is not None:
                changes = np.abs(memberships - last).sum(axis=1)
                if (changes <= _EM_TOLERANCE * rest.sizes).all():
                    break
            last = memberships
        return mixture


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
