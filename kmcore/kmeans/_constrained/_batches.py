"""The bounds of `ConstrainedKMeans` on a batch of rows: those of a fit, or new ones.

This base class reads the capacities and the allowed clusters, and has ``predict_constrained``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._errors import ParameterError
from kmcore._estimator import Schema
from kmcore._input import check_aligned, row_index
from kmcore.constraints._allowed import read_allowed
from kmcore.constraints._capacities import Demands, cluster_namings, read_capacities, read_demands
from kmcore.constraints._feasibility import Problem
from kmcore.constraints._knowledge import Knowledge, read_knowledge
from kmcore.kmeans._constrained._radius import with_radius
from kmcore.kmeans._constrained._solver import label_with
from kmcore.kmeans._constrained._steps import ConstrainedModel, weighted_by_demand
from kmcore.kmeans._learning_model import mapped_dataset
from kmcore.kmeans._place_model import PlaceModel

if TYPE_CHECKING:
    from numpy.typing import NDArray


class BatchModel(PlaceModel, ConstrainedModel):
    """A model with bounds on its clusters' sizes and radii."""

    size_min: Any
    size_max: Any
    balanced: bool
    balance_tolerance: float
    max_radius: float | None
    fixed_centers: Any
    search_budget: int

    loads_: NDArray[Any]
    _demand_names_: list[Any] | None = None

    _stored_as: ClassVar[Schema] = {"demand_names": "_demand_names_"}

    def predict_constrained(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        size_weight: Any = None,
        allowed: Any = None,
        size_min: Any = None,
        size_max: Any = None,
        loads: Any = None,
    ) -> NDArray[np.int32]:
        """Return labels for a new batch that keep to the bounds on sizes and to `max_radius`.

        Where sizes count rows and no cluster is barred, they are optimal for the fitted centers.

        Parameters
        ----------
        X, sample_weight, size_weight, allowed
            As in `fit`.
        size_min, size_max : optional
            Replace the model's, for a batch of another size.
        loads : "fitted" or array-like, optional
            What the clusters hold already, in the shape of `loads_`, for which "fitted" stands.
            The bounds then apply to these and the batch together. By default they start empty.

        Returns
        -------
        ndarray of int32, shape (n_samples,)

        Raises
        ------
        InfeasibleConstraintsError, ConstraintSearchError
            As in `fit`.
        ValueError
            If the model's bounds are on `size_weight`, and the batch has none.
        """
        source, centers = self._query_in_memory(X, sample_weight)
        params, count, centers = self._checked_params(), len(centers), centers.astype(np.float64)
        check_aligned(X=X, size_weight=size_weight, allowed=allowed)
        demands = read_demands(size_weight, source.n_rows).named_as(self._demand_names_)
        loads = self._fitted_loads(loads, demands) if isinstance(loads, str) else loads
        if size_weight is None:
            self._check_bounds_count_rows(size_min=size_min, size_max=size_max)
        known = read_knowledge(source.n_rows, count, None)
        known = self._bounded(
            known, demands, allowed, self.cluster_classes_, size_min, size_max, loads
        )
        source = weighted_by_demand(source, known, demands)
        if self._learned_ is not None:
            source = mapped_dataset(self._learned_[0], source)
        known = with_radius(known, source, params.max_radius, params.metric, centers)
        if known.sizes is None and known.allowed is None:
            return source.label(centers)
        return label_with(source, Problem(known, params.search_budget, count), centers)

    def _bounded(
        self,
        known: Knowledge,
        demands: Demands,
        allowed: Any,
        classes: NDArray[Any] | None = None,
        size_min: Any = None,
        size_max: Any = None,
        loads: Any = None,
    ) -> Knowledge:
        """Add the capacities and the allowed clusters. `classes` are those of the clusters."""
        count = known.n_clusters
        classes = known.labels.classes_of_clusters(count) if classes is None else classes
        namings = [row_index(self.fixed_centers), classes.tolist(), row_index(self.init)]
        bounds = ("size_max", self.size_max), ("size_min", self.size_min)
        namings = cluster_namings(
            namings, demands, count, *bounds, ("size_max", size_max), ("size_min", size_min)
        )
        capacities = read_capacities(
            demands,
            count,
            size_min=self.size_min if size_min is None else size_min,
            size_max=self.size_max if size_max is None else size_max,
            balanced=self.balanced,
            balance_tolerance=self.balance_tolerance,
            namings=namings,
            loads=loads,
        )
        return known._replace(
            capacities=tuple(sizes for sizes in capacities if sizes.can_bind()),
            allowed=read_allowed(allowed, known.n_rows, count, namings),
        )

    def _check_bounds_count_rows(self, **replacements: Any) -> None:
        """Refuse to hold a number of rows against a bound that the fit had on demands."""
        had_demands = self.loads_ is not None and self.loads_.dtype.kind == "f"
        for name, replacement in replacements.items():
            if had_demands and replacement is None and getattr(self, name) is not None:
                raise ValueError(
                    f"This model was fitted with size_weight, so its {name} bounds sums of that, "
                    f"not numbers of rows. Pass the batch's size_weight, or a {name} that counts "
                    "rows."
                )

    def _fitted_loads(self, word: str, demands: Demands) -> NDArray[Any]:
        if word != "fitted":
            raise ParameterError(f"loads must be 'fitted', an array or None; got {word!r}.")
        if self.loads_ is None:
            raise ValueError("This model was saved without loads_. Pass loads as an array.")
        loads = self.loads_.reshape(len(self.loads_), -1)
        had_demands = loads.dtype.kind == "f"
        if (had_demands, loads.shape[1]) != (demands.columns[0] is not None, len(demands.columns)):
            raise ValueError(
                "loads='fitted' needs sizes of the same kind as in the fit, which had "
                + (f"{loads.shape[1]} column(s) of" if had_demands else "no")
                + " size_weight."
            )
        return loads
