"""Keeps a model's centers prepared between queries, and notices every change to them.

``cluster_centers_`` is a plain array, which users may edit in place. The cache holds a copy, and a
comparison with it is exact. But that costs as much as a small query, so it is skipped where no edit
is possible: the model held the only reference to the array at the last comparison, and has handed
out none since. The first fact comes from reference counts, as in NumPy's ``ndarray.resize``. For
the second, the attribute and ``__dict__`` are properties, which renew a stamp when they are used.

No lock is needed. A property takes its reference before it renews the stamp, and a query reads the
stamp before it counts references and compares. So an edit either shows in the comparison, or leaves
a reference or a new stamp behind. `CenterModel` derives from `CenterCache`.
"""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from kmcore._data import PreparedCenters
from kmcore._errors import not_fitted
from kmcore._input import SMALLEST_MAGNITUDE
from kmcore._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

    from kmcore._arrays import Array
    from kmcore._data import Dataset

_NAME = "cluster_centers_"
_FLOAT_TYPES = np.dtype(np.float32), np.dtype(np.float64)


class _Entry(NamedTuple):
    """The prepared centers, with what they were made from."""

    centers: PreparedCenters
    metric: str
    original: Array  # A copy of the attribute.
    stamp: object  # While the model has this stamp, the attribute still equals the copy.


class _Plain:
    """An object with an ordinary ``__dict__``."""


_DICT = vars(_Plain)["__dict__"]
_attributes: Callable[[Any], dict[str, Any]] = _DICT.__get__


class CenterCache(_Plain):
    """A base class that keeps the cache in slots, which no pickle, copy or clone includes."""

    __slots__ = ("_access_stamp", "_cache_entry")

    _cache_entry: _Entry | None
    _access_stamp: object
    # A subclass or its mixins may hide the properties. Then every query compares.
    _sees_access: ClassVar[bool]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._sees_access = all(
            next(base for base in cls.__mro__ if name in vars(base)) is CenterCache
            for name in (_NAME, "__dict__")
        )

    if TYPE_CHECKING:
        cluster_centers_: Array
    else:

        @property
        def cluster_centers_(self):
            if _NAME not in (attributes := self.__dict__):
                raise not_fitted(self)
            return attributes[_NAME]

        @cluster_centers_.setter
        def cluster_centers_(self, centers):
            self.__dict__[_NAME] = centers

        @cluster_centers_.deleter
        def cluster_centers_(self):
            if _NAME not in self.__dict__:
                raise not_fitted(self)
            del self.__dict__[_NAME]

        @property
        def __dict__(self):
            attributes = _attributes(self)
            self._access_stamp = object()
            return attributes

        @__dict__.setter
        def __dict__(self, attributes):
            _DICT.__set__(self, attributes)
            self._cache_entry, self._access_stamp = None, object()

    def _own_centers(self) -> None:
        """Copy centers that lie in a pickle's buffer, to which references cannot be counted."""
        centers = vars(self).get(_NAME)
        if type(centers) is np.ndarray and not centers.flags.owndata:
            vars(self)[_NAME] = centers.copy()

    def _unchanged_centers(self, metric: str) -> PreparedCenters | None:
        """Return the centers that are prepared for this metric, if they need no comparison."""
        entry: _Entry | None = getattr(self, "_cache_entry", None)
        if entry and entry.stamp is getattr(self, "_access_stamp", None) and entry.metric == metric:
            return entry.centers
        return None

    def _prepared_centers(self, dataset: Dataset, check: Callable[[Dataset], Array]) -> Array:
        """Return what `check` makes of the centers for these rows, from the cache if it can."""
        entry: _Entry | None = getattr(self, "_cache_entry", None)
        stamp = getattr(self, "_access_stamp", None)
        if entry and (entry.metric, entry.original.shape[1]) == (
            dataset.metric,
            dataset.data.shape[1],
        ):
            if entry.stamp is stamp:
                return entry.centers
            is_private = self._sees_access and _holds_only_reference(self)
            current = _attributes(self).get(_NAME) if self._sees_access else self.cluster_centers_
            if _is_same(current, entry.original, dataset.n_threads):
                if is_private:
                    self._cache_entry = entry._replace(stamp=stamp)
                return entry.centers
        self._cache_entry = None
        return self._renew_centers(dataset, check)

    def _renew_centers(self, dataset: Dataset, check: Callable[[Dataset], Array]) -> Array:
        current = self.cluster_centers_
        if not _is_plain(current):
            return check(dataset)
        original, centers = current.copy(), check(dataset)
        # Whether tiny centers pass the check depends on the rows.
        is_tiny = engine.extent(original, dataset.n_threads)[0] < SMALLEST_MAGNITUDE
        if is_tiny or not _is_same(self.cluster_centers_, original, dataset.n_threads):
            return centers
        prepared = PreparedCenters.of(
            original if np.may_share_memory(centers, current) else centers
        )
        self._cache_entry = _Entry(prepared, dataset.metric, original, object())
        return prepared


def _is_plain(centers: Any) -> bool:
    """Tell whether the engine can read these centers as they are."""
    return (
        type(centers) in (np.ndarray, np.memmap)
        and centers.ndim == 2
        and centers.dtype in _FLOAT_TYPES
        and centers.flags.c_contiguous
        and centers.flags.aligned
    )


def _is_same(centers: Any, original: Array, n_threads: int) -> bool:
    return (
        _is_plain(centers)
        and (centers.shape, centers.dtype) == (original.shape, original.dtype)
        and engine.same_bytes(centers, original, n_threads)
    )


def _reference_counts(model: _Plain) -> list[int] | None:
    """Count the references to a model's attributes, to its centers and to what they are a view of.

    Returns None if the memory can be reached in a way that no count shows.
    """
    link: Any = _attributes(model)
    counts = [sys.getrefcount(link)]
    link = link.get(_NAME)
    while type(link) is np.ndarray and not weakref.getweakrefcount(link):
        counts.append(sys.getrefcount(link))
        if link.flags.owndata:
            return counts
        link = link.base
    return None


def _count_only_reference() -> int:
    """Return the count of an object that has one holder, which varies with the interpreter."""
    model = _Plain()
    vars(model)[_NAME] = np.empty(1)
    return min(_reference_counts(model) or [0])


_ONLY_REFERENCE = _count_only_reference()


def _holds_only_reference(model: _Plain) -> bool:
    counts = _reference_counts(model)
    return counts is not None and max(counts) == _ONLY_REFERENCE
