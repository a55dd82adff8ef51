"""The one set of names for metrics, which every class and function with a `metric` reads here."""

from __future__ import annotations

import functools
import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._parameters import DEFERRED, Rules, instance_of, real

Metric: TypeAlias = "str | Callable[[Array, Array], float]"

# Each accepted name, and the name that the code goes by.
_NAMES = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "sqeuclidean": "sqeuclidean",
    "manhattan": "manhattan",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "chebyshev": "chebyshev",
    "infinity": "chebyshev",
    "minkowski": "minkowski",
    "p": "minkowski",
    "cosine": "cosine",
    "correlation": "correlation",
    "haversine": "haversine",
    "hamming": "hamming",
    "jaccard": "jaccard",
    "canberra": "canberra",
    "braycurtis": "braycurtis",
    "gower": "gower",
    "precomputed": "precomputed",
}
_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}

# For an estimator that passes `metric` and `metric_params` to `check_metric`.
METRIC_RULES: Rules = {
    "metric": DEFERRED,
    "metric_params": instance_of(dict | None, "a dict or None"),
}


class ParametricMetric(str):
    """The name of a Minkowski metric, with its power, and None or unchecked column weights."""

    __slots__ = ("power", "weights")
    power: float
    weights: Any

    @classmethod
    def of(cls, name: str, power: float, weights: Any) -> Self:
        """Attach the parameters to a name."""
        metric = cls(name)
        metric.power, metric.weights = power, weights
        return metric


class GowerMetric(str):
    """The name "gower", with unchecked keywords for `read_table`."""

    __slots__ = ("options",)
    options: dict[str, Any]


def check_metric(metric: Any, params: Mapping[str, Any] | None = None) -> Metric:
    """Return the plain name of a metric, or a function of two rows.

    `params` are keywords for a function, the power `p` and the weights `w` of "minkowski", or
    `columns`, `decimal` and `dayfirst` of "gower".
    """
    if callable(metric):
        function: Metric = functools.partial(metric, **params) if params else metric
        return function
    if not isinstance(metric, str) or metric not in _NAMES:
        raise ParameterError(
            f"metric must be one of {', '.join(map(repr, _NAMES))} or a callable; "
            f"got {reprlib.repr(metric)}."
        )
    name, rest = _NAMES[metric], dict(params or {})
    if name == "minkowski":
        name = _minkowski(rest.pop("p", 2), rest.pop("w", None))
    elif name == "gower":
        name = gower = GowerMetric(name)
        gower.options = {key: rest.pop(key, None) for key in ("columns", "decimal", "dayfirst")}
    if rest:
        raise ParameterError(f"metric={metric!r} has no parameter {next(iter(rest))!r}.")
    return name


def check_kmeans_metric(metric: object, others: tuple[str, ...] = ()) -> str:
    """Return "euclidean" or "cosine", under which a mean is the best center, or one of `others`."""
    name = _NAMES.get(metric) if isinstance(metric, str) else None
    name = "euclidean" if name == "minkowski" else name
    if name in ("euclidean", "cosine") or (name and name in others):
        return name
    names = ", ".join(map(repr, ("euclidean", "l2", "cosine", *others)))
    message = f"metric must be one of {names}; got {reprlib.repr(metric)}."
    if name == "haversine":
        message += " KMeans, ConstrainedKMeans and KMedoids take this metric."
    elif name or callable(metric):
        message += (
            " The centers of k-means are means of rows, which minimize no other distance. Use "
            "kmcore.KMedoids, which takes this metric."
        )
    raise ParameterError(message)


def _minkowski(p: object, weights: Any) -> str:
    is_infinite = isinstance(p, numbers.Real) and float(p) == math.inf
    power = math.inf if is_infinite else real(0, above=True).check("p", p)
    if weights is None and power in _POWERS:
        return _POWERS[power]
    return ParametricMetric.of(_POWERS.get(power, "minkowski"), power, weights)
