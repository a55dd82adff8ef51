"""The base class of every estimator: its fitted state, and the checks of later queries.

It follows scikit-learn's conventions for a clusterer, and passes that library's estimator checks.
The errors for wrong columns open with the phrases that those checks look for.
"""

from __future__ import annotations

import functools
import inspect
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar, cast

import numpy as np

from kmcore._errors import not_fitted
from kmcore._estimator._params import Params, defaults_of, rules_of
from kmcore._estimator._routing import Routing
from kmcore._estimator._state import Schema, Stored, own_classes
from kmcore._input import Csr, Data, as_data, column_labels, column_names
from kmcore._input._alignment import check_series_order, names_conflict, titles
from kmcore._input._float64 import narrow_in_float64
from kmcore._input._lazy_arrays import is_lazy_array
from kmcore._public_names import set_public_module

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from numpy.typing import NDArray

# What a clone keeps besides the constructor's parameters.
_CLONED_ATTRIBUTES = ("_requests", "_sklearn_output_config")
# An error lists this many columns.
_MAX_LISTED = 5

_T = TypeVar("_T")


class Fitted(Protocol):
    """What a fit keeps of its input, which is a `Data` or a table."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""

    @property
    def names(self) -> NDArray[Any] | None:
        """The column names, if all are strings."""

    @property
    def labels(self) -> list[Any] | None:
        """A frame's column names, of whatever types."""


def derived(compute: Callable[[Any], _T]) -> _T:
    """Make a method a fitted attribute that is computed from the others whenever it is read.

    It is not stored, so models from earlier pickles have it too. Unlike a plain property it can be
    assigned, by a fit or by a user's subclass, and that value is then read instead.
    """
    name = compute.__name__

    def read(model: Clusterer) -> Any:
        if name in vars(model):
            return vars(model)[name]
        model._check_fitted()
        return compute(model)

    def assign(model: Clusterer, value: object) -> None:
        vars(model)[name] = value

    def delete(model: Clusterer) -> None:
        vars(model).pop(name, None)

    return cast("_T", property(read, assign, delete, compute.__doc__))


class Clusterer(Params, Routing, Stored):
    """Base class of the estimators.

    A subclass stores its constructor's parameters unchecked, and lists their rules in `_rules`.
    Its ``fit`` starts with `_checked_params` and ends with one call of `_store_fit`. Methods that
    need a fitted model start with `_check_rows`.

    Each fitted attribute is annotated in its class, which is how a later fit knows to remove it.
    Public ones hold plain values and arrays, and private ones get a stored name in `_stored_as`.
    """

    _accepts_sparse: ClassVar[bool] = True
    # Whether a precomputed matrix may be sparse too.
    _accepts_sparse_pairs: ClassVar[bool] = False

    labels_: NDArray[np.int32]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    # The names of a frame's columns as text. `feature_names_in_` exists only if all are strings.
    _titles_: list[str] | None
    _reads_narrow_as_float64_: bool  # Only a model from a pickle of format 1 has it.

    _stored_as: ClassVar[Schema] = {
        "column_titles": "_titles_",
        "reads_narrow_as_float64": "_reads_narrow_as_float64_",
        "metadata_requests": "_requests",
        "output_config": "_sklearn_output_config",
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Pickles name a class by its module. The public name stays valid when files move.
        if cls.__module__.startswith("kmcore.") and "fit" in vars(cls):
            set_public_module(cls, "kmcore")

    @derived
    def n_clusters_(self: Any) -> int:
        """The number of clusters of the fitted model."""
        return int(np.shape(self.cluster_centers_)[0])

    def fit_predict(self, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> NDArray[np.int32]:
        """Fit the model and return each row's cluster.

        Parameters
        ----------
        X, y, *args, **kwargs
            Passed to ``fit``, as ``sample_weight`` is.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
            The fitted ``labels_``.
        """
        estimator: Any = self  # The signature of `fit` differs from one subclass to the next.
        estimator.fit(X, y, *args, **kwargs)
        return self.labels_

    def _store_fit(self, data: Fitted, **attributes: Any) -> None:
        """Replace the fitted state in one step, so that no interruption leaves half of it."""
        stale = _fitted_names(type(self).__mro__)
        state = {name: value for name, value in vars(self).items() if name not in stale}
        state.update(attributes, n_features_in_=data.shape[1])
        if data.names is not None:
            state["feature_names_in_"] = data.names
        elif data.labels is not None:
            state["_titles_"] = titles(data.labels)
        self.__dict__ = state

    def _check_rows(
        self, X: Any, n_threads: int, read: Callable[[Any, int], Data] = as_data
    ) -> Data:
        """Check that the model is fitted and that `X` has the columns of the fit.

        The rows come back under the column names of the fit, whatever names they had.
        """
        return self._check_columns(read(self._as_query(X), n_threads))

    def _as_query(self, X: Any) -> Any:
        """Check that the model is fitted, and the names of `X`. Return the rows to read."""
        self._check_names(X)
        return narrow_in_float64(X) if hasattr(self, "_reads_narrow_as_float64_") else X

    def _check_columns(self, data: Data) -> Data:
        """Do the part of `_check_rows` that comes after `_as_query` and the reading."""
        self._check_sparse(data)
        self._check_width(data.shape[1])
        names, labels = getattr(self, "feature_names_in_", None), self._fitted_titles()
        return data if labels is data.labels else data._replace(names=names, labels=labels)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)

    def _check_sparse(self, data: Data) -> None:
        """Refuse sparse rows, unless the estimator accepts them."""
        if not self._accepts_sparse and isinstance(data.values, Csr):
            raise TypeError(
                f"{type(self).__name__} does not take sparse input. Convert it with X.toarray()."
            )

    def _fitted_titles(self) -> list[str] | None:
        names = getattr(self, "feature_names_in_", None)
        return getattr(self, "_titles_", None) if names is None else list(names)

    def _check_names(self, X: Any) -> None:
        if not hasattr(self, "n_features_in_"):
            raise not_fitted(self)
        if type(X) is np.ndarray:
            return
        # Names come before values: an unexpected column of text is first of all unexpected.
        if isinstance(X, list | tuple) and hasattr(self, "feature_names_in_"):
            check_series_order(X, "X", self._fitted_titles())
        given = titles(column_labels(X))
        if given and (fitted := self._fitted_titles()) and given != fitted:
            # As in scikit-learn, two sets of text names must agree even if one is a default.
            are_text = hasattr(self, "feature_names_in_") and column_names(X) is not None
            if are_text or names_conflict(given, fitted):
                raise _wrong_names(given, fitted)

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise wrong_count(self, n_columns, self.n_features_in_)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(labels := state.get("labels_"), np.memmap) or is_lazy_array(labels):
            del state["labels_"]  # They are in the user's file, or Dask has yet to compute them.
        if "callback" in state and self.__sklearn_is_fitted__():
            state["callback"] = None  # It has done its work, and would tie the file to a program.
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that neither the state nor a migration gives has its default.
        vars(self).update(
            {name: value for name, (_, value) in rules_of(type(self).__mro__).items()}
        )
        defaults, empty = defaults_of(type(self)).items(), inspect.Parameter.empty
        vars(self).update({name: value for name, value in defaults if value is not empty})
        super().__setstate__(state)
        if isinstance(labels := vars(self).get("labels_"), np.memmap):
            # joblib may map the arrays of a pickle. These labels are still the model's own.
            self.labels_ = np.asarray(labels)

    if not TYPE_CHECKING:

        @property
        def __class__(self):
            # scikit-learn's Birch takes only an instance of its ClusterMixin as the final step,
            # and `isinstance` asks `__class__` once the real type has failed. Inheriting would
            # need the import, so only scikit-learn's check of parameters gets this answer.
            caller = sys._getframe().f_back
            if caller and caller.f_globals.get("__name__") == "sklearn.utils._param_validation":
                return sys.modules["sklearn.base"].ClusterMixin
            return type(self)

        @__class__.setter
        def __class__(self, cls):
            vars(object)["__class__"].__set__(self, cls)

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        params = self.get_params(deep=False)
        copied = type(self)(**{name: clone(value, safe=False) for name, value in params.items()})
        for name in _CLONED_ATTRIBUTES:
            if hasattr(self, name):
                setattr(copied, name, dict(getattr(self, name)))
        return copied

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        transformer = TransformerTags(preserves_dtype=["float64", "float32"])
        pairwise = "precomputed" in (getattr(self, "metric", None), getattr(self, "affinity", None))
        sparse = self._accepts_sparse_pairs if pairwise else self._accepts_sparse
        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=transformer if hasattr(self, "transform") else None,
            input_tags=InputTags(sparse=sparse, pairwise=pairwise, positive_only=pairwise),
        )


@functools.lru_cache
def _fitted_names(bases: tuple[type, ...]) -> frozenset[str]:
    """Return the fitted attributes that kmcore's classes declare. A subclass's are its own."""
    names = (name for base in own_classes(bases) for name in inspect.get_annotations(base))
    return frozenset(name for name in names if name.endswith("_"))


def wrong_count(estimator: object, given: int, fitted: int) -> ValueError:
    """Return the error for `given` columns where the fit had `fitted`."""
    return ValueError(
        f"X has {given} features, but {type(estimator).__name__} is expecting {fitted} features "
        "as input. Pass the columns that it was fitted on."
    )


def _wrong_names(given: list[str], fitted: list[str]) -> ValueError:
    """Return the error that names the columns in which `given` and `fitted` differ."""
    message = "The feature names should match those that were passed during fit.\n"
    if unseen := set(given) - set(fitted):
        message += "Feature names unseen at fit time:\n" + _bullets(sorted(unseen))
    if missing := set(fitted) - set(given):
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(sorted(missing))
    if not unseen and not missing:
        if len(given) == len(fitted):
            message += "Feature names must be in the same order as they were in fit.\n"
            message += _bullets(
                f"column {column} is {now!r} but was {before!r}"
                for column, (now, before) in enumerate(zip(given, fitted, strict=True))
                if now != before
            )
        else:
            message += f"A repeated name makes {len(given)} columns of {len(fitted)}.\n"
    return ValueError(message + "Select the same columns as the fit had, in their order.")


def _bullets(items: Iterable[str]) -> str:
    lines = list(items)
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED} more"]
    return "".join(f"- {line}\n" for line in lines)
