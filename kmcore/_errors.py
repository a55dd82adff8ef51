"""Errors and warnings, which double as scikit-learn's whenever scikit-learn is loaded.

The checks and warnings that many estimators share are here too, so that their wording is the same.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._public_names import PublicModule, format_1_names

NO_MORE_ROWS = "X has no more distinct rows of positive weight"

_NO_PAIRS = np.empty((0, 2), np.int64)
_IS_QUIET = contextvars.ContextVar("is_quiet", default=False)

if not TYPE_CHECKING:
    __getattr__ = format_1_names("kmcore._errors")


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before ``fit``.

    ``except sklearn.exceptions.NotFittedError`` catches it too.
    """

    __module__ = PublicModule("kmcore", __name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        kind: type[Self] = _with_sklearn(cls)
        return super().__new__(kind, *args)


class ConvergenceWarning(UserWarning):
    """A fit finished without reaching what was asked of it.

    A filter on ``sklearn.exceptions.ConvergenceWarning`` applies to it too.
    """

    __module__ = PublicModule("kmcore", __name__)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        kind: type[Self] = _with_sklearn(cls)
        return super().__new__(kind, *args)


class InfeasibleConstraintsError(ValueError):
    """No clustering meets the hard constraints.

    Attributes
    ----------
    rows, pairs, must_link, cannot_link : ndarray
        Rows and pairs that contradict each other, as in `kmcore.constraints.Verdict`.
    """

    __module__ = PublicModule("kmcore", __name__)

    def __init__(
        self, reason: str, rows: Any = (), must_link: Any = _NO_PAIRS, cannot_link: Any = _NO_PAIRS
    ) -> None:
        super().__init__(reason)
        self.rows = np.asarray(rows) if len(rows) else np.empty(0, np.int64)
        self.must_link, self.cannot_link = must_link, cannot_link
        self.pairs = np.concatenate((must_link, cannot_link))


class ConstraintSearchError(RuntimeError):
    """``search_budget`` ran out before the hard constraints were met or refuted."""

    __module__ = PublicModule("kmcore", __name__)


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. As in scikit-learn, either ``except`` catches it."""

    __module__ = PublicModule("kmcore", __name__)


def not_fitted(estimator: object) -> NotFittedError:
    """Return the error to raise when `estimator` is used before ``fit``."""
    message = f"This {type(estimator).__name__} is not fitted yet. Call fit(X) first."
    return NotFittedError(message)


def require_rows(n_rows: int, count: int, name: str = "n_clusters") -> None:
    """Raise if there are fewer rows than clusters. `name` is the parameter that gave the count."""
    if n_rows < count:
        raise ValueError(
            f"n_samples={n_rows} should be >= {name}={count}. Ask for fewer "
            f"{name.removeprefix('n_')}, or pass more rows."
        )


def require_centers(n_centers: int, n_nearest: int, noun: str = "centers") -> None:
    """Raise if a search asks for more centers than there are."""
    if n_centers < n_nearest:
        raise ValueError(f"n_nearest={n_nearest} exceeds the {n_centers} {noun}. Ask for fewer.")


def warn_few_clusters(n_found: int, n_clusters: int, why: str = NO_MORE_ROWS) -> None:
    """Warn that some clusters are empty. The opening is scikit-learn's, for the sake of filters."""
    warn_convergence(
        f"Number of distinct clusters ({n_found}) found smaller than n_clusters ({n_clusters}). "
        f"{why}."
    )


def warn_convergence(message: str) -> None:
    """Issue a `ConvergenceWarning` that points at the first line outside kmcore."""
    warn_caller(ConvergenceWarning(message))


def warn_caller(warning: Warning) -> None:
    """Issue a warning that points at the first line outside kmcore."""
    if _IS_QUIET.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """Drop kmcore's warnings during an inner fit. `catch_warnings` would affect other threads."""
    token = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


def called_name() -> str:
    """Return the name of the estimator or function of kmcore that the running code entered by."""
    frame = outer = sys._getframe()
    while outer.f_back and _is_ours(outer.f_back):
        outer = outer.f_back
        if outer.f_code.co_name != "guarded_call":  # The wrapper of `guards_files`.
            frame = outer
    owner = frame.f_locals.get("self")
    return frame.f_code.co_name if owner is None else type(owner).__name__


def _is_ours(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").partition(".")[0] == "kmcore")


def _with_sklearn(ours: type) -> Any:
    """Return the class to instantiate: one that is also scikit-learn's, if that is loaded."""
    if ours not in (NotFittedError, ConvergenceWarning):
        return ours
    # Code that names scikit-learn's class has imported it, so there is no need to import it here.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _joined(ours, theirs)


@functools.cache
def _joined(ours: type, theirs: type) -> Any:
    def reduce(self: Exception) -> tuple[object, ...]:
        # The joined class has no importable name, and the receiver may lack scikit-learn.
        return ours, self.args, vars(self)

    return type(ours.__name__, (ours, theirs), {"__module__": "kmcore", "__reduce__": reduce})
