"""The parameters of a Gaussian mixture, their checks, and samples from it.

`Components` is the float64 form that EM improves and the engine evaluates. The estimator and its
initialization use the checks on arrays that the user gives.
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._errors import ParameterError
from kmcore._input import Data, column_labels, column_order
from kmcore._input._rules import REAL_KINDS
from kmcore._native import engine
from kmcore._numerics import log, matmul
from kmcore._sampling import Purpose, derive_key, uniform

if TYPE_CHECKING:
    from kmcore.mixture._gaussian._covariances import CovarianceForm

_HALF_LOG_TWO_PI = 0.9189385332046728

# A component without weight counts as having this much, so that every score is finite.
_LEAST_WEIGHT = 1e-300


class Components(NamedTuple):
    """A mixture in float64."""

    form: CovarianceForm
    weights: Floats
    means: Floats
    factors: Floats

    def native(self) -> engine.Mixture:
        """Return the mixture as the engine reads it."""
        form = self.form
        diagonals = form.diagonals(self.factors)
        offsets = log(np.maximum(self.weights, _LEAST_WEIGHT))
        offsets += log(diagonals).sum(axis=1) - form.n_columns * _HALF_LOG_TWO_PI
        factors = self.factors if form.has_matrices else diagonals
        return engine.Mixture(
            form.n_components, form.native_kind, offsets, self.means, factors.ravel()
        )

    def sample(self, n_rows: int, seed: int) -> tuple[Floats, Int32s]:
        """Return random rows and the component of each, in the order of the components."""
        kind, n_components, n_columns, n_threads = self.form
        draws = uniform(derive_key(seed, Purpose.MIXTURE_COMPONENTS), n_rows)
        ends = np.cumsum(self.weights)
        drawn = np.searchsorted(ends / ends[-1], draws, side="right")
        counts = np.bincount(drawn, minlength=n_components)
        noise = engine.normals(
            derive_key(seed, Purpose.MIXTURE_NOISE), n_rows * n_columns, n_threads
        )
        rows, roots = noise.reshape(n_rows, n_columns), self.form.inverses(self.factors)
        for component, part in enumerate(np.split(rows, np.cumsum(counts)[:-1])):
            root = roots if kind == "tied" else roots[component]
            steps = matmul(part, root, n_threads) if self.form.has_matrices else part * root
            np.add(steps, self.means[component], out=part)
        return rows, np.repeat(np.arange(n_components, dtype=np.int32), counts)


def as_parameter(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """Return a float64 copy of an array of the user's, which must be finite and of this shape."""
    try:
        given = np.asarray(value)
        array = (
            given.astype(np.float64, order="C") if given.dtype.kind in REAL_KINDS + "O" else None
        )
    except (TypeError, ValueError):
        array = None
    if array is None:
        raise ParameterError(f"{name} must be an array of real numbers; got {reprlib.repr(value)}.")
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but n_components, covariance_type and the columns of "
            f"X ask for {shape}."
        )
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        fault = "NaN" if np.isnan(array[tuple(place)]) else "infinity"
        raise ValueError(f"{name} contains {fault} at {place}. Pass finite numbers.")
    return array


def as_covariances(
    name: str, value: Any, form: CovarianceForm, data: Data, owner: str = "X"
) -> Floats:
    """Return the user's covariances or precisions. A frame's columns are matched to `data`'s."""
    values = as_parameter(name, value, form.shape)
    if order := column_order(column_labels(value), name, data.labels, owner):
        return (values[order] if form.has_matrices else values).take(order, axis=-1)
    return values


def as_proportions(name: str, value: Any, count: int) -> Floats:
    """Return the user's weights of components, which must add up to one."""
    weights = as_parameter(name, value, (count,))
    if weights.min() < 0:
        raise ValueError(f"{name} is negative at [{weights.argmin()}]. Pass weights from 0 to 1.")
    if abs(weights.sum() - 1) > 1e-6:  # Weights in float32 are this close.
        raise ValueError(f"{name} adds up to {weights.sum():.7g}, not to 1. Divide it by its sum.")
    return weights
