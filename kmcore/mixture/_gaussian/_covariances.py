"""Covariances, precisions and their Cholesky factors, in scikit-learn's shapes for each type.

The factor of a covariance C is the upper triangular U with U U' equal to the inverse of C, so that
(x - mean) U is standard normal. For the types without matrices it is 1 / sqrt(C).

The rest of this package goes through `CovarianceForm` for this arithmetic.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Mask
from kmcore._native import engine

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")

# A smaller variance counts as zero, since its inverse is near the end of float64's range.
_LEAST_VARIANCE = 1e-300


class CovarianceForm(NamedTuple):
    """The form of the covariances of one mixture, and the arithmetic that depends on it."""

    kind: str
    n_components: int
    n_columns: int
    n_threads: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the covariances, of the precisions and of the factors."""
        k, d = self.n_components, self.n_columns
        return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[self.kind]

    @property
    def has_matrices(self) -> bool:
        """Whether columns may be correlated."""
        return self.kind in ("full", "tied")

    @property
    def native_kind(self) -> str:
        """The type as the engine sees it, to which a sphere is one more diagonal."""
        return self.kind if self.has_matrices else "diag"

    @property
    def n_parameters(self) -> int:
        """The free parameters of the whole mixture: covariances, means and weights."""
        k, d = self.n_components, self.n_columns
        triangle = d * (d + 1) // 2
        entries = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return entries[self.kind] + k * d + k - 1

    def diagonals(self, values: Floats) -> Floats:
        """Return each component's diagonal entries, as a (k, d) view."""
        if self.has_matrices:
            values = values.diagonal(0, -2, -1)
        elif self.kind == "spherical":
            values = values[:, None]
        shape = self.n_components, self.n_columns
        return values if values.shape == shape else np.broadcast_to(values, shape)

    def of_variances(self, variances: Floats) -> Floats:
        """Return covariances without correlations from (k, d) variances, averaged where shared."""
        if self.kind in ("tied", "spherical"):
            variances = variances.mean(axis=0 if self.kind == "tied" else 1)
        return variances[..., None] * np.eye(self.n_columns) if self.has_matrices else variances

    def factors_of_covariances(self, covariances: Floats) -> Floats:
        """Return the factors, or raise if a covariance is singular."""
        roots, failed = self._roots(covariances)
        if failed.any():
            owner = "all components" if self.kind == "tied" else f"component {failed.argmax()}"
            raise ValueError(
                f"The covariance of {owner} is ill-defined: its rows are too few, or lie in a "
                "point, line or plane. Increase reg_covar or leave it at 'auto', ask for fewer "
                "components, or drop columns that repeat others."
            )
        return self.inverses(roots)

    def factors_of_precisions(self, precisions: Floats, name: str) -> Floats:
        """Return the factors, or raise if the user's precisions are not positive definite."""
        if self.has_matrices:
            self._check_symmetric(precisions, name)
            # Reversing the rows and columns turns R'R into U U'.
            roots, failed = self._roots(precisions[..., ::-1, ::-1])
            roots = np.ascontiguousarray(roots[..., ::-1, ::-1].swapaxes(-1, -2))
        else:
            roots, failed = self._roots(precisions)
        self._check_definite(failed, name, "inverse covariances")
        return roots

    def factors_of_given_covariances(self, covariances: Floats, name: str) -> Floats:
        """Return the factors, or raise if the user's covariances are not positive definite."""
        if self.has_matrices:
            self._check_symmetric(covariances, name)
        roots, failed = self._roots(covariances)
        self._check_definite(
            failed, name, "covariances with a positive variance in every direction"
        )
        return self.inverses(roots)

    def magnitudes(self, values: Floats) -> Floats:
        """Return a bound on each entry: the geometric mean of its two diagonal entries."""
        if not self.has_matrices:
            return np.abs(values)
        scales = np.sqrt(np.abs(np.diagonal(values, axis1=-2, axis2=-1)))
        return scales[..., None] * scales[..., None, :]

    def inverses(self, factors: Floats) -> Floats:
        """Return the inverses of factors: the R for which R'R is the covariance."""
        if not self.has_matrices:
            return 1 / factors
        return engine.invert_upper(self._stack(factors), self.n_threads).reshape(self.shape)

    def precisions(self, factors: Floats) -> Floats:
        """Return the precisions that the factors stand for."""
        return self._times_transpose(factors) if self.has_matrices else factors * factors

    def covariances(self, factors: Floats) -> Floats:
        """Return the covariances that the factors stand for."""
        roots = self.inverses(factors)
        return self._times_transpose(roots.swapaxes(-1, -2)) if self.has_matrices else roots * roots

    def _check_symmetric(self, matrices: Floats, name: str) -> None:
        # An inverse computed in float32 is symmetric to about this part of its diagonal.
        if (np.abs(matrices - matrices.swapaxes(-1, -2)) > 1e-4 * self.magnitudes(matrices)).any():
            raise ValueError(f"{name} must be symmetric. Pass whole matrices, not their factors.")

    def _check_definite(self, failed: Mask, name: str, wanted: str) -> None:
        if failed.any():
            place = "" if self.kind == "tied" else f"[{failed.argmax()}]"
            raise ValueError(f"{name}{place} is not positive definite. Pass {wanted}.")

    def _roots(self, values: Floats) -> tuple[Floats, Mask]:
        failed = self.diagonals(values).min(axis=1) < _LEAST_VARIANCE
        if not self.has_matrices:
            return np.sqrt(np.abs(values)), failed
        roots, singular = engine.cholesky(self._stack(values), self.n_threads)
        return roots.reshape(self.shape), failed | singular

    def _times_transpose(self, matrices: Floats) -> Floats:
        left, right = self._stack(matrices), self._stack(matrices.swapaxes(-1, -2))
        return engine.multiply(left, right, self.n_threads).reshape(self.shape)

    def _stack(self, matrices: Floats) -> Floats:
        return np.ascontiguousarray(matrices).reshape(-1, self.n_columns, self.n_columns)
