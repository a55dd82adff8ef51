"""The map from a user's rows to the few dense coordinates that the models work in.

Dense columns are centered and, unless many share a unit, scaled one by one. Wide rows are then
projected on their leading principal subspace, found by randomized subspace iteration (Halko,
Martinsson and Tropp 2011). Wide sparse rows are taken for text: they are scaled to unit length and
projected without centering, which is latent semantic analysis (Deerwester et al. 1990).
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._input import Csr, Data
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import matmul, whitening

# Rows of more columns are projected on so many.
MOST_COLUMNS = 128
# More than so many columns share a unit if the deviations of most lie within this factor.
_MANY_COLUMNS, _SIMILAR = 64, 2.0
# Among those, no column keeps more than so many times the median deviation.
_WIDEST = 4.0
_POWER_ITERATIONS = 3
# The subspace of dense rows is found from at most so many of them.
_SUBSPACE_ROWS = 3000
# A column is constant if its range is this part of its mean, which rounding can cause.
_ROUNDING = 2.0**-48
# A new row's coordinates are clipped to this, so that their squares stay finite.
_FARTHEST = 1e50


class Embedded(NamedTuple):
    """Rows as dense points, and for text also as a SciPy matrix with rows of unit length."""

    points: Floats
    text: Any = None

    def take(self, rows: Array) -> Embedded:
        """Return some of the rows."""
        return Embedded(self.points[rows], None if self.text is None else self.text[rows])


class Embedding(NamedTuple):
    """The map. Text has `vocabulary`, the sorted columns in use, and is centered last."""

    origin: Floats
    scales: Floats
    subspace: Floats | None
    vocabulary: Array | None

    @classmethod
    def of(cls, data: Data, rows: Int64s, rng_key: int, n_threads: int) -> Embedding:
        """Return the map that gives these rows a mean of zero and a mean variance near one."""
        if isinstance(data.values, Csr) and data.shape[1] > MOST_COLUMNS:
            vocabulary = np.unique(np.append(data.values.take(rows).indices, np.int32(0)))
            text = _unit_text(data.values.take(rows), vocabulary, n_threads)
            subspace = _leading_subspace(text, rng_key, n_threads)
            points = _unit_length(text @ subspace)
            scale = _inverse_spread(points.var(axis=0))
            return cls(points.mean(axis=0), np.full(points.shape[1], scale), subspace, vocabulary)
        require_memory(16 * len(rows) * data.shape[1], f"A sample of {len(rows):,} rows")
        values = engine.Rows(data.values).take(rows)
        origin, ranges = values.mean(axis=0), np.ptp(values, axis=0)
        # The deviation alone would blow up a column that is nearly always the same, such as a
        # pixel at the border. The range alone would let one outlier flatten a column.
        scales = 1 / np.where(ranges > _ROUNDING * np.abs(origin), ranges, np.inf)
        values -= origin
        values *= scales
        variances = np.einsum("ij,ij->j", values, values) / len(values)
        factors = 1 / np.sqrt(np.sqrt(np.where(variances > 0, variances, 1)))
        if (shared := _in_one_unit(np.sqrt(variances), ranges)) is not None:
            factors = shared
        if data.shape[1] <= MOST_COLUMNS:
            scale = _inverse_spread(variances * factors * factors)
            return cls(origin, scales * factors * scale, None, None)
        values = values[:: -(-len(values) // _SUBSPACE_ROWS)] * factors
        subspace = _leading_subspace(values, rng_key, n_threads)
        scale = _inverse_spread(matmul(values, subspace, n_threads).var(axis=0))
        return cls(origin, scales * factors * scale, subspace, None)

    def apply(self, data: Data, rows: Int64s, n_threads: int) -> Embedded:
        """Return these rows after the map. No result depends on the other rows."""
        if self.vocabulary is not None:
            text = _unit_text(_sparse_rows(data, rows), self.vocabulary, n_threads)
            return Embedded((_unit_length(text @ self.subspace) - self.origin) * self.scales, text)
        points = engine.Rows(data.values).take(rows)
        points -= self.origin
        with np.errstate(over="ignore"):
            points *= self.scales
        np.clip(points, -_FARTHEST, _FARTHEST, out=points)
        return Embedded(
            points if self.subspace is None else matmul(points, self.subspace, n_threads)
        )


def _in_one_unit(shares: Floats, ranges: Floats) -> Floats | None:
    """Return factors that restore the columns' sizes, if many columns seem to share a unit.

    `shares` are the standard deviations as parts of the ranges. In embeddings or gene expression,
    the few columns that vary more are those that separate the clusters. Scaled down, they would be
    lost among the others. A column far above the rest is held back, since it may be an id.
    """
    varies = shares > 0
    if np.count_nonzero(varies) <= _MANY_COLUMNS:
        return None
    deviations = shares * ranges
    low, middle, high = np.quantile(deviations[varies], [0.1, 0.5, 0.9], method="lower")
    if high > _SIMILAR * low:
        return None
    return np.asarray(np.minimum(deviations / middle, _WIDEST) / np.where(varies, shares, 1))


def _inverse_spread(variances: Floats) -> float:
    return float(1 / np.sqrt(variances.mean() or 1.0))


def _leading_subspace(matrix: Any, rng_key: int, n_threads: int) -> Floats:
    """Return nearly orthonormal columns that span the leading right singular vectors."""

    def times(left: Any, right: Floats) -> Floats:
        return matmul(left, right, n_threads) if isinstance(left, np.ndarray) else left @ right

    def orthonormal(vectors: Floats) -> Floats:
        return times(vectors, whitening(times(vectors.T, vectors)))

    n_rows = matrix.shape[0]
    size = min(MOST_COLUMNS, *matrix.shape)
    transposed = np.ascontiguousarray(matrix.T) if isinstance(matrix, np.ndarray) else matrix.T
    left = engine.normals(rng_key, n_rows * size, n_threads).reshape(n_rows, size)
    for _ in range(_POWER_ITERATIONS - 1):
        left = orthonormal(times(matrix, times(transposed, left)))
    return orthonormal(times(transposed, left))


def _sparse_rows(data: Data, rows: Int64s) -> Csr:
    from scipy.sparse import csr_array

    if isinstance(data.values, Csr):
        return data.values.take(rows)
    matrix = csr_array(data.values[rows])
    return Csr(matrix.data, matrix.indices, matrix.indptr.astype(np.int64), matrix.shape)


def _unit_text(values: Csr, vocabulary: Array, n_threads: int) -> Any:
    """Return the rows at unit length, in the columns of the vocabulary."""
    from scipy.sparse import csr_array

    unit = engine.unit_rows(engine.Rows(values), np.float64, n_threads)[0]
    places = np.minimum(np.searchsorted(vocabulary, values.indices), len(vocabulary) - 1)
    kept = vocabulary[places] == values.indices
    starts = np.append(0, np.cumsum(kept))[values.indptr]
    return csr_array((unit[kept], places[kept], starts), (values.shape[0], len(vocabulary)))


def _unit_length(points: Floats) -> Floats:
    return engine.unit_rows(engine.Rows(points), np.float64, 1)[0]
