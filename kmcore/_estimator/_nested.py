"""Nested estimators: those that users pass as parameters, to GuidedKMeans and SelectiveEnsemble.

Any object with ``fit`` and ``predict`` serves. kmcore fits only copies of it, and hands them rows
through which they cannot change the user's data.
"""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np

from kmcore._arrays import Indices
from kmcore._input import Csr, Data, widened
from kmcore._parameters import NONE, Rule

# scikit-learn refuses larger seeds.
_SEED_END = 2**32

ESTIMATOR = NONE | Rule[Any](
    "an instance with the methods fit and predict",
    lambda value: (
        not isinstance(value, type)
        and all(callable(getattr(value, method, None)) for method in ("fit", "predict"))
    ),
)


def takes_weights(estimator: Any) -> bool:
    """Tell whether the estimator's ``fit`` names ``sample_weight``."""
    return "sample_weight" in inspect.signature(estimator.fit).parameters


def seeded_copy(estimator: Any, rng_key: int, n_threads: int | None, **settings: Any) -> Any:
    """Return a deep copy with those `settings` that it has, and with seeds where it has none."""
    copied = copy.deepcopy(estimator)
    if hasattr(copied, "get_params") and hasattr(copied, "set_params"):
        unset = {"random_state": rng_key % _SEED_END, "n_threads": n_threads}
        changes = {}
        for key, value in copied.get_params().items():
            if key in settings:
                changes[key] = settings[key]
            elif value is None and (name := key.rpartition("__")[2]) in unset:
                changes[key] = unset[name]
        copied.set_params(**changes)
    return copied


def protected_rows(data: Data, rows: Indices | None = None) -> Any:
    """Return some rows or all, as an array or a CSR array through which `data` cannot change."""
    values = data.values
    if isinstance(values, Csr):
        from scipy.sparse import csr_array

        stored, indices, starts, shape = values if rows is None else values.take(rows)
        if starts[-1] <= np.iinfo(np.int32).max:  # Many estimators refuse 64-bit indices.
            starts = starts.astype(np.int32)
        return csr_array((stored, indices, starts), shape, data.dtype, copy=rows is None)
    dense = (widened(values).view() if rows is None else values[rows]).astype(
        data.dtype, copy=False
    )
    if rows is None:
        dense.flags.writeable = False
    return dense
