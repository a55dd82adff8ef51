"""The workloads: rows, a number of clusters, and the initial centers every library shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import sources
from bench.cache import cache_directory

# File in the cache -> the function that builds its rows.
_SOURCES: dict[str, Callable[[], Any]] = {
    "pixels.npy": sources.pixels,
    "patch16.npy": partial(sources.patches, 500_000, (4, 4), np.float32),
    "patch64.npy": partial(sources.patches, 200_000, (8, 8), np.float32),
    "table.npy": partial(sources.patches, 1_000_000, (4, 4), np.float64),
    "fashion.npy": sources.fashion,
    "tokens.npy": sources.tokens,
    "noise.npy": sources.noise,
    "text1k.npy": partial(sources.passages, 121_000, 256),
    "text4k.npy": partial(sources.passages, 201_000, 128),
    "text16k.npy": partial(sources.passages, 401_000, 128),
    "gpt2.npy": sources.gpt2,
    "patch128.npy": partial(sources.photo_patches, 121_000),
    "news.npz": sources.news,
    "iris.npy": sources.iris,
}

# Workload -> its file and its number of clusters.
_WORKLOADS = {
    "pixels": ("pixels.npy", 64),
    "patch16": ("patch16.npy", 256),
    "patch64": ("patch64.npy", 1024),
    "table": ("table.npy", 8),
    "fashion10": ("fashion.npy", 10),
    "fashion256": ("fashion.npy", 256),
    "fashion1024": ("fashion.npy", 1024),
    "tokens": ("tokens.npy", 256),
    "noise": ("noise.npy", 100),
    "text1k": ("text1k.npy", 1024),
    "text4k": ("text4k.npy", 4096),
    "text16k": ("text16k.npy", 16384),
    "gpt2": ("gpt2.npy", 1024),
    "patch128": ("patch128.npy", 2048),
    "news": ("news.npz", 100),
    "iris": ("iris.npy", 3),
}

NAMES = tuple(_WORKLOADS)
DENSE = NAMES[: NAMES.index("text1k")]
SAME_WORK = *DENSE, "text1k", "text4k", "gpt2"
LARGE_K = "text1k", "text4k", "text16k", "fashion1024", "gpt2", "patch128"


@dataclass(frozen=True)
class Workload:
    """Rows ``X`` (an array or a CSR matrix), ``k``, and the dense (k, d) initial ``centers``."""

    name: str
    X: Any
    k: int
    centers: NDArray[Any]
    # must_link, cannot_link or must_link_groups, for the tasks that take them.
    constraints: dict[str, NDArray[Any]] = field(default_factory=dict)
    # The group that each generated row was drawn from, for the tasks that score labels.
    groups: Any = None


def load(name: str, *, n_rows: int | None = None, k: int | None = None) -> Workload:
    """Return a workload, optionally cut to ``n_rows`` random rows or with another ``k``."""
    path = prepare(name)
    if path.suffix == ".npz":
        from scipy.sparse import load_npz

        X = load_npz(path)
    else:
        X = np.load(path)
    if n_rows is not None and n_rows < X.shape[0]:
        X = X[np.sort(np.random.default_rng(1).choice(X.shape[0], n_rows, replace=False))]
    k = k or n_clusters(name)
    return Workload(name, X, k, distinct_rows(X, k))


def generate(n_rows: int, d: int, k: int, dtype: str, clustered: bool) -> Workload:
    """Return standard normal rows, which if ``clustered`` surround ``k`` random points."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, d), dtype=np.float32).astype(dtype, copy=False)
    if clustered:
        # Neighboring points lie about k^(-1/d) spreads apart; this keeps blobs apart at every d.
        spread = 2 * k ** (1 / d)
        X += (spread * rng.standard_normal((k, d))).astype(dtype)[rng.integers(k, size=n_rows)]
    return Workload("clustered" if clustered else "structureless", X, k, distinct_rows(X, k))


def read_labelled(path: Path) -> Workload:
    """Read a CSV file with a header, whose last column is the class; k is the class count."""
    X, classes = sources.labelled_table(path)
    k = int(classes.max()) + 1
    return Workload(path.name, X, k, distinct_rows(X, k))


def n_clusters(name: str) -> int:
    """Return a workload's k without loading it."""
    return _WORKLOADS[name][1]


def n_columns(name: str) -> int:
    """Return the columns of a dense workload without loading it."""
    return int(np.load(prepare(name), mmap_mode="r").shape[1])


def prepare(name: str) -> Path:
    """Build a workload's rows unless they are cached, and return their file."""
    if name not in _WORKLOADS:
        raise ValueError(f"Unknown workload {name!r}. Choose from {', '.join(NAMES)}.")
    path = cache_directory("data") / _WORKLOADS[name][0]
    if not path.exists():
        X = _SOURCES[path.name]()
        # An interrupted write must not leave a file that looks finished.
        unfinished = path.with_stem("unfinished-" + path.stem)
        if path.suffix == ".npz":
            from scipy.sparse import save_npz

            save_npz(unfinished, X, compressed=False)
        else:
            np.save(unfinished, X)
        unfinished.replace(path)
    return path


def distinct_rows(X: Any, k: int) -> NDArray[Any]:
    """Return ``k`` seeded random rows, distinct in value so that no cluster starts empty."""
    rows: dict[bytes, NDArray[Any]] = {}
    for index in np.random.default_rng(0).permutation(X.shape[0]):
        row = X[index] if isinstance(X, np.ndarray) else X[[index]].toarray()[0]
        rows[row.tobytes()] = row
        if len(rows) == k:
            return np.stack(list(rows.values()))
    raise ValueError(f"The data has {len(rows)} distinct rows, fewer than k={k}.")
