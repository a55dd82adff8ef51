"""Weighted means of groups of rows, from exact sums, for any `Dataset`.

The sums are integers, so the means do not depend on the order of the rows, the chunks or the
threads. Seedings, metrics, plots and several estimators use them outside Lloyd's loop.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kmcore._data._chunk import Tag, add, new_tag
from kmcore._data._totals import SumFormat, Totals, WeightRange, accumulator_format_for
from kmcore._data._units import engines_weights, exponent_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk
    from kmcore._data._dataset import Dataset
    from kmcore._native import engine

# The groups of a chunk's rows, with -1 for none, and their weights or None.
_Groups: TypeAlias = "tuple[NDArray[np.int32], NDArray[np.float64] | None]"

# Computes those for a chunk. It must pickle.
Rule: TypeAlias = "Callable[[Chunk], _Groups]"


def group_means(
    dataset: Dataset, groups: NDArray[np.int32] | Rule | None = None, n_groups: int = 1
) -> NDArray[np.float64]:
    """Return each group's weighted mean, or zeros if it has no weight.

    `groups` holds each row's group or -1, and None puts all rows in one. The rows then have the
    dataset's weights. A `Rule` gives the groups chunk by chunk instead, with weights of its own.
    """
    if callable(groups):
        rule, accumulator = _in_engines_units(dataset, groups)
    else:
        rule, accumulator = functools.partial(_slice_groups, groups), dataset.sum_format.accumulator
    n_columns = dataset.data.shape[1]
    sum_format = SumFormat(accumulator, n_columns, False, False, dataset.n_threads)
    records = dataset.map_reduce(_totals, add, rule, sum_format, n_groups)
    return Totals(records, sum_format).means(np.zeros((n_groups, n_columns))).centers


def weigh_groups(
    labels: NDArray[np.int32], weights: NDArray[np.float64] | float | None, n_groups: int, most: int
) -> NDArray[np.float64]:
    """Return each group's weight in one chunk, of about `most` at most in all chunks.

    Weights are rounded up to a grid on which no sum of them rounds, so such answers add exactly.
    A number is the weight of every row.
    """
    steps = 2.0 ** (52 - most.bit_length())
    if isinstance(weights, np.ndarray):
        return np.bincount(labels, np.ceil(weights * steps), n_groups) / steps
    each = 1.0 if weights is None else math.ceil(weights * steps) / steps
    return np.bincount(labels, minlength=n_groups).astype(np.float64) * each


def _slice_groups(groups: NDArray[np.int32] | None, chunk: Chunk) -> _Groups:
    if groups is None:
        return np.zeros(chunk.n_rows, np.int32), chunk.read_weights()
    return groups[chunk.first : chunk.first + chunk.n_rows], chunk.read_weights()


def _in_engines_units(dataset: Dataset, rule: Rule) -> tuple[Rule, engine.AccumulatorFormat]:
    """Return the rule with its weights scaled for the engine, and a format that holds its sums."""
    rule, weights = functools.partial(_cached, new_tag(), rule), None
    if (heaviest := dataset.map_reduce(_heaviest, max, rule)) >= 0:
        rule = functools.partial(_scaled, rule, exponent_of(heaviest))
        weights = dataset.map_reduce(_range, WeightRange.merge, rule)
    return rule, accumulator_format_for(dataset.data, weights)


def _cached(tag: Tag, rule: Rule, chunk: Chunk) -> _Groups:
    groups = chunk.recall(tag) or rule(chunk)
    chunk.keep(tag, groups)
    return groups


def _scaled(rule: Rule, exponent: int, chunk: Chunk) -> _Groups:
    labels, weights = rule(chunk)
    return labels, engines_weights(np.asarray(weights), exponent)


def _heaviest(chunk: Chunk, rule: Rule) -> float:
    weights = rule(chunk)[1]
    return -1.0 if weights is None else float(weights.max())


def _range(chunk: Chunk, rule: Rule) -> WeightRange:
    return WeightRange.of(np.asarray(rule(chunk)[1]))


def _totals(chunk: Chunk, rule: Rule, sum_format: SumFormat, n_groups: int) -> NDArray[np.int64]:
    labels, weights = rule(chunk)
    records, counted = sum_format.zeros(n_groups).records, np.full(chunk.n_rows, -1, np.int32)
    if labels.max() >= 0:  # Otherwise the rows need not be read.
        rows = chunk.read().rows
        sum_format.accumulator.update(records, rows, weights, labels, counted, chunk.n_threads)
    return records
