"""scikit-learn's metadata routing, with the requests kept as plain values.

Pipelines and searches ask an estimator which arguments, such as ``sample_weight``, it wants passed
on (SLEP 6). `Clusterer` inherits the answer from here.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any, Self, TypeAlias, TypeVar

_Request: TypeAlias = bool | str | None
_Model = TypeVar("_Model", bound="Routing")

_ROUTED_METHODS = ("fit", "partial_fit", "predict", "transform", "score")

# The value of sklearn.utils.metadata_routing.UNCHANGED.
_UNCHANGED = "$UNCHANGED$"


def sklearn_setting(name: str, default: object) -> Any:
    """Return a global setting of scikit-learn's. Until it is loaded, none can have changed."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return default if get_config is None else get_config()[name]


class Routing:
    """Lets pipelines and searches pass arguments such as ``sample_weight`` to an estimator."""

    # By method, then by argument. It is replaced and never edited, so clones may share it.
    _requests: dict[str, dict[str, _Request]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for method, setter in (
            ("score", set_score_request),
            ("partial_fit", set_partial_fit_request),
        ):
            if hasattr(cls, method) and not hasattr(cls, setter.__name__):
                setattr(cls, setter.__name__, setter)

    def set_fit_request(self, **requests: _Request) -> Self:
        """Say which arguments of ``fit`` a pipeline or search should pass on.

        It needs ``sklearn.set_config(enable_metadata_routing=True)``.

        Parameters
        ----------
        **requests : bool, str or None
            For each argument: True to receive it, False not to, None to make passing it an
            error, or the name under which the caller passes it.

        Returns
        -------
        self
        """
        return self._request("fit", requests)

    def get_metadata_routing(self) -> Any:
        """Return the requests in the form that scikit-learn's routers ask for.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in _ROUTED_METHODS:
            for argument, request in self._requests_of(method).items():
                getattr(routing, method).add_request(param=argument, alias=request)
        return routing

    def _get_default_requests(self) -> Any:
        """Return the requests under the name by which scikit-learn 1.6's default scorer asks."""
        return self.get_metadata_routing()

    def _request(self, method: str, changes: dict[str, _Request]) -> Self:
        if not sklearn_setting("enable_metadata_routing", False):
            raise RuntimeError(
                f"set_{method}_request has no effect while metadata routing is off. "
                "Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        requests = self._requests_of(method)
        for argument, request in changes.items():
            if argument not in requests:
                raise TypeError(
                    f"{type(self).__name__}.{method} has no argument {argument!r} to request. "
                    f"Choose from {list(requests)}."
                )
            if request is None or isinstance(request, bool) or _is_name(request):
                requests[argument] = request
            elif request != _UNCHANGED:
                raise ValueError(
                    f"The request for {argument} must be True, False, None or an argument's "
                    f"name; got {request!r}."
                )
        self._requests = {**getattr(self, "_requests", {}), method: requests}
        return self

    def _requests_of(self, method: str) -> dict[str, _Request]:
        if not hasattr(self, method):
            return {}
        chosen = getattr(self, "_requests", {}).get(method, {})
        return {
            name: chosen.get(name)
            for name, parameter in inspect.signature(getattr(self, method)).parameters.items()
            if name not in ("X", "y", "out")
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }


# Only a class that has the method gets its setter.


def set_score_request(self: _Model, **requests: _Request) -> _Model:
    """Say which arguments of ``score`` a pipeline or search should pass on.

    Parameters
    ----------
    **requests : bool, str or None
        As for `set_fit_request`.

    Returns
    -------
    self
    """
    return self._request("score", requests)


def set_partial_fit_request(self: _Model, **requests: _Request) -> _Model:
    """Say which arguments of ``partial_fit`` a pipeline or search should pass on.

    Parameters
    ----------
    **requests : bool, str or None
        As for `set_fit_request`.

    Returns
    -------
    self
    """
    return self._request("partial_fit", requests)


def _is_name(request: object) -> bool:
    return isinstance(request, str) and request.isidentifier()
