"""The timing process of one library: reads pickled jobs, and writes pickled measurements."""

import gc
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

from bench.audit import audit
from bench.libraries import LIBRARIES, snippets, summaries, tasks
from bench.meter import Meter
from bench.records import Job, Measurement
from bench.sse import sse
from bench.workloads import Workload


def serve(name: str) -> None:
    """Answer jobs until the input closes."""
    requests = os.fdopen(0, "rb")
    # Some peers print from native code, so replies need a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    library = LIBRARIES[name]
    own = import_module(f"bench.libraries.{library.own_tasks or 'tasks'}")
    about = (
        own.describe() if hasattr(own, "describe") else f"{name} {version(library.distribution)}"
    )

    def reply(measurement: Measurement) -> None:
        pickle.dump(measurement, replies)
        replies.flush()

    reply(Measurement(build=about))
    loaded, warm = None, set()
    while requests.peek(1):
        job, with_sse = pickle.load(requests)
        if repr(job.data) != loaded:
            workload, loaded = job.data(), repr(job.data)
        home = next(
            module for module in (own, snippets, summaries, tasks) if hasattr(module, job.task)
        )
        task = getattr(home, job.task)
        # A snippet warms up by itself.
        if job.task not in warm and home is not snippets:
            tasks.warm_up(job.task, task, library, workload)
            warm.add(job.task)
            gc.freeze()
        build = "; ".join([about, *_blas_kernels()])
        reply(_measure(partial(task, library), job, workload, with_sse, build))


def _measure(
    task: Callable[..., Any], job: Job, workload: Workload, with_sse: bool, build: str
) -> Measurement:
    os.environ.pop("KMCORE_ENGINE", None)
    if job.strategy:
        os.environ["KMCORE_ENGINE"] = job.strategy
    meter = Meter(job.calls)
    outcome = task(meter, workload, **job.settings)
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
