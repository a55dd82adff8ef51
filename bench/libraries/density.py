"""What the adapters of DBSCAN share."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.libraries import Outcome
from bench.workloads import Workload


def density_outcome(workload: Workload, labels: NDArray[Any], cores: NDArray[Any]) -> Outcome:
    """Count what was found, with a checksum of the core rows, their partition and the noise.

    Libraries differ in how they number clusters, and in which one a shared border row joins.
    """
    _, firsts, clusters = np.unique(labels[cores], return_index=True, return_inverse=True)
    noise = np.flatnonzero(labels < 0)
    found = np.concatenate([cores, firsts[clusters], noise]).astype(np.int64)
    counts = {"clusters": len(firsts), "cores": len(cores), "noise": len(noise)}
    return Outcome(workload.start, extras={**counts, "checksum": zlib.crc32(found.tobytes())})
