"""Checks that the mini-batch and the bisecting estimator share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._errors import warn_convergence
from kmcore._parameters import check_int

if TYPE_CHECKING:
    from kmcore._lloyd import Source


def check_verbose(verbose: object) -> None:
    """Raise unless `verbose` is a flag or a count."""
    if not isinstance(verbose, bool | np.bool_):
        check_int("verbose", verbose, 0)


def warn_if_empty(source: Source, n_clusters: int, n_empty: int) -> None:
    """Say that there are too few distinct rows, if clusters stayed empty."""
    if n_empty:
        source.check_told_apart()
        warn_convergence(
            f"Number of distinct clusters ({n_clusters - n_empty}) found smaller than "
            f"n_clusters ({n_clusters}): X has no more distinct rows of positive weight."
        )
