"""The method: each library in its own process, interleaved, the best of several runs."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from bench.process import TimingProcess
from bench.records import Job, Measurement, Results, Row
from bench.workloads import Workload, load, prepare


@dataclass
class Runner:
    """Measures the cases of one figure, and collects them in ``results``."""

    libraries: list[str]
    workloads: list[str]
    repeats: int
    # A job whose first run takes more seconds than this is not repeated.
    once_over: float
    # For the figures that take them: a pattern that selects cases, and whether to hold to AVX2.
    cases: str = ""
    avx2: bool = False
    # A pattern that selects the contenders, some of which are modes of one library.
    contenders: str = ""
    # Stands in for the contenders that are left out.
    earlier: Results = field(default_factory=dict)
    results: Results = field(default_factory=dict)
    started: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC")
    _processes: dict[tuple[str, bool], TimingProcess] = field(default_factory=dict)

    def select(self, names: Iterable[str]) -> dict[str, Callable[..., Workload]]:
        """Prepare those of the workloads that the user wants, and return a loader for each."""
        chosen = [name for name in names if name in self.workloads]
        for name in chosen:
            prepare(name)
        return {name: partial(load, name) for name in chosen}

    def compare(
        self,
        case: str,
        jobs: dict[str, Job],
        *,
        once_over: float | None = None,
        keep_processes: bool = False,
        with_sse: bool = True,
    ) -> Row:
        """Run the jobs in turn, round after round, and record the best time of each.

        Processes end with the case unless ``keep_processes`` is set, which saves their start-up
        but lets buffers kept from one case hide from the next case's peak memory.
        """
        limit = self.once_over if once_over is None else min(once_over, self.once_over)
        wanted = {
            name: job
            for name, job in jobs.items()
            if job.library in self.libraries and re.search(self.contenders, name)
        }
        # All start at once, and nothing is timed until the last is ready.
        for process in [self._process(job) for job in wanted.values()]:
            process.wait_until_ready()

        row = {name: self._run(job, with_sse) for name, job in wanted.items()}
        repeated = [name for name, first in row.items() if first.seconds <= limit]
        for _ in range(1, self.repeats):
            for name in repeated:
                row[name] = _best(row[name], self._run(jobs[name], with_sse=False))

        if not keep_processes:
            self.close()
        left_out = jobs.keys() - wanted.keys()
        reused = {name: old for name, old in self.earlier.get(case, {}).items() if name in left_out}
        self.results.setdefault(case, {}).update(reused)
        return self.record(case, row)

    def record(self, case: str, row: Row) -> Row:
        """Add measurements to a case, and return all that it has."""
        for measurement in row.values():
            measurement.started = self.started
        self.results.setdefault(case, {}).update(row)
        print(".", end="", file=sys.stderr, flush=True)
        return self.results[case]

    def close(self) -> None:
        """End the timing processes."""
        while self._processes:
            self._processes.popitem()[1].close()

    def _run(self, job: Job, with_sse: bool) -> Measurement:
        measurement = self._process(job).run(job, with_sse)
        if measurement.error:
            # The library's next job gets a new process, so that only this one takes the blame.
            self._processes.pop((job.library, job.hold_to_avx2)).close()
        return measurement

    def _process(self, job: Job) -> TimingProcess:
        key = (job.library, job.hold_to_avx2)
        if key not in self._processes:
            self._processes[key] = TimingProcess(*key)
        return self._processes[key]


def _best(best: Measurement, latest: Measurement) -> Measurement:
    if latest.error:
        return latest
    best.seconds = min(best.seconds, latest.seconds)
    best.peak_bytes = max(best.peak_bytes, latest.peak_bytes)
    best.runs += 1
    return best
