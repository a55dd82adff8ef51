"""What some labels break, counted without any library under test."""

from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement
from bench.workloads import Workload


def audit(workload: Workload, labels: NDArray[Any]) -> dict[str, float]:
    """Return the extreme cluster sizes, and the number of broken pairs and split groups."""
    constraints, broken = workload.constraints, 0
    for kind, breaks in (("must_link", np.not_equal), ("cannot_link", np.equal)):
        if kind in constraints:
            broken += int(breaks(*labels[constraints[kind].T]).sum())
    if (groups := constraints.get("must_link_groups")) is not None:
        broken += sum(len(np.unique(labels[groups == g])) > 1 for g in range(groups.max() + 1))
    sizes = np.bincount(labels.astype(np.intp), minlength=workload.k)
    return {"broken": broken, "smallest": int(sizes.min()), "largest": int(sizes.max())}


def solved(measurement: Measurement) -> bool:
    """Return whether a fit gave k clusters and broke nothing."""
    return measurement.extras.get("broken", nan) == 0 and measurement.extras["smallest"] > 0
