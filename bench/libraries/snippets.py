"""The task that times a piece of code given as text, as `timeit` does. See `bench.cases.Case`.

The code can use ``np``, the public names of its library's `Library.modules`, and these:

- ``X``, ``k``: the rows and their number of groups, with ``n, d = X.shape``
- ``C``: ``k`` distinct rows, as a dense array
- ``y``: each row's group, and ``known``: the same for one row in ten, and -1 for the others
- ``ml``, ``cl``: must-links and cannot-links, one pair for every ten rows in all
"""

import ast
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from math import ceil
from typing import Any

import numpy as np

from bench.libraries import Library, Outcome
from bench.meter import Meter
from bench.workloads import Workload

# A shorter call is repeated for about so many seconds, and averaged.
_LEAST_SECONDS = 0.01

_warm: set[str] = set()
# The latest code and workload, with their prepared call. Repeats do not prepare it again.
_prepared: dict[tuple[str, str], Callable[[], Any]] = {}


def snippet(library: Library, meter: Meter, workload: Workload, code: str) -> Outcome:
    """Time the code's last expression. If that gives labels or a model, add the extra "ari"."""
    key = code, workload.name
    is_repeat = key in _prepared
    with warnings.catch_warnings(action="ignore"):
        if not is_repeat:
            _prepared.clear()
            _prepared[key] = _prepare(code, _public_names(library.modules) | _variables(workload))
        call = _prepared[key]
        if code not in _warm:
            call()
            _warm.add(code)
        result = meter(call)
        if meter.seconds < _LEAST_SECONDS / 2:
            meter.calls = ceil(_LEAST_SECONDS / meter.seconds)
            meter(call)
    return Outcome(workload.centers, extras={} if is_repeat else _quality(result, workload))


def _prepare(code: str, names: dict[str, Any]) -> Callable[[], Any]:
    *setup, timed = ast.parse(code).body
    exec(ast.unparse(setup), names)
    return eval(f"lambda: {ast.unparse(timed)}", names)


@cache
def _public_names(modules: tuple[str, ...]) -> dict[str, Any]:
    names: dict[str, Any] = {"np": np}
    for module in map(import_module, modules):
        public = getattr(module, "__all__", dir(module))
        names |= {name: getattr(module, name) for name in public if not name.startswith("_")}
    return names


def _variables(workload: Workload) -> dict[str, Any]:
    y, (n, d) = workload.groups, workload.X.shape
    pairs = np.random.default_rng(0).choice(n, (n // 10, 2), replace=False)
    together = y[pairs[:, 0]] == y[pairs[:, 1]]
    rows = {"X": workload.X, "k": workload.k, "n": n, "d": d, "C": workload.centers}
    known = np.where(np.arange(n) % 10, -1, y)
    return rows | {"y": y, "known": known, "ml": pairs[together], "cl": pairs[~together]}


def _quality(result: Any, workload: Workload) -> dict[str, float]:
    from sklearn.metrics import adjusted_rand_score

    labels = getattr(result, "labels_", result)
    is_labels = isinstance(labels, np.ndarray) and labels.dtype.kind in "iu"
    if not is_labels or labels.shape != workload.groups.shape:
        return {}
    return {"ari": adjusted_rand_score(workload.groups, labels)}
