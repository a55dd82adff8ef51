"""Labels and pairs as noisy observations of the rows' clusters, and inference from them.

A label or a pair is wrong with a small probability. Given a model's probabilities for each row,
`Inference` applies Bayes' rule to the labels, and belief propagation to the pairs
(src/methods/semi_supervised/belief_propagation.h). It is the E-step of every model here.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s, Mask
from kmcore._native import engine
from kmcore._numerics import log, one_hot
from kmcore.semi_supervised._algebra import normalized

# The share of wrong labels and pairs that is expected before any has been seen.
ERROR_RATE = 0.03
# That expectation counts as so many observations.
_PRIOR_COUNT = 20
_HIGHEST_ERROR_RATE = 0.3
# EM ends when a rate changes by less than this part of itself.
_RATE_TOLERANCE = 1e-4
# No model is trusted to rule a cluster out more firmly than this.
_LEAST_PROBABILITY = 1e-6


class Supervision(NamedTuple):
    """Each row's labelled cluster or -1, and pairs of positions among the same rows."""

    n_clusters: int
    known: Int32s
    pairs: Int64s
    is_must: Mask

    def touched(self) -> Mask:
        """Tell which rows have a label or a pair."""
        touched = self.known >= 0
        touched[self.pairs] = True
        return touched

    def unlabelled_clusters(self) -> Mask:
        """Tell which clusters no label names."""
        return ~np.isin(np.arange(self.n_clusters), self.known)

    def among(self, rows: Int64s) -> Supervision:
        """Return the supervision of these rows, in their order, with the pairs among them."""
        places = np.full(len(self.known), -1)
        places[rows] = np.arange(len(rows))
        pairs = places[self.pairs]
        kept = (pairs >= 0).all(axis=1)
        return Supervision(self.n_clusters, self.known[rows], pairs[kept], self.is_must[kept])


class Inference:
    """The posterior clusters of supervised rows. Each call resumes the last one's messages."""

    def __init__(self, supervision: Supervision) -> None:
        self._supervision = supervision
        self._label_error_rate = self._pair_error_rate = ERROR_RATE
        self._labelled = np.flatnonzero(supervision.known >= 0)
        self._named = one_hot(supervision.known[self._labelled], supervision.n_clusters)
        rows = supervision.pairs.ravel()
        self._ends = np.argsort(rows, kind="stable")
        self._starts = np.append(0, np.bincount(rows, minlength=len(supervision.known)).cumsum())
        self._cavities = np.empty((0, supervision.n_clusters))
        # The probability of each label's cluster, given everything but that label.
        self._agreements = np.empty(0)

    def posteriors(self, probabilities: Floats, sweeps: int = 1) -> Floats:
        """Return the rows' probabilities given a model's and the supervision."""
        k, _, pairs, is_must = self._supervision
        beliefs = probabilities + _LEAST_PROBABILITY
        right, wrong = 1 - self._label_error_rate, self._label_error_rate / max(k - 1, 1)
        likelihoods = wrong + (right - wrong) * self._named
        beliefs[:, self._labelled] *= likelihoods
        beliefs = normalized(beliefs)
        if len(pairs):
            evidence = np.ascontiguousarray(beliefs.T)
            if not len(self._cavities):
                self._cavities = evidence[pairs.ravel()]
            graph = self._starts, self._ends, is_must.view(np.uint8), self._pair_error_rate
            beliefs = engine.propagate_beliefs(*graph, evidence, sweeps, self._cavities).T
        without = normalized(beliefs[:, self._labelled] / likelihoods)
        self._agreements = (without * self._named).sum(axis=0)
        return beliefs

    def log_likelihood(self) -> float:
        """Return how well the last model predicted each label, and each pair given the others."""
        return float(sum(log(sum(_odds(*each))).sum() for each in self._observations()))

    def doubts(self) -> list[Floats]:
        """Return the probability that each label, in the order of the rows, and pair is wrong."""
        return [_doubts(*each) for each in self._observations()]

    def estimate_error_rates(self, steps: int) -> None:
        """Take at most so many EM steps for the shares of wrong labels and of wrong pairs."""
        rates = []
        for initial, if_wrong, if_right in self._observations():
            rate = initial
            for _ in range(steps if len(if_wrong) else 0):
                count = _doubts(rate, if_wrong, if_right).sum() + ERROR_RATE * _PRIOR_COUNT
                last, rate = rate, min(count / (len(if_wrong) + _PRIOR_COUNT), _HIGHEST_ERROR_RATE)
                if abs(rate - last) <= _RATE_TOLERANCE * rate:
                    break
            rates.append(rate)
        self._label_error_rate, self._pair_error_rate = rates

    def _observations(self) -> list[tuple[float, Floats, Floats]]:
        """Return for labels and pairs the error rate, and the likelihoods if wrong and right."""
        same = np.minimum(np.einsum("ij,ij->i", self._cavities[::2], self._cavities[1::2]), 1)
        holds = np.where(self._supervision.is_must, same, 1 - same)
        n_others = max(self._supervision.n_clusters - 1, 1)
        return [
            (self._label_error_rate, (1 - self._agreements) / n_others, self._agreements),
            (self._pair_error_rate, 1 - holds, holds),
        ]


def _odds(rate: float, if_wrong: Floats, if_right: Floats) -> tuple[Floats, Floats]:
    return rate * if_wrong, (1 - rate) * if_right


def _doubts(rate: float, if_wrong: Floats, if_right: Floats) -> Floats:
    wrong, right = _odds(rate, if_wrong, if_right)
    return wrong / (wrong + right)
