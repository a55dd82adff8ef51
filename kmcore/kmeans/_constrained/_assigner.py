"""The base of the constrained assigners: what `_solver` needs beyond the steps of Lloyd's loop."""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryAssigner

_NEGLIGIBLE_WEIGHT = 2.0**-30


def positive_weights(weights: Floats, share: float = _NEGLIGIBLE_WEIGHT) -> Floats:
    """Replace zeros by a negligible share of the least other weight."""
    lightest = float(weights.min(where=weights > 0, initial=1.0))
    return np.maximum(weights, share * lightest)


class SearchAssigner(MemoryAssigner):
    """An assigner that serves one run after another. This base class has no constraints.

    Attributes
    ----------
    warming : bool
        Whether the labels of the last step may break hard constraints.
    has_given_up : bool
        Whether the warm-up has ended without good labels, so that another assigner must go on.
    """

    warming = has_given_up = False

    def restart(self, state: Int32s | None = None) -> None:
        """Begin another run, afresh or from the `state` at the end of an earlier one."""
        self._centers = np.empty((0, 0))

    def state(self) -> Int32s:
        """Return what the labels depend on besides the centers."""
        return np.empty(0, np.int32)

    def enforce(self) -> None:
        """End the warm-up, so that the next step meets every hard constraint."""

    def allow_approximation(self) -> None:
        """Let the next steps miss the bounds on the sizes slightly, while many labels change."""

    def end_approximation(self) -> bool:
        """Make the next steps meet the bounds again, and tell whether the last needs repeating."""
        return False

    def penalty(self) -> float:
        """Return the weight of the broken soft pairs, in the engine's units, less a constant."""
        return 0.0

    def gap(self) -> float:
        """Return the share of the objective that other labels could save at most, if known."""
        return math.inf

    def work(self) -> int:
        """Return the steps that searches for labels have taken."""
        return 0
