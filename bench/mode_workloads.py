"""Tables of categories, and the cost of a clustering of one, computed without any library."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.libraries import Outcome
from bench.workloads import Workload

_NO_CENTERS = np.empty((0, 0))


def read_table(path: Path, k: int, copies: int = 1) -> Workload:
    """Return a CSV file's cells as objects, without the class in its last column."""
    text = np.loadtxt(path, dtype=str, delimiter=",", skiprows=1, quotechar='"')[:, :-1]
    cells = text.astype(object)
    is_numeric = np.char.isdigit(text).all(axis=0)
    cells[:, is_numeric] = text[:, is_numeric].astype(float)
    return Workload(path.name, np.tile(cells, (copies, 1)), k, _NO_CENTERS)


def planted(n_rows: int, d: int, k: int) -> Workload:
    """Return copies of ``k`` rows of 8 categories a column, with half of the cells redrawn."""
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(k, d), dtype=np.int8)[rng.integers(k, size=n_rows)]
    noise = rng.integers(16, size=X.shape, dtype=np.int8)
    return Workload("planted", np.where(noise < 8, noise, X), k, _NO_CENTERS)


def text_columns(X: NDArray[Any]) -> list[int]:
    """Return the positions of the columns of strings."""
    return [j for j, cell in enumerate(X[0]) if isinstance(cell, str)]


def mode_outcome(X: NDArray[Any], model: Any, categorical: list[int]) -> Outcome:
    """Return the cost of a model's labels and centroids, at the default gamma, as an extra."""
    numbers = np.delete(X, categorical, axis=1).astype(float)
    width = numbers.shape[1]
    means, modes = np.hsplit(model.cluster_centroids_[model.labels_], [width])
    gamma = numbers.std(axis=0).mean() / 2 if width else 1
    cost = ((numbers - means.astype(float)) ** 2).sum() + gamma * (X[:, categorical] != modes).sum()
    return Outcome(_NO_CENTERS, None, model.n_iter_, {"cost": float(cost)})
