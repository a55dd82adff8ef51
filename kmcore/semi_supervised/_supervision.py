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
from kmcore._numerics import log
from kmcore.semi_supervised._algebra import normalized, one_hot

# The share of wrong labels and pairs that is expected before any has been seen.
ERROR_RATE = 0.03
# That expectation counts as so many observations.
_PRIOR_COUNT = 20
_HIGHEST_ERROR_RATE = 0.3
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
        return np.bincount(self.known[self.known >= 0], minlength=self.n_clusters) == 0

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
        self.label_error_rate = self.pair_error_rate = ERROR_RATE
        self._labelled = np.flatnonzero(supervision.known >= 0)
        self._named = one_hot(supervision.known[self._labelled], supervision.n_clusters)
        rows = supervision.pairs.ravel()
        self._ends = np.argsort(rows, kind="stable")
        self._starts = np.append(0, np.bincount(rows, minlength=len(supervision.known)).cumsum())
        self._cavities = np.empty((0, supervision.n_clusters))
        self._label_likelihoods = self._label_doubts = np.empty(0)

    def posteriors(self, probabilities: Floats, sweeps: int = 1) -> Floats:
        """Return the rows' probabilities given a model's and the supervision."""
        k, known, pairs, is_must = self._supervision
        beliefs = probabilities + _LEAST_PROBABILITY
        right, wrong = 1 - self.label_error_rate, self.label_error_rate / max(k - 1, 1)
        if len(self._labelled):
            beliefs[:, self._labelled] *= wrong + (right - wrong) * self._named
            self._label_likelihoods = beliefs[:, self._labelled].sum(axis=0)
        beliefs = normalized(beliefs)
        if len(pairs):
            evidence = np.ascontiguousarray(beliefs.T)
            if not len(self._cavities):
                self._cavities = evidence[pairs.ravel()]
            graph = self._starts, self._ends, is_must.view(np.uint8), self.pair_error_rate
            beliefs = engine.propagate_beliefs(*graph, evidence, sweeps, self._cavities).T
        self._label_doubts = 1 - beliefs[known[self._labelled], self._labelled]
        return beliefs

    def log_likelihood(self) -> float:
        """Return how well the last model predicted each label, and each pair given the others."""
        return float(log(self._label_likelihoods).sum() + log(sum(self._pair_odds())).sum())

    def label_doubts(self) -> Floats:
        """Return the probability that each label is wrong, in the order of the rows."""
        return self._label_doubts

    def pair_doubts(self) -> Floats:
        """Return the probability that each pair is wrong."""
        wrong, right = self._pair_odds()
        return wrong / (wrong + right)

    def estimate_error_rates(self) -> None:
        """Take one EM step for the shares of wrong labels and of wrong pairs."""
        self.label_error_rate, self.pair_error_rate = (
            min(
                (doubts.sum() + ERROR_RATE * _PRIOR_COUNT) / (len(doubts) + _PRIOR_COUNT),
                _HIGHEST_ERROR_RATE,
            )
            for doubts in (self.label_doubts(), self.pair_doubts())
        )

    def _pair_odds(self) -> tuple[Floats, Floats]:
        """Return the probabilities that each pair is given as it is and wrong, and right."""
        same = np.minimum((self._cavities[::2] * self._cavities[1::2]).sum(axis=1), 1)
        holds = np.where(self._supervision.is_must, same, 1 - same)
        return self.pair_error_rate * (1 - holds), (1 - self.pair_error_rate) * holds
