"""The timing process of one library: reads pickled jobs, and writes pickled measurements."""

import gc
import os
import pickle
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from threadpoolctl import threadpool_info

from bench.audit import audit
from bench.libraries import ADAPTERS
from bench.meter import Meter
from bench.records import Job, Measurement
from bench.sse import sse
from bench.workloads import Workload, generate


def serve(library: str) -> None:
    """Answer jobs until the input closes."""
    requests = os.fdopen(0, "rb")
    # Some peers print from native code, so replies need a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    adapter = import_module(ADAPTERS[library])
    # A tiny fit finishes the lazy imports before anything is timed.
    warm_up = getattr(adapter, "warm_up", None) or adapter.same_work
    warm_up(Meter(), generate(256, 4, 2, "float32", clustered=True))
    build = "; ".join([adapter.describe(), *_blas_kernels()])
    gc.freeze()

    def reply(measurement: Measurement) -> None:
        pickle.dump(measurement, replies)
        replies.flush()

    reply(Measurement(build=build))
    loaded = None
    while requests.peek(1):
        job, with_sse = pickle.load(requests)
        if repr(job.data) != loaded:
            workload, loaded = job.data(), repr(job.data)
        reply(_measure(adapter, job, workload, with_sse, build))


def _measure(
    adapter: ModuleType, job: Job, workload: Workload, with_sse: bool, build: str
) -> Measurement:
    os.environ.pop("KMCORE_ENGINE", None)
    if job.engine:
        os.environ["KMCORE_ENGINE"] = job.engine
    meter = Meter(job.calls)
    outcome = getattr(adapter, job.task)(meter, workload, **job.settings)
    X = workload.X
    measurement = Measurement(
        seconds=meter.seconds,
        peak_bytes=meter.peak_bytes,
        n_rows=X.shape[0],
        d=X.shape[1],
        k=workload.k,
        input_bytes=X.data.nbytes,
        build=build,
    )
    if outcome:
        measurement.iterations = outcome.iterations
        if with_sse:
            measurement.sse = sse(X, outcome.centers, outcome.labels)
            if outcome.labels is not None:
                measurement.extras = audit(workload, outcome.labels)
        measurement.extras |= outcome.extras
    return measurement


def _blas_kernels() -> list[str]:
    return sorted(
        f"{Path(pool['filepath']).parent.stem}'s {pool['internal_api']} {pool.get('architecture')}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    )


if __name__ == "__main__":
    serve(sys.argv[1])
