"""What an entry of the table in estimators.py says, and how a test builds its estimator."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np


@dataclasses.dataclass(frozen=True)
class ThreadedFit:
    """A fit that is large enough to be shared among threads."""

    rows: Callable
    params: Mapping = dataclasses.field(default_factory=dict)
    is_weighted: bool = True
    # So many threads must take part, if the fit is allowed so many.
    least_threads: int = 1
    least_labels: int = 2


@dataclasses.dataclass(frozen=True)
class LongFit:
    """A fit that is many seconds of work, for Ctrl-C to stop."""

    rows: Callable
    # The parameters, or a function that makes them from the rows.
    params: Mapping | Callable
    arguments: Mapping = dataclasses.field(default_factory=dict)
    # Seconds of CPU time until the signal, and from then until the fit must have stopped.
    delay: float = 0.3
    patience: float = 2


@dataclasses.dataclass(frozen=True)
class SklearnChecks:
    """How an estimator goes through scikit-learn's estimator checks."""

    # More checks than this must pass, so that a wrong tag cannot turn them off unnoticed.
    least: int
    variants: Sequence[Mapping] = ({},)
    # The checks that cannot apply, each with its reason.
    excused: Mapping = dataclasses.field(default_factory=dict)
    # Whether the checks' tiny inputs may cause a ConvergenceWarning.
    may_warn: bool = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    """How to build and feed one estimator, and which of the optional promises it makes."""

    kind: type
    threaded_fits: Sequence[ThreadedFit]
    long_fits: Sequence[LongFit]
    sklearn: SklearnChecks
    # Parameters without which small whole numbers give no clusters.
    params: Mapping = dataclasses.field(default_factory=dict)
    # Other parameters that change what a fitted model holds.
    variants: Sequence[Mapping] = ()
    columns: Literal["numeric", "categorical", "mixed"] = "numeric"
    weights: Literal["non-negative", "signed"] | None = "non-negative"
    needs_labels: bool = False
    # Whether a row with NaN or infinity gets a label of its own, and no error.
    marks_non_finite: bool = False
    reads_chunks: bool = False
    # Whether a fit labels its rows. If not, `predict` must.
    stores_labels: bool = True
    # Whether each column may have its own unit. Distances between rows need one unit for all.
    is_scale_free: bool = False
    # Whether its entries are amounts, so that a shift or a constant column changes their meaning.
    has_origin: bool = False
    # Whether a query may hold the columns in any order, and others besides.
    finds_columns_by_name: bool = False
    # The public classes, beside its own, that its pickles may name.
    pickles_also: Sequence[str] = ()

    @property
    def name(self):
        return self.kind.__name__

    def make(self, count=2, /, **params):
        """Return a seeded model that asks for so many clusters, as far as it takes either."""
        model = self.kind()
        wishes = {"n_clusters": count, "n_components": count, "random_state": 0}
        taken = {key: wishes[key] for key in wishes.keys() & model.get_params().keys()}
        return model.set_params(**{**taken, **self.params, **params})

    def labels_of(self, model, X):
        """Return the clusters of the rows that a model was fitted on."""
        return model.labels_ if self.stores_labels else model.predict(X)

    def labels(self, n_rows):
        """Return the `y` of a fit. Where a fit cannot do without, it labels two of the rows."""
        return np.r_[0, -1, 1, np.full(n_rows - 3, -1)] if self.needs_labels else None
