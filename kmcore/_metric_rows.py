"""Rows prepared for the formula of a named metric.

Some metrics are a simpler formula on other rows: the cosine on rows at unit length, the correlation
on centered ones, a weighted Minkowski distance on stretched columns, and the haversine on unit
vectors. src/matrix/pairwise.h has the formulas. `Distances` and the neighbor search use this.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._haversine import unit_vectors
from kmcore._input import Csr, Data, as_data, as_weights, widened
from kmcore._input._alignment import in_named_order
from kmcore._memory import require_memory
from kmcore._metric_names import ParametricMetric
from kmcore._native import engine
from kmcore._numerics import exp, log

if TYPE_CHECKING:
    from typing import TypeAlias

    Values: TypeAlias = Array | Csr


class MetricRows(NamedTuple):
    """Rows, and the formula for their distances. The other fields are those of `km_space`."""

    values: Values
    formula: str
    parameter: float = 0.0
    is_zero: Mask | None = None
    offsets: Floats | None = None

    def space(self, n_threads: int, ceiling: float = math.inf) -> engine.Space:
        """Return the form that native passes read."""
        values, formula, parameter, is_zero, offsets = self
        if isinstance(values, Csr):
            require_memory(16 * len(values.data) + 8 * values.shape[1], "An index of X by column")
        rows = engine.Rows(values)
        return engine.Space(rows, formula, is_zero, n_threads, ceiling, parameter, offsets)


def metric_rows(data: Data, metric: str, n_threads: int) -> MetricRows:
    """Prepare checked rows for a name from `check_metric`."""
    values = data.values if isinstance(data.values, Csr) else widened(data.values)
    if isinstance(metric, ParametricMetric):
        if metric.weights is not None:
            values = _stretched(data._replace(values=values), metric, n_threads)
        return MetricRows(values, str(metric), metric.power)
    match metric:
        case "cosine":
            return _at_unit_length(values, n_threads)
        case "correlation" if isinstance(values, Csr):
            return _sparse_correlation(values, n_threads)
        case "correlation" if not isinstance(values, Csr):
            return _at_unit_length(_centered(values, n_threads), n_threads)
        case "haversine":
            return MetricRows(unit_vectors(values), metric)
        case "gower" if not isinstance(values, Csr):
            is_blank = np.asarray(np.isnan(values).all(axis=1))
            return MetricRows(values, "gower", is_zero=is_blank if is_blank.any() else None)
        case "hamming":
            return MetricRows(values, metric, data.shape[1])
    return MetricRows(values, metric)


def _at_unit_length(values: Values, n_threads: int) -> MetricRows:
    stored = values.data if isinstance(values, Csr) else values
    require_memory(8 * stored.size, "A copy of X at unit length")
    unit, is_zero = engine.unit_rows(engine.Rows(values), np.float64, n_threads)
    values = values._replace(data=unit) if isinstance(values, Csr) else unit
    return MetricRows(values, "cosine", is_zero=is_zero if is_zero.any() else None)


def _centered(values: Array, n_threads: int) -> Floats:
    """Subtract each row's mean, after its first value, which leaves a constant row exactly zero."""
    require_memory(16 * values.size, "A centered copy of X")
    width = values.shape[1]
    shifted: Floats = np.subtract(values, values[:, :1], dtype=np.float64, order="C")
    sums = engine.project(engine.Rows(shifted), np.zeros(width), np.ones(width), n_threads)
    with np.errstate(under="ignore"):
        shifted -= sums[:, None] / width
    return shifted


def _sparse_correlation(values: Csr, n_threads: int) -> MetricRows:
    """Scale the rows so that they would have unit length once centered.

    A row that holds a zero keeps at least one part in `width` of its squared length when it is
    centered, which bounds the cancellation. Any other row is first shifted so that it holds one.
    """
    n_rows, width = values.shape
    require_memory(40 * len(values.data), "A scaled copy of X")
    owners = np.repeat(np.arange(n_rows), np.diff(values.indptr))
    stored = values.data.astype(np.float64)
    is_full = (np.bincount(owners, stored != 0, n_rows) == width)[owners]
    stored[is_full] -= stored[values.indptr[owners[is_full]]]
    unit = _at_unit_length(values._replace(data=stored), n_threads)
    assert isinstance(unit.values, Csr)
    with np.errstate(under="ignore"):
        offsets = np.bincount(owners, unit.values.data, n_rows) / math.sqrt(width)
        lengths = np.sqrt(1 - offsets * offsets)
        scaled = values._replace(data=unit.values.data / lengths[owners])
        return MetricRows(scaled, "correlation", is_zero=unit.is_zero, offsets=offsets / lengths)


def _stretched(data: Data, metric: ParametricMetric, n_threads: int) -> Values:
    """Scale the columns so that the plain distance is the weighted Minkowski distance."""
    name, values, power = "metric_params['w']", data.values, metric.power
    if np.shape(metric.weights) != data.shape[1:]:
        raise ValueError(
            f"{name} has shape {np.shape(metric.weights)}. Pass one weight for each of the "
            f"{data.shape[1]} columns."
        )
    weights = as_weights(in_named_order(metric.weights, name, data.labels), data.shape[1], name)
    assert weights is not None
    if power in (1, 2):
        factors = np.sqrt(weights) if power == 2 else weights
    else:
        factors = exp(log(np.where(weights > 0, weights, 1)) / power) * (weights > 0)
    with np.errstate(under="ignore", over="ignore"):
        if isinstance(values, Csr):
            scaled = values._replace(data=values.data * factors[values.indices]).to_scipy()
        else:
            scaled = values * factors
    checked = as_data(scaled, n_threads, f"X times {name}").values
    return checked if isinstance(checked, Csr) else widened(checked)
