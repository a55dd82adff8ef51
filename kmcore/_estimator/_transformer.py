"""What surrounds ``transform``: column names, and data frames as output.

This is scikit-learn's ``set_output`` protocol. The models that have centers inherit it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._arrays import Array
from kmcore._errors import not_fitted
from kmcore._estimator._routing import sklearn_setting
from kmcore._parameters import check_choice

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CONTAINERS = ("default", "pandas", "polars")


class DistanceTransformer:
    """Mixin for a `Clusterer` whose ``transform`` gives one column per center.

    The subclass's ``transform`` returns its result through `_wrap_output`.
    """

    cluster_centers_: NDArray[Any]
    n_features_in_: int

    # scikit-learn's composite estimators read this attribute of their parts.
    _sklearn_output_config: dict[str, str]

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **kwargs: Any) -> Any:
        """Fit the model and return each row's distance to each center.

        Parameters
        ----------
        X, y, sample_weight, **kwargs
            Passed to ``fit``.

        Returns
        -------
        ndarray or data frame, shape (n_samples, n_clusters)
            The result of ``transform(X)``.
        """
        estimator: Any = self  # The signature of `fit` differs from one subclass to the next.
        return estimator.fit(X, y, sample_weight=sample_weight, **kwargs).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that ``transform`` and ``fit_transform`` return.

        Until this is called, scikit-learn's global ``transform_output`` setting applies.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None, default=None
            "default" is a NumPy array. None changes nothing.

        Returns
        -------
        self
        """
        if transform is not None:
            container = check_choice("transform", transform, _CONTAINERS)
            self._sklearn_output_config = {"transform": container}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the columns of ``transform``, such as "kmeans0" and "kmeans1".

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the columns of the fit.

        Returns
        -------
        ndarray of object, shape (n_clusters,)
        """
        if not hasattr(self, "n_features_in_"):
            raise not_fitted(self)
        if input_features is not None:
            self._check_input_features(list(input_features))
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(self._count_centers())], dtype=object)

    def _count_centers(self) -> int:
        return len(self.cluster_centers_)

    def _check_input_features(self, given: list[str]) -> None:
        # scikit-learn's estimator checks look for the opening words of both messages.
        if given != list(getattr(self, "feature_names_in_", given)):
            raise ValueError(
                "input_features is not equal to feature_names_in_. Pass those or None."
            )
        if len(given) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to the {self.n_features_in_} columns "
                f"of the fit; got {len(given)}."
            )

    def _wrap_output(self, array: Array, X: Any) -> Any:
        """Put `array`, the transform of `X`, in the chosen container."""
        container = getattr(self, "_sklearn_output_config", {}).get("transform")
        if container is None:
            setting = sklearn_setting("transform_output", "default")
            container = check_choice("transform_output", setting, _CONTAINERS)
        if container == "pandas":
            import pandas as pd

            index = X.index if isinstance(X, pd.DataFrame) else None
            return pd.DataFrame(array, index, self.get_feature_names_out(), copy=False)
        if container == "polars":
            import polars as pl

            return pl.DataFrame(array, self.get_feature_names_out().tolist(), orient="row")
        return array
