"""The constructor's parameters: reading, setting and showing them."""

from __future__ import annotations

import inspect
from typing import Any, Self

import numpy as np

# An array of starting centers would otherwise fill the screen.
_MAX_SHOWN_CELLS = 12


class Params:
    """Base of classes whose constructor only stores each parameter under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include those of nested estimators, as ``outer__inner``.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        params = {}
        for name in sorted(_defaults(type(self))):
            params[name] = value = getattr(self, name)
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": item for key, item in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Their values are checked by the next ``fit``.

        Parameters
        ----------
        **params
            New values by name, with ``outer__inner`` for those of a nested estimator.

        Returns
        -------
        self
        """
        known = _defaults(type(self))
        for key in params:
            if key.partition("__")[0] not in known:
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. "
                    f"Choose from {', '.join(known)}."
                )
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if inner:
                nested.setdefault(name, {})[inner] = value
            else:
                setattr(self, name, value)
        for name, inner_params in nested.items():
            if not hasattr(getattr(self, name), "set_params"):
                raise ValueError(f"{name} is not an estimator, so it has no parameters to set.")
            getattr(self, name).set_params(**inner_params)
        return self

    def __repr__(self) -> str:
        defaults = _defaults(type(self))
        with np.printoptions(threshold=_MAX_SHOWN_CELLS, edgeitems=1):
            changed = [
                f"{name}={' '.join(map(str.strip, repr(value).splitlines()))}"
                for name, value in self.get_params(deep=False).items()
                if repr(value) != repr(defaults.get(name))
            ]
        return f"{type(self).__name__}({', '.join(changed)})"


def _defaults(cls: type) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
