"""The base classes of `KMeans`, `SeededKMeans` and `ConstrainedKMeans`.

`LloydModel` has the steps that their fits share: it opens the rows, passes the parameters to the
restart driver in `kmcore._lloyd`, and stores the best run. `ClassModel` adds the user's classes.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar

from kmcore._data import Limits, look_up, prefer_array
from kmcore._errors import NO_MORE_ROWS, warn_few_clusters
from kmcore._lloyd import Iteration, Run, Settings
from kmcore._parameters import (
    AUTO,
    COUNT,
    LEVEL,
    NON_NEGATIVE,
    NONE,
    Rules,
    check_int,
)
from kmcore.kmeans._center_model import CenterModel
from kmcore.seeding._auto import AutoInitializer
from kmcore.seeding._initializer import Initializer, seeding_name
from kmcore.seeding._rows import rows_to_cluster

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset
    from kmcore._input import Data
    from kmcore.seeding._labelled import ClassMeans

# What `tol="auto"` stands for in plain Lloyd, as in scikit-learn.
_PLAIN_TOL = 1e-4


def is_auto(value: object) -> bool:
    """Tell whether a parameter, which may also be an array, is "auto"."""
    return isinstance(value, str) and value == "auto"


def warn_if_empty(dataset: Dataset, n_clusters: int, n_empty: int, why: str = NO_MORE_ROWS) -> None:
    """Say why clusters stayed empty, if any did."""
    if n_empty:
        dataset.check_told_apart()
        why = f"Possibly due to duplicate points in X. {why}"  # As scikit-learn words it.
        warn_few_clusters(n_clusters - n_empty, n_clusters, why)


class LloydModel(CenterModel):
    """A model with the parameters of `KMeans`, and the steps of its fit."""

    max_iter: int
    tol: float | str
    verbose: int
    copy_x: bool
    algorithm: str
    max_samples: int | None
    refine: bool | int | str
    n_init: int | str
    n_local_trials: int | None
    callback: Any
    init: Any

    inertia_: float
    n_iter_: int
    converged_: bool

    _rules: ClassVar[Rules] = {
        "tol": AUTO | NON_NEGATIVE,
        "refine": AUTO | LEVEL,
        "max_samples": COUNT | NONE,
    }

    def _settings(self, n_clusters: int = 1) -> Settings:
        """Return the parameters for the restart driver, once their rules have been applied."""
        size, resumed = self.max_samples, self.init if isinstance(self.init, Iteration) else None
        return Settings(
            max_iter=int(self.max_iter),
            tol=_PLAIN_TOL if is_auto(self.tol) else float(self.tol),
            verbose=self.verbose,
            algorithm=str(self.algorithm),
            effort=self._effort(),
            max_samples=None if size is None else check_int("max_samples", size, n_clusters),
            callback=self.callback,
            accelerates=is_auto(self.tol) and (is_auto(self.init) or resumed is not None),
            resumed=resumed,
        )

    def _effort(self) -> int:
        """Return the effort of the search after a run. That of "auto" comes before the run."""
        return 0 if is_auto(self.refine) else int(self.refine)

    def _initializer(
        self, n_clusters: int, known: ClassMeans | None = None, n_auto: float = math.inf
    ) -> Initializer:
        """Return the initializations, in which the clusters in `known` start at its means.

        After `n_auto` restarts, ``init="auto"`` stands for k-means++.
        """
        init, arguments = self.init, (self.n_init, self.n_local_trials, n_clusters)
        if is_auto(init):
            return AutoInitializer(
                *arguments, known, bool(self.refine), str(self.algorithm), n_auto
            )
        if isinstance(init, Iteration):
            return Initializer(init.centers, *arguments)
        return Initializer(init, *arguments, known, ("auto",))

    def _open(
        self, X: Any, n_clusters: int, sample_weight: Any, out: Any, y: Any = None
    ) -> Dataset:
        """Return the checked rows. What the fit cannot do is refused before a file is scanned."""
        limits = Limits.of(self.n_threads, self.memory_limit)
        if self._effort() or (callable(self.init) and not seeding_name(self.init)):
            X = prefer_array(X, limits)

        def reserve(dataset: Dataset) -> None:
            dataset.reserve_labels(n_clusters, out, y)
            if self.max_samples is not None and self.max_samples < dataset.data.shape[0]:
                dataset.reserve_rows(int(self.max_samples), f"max_samples={self.max_samples} rows")
            elif self._effort():
                advice = (
                    "Set max_samples to refine on a sample, or pass an array and no memory_limit."
                )
                dataset.require_in_memory("refine", advice)

        return rows_to_cluster(X, n_clusters, sample_weight, self.metric, limits, reserve)[0]

    def _store_run(
        self,
        dataset: Dataset,
        run: Run,
        why_empty: str = NO_MORE_ROWS,
        out: Any = None,
        columns: Data | None = None,
        **attributes: Any,
    ) -> None:
        """Store the fit. `columns` are those of the user's rows, if the dataset has others."""
        centers, n_iter, converged, n_empty = run.outcome
        warn_if_empty(dataset, len(centers), n_empty, why_empty)
        self._store_fit(
            columns or dataset.data,
            cluster_centers_=centers.astype(dataset.data.dtype, copy=False),
            labels_=dataset.labels(centers, run.labels, out),
            inertia_=dataset.inertia(run.cost),
            n_iter_=n_iter,
            converged_=converged,
            **attributes,
        )


class ClassModel(LloydModel):
    """A model whose clusters may stand for the user's classes."""

    classes_: NDArray[Any]
    cluster_classes_: NDArray[Any]

    def predict_classes(self, X: Any) -> Any:
        """Return the class of each row's nearest center, in the labels of the fit.

        A cluster without a class answers -1 among integers, NaN among floats (-1 if the labels
        used that), and None among others.
        """
        labels = self.predict(X)  # This comes first, to raise NotFittedError.
        return look_up(self.cluster_classes_, labels)
