"""Merging of AutoClass's Gaussian components into classes (after Hennig 2010).

A skewed or heavy-tailed group takes several Gaussians. Two of them join if they share many rows,
their categories do not tell them apart, and the rows show no valley along the line that parts them
best (Fisher's discriminant). The estimator uses this when it chooses the number of classes.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats, Indices, Mask
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore.mixture._autoclass._initialization import ClassInitializer
from kmcore.mixture._autoclass._model import Cases, Classes, category_evidence
from kmcore.mixture._autoclass._wishart import transposed, whiten

# The part of the smaller component that must be shared. Two equal Gaussians share this much when
# they lie 3.2 deviations apart. Streaks that cross have no valley between them, but share less.
_LEAST_OVERLAP = 0.08

# A group with less than this part of another's rows may be its tail. Tails are sparse, and share
# few rows, so it only has to touch the other.
_TAIL_PART, _LEAST_TAIL_OVERLAP = 0.1, 0.005

# Rows are counted in so many windows from one mean to the other. Each reaches this many deviations
# of the narrower group to either side.
_WINDOWS, _WINDOW_REACH = 17, 0.75

# A valley lies below the peaks on both sides by this part, and by a standard error of the counts.
# Before a tail it takes two, since a few scattered rows leave gaps by chance.
_LEAST_DEPTH, _TAIL_ERRORS = 0.1, 2

# More rows than this are sampled, since all their responsibilities are held at once.
_MOST_ROWS = 2**15

# Added to the diagonal of a correlation matrix, so that rounding cannot make it singular.
_RIDGE = 1e-9


def merge(cases: Cases, classes: Classes, seed: int) -> Indices:
    """Return a group number for each component. The pair that overlaps most joins first."""
    groups = np.arange(len(classes.weights))
    if not cases.numbers.shape[1]:
        return groups
    if np.count_nonzero(cases.weights) > _MOST_ROWS:
        cases = ClassInitializer(seed).sample(cases, _MOST_ROWS)
    cases = cases.take(np.flatnonzero(cases.weights))
    _, _, totals, responsibilities = cases.expect(classes, "responsibilities")
    weighted = np.ascontiguousarray(responsibilities.T) * cases.weights
    shared = matmul(weighted, responsibilities, cases.n_threads)
    tried: set[bytes] = set()

    def can_join(sides: Mask) -> bool:
        if sides.tobytes() in tried:
            return False
        tried.add(sides.tobytes())
        places, pair = np.flatnonzero(sides.any(axis=0)), sides[1, sides.any(axis=0)].astype(int)
        apart = group_sums(totals.category_counts[:, places], pair, 1)
        together = apart.sum(axis=1, keepdims=True)
        if category_evidence(cases.columns, together) < category_evidence(cases.columns, apart):
            return False
        moments = summarize(classes.take(places), pair)
        return not _has_valley(cases.numbers, group_sums(weighted[places], pair), *moments)

    while True:
        pairs = _overlapping(group_sums(group_sums(shared, groups), groups, 1))
        pair = next((pair for pair in pairs if can_join(groups == pair[:, None])), None)
        if pair is None:
            return groups
        groups = np.unique(np.where(groups == pair[1], pair[0], groups), return_inverse=True)[1]


def _overlapping(shared: Floats) -> Indices:
    """Return the pairs of groups that share enough rows, the largest part first."""
    sizes = shared.sum(axis=1)
    lighter, heavier = np.minimum.outer(sizes, sizes), np.maximum.outer(sizes, sizes)
    least = np.where(lighter < _TAIL_PART * heavier, _LEAST_TAIL_OVERLAP, _LEAST_OVERLAP)
    is_close = np.triu(shared > least * lighter, 1)
    return np.argwhere(is_close)[np.argsort(-shared[is_close] / lighter[is_close], kind="stable")]


def _has_valley(
    numbers: Floats, weighted: Floats, pair: Classes, correlations: Floats | None
) -> bool:
    """Return whether rows, weighted by their responsibilities, thin out between two groups."""
    direction, counts = _discriminant(pair, correlations), np.zeros(_WINDOWS)
    ends = (pair.means * direction).sum(axis=1)
    # A missing number counts as its group's mean, which can deepen a valley but not fill one.
    places = np.array(
        [(np.where(np.isnan(numbers), mean, numbers) * direction).sum(1) for mean in pair.means]
    )
    steps = np.clip(places - ends[:, None], -1e140, 1e140)
    reach = _WINDOW_REACH * np.sqrt(((weighted * steps * steps).sum(1) / weighted.sum(1)).min())
    for at, middle in enumerate(np.linspace(ends[0], ends[1], _WINDOWS)):
        counts[at] = weighted[np.abs(places - middle) <= reach].sum()
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    is_tail = pair.weights.min() < _TAIL_PART * pair.weights.max()
    noise = (_TAIL_ERRORS if is_tail else 1) * np.sqrt(peaks + counts)
    return bool((peaks - counts > np.maximum(noise, _LEAST_DEPTH * peaks)).any())


def _discriminant(pair: Classes, correlations: Floats | None) -> Floats:
    """Return the step between two means, times the inverse of the sum of the covariances."""
    spreads = np.sqrt(pair.variances.sum(axis=0))
    step: Floats = (pair.means[1:] - pair.means[:1]) / spreads
    if correlations is not None:
        parts = np.sqrt(pair.variances) / spreads
        matrix = (correlations * parts[:, None] * parts[:, :, None]).sum(axis=0, keepdims=True)
        factor = engine.invert_upper(
            engine.cholesky(matrix + _RIDGE * np.eye(len(spreads)), 1)[0], 1
        )
        step = whiten(whiten(step, factor), transposed(factor))
    return np.ravel(step / spreads)


def group_sums(values: Floats, groups: Indices, axis: int = 0) -> Floats:
    """Add up the components' values within each group. Groups are numbered from zero."""
    order = np.argsort(groups, kind="stable")
    firsts = np.searchsorted(groups[order], np.arange(groups.max() + 1))
    return np.add.reduceat(values.take(order, axis), firsts, axis)


def by_weight(groups: Indices, weights: Floats) -> Indices:
    """Return the groups, numbered from the heaviest down."""
    order = np.argsort(-np.bincount(groups, weights), kind="stable")
    return np.argsort(order)[groups]


def summarize(classes: Classes, groups: Indices) -> tuple[Classes, Floats | None]:
    """Return classes with the groups' moments, and their correlations if there are any."""
    weights = group_sums(classes.weights, groups)
    parts = (classes.weights / weights[groups])[:, None]
    means = group_sums(parts * classes.means, groups)
    steps = classes.means - means[groups]
    variances = group_sums(parts * (classes.variances + steps * steps), groups)
    probabilities = group_sums(parts.T * classes.probabilities, groups, 1)
    summary = Classes(weights, means, variances, probabilities)
    if classes.factors is None:
        return summary, None
    roots = engine.invert_upper(classes.factors, 1)
    seconds = engine.multiply(transposed(roots), roots, 1) + steps[:, None] * steps[:, :, None]
    deviations = np.sqrt(variances)
    covariances = group_sums(parts[:, None] * seconds, groups)
    return summary, covariances / deviations[:, None] / deviations[:, :, None]
