"""Rows for the fits that estimators.py lists. Each function returns the same rows on every call."""

import numpy as np
import pandas as pd
import scipy.sparse

import adversary


def blobs(n, d, dtype=np.float64):
    return adversary.make("blobs", 0, n, d, dtype)


def ties(n, d, dtype=np.float64):
    """Return rows on a lattice, among which many distances are equal."""
    return adversary.make("ties", 0, n, d, dtype) / 3


def overlapping(n, d):
    """Return four groups that overlap, so that many rows lie near a border."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + rng.normal(size=(4, d))[np.arange(n) % 4]


def as_sparse(X):
    return scipy.sparse.csr_array(X * (X > 0))


def sparse_blobs(n, d, dtype=np.float64):
    return as_sparse(blobs(n, d, dtype))


def categories(n, d, n_values, noise, missing=0.0):
    """Return codes in three groups. A share of the cells is random, and another is missing."""
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(3, d))[np.arange(n) % 3]
    X = np.where(rng.random((n, d)) < noise, rng.integers(n_values, size=(n, d)), X)
    return np.where(rng.random((n, d)) < missing, np.nan, X) if missing else X


def mixed(n):
    """Return a frame of four numeric and four categorical columns, with missing cells in all."""
    gaps = np.random.default_rng(1).random((n, 4)) < 0.1
    numbers = pd.DataFrame(np.where(gaps, np.nan, overlapping(n, 4)), columns=[*"abcd"])
    codes = pd.DataFrame(categories(n, 4, 4, 0.5, 0.1), columns=[*"efgh"])
    return numbers.join(codes.astype("category"))


def uniform(n, d):
    return np.random.default_rng(0).random((n, d))


def windows(n, d):
    """Return about n rows that overlap in memory, and so take the room of one column."""
    values = np.random.default_rng(0).random(n, dtype=np.float32)
    return np.lib.stride_tricks.sliding_window_view(values, d)


def sparse_windows(n, d):
    """Return such rows as a CSR array, which stores every value."""
    X = windows(n, d)
    indices = np.tile(np.arange(d, dtype=np.int32), len(X))
    return scipy.sparse.csr_array((X.ravel(), indices, np.arange(0, X.size + 1, d, np.int32)))
