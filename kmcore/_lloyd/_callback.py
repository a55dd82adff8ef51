"""The ``callback`` of a fit: the user's function, which sees each iteration and may stop the fit.

The restart driver makes one `CallbackRunner` for a fit.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._estimator import Stored
from kmcore._public_names import PublicModule

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from kmcore._lloyd._momentum import Momentum


@dataclass(frozen=True)
class Iteration(Stored):
    """Where a fit stands before an iteration.

    Attributes
    ----------
    centers : ndarray, shape (n_clusters, n_features)
        A copy, in the type of ``cluster_centers_``.
    n_iter : int
        The iterations done in this restart.
    shift : float
        The sum of the centers' squared moves in the last of them, or infinity before the first.
    start : int
        Which of the `n_init` restarts this is, from 0.
    momentum : dict or None
        What the default fit of a large job carries between iterations, beside the centers. It is
        None in plain Lloyd. ``KMeans(init=iteration)`` reads it to resume the fit.
    """

    __module__ = PublicModule("kmcore", __name__)

    centers: NDArray[Any]
    n_iter: int
    shift: float
    start: int
    momentum: dict[str, Any] | None = None


class CallbackRunner:
    """Calls the user's function, if there is one, during one fit.

    Attributes
    ----------
    has_stopped : bool
        Whether the function has returned True.
    """

    def __init__(self, callback: Any, dtype: np.dtype[Any]) -> None:
        self._callback, self._dtype, self.has_stopped = callback, dtype, False

    def for_restart(self, restart: int, n_done: int = 0) -> Callable[..., bool] | None:
        """Return the callback for a loop that follows `n_done` iterations of this restart."""
        return None if self._callback is None else functools.partial(self._call, restart, n_done)

    def _call(
        self,
        restart: int,
        n_done: int,
        n_iter: int,
        centers: NDArray[np.float64],
        shift: float,
        state: Momentum | None = None,
    ) -> bool:
        if not self.has_stopped:
            momentum = None if state is None else state.copy()._asdict()
            points = centers.astype(self._dtype)
            iteration = Iteration(points, n_done + n_iter, shift, restart, momentum)
            answer = self._callback(iteration)
            # A function that saves the centers may pass on a count of bytes, or a file's name.
            self.has_stopped = isinstance(answer, bool | np.bool_) and bool(answer)
        return self.has_stopped
