"""k-means on encoded rows that have blanks.

A row is compared with a center only in the cells that it has. The restarts run with each blank at
its column's mean, and ``KMeans(missing="ignore")`` goes on from the best. `nearest` labels all rows
by correcting the dense distances, which spares the float64 copies that `KMeans` makes for blanks.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s
from kmcore._columns import TypedTable, map_threads
from kmcore._errors import without_warnings
from kmcore._estimator import each, record
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore.kmeans import KMeans
from kmcore.table._encoding import FEATURE, Encoded, Feature, encode

_BLOCK_VALUES = 2**19


class Model(NamedTuple):
    """What labels new rows. Distances are taken after the map `whitening`, if there is one.

    `numbers` has each center's label. Reordering the centers instead would change who wins a tie.
    """

    features: list[Feature]
    centers: Floats
    whitening: Floats | None = None
    numbers: Int32s | None = None

    def predict(self, table: TypedTable, n_threads: int) -> Int32s:
        """Return each row's cluster, or -1 if it has no feature. Rows are encoded in blocks."""
        size = max(1, _BLOCK_VALUES // max(self.centers.shape))
        blocks = [slice(start, start + size) for start in range(0, table.n_rows, size)]

        def label(block: slice) -> Int32s:
            encoded = encode(table.take(block), self.features)
            labels = nearest(encoded, self.centers, 1)
            if self.whitening is not None:
                rows = filled(encoded, self.centers, labels).astype(np.float64)
                points = Encoded(matmul(rows, self.whitening), [])
                labels = nearest(points, matmul(self.centers, self.whitening), 1)
            if self.numbers is not None:
                labels = self.numbers[labels]
            labels[encoded.is_blank()] = -1
            return labels

        return np.concatenate(map_threads(label, blocks, table.n_rows, n_threads))

    def complete(self, table: TypedTable, n_threads: int) -> Array:
        """Return the encoded rows, with each blank taken from the nearest center."""
        require_memory(8 * table.n_rows * sum(self.centers.shape), "The encoded table")
        encoded = encode(table, self.features)
        return filled(encoded, self.centers, nearest(encoded, self.centers, n_threads))


MODEL = record(Model, "centers", "whitening", "numbers", features=("features", each(FEATURE)))


def nearest(encoded: Encoded, centers: Floats, n_threads: int) -> Int32s:
    """Return each row's nearest center, by the cells that the row has."""
    halves = engine.distance_matrix(
        engine.Rows(encoded.matrix), centers, False, np.float64, n_threads
    )
    # A blank is encoded as zeros, so it has added half the squares of the center's own values.
    for span, rows in encoded.blanks:
        halves[rows] -= np.square(centers[:, span]).sum(axis=1) / 2
    return np.asarray(halves.argmin(axis=1), np.int32)


def filled(encoded: Encoded, centers: Floats, labels: Int32s) -> Array:
    """Return the matrix with each blank taken from its row's center."""
    matrix = encoded.matrix.copy()
    for span, rows in encoded.blanks:
        matrix[rows, span] = centers[labels[rows], span]
    return matrix


def search(encoded: Encoded, k: int, n_init: int, seed: int, n_threads: int) -> Floats:
    """Return the centers of the best of several restarts."""
    model = KMeans(k, n_init=n_init, random_state=seed, n_threads=n_threads)
    return _fit(model, encoded.matrix)


def polish(encoded: Encoded, centers: Floats, n_threads: int) -> Floats:
    """Return the centers after Lloyd's iterations on the cells that are present."""
    matrix = encoded.matrix.copy()
    for span, rows in encoded.blanks:
        if len(rows) < len(matrix):  # A sample may lack a rare column, which KMeans would refuse.
            matrix[rows, span] = np.nan
    return _fit(KMeans(len(centers), init=centers, missing="ignore", n_threads=n_threads), matrix)


def _fit(model: KMeans, matrix: Array) -> Floats:
    # The caller counts the clusters itself, once and on all rows.
    with without_warnings():
        return model.fit(matrix).cluster_centers_.astype(np.float64)
