"""One numbering of the values of all columns, as in a one-hot encoding.

CACTUS and STIRR work on values and on the pairs of them that share a row. Both read their tables
through `Values`. ROCK uses only `starts_of`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Int64s
from kmcore._input import Table, as_weights, scale_weights
from kmcore._native import engine


class Values:
    """Numbers the values column by column.

    After them comes one blank for each column, which stands for its missing and unseen cells.
    """

    def __init__(self, categories: list[Array]) -> None:
        self.sizes = np.array([len(values) for values in categories], np.int32)
        self.starts = np.cumsum(self.sizes, dtype=np.int32) - self.sizes
        self.count = int(self.sizes.sum())
        self.columns = np.arange(len(categories), dtype=np.int32)
        self.column_of = np.repeat(self.columns, self.sizes)

    def rows(self, table: Table, weights: Floats | None, n_threads: int) -> engine.ValueRows:
        """Return the table in the engine's form."""
        cells = table.codes + self.starts
        np.copyto(cells, self.count + self.columns, where=table.codes < 0)
        column_of = np.concatenate((self.column_of, self.columns))
        return engine.ValueRows(cells, column_of, weights, n_threads)

    def totals(self, table: Table, weights: Floats | None) -> Floats:
        """Return the weight of the rows that hold each value."""
        totals = [
            np.bincount(codes + 1, weights, size + 1)[1:]
            for codes, size in zip(table.codes.T, self.sizes.tolist(), strict=True)
        ]
        return np.concatenate(totals, dtype=np.float64)

    def pair_counts(self, rows: engine.ValueRows) -> Floats:
        """Return the weight of the rows that hold each pair of values, as a symmetric matrix."""
        counts = rows.count_pairs()[: self.count, : self.count]
        return counts + counts.T

    def domains(self, totals: Floats) -> Indices:
        """Return how many values of each column have a positive total."""
        return np.bincount(self.column_of[totals > 0], minlength=len(self.sizes))

    def column_sums(self, numbers: Floats) -> Floats:
        """Sum the last axis, which runs over the values, within each column."""
        sums, is_filled = np.zeros((*numbers.shape[:-1], len(self.sizes))), self.sizes > 0
        sums[..., is_filled] = np.add.reduceat(numbers, self.starts[is_filled], axis=-1)
        return sums


def starts_of(sizes: Any) -> Int64s:
    """Return where runs of these sizes start, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def scaled_weights(sample_weight: Any, n_rows: int) -> tuple[Floats | None, int]:
    """Return the rows' weights over 2**exponent, which keeps sums in range, and the exponent."""
    weights = as_weights(sample_weight, n_rows)
    return (None, 0) if weights is None else scale_weights(weights, n_rows)


def require_two_columns(table: Table, method: str) -> None:
    """Refuse a table in which no values can occur together."""
    if table.shape[1] < 2:
        raise ValueError(
            f"{method} relates the values of different columns, so it needs at least 2; "
            "X has 1 feature(s)."
        )
