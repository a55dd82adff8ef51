"""A file of 4 GB, and a cluster of two workers on this machine that holds some of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench import sources
from bench.cache import cache_directory
from bench.workloads import Workload, distinct_rows

N_ROWS, WINDOW = 8_000_000, (8, 16)

# Chunks have 64 MB.
_CHUNK_ROWS = 125_000


def prepare() -> Path:
    """Write the file unless it is cached, a chunk at a time, and return its path."""
    path = cache_directory("data") / "large-file.npy"
    if not path.exists():
        unfinished = path.with_stem("unfinished-" + path.stem)
        header = {"descr": "<f4", "fortran_order": False, "shape": (N_ROWS, WINDOW[0] * WINDOW[1])}
        with unfinished.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for seed in range(N_ROWS // _CHUNK_ROWS):
                file.write(sources.patches(_CHUNK_ROWS, WINDOW, np.float32, seed).tobytes())
        unfinished.replace(path)
    return path


def mapped(n_rows: int, k: int) -> Workload:
    """Return the file's first rows as a memmap."""
    centers = distinct_rows(_read(0, 4 * k), k)
    return Workload("patch128", np.load(prepare(), mmap_mode="r")[:n_rows], k, centers)


@contextmanager
def on_cluster(n_rows: int) -> Iterator[Any]:
    """Start two worker processes of one thread, and give the first rows as they hold them."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster),
    ):
        shape = _CHUNK_ROWS, WINDOW[0] * WINDOW[1]
        chunks = [dask.delayed(_read)(at, _CHUNK_ROWS) for at in range(0, n_rows, _CHUNK_ROWS)]
        X = da.concatenate(
            [da.from_delayed(chunk, shape, np.float32) for chunk in chunks]
        ).persist()
        wait(X)
        yield X


def _read(first: int, count: int) -> Any:
    return np.array(np.load(prepare(), mmap_mode="r")[first : first + count])
