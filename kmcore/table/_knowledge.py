"""Known labels, pairs and bounds on sizes, which `ConstrainedKMeans` enforces on encoded rows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Int32s, Int64s
from kmcore._columns import TypedTable
from kmcore._input import Labels
from kmcore._parameters import check_real
from kmcore.kmeans import ConstrainedKMeans
from kmcore.table._centers import Model


class Knowledge(NamedTuple):
    """What the user knows. Pairs are positions, and `sizes` holds the parameters that are set."""

    labels: Labels
    together: Int64s
    apart: Int64s
    sizes: dict[str, Any]

    def touched(self) -> Int64s:
        """Return the rows that have a label or a pair, in order."""
        rows = np.flatnonzero(self.labels.codes >= 0), self.together.ravel(), self.apart.ravel()
        return np.unique(np.concatenate(rows))

    def as_pairs(self) -> tuple[Int64s, Int64s]:
        """Return the pairs, and for the labels a chain of must-links through each class."""
        codes = self.labels.codes
        rows = np.flatnonzero(codes >= 0)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        chain = np.column_stack([rows[:-1], rows[1:]])
        return np.vstack([self.together, chain[codes[rows[:-1]] == codes[rows[1:]]]]), self.apart

    def stated_count(self) -> int | None:
        """Return the number of clusters, if the classes or a list of bounds imply it."""
        for bounds in self.sizes.values():
            if np.ndim(bounds):
                return len(bounds)
        return len(self.labels.classes) if len(self.labels.classes) > 1 else None

    def allowed_counts(self, n_rows: int, most: int) -> range:
        """Return the numbers of clusters up to `most` that the bounds allow, or else the least."""
        least = 1 + bool(len(self.apart))
        if "size_max" in self.sizes:
            largest = check_real("size_max", self.sizes["size_max"], 1)
            least = max(least, math.ceil(n_rows / math.floor(min(largest, n_rows))))
        if smallest := check_real("size_min", self.sizes.get("size_min", 0), 0):
            most = min(most, n_rows // math.ceil(min(smallest, n_rows)))
        return range(least, max(least, most) + 1)


def constrain(
    table: TypedTable, model: Model, known: Knowledge, max_samples: int, seed: int, n_threads: int
) -> tuple[Model, Int32s]:
    """Fit again under the constraints. The plain `model` fills the blanks."""
    k, touched = len(model.centers), known.touched()
    is_kept = np.ones(table.n_rows, bool)
    if known.sizes:  # A row of blanks must not count toward a size.
        is_kept = model.predict(table, n_threads) >= 0
        is_kept[touched] = True
    positions = np.cumsum(is_kept) - 1
    solver = ConstrainedKMeans(
        k,
        **known.sizes,
        learn_metric=bool(len(known.as_pairs()[0])),
        label_weight="auto" if len(touched) else 1.0,
        init="auto" if len(touched) or any(map(np.ndim, known.sizes.values())) else model.centers,
        max_samples=max_samples if np.count_nonzero(is_kept) > max_samples else None,
        random_state=seed,
        n_threads=n_threads,
    ).fit(
        model.complete(table if is_kept.all() else table.take(is_kept), n_threads),
        known_labels=known.labels.clusters_of_rows(k)[is_kept],
        must_link=positions[known.together],
        cannot_link=positions[known.apart],
    )
    model = Model(model.features, solver.cluster_centers_.astype(np.float64), solver.whitening_)
    if known.sizes:
        labels = np.full(table.n_rows, -1, np.int32)
        labels[is_kept] = solver.labels_
    else:
        labels = model.predict(table, n_threads)
        labels[touched] = solver.labels_[touched]
    return model, labels
