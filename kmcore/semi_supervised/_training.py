"""One fit, from checked rows and supervision to the ensemble and the supervised rows' clusters.

The models learn from a sample of bounded size. All rows, labels and pairs then take part in the
last step, whose time and memory are linear in them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s, Mask
from kmcore._input import Data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import log, matmul
from kmcore._sampling import Purpose, derive_key, uniform
from kmcore.semi_supervised._algebra import softmax
from kmcore.semi_supervised._completion import complete
from kmcore.semi_supervised._embedding import Embedding
from kmcore.semi_supervised._ensemble import Voter, pool, weigh
from kmcore.semi_supervised._members import Trainer, can_hold_out
from kmcore.semi_supervised._supervision import Inference, Supervision

# The sample has at most so many labels, pairs, and rows without either.
_MOST_LABELS, _MOST_PAIRS, _MOST_OTHERS = 20_000, 10_000, 20_000
# The kernel models get a center for each label and for so many pairs, within these bounds.
_PAIRS_A_CENTER, _FEWEST_CENTERS, _MOST_CENTERS = 8, 100, 400
# Rows are predicted in blocks of at most so many rows, and so many dense values.
_BLOCK_ROWS, _BLOCK_VALUES = 4096, 2**22
# The error rates are estimated in rounds, of sweeps of belief propagation and of EM steps.
_ROUNDS, _SWEEPS, _EM_STEPS = 2, 4, 15
# The factors that the last calibration tries, each with its negative log prior.
_FACTORS = (1.0, 0.0), (0.7, 0.25), (1.4, 0.25), (0.5, 1.0), (0.35, 2.25)
_TINY = 1e-300


class Predictor(NamedTuple):
    """All that predicts from a row's values."""

    embedding: Embedding
    voters: list[Voter]

    def blocks(self, data: Data, n_threads: int) -> Iterator[tuple[Int64s, Floats]]:
        """Yield blocks of rows with their probabilities, of shape (k, n)."""
        n_rows = data.shape[0]
        height = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // len(self.embedding.scales)))
        for start in range(0, n_rows, height):
            rows = np.arange(start, min(start + height, n_rows))
            yield rows, pool(self.voters, self.embedding.apply(data, rows, n_threads), n_threads)


class Outcome(NamedTuple):
    """The predictor, all rows' clusters, and the probability that each label and pair is wrong."""

    predictor: Predictor
    labels: Int32s
    label_doubts: Floats
    pair_doubts: Floats


def train(data: Data, supervision: Supervision, seed: int, n_threads: int) -> Outcome:
    """Fit the ensemble, and label every row."""
    k = supervision.n_clusters
    rows = _sample(supervision, derive_key(seed, Purpose.SUPERVISION_SAMPLE))
    n_cells = k * (2 * len(supervision.pairs) + 6 * int(supervision.touched().sum()))
    require_memory(8 * (n_cells + 20 * k * len(rows)), f"The probabilities of {k:,} clusters")
    embedding = Embedding.of(data, rows, derive_key(seed, Purpose.SUPERVISION_SUBSPACE), n_threads)
    sample, among = embedding.apply(data, rows, n_threads), supervision.among(rows)
    covariance = matmul(sample.points.T, sample.points, n_threads) / len(rows)
    rng_key = derive_key(seed, Purpose.SUPERVISION_MODELS)
    taught = complete(sample.points, among, covariance, engine.subkey(rng_key, 0), n_threads)

    amount = int(np.count_nonzero(among.known >= 0)) + len(among.pairs) // _PAIRS_A_CENTER
    n_centers = max(min(max(amount, _FEWEST_CENTERS), _MOST_CENTERS), k)
    trainer = Trainer(sample, taught.rows, covariance, engine.subkey(rng_key, 1), n_threads)
    vote = weigh(list(trainer.members(taught.targets, n_centers)), taught.targets)
    if len(among.pairs):
        # One step of EM: the ensemble reads the pairs better than the models that began it.
        own, scores = among.among(taught.rows), log(vote.held_out + _TINY)
        factor, inference = _calibrate(scores, own)
        posteriors = inference.posteriors(softmax(factor * scores), _SWEEPS)
        targets = np.where(own.touched() & can_hold_out(taught.targets), posteriors, taught.targets)
        vote = weigh(list(trainer.members(targets, n_centers)), targets)
    voters = vote.voters
    if taught.model is not None:
        voters = [voter._replace(weight=voter.weight * (1 - taught.vote)) for voter in voters]
        voters.append(Voter(taught.model, 1.0, taught.vote))
    predictor = Predictor(embedding, voters)
    blocks: Iterable[tuple[Int64s, Floats]]
    if len(rows) == data.shape[0] <= _BLOCK_ROWS:
        blocks = [(rows, pool(voters, sample, n_threads, vote.of_sample))]
    else:
        blocks = predictor.blocks(data, n_threads)
    return _label(blocks, supervision, predictor, rows[taught.rows], vote.held_out)


def _sample(supervision: Supervision, rng_key: int) -> Int64s:
    """Return the rows to learn from, sorted. The labels of rare classes are the last to go."""
    known, pairs = supervision.known, supervision.pairs
    draws, is_taken = uniform(rng_key, len(known)), np.zeros(len(known), bool)
    labelled = np.flatnonzero(known >= 0)
    sizes = np.bincount(known[labelled])[known[labelled]]
    share = _MOST_LABELS / max(len(labelled), 1)
    is_taken[labelled] = draws[labelled] < np.maximum(share, 20 / sizes)
    pair_draws = uniform(engine.subkey(rng_key, 0), len(pairs))
    is_taken[pairs[pair_draws * len(pairs) < _MOST_PAIRS]] = True
    is_other: Mask = ~supervision.touched()
    is_taken |= is_other & (draws * np.count_nonzero(is_other) < _MOST_OTHERS)
    return np.flatnonzero(is_taken)


def _label(
    blocks: Iterable[tuple[Int64s, Floats]],
    supervision: Supervision,
    predictor: Predictor,
    taught: Int64s,
    held_out: Floats,
) -> Outcome:
    """Label every row, and let the supervision correct the rows that it touches."""
    is_touched, labels = supervision.touched(), np.empty(len(supervision.known), np.int32)
    touched, parts = np.flatnonzero(is_touched), []
    for rows, block in blocks:
        labels[rows] = block.argmax(axis=0)
        parts.append(block[:, is_touched[rows]])
    scores = log(np.hstack(parts) + _TINY)
    del parts
    # A row that the ensemble has learned from is judged by the models that did not see it.
    unseen, is_judged = scores.copy(), is_touched[taught]
    unseen[:, np.searchsorted(touched, taught[is_judged])] = log(held_out[:, is_judged] + _TINY)
    factor, inference = _calibrate(unseen, supervision.among(touched))
    # A label that the ensemble agrees with stands: it may be the only one in a part of its class.
    scores = np.where(labels[touched] == supervision.known[touched], scores, unseen)
    labels[touched] = inference.posteriors(softmax(factor * scores), _SWEEPS).argmax(axis=0)
    voters = [voter._replace(weight=factor * voter.weight) for voter in predictor.voters]
    return Outcome(predictor._replace(voters=voters), labels, *inference.doubts())


def _calibrate(scores: Floats, supervision: Supervision) -> tuple[float, Inference]:
    """Return the factor for the scores and the error rates that best explain the supervision.

    An ensemble that is too sure of itself would blame right labels and pairs for its own errors.
    """
    fits = []
    for factor, prior_cost in _FACTORS:
        inference, probabilities = Inference(supervision), softmax(factor * scores)
        for _ in range(_ROUNDS):
            inference.posteriors(probabilities, _SWEEPS)
            inference.estimate_error_rates(_EM_STEPS)
        fits.append((inference.log_likelihood() - prior_cost, factor, inference))
        fits = [max(fits, key=lambda fit: fit[0])]
    return fits[0][1:]
