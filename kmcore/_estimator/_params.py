"""The constructor's parameters: reading, setting, checking and showing them.

``get_params`` and ``set_params`` are scikit-learn's protocol. `Clusterer` inherits all of this.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from kmcore._errors import warn_caller
from kmcore._estimator._state import own_classes
from kmcore._parameters import COUNT, FLAG, LEVEL, NON_NEGATIVE, NONE, SEED, Rule, Rules
from kmcore._threads import JOBS, THREADS

# An array of initial centers would otherwise fill the screen.
_MAX_SHOWN_CELLS = 12


class Params:
    """Base of classes whose constructor only stores each parameter under its own name."""

    # The rules for the names that many estimators share. A subclass's table adds to those of its
    # bases, and overrides them. An entry counts only where the constructor has that parameter.
    _rules: ClassVar[Rules] = {
        "n_clusters": COUNT,
        "n_init": COUNT,
        "max_iter": COUNT,
        "tol": NON_NEGATIVE,
        "copy_x": FLAG,
        "verbose": LEVEL,
        "callback": Rule("a function", callable) | NONE,
        "random_state": SEED,
        "n_threads": THREADS,
        "n_jobs": JOBS,
    }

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
        for name in sorted(defaults_of(type(self))):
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
        known = defaults_of(type(self))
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

    def _checked_params(self) -> Self:
        """Apply the rules, and return a model from which to read the parameters as plain values.

        That is this model if its values are plain already, and otherwise a shallow copy, since a
        model keeps the very objects that it was given.
        """
        converted = {}
        for name, (rule, default) in rules_of(type(self).__mro__).items():
            value = getattr(self, name)
            if value is not default and (plain := rule.check(name, value)) is not value:
                converted[name] = plain
        if not converted:
            return self
        copied = object.__new__(type(self))
        vars(copied).update(vars(self), **converted)
        return copied

    def _warn_if_set(self, *names: str, needs: str) -> None:
        """Warn that these checked parameters have no effect, unless they have their defaults."""
        rules = rules_of(type(self).__mro__)
        for name in names:
            if (value := getattr(self, name)) != rules[name][1]:
                warn_caller(UserWarning(f"{name}={value} has no effect without {needs}."))

    def __repr__(self) -> str:
        changed = [f"{name}={text}" for name, text, is_set in self._shown_params() if is_set]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        """Return the table of parameters that notebooks show, with the changed ones first."""
        from html import escape

        rows = []
        for name, text, is_set in sorted(self._shown_params(), key=lambda shown: not shown[2]):
            cell = f'<td style="text-align: left; font-weight: {"bold" if is_set else "normal"}">'
            rows.append(f"<tr>{cell}{name}</td>{cell}<code>{escape(text)}</code></td></tr>")
        state = "fitted" if self.__sklearn_is_fitted__() else "not fitted"
        caption = f"<caption><b>{escape(type(self).__name__)}</b> ({state})</caption>"
        return f"<table>{caption}{''.join(rows)}</table>"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _shown_params(self) -> list[tuple[str, str, bool]]:
        """Return each parameter's name, its value on one line, and whether it was changed."""
        defaults = defaults_of(type(self))
        with np.printoptions(threshold=_MAX_SHOWN_CELLS, edgeitems=1):
            texts = {name: repr(value) for name, value in self.get_params(deep=False).items()}
            return [
                (
                    name,
                    " ".join(map(str.strip, text.splitlines())),
                    text != repr(defaults.get(name)),
                )
                for name, text in texts.items()
            ]


@functools.lru_cache
def rules_of(bases: tuple[type, ...]) -> dict[str, tuple[Rule[Any], Any]]:
    """Return the rule and the default of each parameter that kmcore's own class declares."""
    own = own_classes(bases)
    tables = (vars(base).get("_rules", {}) for base in reversed(own))
    rules = {name: rule for table in tables for name, rule in table.items()}
    defaults = defaults_of(own[0])
    return {name: (rules[name], default) for name, default in defaults.items() if name in rules}


def _read_defaults(cls: type) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


# Each parameter's default, or `inspect.Parameter.empty`. Callers share the result.
defaults_of: Callable[[type], dict[str, Any]] = functools.lru_cache(_read_defaults)
