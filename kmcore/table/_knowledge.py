"""Known labels, pairs and bounds on sizes, which `ConstrainedKMeans` enforces on encoded rows."""

from __future__ import annotations

import copy
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Int32s, Int64s
from kmcore._columns import TypedTable
from kmcore._errors import InfeasibleConstraintsError, without_warnings
from kmcore._input import Labels
from kmcore._parameters import check_real
from kmcore.constraints import check
from kmcore.kmeans import ConstrainedKMeans
from kmcore.table._centers import Model

_RESTARTS = 3
# Cross-validation uses about so many rows, and at most as many labels and pairs of each kind.
_FOLDS, _VALIDATION_ROWS = 4, 2000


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
        """Return the allowed numbers of clusters up to `most`, or else the least one."""
        least = 1
        while len(self.apart) and least < most and not self._is_feasible(n_rows, least):
            least += 1
        if "size_max" in self.sizes:
            largest = check_real("size_max", self.sizes["size_max"], 1)
            least = max(least, math.ceil(n_rows / math.floor(min(largest, n_rows))))
        if smallest := check_real("size_min", self.sizes.get("size_min", 0), 0):
            most = min(most, n_rows // math.ceil(min(smallest, n_rows)))
        return range(least, max(least, most) + 1)

    def _is_feasible(self, n_rows: int, k: int) -> bool:
        return bool(check(n_rows, k, must_link=self.together, cannot_link=self.apart))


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
    matrix = model.complete(table if is_kept.all() else table.take(is_kept), n_threads)
    pins = known.labels.clusters_of_rows(k)[is_kept]
    together, apart = positions[known.together], positions[known.apart]
    solver = ConstrainedKMeans(k, random_state=seed, n_threads=n_threads)
    if len(known.as_pairs()[0]):
        solver.learn_metric = _metric_helps(solver, matrix, pins, together, apart)
    if len(touched):
        solver.n_init = _RESTARTS
    elif not any(map(np.ndim, known.sizes.values())):
        solver.init = model.centers
    solver.set_params(**known.sizes, max_samples=max_samples if len(matrix) > max_samples else None)
    solver.fit(matrix, known_labels=pins, must_link=together, cannot_link=apart)
    model = Model(model.features, solver.cluster_centers_.astype(np.float64), solver.whitening_)
    if known.sizes:
        labels = np.full(table.n_rows, -1, np.int32)
        labels[is_kept] = solver.labels_
    else:
        labels = model.predict(table, n_threads)
        labels[touched] = solver.labels_[touched]
    return model, labels


def _metric_helps(
    solver: ConstrainedKMeans, matrix: Array, pins: Int32s, together: Int64s, apart: Int64s
) -> bool:
    """Tell by cross-validation whether a learned metric breaks fewer labels and pairs.

    It finds the columns that matter, but from little supervision it overrates rare categories.
    """
    labelled = np.flatnonzero(pins >= 0)
    labelled = labelled[np.argsort(pins[labelled], kind="stable")]
    labelled, together, apart = (
        each[:: 1 + len(each) // _VALIDATION_ROWS] for each in (labelled, together, apart)
    )
    others = np.arange(0, len(matrix), 1 + len(matrix) // _VALIDATION_ROWS)
    rows = np.unique(np.concatenate([others, labelled, together.ravel(), apart.ravel()]))
    if len(rows) < _FOLDS * int(solver.n_clusters or 1):
        return False
    matrix, pins = matrix[rows], pins[rows]
    labelled, together, apart = map(rows.searchsorted, (labelled, together, apart))
    errors, solver = np.zeros(2, np.int64), copy.copy(solver)
    for fold, learns in itertools.product(range(_FOLDS), (False, True)):
        held = slice(fold, None, _FOLDS)
        shown = pins.copy()
        shown[labelled[held]] = -1
        pairs = [np.delete(each, held, axis=0) for each in (together, apart)]
        solver.learn_metric = learns
        if learns and not len(pairs[0]) and np.bincount(shown + 1)[1:].max(initial=0) < 2:
            return False
        try:
            with without_warnings():
                solver.fit(matrix, known_labels=shown, must_link=pairs[0], cannot_link=pairs[1])
        except InfeasibleConstraintsError:  # The fit on all rows says so, in the user's numbers.
            return False
        found = solver.labels_
        errors[int(learns)] += np.count_nonzero(found[labelled[held]] != pins[labelled[held]])
        errors[int(learns)] += np.count_nonzero(np.not_equal(*found[together[held]].T))
        errors[int(learns)] += np.count_nonzero(np.equal(*found[apart[held]].T))
    return bool(errors[1] < errors[0])
