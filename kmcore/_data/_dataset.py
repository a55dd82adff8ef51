"""What holds for a set of rows as a whole, in memory or not: its metric and its units."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data._totals import SumFormat, WeightRange, accumulator_format_for
from kmcore._input import SMALLEST_MAGNITUDE
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._data._chunk import T
    from kmcore._data._memory import MemoryDataset
    from kmcore._input import Data

# A weight this far below the largest counts as zero, before its products could underflow.
_NEGLIGIBLE_WEIGHT = 2.0**-400

# Exact totals of distances count in units of the smallest double.
_UNIT_EXPONENT = 1074

_LARGEST_COST = 1e295


class Dataset:
    """Checked rows under a metric.

    Attributes
    ----------
    weight_exponent : int
        The user's weights are the engine's times two to this power.
    zero_rows_cost : int
        Under the cosine metric, the exact sum of the weights that the rows of zeros are denied.
    """

    data: Data
    metric: str
    n_threads: int
    weight_exponent: int = 0
    zero_rows_cost: int = 0

    def map_reduce(self, task: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        """Return the merge of ``task(chunk, *arguments)`` over all chunks, in any order.

        The task and its arguments must pickle. A merge may reuse its first argument only if
        merging the same second one again does no harm.
        """
        raise NotImplementedError

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the rows with these numbers, as dense points."""
        raise NotImplementedError

    def subset(self, rows: NDArray[np.int64]) -> MemoryDataset:
        """Return a copy of the rows with these numbers, in memory."""
        raise NotImplementedError

    def loses_weights(self) -> bool:
        """Tell whether a positive weight is too small to count."""
        raise NotImplementedError

    def sum_format_for(self, weights: WeightRange | None) -> SumFormat:
        """Return how totals of these rows are held, under such weights."""
        data = self.data
        return SumFormat(
            accumulator_format_for(data, weights),
            data.shape[1],
            round_to_float=data.dtype.itemsize == 4,
            unit_length=self.metric == "cosine",
            n_threads=self.n_threads,
        )

    def check_told_apart(self) -> None:
        """Raise if rows may seem equal, or weightless, only because float64 ends there."""
        if self.loses_weights():
            raise ValueError(
                f"sample_weight spans a range wider than {_NEGLIGIBLE_WEIGHT:.0e} to 1, and the "
                "heavy rows alone are too few for n_clusters. Narrow the range of the weights."
            )
        if self.data.smallest < SMALLEST_MAGNITUDE:
            raise ValueError(
                f"X has values as small as {self.data.smallest:.3g}, below the range in which "
                f"rows can be told apart ({SMALLEST_MAGNITUDE:g}), and its other values make too "
                "few distinct rows for n_clusters. Rescale the small columns."
            )

    def as_centers(
        self, points: NDArray[np.float64], spares: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Round points to the rows' float type. Cosine scales them, or takes a spare for zeros."""
        if self.metric == "cosine":
            points, is_zero = engine.unit_rows(engine.Rows(points), self.data.dtype, self.n_threads)
            points[is_zero] = spares[is_zero]
        return points.astype(self.data.dtype).astype(np.float64, copy=False)

    def inertia(self, cost: int) -> float:
        """Return the objective that a `cost` stands for, in the user's weights and metric."""
        return self.in_users_units(cost_as_float(cost), cost_as_float(self.zero_rows_cost))

    def in_users_units(self, total: float, extra: float = 0) -> float:
        """Convert a weighted sum of the engine's squares, and `extra` scaled weight."""
        if self.metric == "cosine":
            total = total / 2 + extra
        half = self.weight_exponent // 2  # Two factors, since one could overflow by itself.
        return total * 2.0**half * 2.0 ** (self.weight_exponent - half)

    def in_engines_units(self, costs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert amounts of the user's objective. What is finite stays so, with room for sums."""
        with np.errstate(over="ignore", under="ignore"):
            scaled = np.ldexp(costs, (self.metric == "cosine") - self.weight_exponent)
        return np.where(np.isfinite(costs), np.clip(scaled, -_LARGEST_COST, _LARGEST_COST), costs)


def cost_as_float(cost: int) -> float:
    """Round an exact total of distances to the nearest double."""
    return cost / (1 << _UNIT_EXPONENT)


def float_as_cost(value: float) -> int:
    """Return a double in the units of an exact total of distances."""
    numerator, denominator = value.as_integer_ratio()
    return (numerator << _UNIT_EXPONENT) // denominator


def exact_sum(values: NDArray[np.float64]) -> int:
    """Return the sum of values that are not negative, in the units of `cost_as_float`."""
    ones = engine.Rows(np.broadcast_to(1.0, (len(values), 1)))
    return engine.total_distance(ones, np.zeros((1, 1)), None, values, 1)


def exponent_of(heaviest: float) -> int:
    """Return the `weight_exponent` that leaves no weight above 1."""
    return math.frexp(heaviest)[1]


def engines_weights(weights: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
    """Convert the user's weights."""
    with np.errstate(under="ignore"):
        scaled: NDArray[np.float64] = np.ldexp(weights, -exponent)
    scaled[scaled < _NEGLIGIBLE_WEIGHT] = 0
    return scaled
