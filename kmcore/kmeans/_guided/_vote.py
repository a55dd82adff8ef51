"""The weighted vote that gives each row of `GuidedKMeans` its class.

The voters' probabilities are averaged. A voter's weight falls with its Brier score in a
cross-validation on the labelled rows, as in exponentially weighted aggregation (Yang 2001).
"""

from __future__ import annotations

import contextlib
import math

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._numerics import exp
from kmcore.kmeans._guided._voters import Predictor, Problem, Voter

_FOLDS = 5

# Folds are tried until so many rows have been held out, which tells the voters apart well enough.
_ENOUGH_HELD_OUT = 500

# Borders that cut less than this share of the rows' links run through gaps, and favor the walk.
_THIN_BORDER = 0.05


def walk_prior(cut: float) -> float:
    """Return how many voters the walk counts for, if its borders cut this share of the links.

    Cross-validation says nothing with one label a class, but a gap between the classes does.
    """
    ratio = _THIN_BORDER / max(cut, 1e-9)
    return 1 + (ratio * ratio) * (ratio * ratio)


def vote(problem: Problem, voters: list[Voter], fitted: list[Predictor], priors: Floats) -> Int32s:
    """Return each row's cluster. `fitted` holds the voters after a fit to all labelled rows."""
    losses = held_out_losses(problem, voters)
    # A difference of losses has a standard error of about the root of a loss.
    weights = priors * exp((losses.min() - losses) / math.sqrt(1 + losses.min()))
    # A voter that can hardly turn a row is spared its pass over the rows.
    heard = np.flatnonzero(weights >= weights.max() / 100).tolist()

    def average(rows: Indices) -> Floats:
        return sum((weights[each] * fitted[each](rows) for each in heard), np.zeros(1))

    return problem.most_likely(average)


def held_out_losses(problem: Problem, voters: list[Voter]) -> Floats:
    """Return each voter's summed Brier score in stratified folds. A class's only row stays in.

    The first voter is the first guess, which may be the user's code.
    """
    known, losses, n_held_out = problem.known, np.zeros(len(voters)), 0
    labelled = np.flatnonzero(known >= 0)
    labelled = labelled[np.argsort(known[labelled], kind="stable")]
    is_alone = np.bincount(known[labelled])[known[labelled]] == 1
    folds = np.where(is_alone, -1, np.arange(len(labelled)) % _FOLDS)
    for fold in np.unique(folds[~is_alone]):
        held_out, kept = labelled[folds == fold], np.sort(labelled[folds != fold])
        truth, weights = problem.certain(known[held_out]), problem.weights_of(labelled)
        for place, voter in enumerate(voters):
            chances = np.full_like(truth, 1 / problem.n_clusters)
            # A user's classifier may refuse a fold for having too few rows. It then abstains.
            with contextlib.suppress(*(() if place else (ValueError,))):
                chances = voter(kept)(held_out)
            losses[place] += (((chances - truth) ** 2).sum(axis=1) * weights[folds == fold]).sum()
        if (n_held_out := n_held_out + len(held_out)) >= _ENOUGH_HELD_OUT:
            break
    return losses
