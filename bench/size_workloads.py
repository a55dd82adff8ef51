"""Workloads for bounds on cluster sizes."""

from dataclasses import replace

import numpy as np

from bench.workloads import Workload, distinct_rows, generate, load


def patches(n_rows: int, k: int) -> Workload:
    """Return the image patches of the table workload in float32."""
    workload = load("table", n_rows=n_rows, k=k)
    X, centers = workload.X.astype(np.float32), workload.centers.astype(np.float32)
    return replace(workload, X=X, centers=centers)


def blobs(n_rows: int, k: int) -> Workload:
    """Return k blobs of about equal size in 16 columns."""
    return generate(n_rows, 16, k, "float32", clustered=True)


def noise(n_rows: int, k: int) -> Workload:
    """Return standard normal rows of 16 columns."""
    return generate(n_rows, 16, k, "float32", clustered=False)


def uneven_blobs(n_rows: int, k: int) -> Workload:
    """Return k distant blobs whose sizes fall as 1 / rank^2, so that the first has 60%."""
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, k + 1) ** -2
    X = rng.standard_normal((n_rows, 16), dtype=np.float32)
    middles = 5 * rng.standard_normal((k, 16), dtype=np.float32)
    X += middles[rng.choice(k, n_rows, p=shares / shares.sum())]
    return Workload("uneven blobs", X, k, distinct_rows(X, k))


def territories(with_pairs: bool) -> Workload:
    """Return 20,000 points in 50 overlapping blobs, with demands or with 2,000 cannot-links."""
    rng, n_rows, k = np.random.default_rng(0), 20_000, 50
    X = rng.normal(size=(n_rows, 2)) + 3 * rng.normal(size=(k, 2))[rng.integers(k, size=n_rows)]
    if with_pairs:
        pairs = rng.integers(n_rows, size=(2000, 2))
        constraints = {"cannot_link": pairs[pairs[:, 0] != pairs[:, 1]]}
    else:
        constraints = {"size_weight": rng.lognormal(size=n_rows), "sample_weight": np.ones(n_rows)}
    return Workload("territories", X, k, X[:k].copy(), constraints)


def heavy_tails(n_rows: int, k: int) -> Workload:
    """Return 16 log-normal columns with a sigma of 2."""
    X = np.exp(2 * noise(n_rows, k).X)
    return Workload("heavy tails", X, k, distinct_rows(X, k))
