"""The one set of names for metrics, which every class and function with a `metric` reads here."""

from __future__ import annotations

import functools
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from kmcore._arrays import Array
from kmcore._errors import ParameterError
from kmcore._parameters import check_real

Metric: TypeAlias = "str | Callable[[Array, Array], float]"

# Each accepted name, and the name that the code goes by.
_NAMES = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "minkowski": "euclidean",
    "manhattan": "manhattan",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "cosine": "cosine",
    "precomputed": "precomputed",
}
_POWERS = {1.0: "manhattan", 2.0: "euclidean"}


def check_metric(
    metric: Any, params: Mapping[str, Any] | None = None, also: tuple[str, ...] = ()
) -> Metric:
    """Return the plain name of a metric, or a function of two rows.

    `params` are keywords for a function, or the power `p` of "minkowski". `also` lists further
    names that the caller knows.
    """
    if callable(metric):
        function: Metric = functools.partial(metric, **params) if params else metric
        return function
    if not isinstance(metric, str) or metric not in (*_NAMES, *also):
        raise ParameterError(
            f"metric must be one of {', '.join(map(repr, (*_NAMES, *also)))} or a callable; "
            f"got {reprlib.repr(metric)}."
        )
    rest = dict(params or {})
    name = _of_power(rest.pop("p", 2)) if metric == "minkowski" else _NAMES.get(metric, str(metric))
    if rest:
        raise ParameterError(f"metric={metric!r} has no parameter {next(iter(rest))!r}.")
    return name


def check_kmeans_metric(metric: object) -> str:
    """Return "euclidean" or "cosine", the metrics under which a mean is the best center."""
    name = _NAMES.get(metric) if isinstance(metric, str) else None
    if name in ("euclidean", "cosine"):
        return name
    message = f"metric must be one of 'euclidean', 'l2', 'cosine'; got {reprlib.repr(metric)}."
    if name or callable(metric):
        message += (
            " The centers of k-means are means of rows, which minimize no other distance. Use "
            "kmcore.KMedoids, which takes this metric."
        )
    raise ParameterError(message)


def _of_power(p: object) -> str:
    if (power := check_real("p", p, 0)) not in _POWERS:
        raise ParameterError(
            f"metric='minkowski' needs p=1 or p=2; got p={p!r}. For another power, pass a "
            "callable, or the distances with metric='precomputed'."
        )
    return _POWERS[power]
