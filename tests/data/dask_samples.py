"""The arrays and clusters of the Dask tests. Without Dask, importing this skips the tests."""

import numpy as np
import pytest

from containers import blobs

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

X = blobs()
X[2000:2003] = 0
WEIGHTS = np.random.default_rng(1).random(3000) * (np.arange(3000) > 700)

CHUNKINGS = {
    "one": lambda: da.from_array(X, chunks=-1),
    "even": lambda: da.from_array(X, chunks=(250, -1)),
    "uneven and empty": lambda: da.from_array(X, chunks=((0, 1, 1700, 0, 0, 299, 1000, 0), -1)),
    "split columns": lambda: da.from_array(X, chunks=(1100, 5)),
    "unknown": lambda: unknown(np.insert(X, [0, 0, 900], 999, axis=0), (2, 1500, 1501)),
}


def unknown(rows, heights):
    lazy = da.from_array(rows, chunks=(heights, 7))
    return lazy[lazy[:, 0] != 999]


def start_cluster(**settings):
    return distributed.LocalCluster(
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        **settings,
    )
