"""A lock for each model, so that calls of ``partial_fit`` from several threads all count.

The locks are kept outside the models, which therefore still pickle and copy. A lock lasts only
while a call holds it or waits for it. MiniBatchKMeans and STING use them.
"""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])


class _Locks:
    """The locks that are in use, by the identity of their models."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._guard = threading.Lock()
        self._by_id: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def of(self, model: object) -> Any:
        with self._guard:
            return self._by_id.setdefault(id(model), threading.RLock())


_LOCKS = _Locks()
if hasattr(os, "register_at_fork"):
    # The threads that hold locks do not exist in a forked child, so they would never release them.
    os.register_at_fork(after_in_child=_LOCKS.reset)


def one_at_a_time(method: _Method) -> _Method:
    """Make the calls on one model take turns, for a method that updates the fitted state."""

    @functools.wraps(method)
    def locked(self: object, *args: Any, **kwargs: Any) -> Any:
        with _LOCKS.of(self):
            return method(self, *args, **kwargs)

    return cast("_Method", locked)
