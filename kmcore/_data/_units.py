"""The units in which the engine counts weights and costs.

The engine's weights are the user's times a power of two, chosen so that none exceeds 1. A *cost*
is an exact weighted sum of squared distances. It is a Python integer that counts multiples of the
smallest double, so the costs of chunks add without rounding, in any order. Every `Dataset` uses
these units, and so does whatever compares or adds costs.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A weight this far below the largest counts as zero, before its products could underflow.
NEGLIGIBLE_WEIGHT = 2.0**-400

# A cost counts in units of two to the minus this power.
_UNIT_EXPONENT = 1074


def cost_as_float(cost: int) -> float:
    """Round an exact total of distances to the nearest double."""
    return cost / (1 << _UNIT_EXPONENT)


def float_as_cost(value: float) -> int:
    """Return a double in the units of an exact total of distances."""
    numerator, denominator = value.as_integer_ratio()
    return (numerator << _UNIT_EXPONENT) // denominator


def exact_sum(values: NDArray[np.float64], n_threads: int = 1) -> int:
    """Return the sum of values that are not negative, in the units of `cost_as_float`."""
    ones = engine.Rows(np.broadcast_to(1.0, (len(values), 1)))
    return engine.total_distance(ones, np.zeros((1, 1)), None, values, n_threads)


def exponent_of(heaviest: float) -> int:
    """Return the `weight_exponent` that leaves no weight above 1."""
    return math.frexp(heaviest)[1]


def engines_weights(weights: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
    """Convert the user's weights."""
    with np.errstate(under="ignore"):
        scaled: NDArray[np.float64] = np.ldexp(weights, -exponent)
    scaled[scaled < NEGLIGIBLE_WEIGHT] = 0
    return scaled
