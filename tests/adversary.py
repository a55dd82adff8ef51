"""Data made to break the filters and bounds, and the settings that force each of them."""

import contextlib
import itertools
import os
from unittest import mock

import numpy as np

from kmcore._native import engine

STRATEGIES = ["reference", "plain", "bounds", "codes", "bounds+codes", "tree", "boxes"]
SETTINGS = list(itertools.product(engine.instruction_sets(), STRATEGIES))


@contextlib.contextmanager
def forced(isa="", name=""):
    with mock.patch.dict(os.environ, KMCORE_ISA=isa, KMCORE_ENGINE=name):
        yield


def blobs(rng, n, d):
    return 4 * rng.normal(size=(12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))


def _with_outliers(rng, n, d):
    X = blobs(rng, n, d)
    X[rng.integers(n, size=3), rng.integers(d, size=3)] = [1e30, -1e13, 3e12]
    return X


KINDS = {
    "blobs": blobs,
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "ties": lambda rng, n, d: rng.integers(-2, 3, size=(n, d)) * 1.0,
    "near ties": lambda rng, n, d: rng.integers(3, size=(n, d)) + 3e-7 * rng.normal(size=(n, d)),
    "duplicates": lambda rng, n, d: blobs(rng, 40, d)[rng.integers(40, size=n)],
    "heavy tails": lambda rng, n, d: rng.standard_cauchy(size=(n, d)) ** 3,
    "huge column": lambda rng, n, d: blobs(rng, n, d) * np.where(np.arange(d) == d // 2, 1e5, 1),
    "far offset": lambda rng, n, d: blobs(rng, n, d) + 3e6,
    "far groups": lambda rng, n, d: blobs(rng, n, d) + 1e4 * rng.integers(2, size=(n, 1)),
    "outliers": _with_outliers,
    "edge of float32": lambda rng, n, d: (
        blobs(rng, n, d) * np.where(rng.random((n, 1)) < 0.6, 1e-12, 1)
    ),
    "tiny": lambda rng, n, d: blobs(rng, n, d) * 1e-41,
    "all scales": lambda rng, n, d: blobs(rng, n, d) * 10.0 ** rng.integers(-30, 30, size=(n, 1)),
}


def make(kind, seed, n, d, dtype):
    return KINDS[kind](np.random.default_rng(seed), n, d).astype(dtype)


def on_boundaries(rng, centers, n):
    """Return points between close centers, off their bisector by 1e-16 to 1e-2 of the gap."""
    first = centers[rng.integers(len(centers), size=n)]
    gaps = ((first[:, None] - centers) ** 2).sum(axis=2)
    second = centers[np.where(gaps > 0, gaps, np.inf).argmin(axis=1)]
    offsets = rng.choice([-1, 0, 1], size=(n, 1)) * 10.0 ** rng.uniform(-16, -2, size=(n, 1))
    return first + (second - first) * (0.5 + offsets)


def portable_rows(n, d):
    """Return clustered rows made by integer arithmetic, the same on every platform."""
    state = np.arange(1, n * d + 1, dtype=np.uint64).reshape(n, d) ** np.uint64(3)
    noise = (state * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(44)) / 1e5
    return noise + (np.arange(n)[:, None] % 9) * (np.arange(d) % 4 - 1)
