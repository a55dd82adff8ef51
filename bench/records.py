"""What is asked of a timing process, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan
from typing import Any

from bench.workloads import Workload


@dataclass(frozen=True)
class Job:
    """One call of a library's ``task``, on the workload ``data()``."""

    library: str
    task: str
    data: Callable[[], Workload]
    settings: dict[str, Any] = field(default_factory=dict)
    strategy: str | None = None
    hold_to_avx2: bool = False
    # Calls too short to time alone are averaged over this many.
    calls: int = 1


@dataclass
class Measurement:
    """The best time of a job. A job that failed has an ``error`` and NaN for every figure."""

    seconds: float = nan
    peak_bytes: float = nan
    sse: float = nan
    iterations: float = nan
    n_rows: int = 0
    d: int = 0
    k: int = 0
    input_bytes: int = 0
    runs: int = 1
    # What only some figures need, such as the number of broken pairs.
    extras: dict[str, float] = field(default_factory=dict)
    # The library's version and BLAS kernel.
    build: str = ""
    error: str = ""
    # When the command that measured this started.
    started: str = ""


# Contender -> measurement, for one case such as a workload.
Row = dict[str, Measurement]
# Case -> row, for one figure.
Results = dict[str, Row]
