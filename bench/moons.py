"""Two interlocking half circles, and how well a clustering tells them apart."""

import numpy as np
from numpy.typing import NDArray

from bench.libraries import Outcome
from bench.workloads import Workload

_NO_CENTERS = np.empty((0, 0))
# So much that the moons touch: a graph that falls apart needs no eigenvector.
_NOISE = 0.1


def moons(n_rows: int) -> Workload:
    """Return rows that lie on the two moons by turns."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, np.pi, n_rows)
    X = np.c_[np.cos(angles), np.sin(angles)]
    X[1::2] = [1, 0.5] - X[1::2]
    return Workload("moons", X + rng.normal(scale=_NOISE, size=X.shape), 2, _NO_CENTERS)


def moon_outcome(labels: NDArray[np.integer]) -> Outcome:
    """Return the share of the rows that are with the wrong moon, as an extra."""
    wrong = float(np.mean(labels != np.arange(len(labels)) % 2))
    return Outcome(_NO_CENTERS, extras={"wrong": min(wrong, 1 - wrong)})
