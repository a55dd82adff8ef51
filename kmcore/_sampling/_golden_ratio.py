"""Evenly spread rows without a seed, by the golden-ratio sequence.

The fractional parts of the multiples of the golden ratio are a low-discrepancy sequence, which
follows no period in the order of the rows (Knuth, The Art of Computer Programming, section 6.4).
ROCK, CACTUS and the grid methods use it to look at a sample without taking a `random_state`.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Floats, Indices


def golden_fractions(count: int, first: int = 1) -> Floats:
    """Return `count` terms of the sequence, from term `first` on. They lie in [0, 1)."""
    return np.arange(first, first + count) * (math.sqrt(5) - 1) / 2 % 1


def golden_rows(count: int, n_rows: int) -> Indices:
    """Return the numbers of `count` evenly spread rows, in no order. Some may repeat."""
    return (golden_fractions(count) * n_rows).astype(np.intp)
