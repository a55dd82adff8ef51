"""The progress bar behind ``verbose``, for every iterative method. It imports tqdm on first use."""

from __future__ import annotations

import functools
from typing import Any, Self


class Progress:
    """A context manager that counts steps. This base class shows nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Finish the display, if there is one."""

    def advance(self, **figures: object) -> None:
        """Count one step, and show `figures` beside the count."""


class _Bar(Progress):
    def __init__(self, total: int, description: str) -> None:
        # With no monitor thread to correct it, tqdm must look at the clock on every step.
        self._bar = _bar_class()(total=total, desc=description, miniters=1)

    def __exit__(self, *exception: object) -> None:
        if exception[0] is None:
            # `total` is only a budget: a loop that converges early is complete.
            self._bar.total = self._bar.n
        self._bar.close()

    def advance(self, **figures: object) -> None:
        self._bar.set_postfix(figures, refresh=False)
        self._bar.update()


_SILENT = Progress()


def progress(total: int, description: str, verbose: object) -> Progress:
    """Return a `Progress` for at most `total` steps, shown on standard error if `verbose`."""
    return _Bar(total, description) if verbose else _SILENT


@functools.cache
def _bar_class() -> Any:
    """Return a tqdm that leaves nothing behind.

    Plain tqdm starts a monitor thread that outlives the bar, and makes a multiprocessing
    lock, which fixes the process's start method for good.
    """
    from tqdm.std import TqdmDefaultWriteLock, tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(TqdmDefaultWriteLock.th_lock)
    return bar
