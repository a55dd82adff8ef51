"""Reads a mixture from the attributes of `GaussianMixture`, which users may set or edit.

The covariances, the precisions and their Cholesky factors all say the same. The model keeps a
checksum of each, which tells the one that was edited, even in place. The other two are then
computed from it. The estimator inherits this from `StoredMixture`.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._errors import ParameterError
from kmcore._estimator import Clusterer, Schema
from kmcore._input import as_centers, as_labels, column_labels, column_order
from kmcore._parameters import check_choice
from kmcore._threads import thread_limit
from kmcore.mixture._gaussian._components import Components, as_parameter, as_proportions
from kmcore.mixture._gaussian._covariances import COVARIANCE_TYPES, CovarianceForm

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import NDArray

    from kmcore._arrays import Floats

# Of several that were edited and agree, the first is read.
COVARIANCE_NAMES = ("precisions_cholesky_", "covariances_", "precisions_")

# Edited attributes agree if their covariances differ by at most this share of the variances.
_AGREEMENT = 0.01


class StoredMixture(Clusterer):
    """The parameters of a `GaussianMixture`, whether a fit or the user has set them."""

    covariance_type: str
    n_threads: int | None

    weights_: NDArray[Any]
    means_: NDArray[Any]
    covariances_: NDArray[Any]
    precisions_: NDArray[Any]
    precisions_cholesky_: NDArray[Any]
    _covariance_type_: str
    _checksums_: dict[str, int]

    _stored_as: ClassVar[Schema] = {
        "covariance_type": "_covariance_type_",
        "checksums": "_checksums_",
    }

    def __sklearn_is_fitted__(self) -> bool:
        given = {name for name, value in vars(self).items() if value is not None}
        return given >= {"weights_", "means_"} and not given.isdisjoint(COVARIANCE_NAMES)

    def _fitted_form(self) -> CovarianceForm:
        """Return the form of the model. If it was set by hand, add what a fit would have stored."""
        self._check_fitted()
        if "lower_bounds_" not in vars(self):
            count, self.n_features_in_ = as_centers(self.means_, 1, "means_").shape
            self._covariance_type_ = check_choice(
                "covariance_type", self.covariance_type, COVARIANCE_TYPES
            )
            unlabelled = as_labels(None, 0, "known_labels")
            vars(self).setdefault("classes_", unlabelled.classes)
            vars(self).setdefault("cluster_classes_", unlabelled.classes_of_clusters(count))
        threads = thread_limit(self.n_threads)
        return CovarianceForm(
            self._covariance_type_, len(self.means_), self.n_features_in_, threads
        )

    def _components(self, form: CovarianceForm | None = None) -> Components:
        """Read the attributes, which the user may have edited."""
        form = form or self._fitted_form()
        _, count, n_columns, _ = form
        self._order_frames(form)
        means = as_parameter("means_", self.means_, (count, n_columns))
        weights = as_proportions("weights_", self.weights_, count)
        vars(self).update(following_edits(dict(vars(self)), form))
        factors = factors_of("precisions_cholesky_", self.precisions_cholesky_, form)
        return Components(form, weights, means, factors)

    def _order_frames(self, form: CovarianceForm) -> None:
        """Replace each frame that the user has assigned by an array in the fit's column order."""
        for name in "means_", *COVARIANCE_NAMES:
            labels = column_labels(value := vars(self).get(name))
            if labels and (order := column_order(labels, name, self._fitted_titles(), "the fit")):
                is_means = name == "means_"
                shape = (form.n_components, len(order)) if is_means else form.shape
                values = as_parameter(name, value, shape).take(order, axis=-1)
                setattr(self, name, values[order] if form.has_matrices and not is_means else values)

    def _n_parameters(self) -> int:
        """Return the number of free parameters, under the name that scikit-learn's users know."""
        return self._fitted_form().n_parameters


def checksums(attributes: Mapping[str, Any]) -> dict[str, int]:
    """Return the checksum of each attribute for the covariances that is present."""
    present = (name for name in COVARIANCE_NAMES if attributes.get(name) is not None)
    return {name: _checksum(attributes[name]) for name in present}


def _checksum(value: Any) -> int:
    try:
        array = np.ascontiguousarray(value)
        return zlib.crc32((array.astype(np.float64) if array.dtype.hasobject else array).data)
    except (TypeError, ValueError):  # It counts as edited, and `as_parameter` names the fault.
        return -1


def factors_of(name: str, value: Any, form: CovarianceForm) -> Floats:
    """Check one of the three attributes, and return the upper factors that it stands for."""
    values = as_parameter(name, value, form.shape)
    if name == "covariances_":
        return form.factors_of_given_covariances(values, name)
    if name == "precisions_":
        return form.factors_of_precisions(values, name)
    if (form.diagonals(values) <= 0).any():
        raise ValueError(f"{name} must be positive on its diagonal.")
    if form.has_matrices and np.tril(values, -1).any():
        # Any U with U U' the precision gives the same model; the engine wants the upper one.
        return form.factors_of_precisions(form.precisions(values), f"The square of {name}")
    return values


def following_edits(attributes: Mapping[str, Any], form: CovarianceForm) -> dict[str, Any]:
    """Return the attributes that must change to agree with those that were edited."""
    before, now = attributes.get("_checksums_", {}), checksums(attributes)
    edited = [name for name in now if now[name] != before.get(name)]
    if len(now) < len(COVARIANCE_NAMES):  # Those that are missing follow those that are left.
        edited = edited or list(now)
    if not edited:
        return {}
    factors, *others = (factors_of(name, attributes[name], form) for name in edited)
    covariances = form.covariances(factors)
    for name, other in zip(edited[1:], others, strict=True):
        errors = np.abs(form.covariances(other) - covariances)
        if (errors > _AGREEMENT * form.magnitudes(covariances)).any():
            raise ValueError(
                f"{edited[0]} and {name} were both set, but describe different covariances. Set "
                f"{edited[0]} to None, and it will be computed from {name}."
            )
    derived = zip(COVARIANCE_NAMES, (factors, covariances, form.precisions(factors)), strict=True)
    dtype = float_type(attributes[edited[0]])
    changes = {name: values.astype(dtype) for name, values in derived if name not in edited}
    return {**changes, "_checksums_": checksums({**attributes, **changes})}


def float_type(values: Any) -> type[np.floating[Any]]:
    """Return float32 for an array of that type, and float64 for anything else."""
    return np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64


def covariance_type_of(covariances: Any, n_components: int, n_columns: int) -> str:
    """Tell the covariance type from the shape, and where two types share that, from the values."""
    shape = np.shape(covariances)
    if len(shape) != 2:
        return "spherical" if len(shape) == 1 else "full"
    if shape != (n_columns, n_columns):
        return "diag"
    values = as_parameter("covariances", covariances, shape)
    if n_components != n_columns or n_columns == 1 or values.min() <= 0:
        return "tied"
    if not np.allclose(values, values.T, atol=0, rtol=_AGREEMENT):
        return "diag"
    raise ParameterError(
        f"covariances of shape {shape} may be one matrix, or the variances of {n_components} "
        "components. Pass covariance_type='tied' or covariance_type='diag'."
    )
