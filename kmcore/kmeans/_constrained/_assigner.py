"""The base of the constrained assigners: what `_solver` needs beyond the steps of Lloyd's loop."""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Int32s
from kmcore._data import MemoryAssigner


class SearchAssigner(MemoryAssigner):
    """An assigner that serves one run after another. This base class has no constraints.

    Attributes
    ----------
    warming : bool
        Whether the labels of the last step may break hard constraints.
    """

    warming = False

    def restart(self, state: Int32s | None = None) -> None:
        """Begin another run, afresh or from the `state` at the end of an earlier one."""
        self._centers = np.empty((0, 0))

    def state(self) -> Int32s:
        """Return what the labels depend on besides the centers."""
        return np.empty(0, np.int32)

    def enforce(self) -> None:
        """End the warm-up, so that the next step meets every hard constraint."""

    def penalty(self) -> float:
        """Return the weight of the broken soft pairs, in the engine's units, less a constant."""
        return 0.0

    def work(self) -> int:
        """Return the steps that searches for labels have taken."""
        return 0
