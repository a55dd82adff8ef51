"""The index that a model's last query used, kept for its next one.

It lies outside the model, so that a query changes no attribute and a pickle holds no index.
"""

from __future__ import annotations

import contextlib
import weakref
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_T = TypeVar("_T")

_KEPT: weakref.WeakKeyDictionary[Any, tuple[object, int, Any]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def kept_index(model: Any, source: object, n_threads: int, build: Callable[[], _T]) -> Iterator[_T]:
    """Lend what `build` makes from `source`, a result of the fit that any new fit replaces.

    The entry is out of the cache meanwhile, so that two threads never share an index.
    """
    entry = _KEPT.pop(model, None)
    if entry is None or entry[0] is not source or entry[1] != n_threads:
        entry = source, n_threads, build()
    yield entry[2]
    _KEPT[model] = entry
