"""The methods of `KMeans` for rows with blanks. `_blanks` has the arithmetic.

Each method passes rows without a blank, and all rows under ``missing="error"``, to its base class.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kmcore._data import MemoryDataset
from kmcore._errors import ParameterError, require_centers, require_rows
from kmcore._input import as_weights, check_resolvable, row_index
from kmcore._lloyd import PlainSolver, best_run
from kmcore._metric_names import check_kmeans_metric
from kmcore._parameters import Rules, as_seed, check_int, choice
from kmcore._threads import thread_limit
from kmcore.kmeans._base import LloydModel, is_auto, warn_if_empty
from kmcore.kmeans._blanks import IncompleteQuery, fit_incomplete, inertia_of, read_incomplete

if TYPE_CHECKING:
    from kmcore._arrays import Floats
    from kmcore._input import Data
    from kmcore.kmeans._blanks import Incomplete

_MISSING = choice("error", "ignore")


class BlanksModel(LloydModel):
    """A model with the parameter `missing`."""

    missing: str
    n_clusters: int
    random_state: Any

    _rules: ClassVar[Rules] = {"missing": _MISSING}

    def predict(self, X: Any, *, out: Any = None) -> Any:
        if self.missing == "error" or (query := self._query_blanks(X, out)) is None:
            return LloydModel.predict(self, X, out=out)
        return query.nearest(1)[0].ravel()

    def search(self, X: Any, n_nearest: int = 1) -> tuple[Any, Any]:
        if self.missing == "error" or (query := self._query_blanks(X)) is None:
            return LloydModel.search(self, X, n_nearest)
        require_centers(self.n_clusters_, count := check_int("n_nearest", n_nearest, 1))
        return query.nearest(count)

    def transform(self, X: Any) -> Any:
        if self.missing == "error" or (query := self._query_blanks(X)) is None:
            return LloydModel.transform(self, X)
        return self._wrap_output(query.distance_matrix(), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        if self.missing == "error" or (query := self._query_blanks(X)) is None:
            return LloydModel.score(self, X, y, sample_weight)
        squares = query.nearest(1)[1].ravel()
        return -inertia_of(squares, as_weights(sample_weight, len(squares), index=row_index(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags

    def _fits_blanks(self, X: Any, sample_weight: Any, out: Any) -> bool:
        """Fit the rows if they have blanks, and tell whether they do."""
        if (rows := self._read_blanks(X, out=out, callback=self.callback)) is None:
            return False
        k, threads = int(self.n_clusters), thread_limit(self.n_threads)
        settings, seed = self._settings(k), as_seed(self.random_state)
        check_resolvable(rows.data)
        require_rows(rows.data.shape[0], k)
        weights = as_weights(sample_weight, rows.data.shape[0], index=row_index(X))
        # A row of blanks must not attract a center once it is filled in.
        has_cell = ~rows.is_blank.all(axis=1)
        counted: Any = (
            weights if has_cell.all() else has_cell * (1.0 if weights is None else weights)
        )
        initializer = self._initializer(k)
        searches = is_auto(self.init) or settings.effort or settings.max_samples

        def centers_of(filled: Data, round_: int) -> Floats:
            dataset = MemoryDataset(filled, counted, "euclidean", threads)
            dataset.inputs = filled.values, counted
            if not searches:
                return initializer.make(dataset, seed, round_, self.verbose).centers
            solver = PlainSolver(dataset, settings)
            return best_run(solver, initializer, seed ^ round_).outcome.centers

        n_restarts = None if searches else initializer.count
        run = fit_incomplete(rows, weights, settings, centers_of, n_restarts, threads)
        centers = run.prototypes.means.astype(rows.data.dtype)
        labels, squares = IncompleteQuery(rows, centers.astype(np.float64), threads).nearest(1)
        if n_empty := k - len(np.unique(run.labels)):
            warn_if_empty(MemoryDataset(rows.data, None, "euclidean", threads), k, n_empty)
        self._store_fit(
            rows.data,
            cluster_centers_=centers,
            labels_=labels.ravel(),
            inertia_=inertia_of(squares.ravel(), weights),
            n_iter_=len(run.costs) - 1,
            converged_=run.converged,
        )
        return True

    def _query_blanks(self, X: Any, out: Any = None) -> IncompleteQuery | None:
        if (rows := self._read_blanks(self._as_query(X), out=out)) is None:
            return None
        dataset = MemoryDataset(rows.data, None, "euclidean", thread_limit(self.n_threads))
        return IncompleteQuery(rows, self._centers_for(dataset), dataset.n_threads)

    def _read_blanks(self, X: Any, **unsupported: Any) -> Incomplete | None:
        _MISSING.check("missing", self.missing)
        if check_kmeans_metric(self.metric) != "euclidean":
            raise ParameterError("missing='ignore' needs metric='euclidean'.")
        if self.memory_limit is not None:
            raise ParameterError("missing='ignore' holds all rows in memory. Unset memory_limit.")
        rows = read_incomplete(X, thread_limit(self.n_threads))
        for name, value in unsupported.items():
            if rows is not None and value is not None:
                raise ParameterError(f"X has blanks, and such rows do not take {name}. Unset it.")
        return rows
