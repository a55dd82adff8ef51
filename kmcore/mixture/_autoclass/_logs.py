"""Logarithms of arrays for AutoClass, with the same bits on every machine."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from kmcore.mixture._gaussian._covariances import Floats

LOG_PI, LOG_TWO_PI = 1.1447298858494002, 1.8378770664093453


def log(values: Any) -> Floats:
    """Return the logarithms of positive numbers."""
    return engine.logarithms(np.ravel(values)).reshape(np.shape(values))


def log_or_zero(values: Floats) -> Floats:
    """Return the logarithms of the positive values, and zero for the others and for NaN."""
    return log(np.where(values > 0, values, 1.0))


def log_gamma(values: Any) -> Floats:
    """Return log Gamma of numbers from 0.5 to 1e25."""
    return engine.log_gammas(np.ravel(values)).reshape(np.shape(values))


def log_rising(start: Any, steps: Any) -> float:
    """Return the sum of log Gamma(start + steps) - log Gamma(start), where start is not zero."""
    start = np.where(start > 0, start, 1.0)
    return float((log_gamma(start + steps) - log_gamma(start)).sum())
