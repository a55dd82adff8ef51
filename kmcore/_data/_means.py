"""Exact sums by group, over blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kmcore._data._chunk import Tag, add, new_tag
from kmcore._data._dataset import engines_weights, exponent_of
from kmcore._data._totals import SumFormat, Totals, WeightRange, accumulator_format_for

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk
    from kmcore._data._dataset import Dataset

# A block's groups, with -1 for none, and its weights or None. It must pickle.
Rule: TypeAlias = "Callable[[Chunk], tuple[NDArray[np.int32], NDArray[np.float64] | None]]"


def group_means_by(passes: Dataset, rule: Rule, n_groups: int) -> NDArray[np.float64]:
    """Return what `group_means` gives for the labels and weights of this rule, to the bit."""
    tag, n_columns, exponent, weights = new_tag(), passes.data.shape[1], 0, None
    if (heaviest := passes.map_reduce(_heaviest, max, tag, rule)) >= 0:
        exponent = exponent_of(heaviest)
        weights = passes.map_reduce(_range, WeightRange.merge, tag, rule, exponent)
    sum_format = SumFormat(
        accumulator_format_for(passes.data, weights), n_columns, False, False, passes.n_threads
    )
    records = passes.map_reduce(_totals, add, tag, rule, exponent, sum_format, n_groups)
    return Totals(records, sum_format).means(np.zeros((n_groups, n_columns))).centers


def weigh_groups(
    labels: NDArray[np.int32], weights: NDArray[np.float64] | None, n_groups: int, most: int
) -> NDArray[np.float64]:
    """Return each group's weight in one block, of about `most` at most in all blocks.

    Weights are rounded up to a grid on which no sum of them rounds, so such answers add exactly.
    """
    if weights is None:
        return np.bincount(labels, minlength=n_groups).astype(np.float64)
    steps = 2.0 ** (52 - most.bit_length())
    return np.bincount(labels, np.ceil(weights * steps), n_groups) / steps


def _apply(
    block: Chunk, tag: Tag, rule: Rule
) -> tuple[NDArray[np.int32], NDArray[np.float64] | None]:
    answer = block.recall(tag) or rule(block)
    block.keep(tag, answer)
    return answer


def _heaviest(block: Chunk, tag: Tag, rule: Rule) -> float:
    weights = _apply(block, tag, rule)[1]
    return -1.0 if weights is None else float(weights.max())


def _range(block: Chunk, tag: Tag, rule: Rule, exponent: int) -> WeightRange:
    weights = np.asarray(_apply(block, tag, rule)[1])
    return WeightRange.of(engines_weights(weights, exponent))


def _totals(
    block: Chunk, tag: Tag, rule: Rule, exponent: int, sum_format: SumFormat, n_groups: int
) -> NDArray[np.int64]:
    labels, weights = _apply(block, tag, rule)
    weights = None if weights is None else engines_weights(weights, exponent)
    records, counted = sum_format.zeros(n_groups).records, np.full(block.n_rows, -1, np.int32)
    if labels.max() >= 0:
        sum_format.layout.update(
            records, block.read().rows, weights, labels, counted, block.n_threads
        )
    return records
