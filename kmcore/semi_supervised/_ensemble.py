"""Weighs the members by cross-validation, and pools their probabilities.

Each member's scores are calibrated by temperature scaling (Guo et al. 2017). The pool is a weighted
geometric mean. A member's weight falls exponentially with its excess loss, counted in standard
errors, so few labels give an even vote and many labels pick the best members. A member whose
borders run through gaps in the data starts with more weight, which is the cluster assumption.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Mask
from kmcore._numerics import exp, log
from kmcore.semi_supervised._algebra import softmax
from kmcore.semi_supervised._embedding import Embedded
from kmcore.semi_supervised._members import Member, Model, can_hold_out, scores
from kmcore.semi_supervised._supervision import ERROR_RATE

# No member can rule a cluster out by more than this, so none has a veto.
FLOOR = 1e-3
# The factors that calibration tries, as powers of two. The square of a power is its prior cost.
_POWERS = 0, -1, 1, -2, 2
# A member with less than this part of the largest weight is not worth its time.
_LEAST_WEIGHT = 0.05
# A loss is uncertain by its root, and by this part of itself however many the rows.
_LOSS_MARGIN = 0.05
# The log prior of a member whose cut is zero, and the cut at which it gets half of that.
_GAP_PRIOR, _GAP_CUT = 10.0, 0.05


class Voter(NamedTuple):
    """A model, the factor that makes its scores log probabilities, and its weight."""

    model: Model
    sharpness: float
    weight: float


class Vote(NamedTuple):
    """The voters, their members' `of_sample`, and each taught row's probabilities without it."""

    voters: list[Voter]
    of_sample: list[Floats | None]
    held_out: Floats


def pool(
    voters: list[Voter], rows: Embedded, n_threads: int, known: Sequence[Floats | None] = ()
) -> Floats:
    """Return the ensemble's probabilities, of shape (k, n).

    `known` has the first voters' scores for these rows, where they are computed already.
    """
    all_scores = [
        scores(voter.model, rows, n_threads) if found is None else found
        for voter, found in itertools.zip_longest(voters, known)
    ]
    return softmax(_pooled(voters, all_scores))


def weigh(members: list[Member], targets: Floats) -> Vote:
    """Choose the voters among the members, and give them their weights."""
    counts = can_hold_out(targets)
    fits = [_calibrate(member.sharpness * member.held_out, targets, counts) for member in members]
    factors, losses = np.array(fits).T
    least, cuts = losses.min(), np.array([member.cut for member in members])
    merits = (least - losses) / (math.sqrt(least + 0.25) + _LOSS_MARGIN * least)
    merits += _GAP_PRIOR * _GAP_CUT / (_GAP_CUT + cuts)
    weights = exp(merits - merits.max())
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    weights /= weights[kept].sum()
    voters = [
        Voter(members[i].model, float(members[i].sharpness * factors[i]), float(weights[i]))
        for i in kept
    ]
    pooled = _pooled(voters, [members[i].held_out for i in kept])
    factor = _calibrate(pooled, targets, counts)[0]
    held_out = np.where(counts, softmax(factor * pooled), 1 / len(targets))
    voters = [voter._replace(weight=factor * voter.weight) for voter in voters]
    return Vote(voters, [members[i].of_sample for i in kept], held_out)


def _pooled(voters: list[Voter], all_scores: list[Floats]) -> Floats:
    terms = zip(voters, all_scores, strict=True)
    return np.asarray(sum(v.weight * log(softmax(v.sharpness * s) + FLOOR) for v, s in terms))


def _calibrate(held_out: Floats, targets: Floats, counts: Mask) -> tuple[float, float]:
    """Return the best factor for the scores, and their negative log-likelihood with it."""
    # Indexing would give column-major copies, whose sums over the clusters are slow.
    held_out, targets, fits = held_out.compress(counts, 1), targets.compress(counts, 1), []
    for power in _POWERS:
        right = (softmax(2.0**power * held_out) * targets).sum(axis=0)
        loss = -float(log((1 - ERROR_RATE) * right + ERROR_RATE / len(targets)).sum())
        fits.append((loss + power * power, 2.0**power, max(loss, 0)))
    return min(fits)[1:]
