"""The same 25 iterations in every library, on the dense workloads."""

from collections.abc import Iterator
from functools import partial

from bench.contenders import LIBRARIES, lead, quality_table, same_work_jobs, time_table
from bench.libraries import EXACT_PEERS, PEERS
from bench.records import Job, Measurement, Results
from bench.report import (
    at_most,
    duration,
    get,
    goals,
    mean_ratio,
    megabytes,
    number,
    speedup,
    table,
    times,
    worst,
)
from bench.runner import Runner
from bench.workloads import SAME_WORK

BASELINE = "patch16 cut to 20,000 rows, k = 64"
# The "small multiple of k x d" in the memory limit, in float64 copies of the centers.
CENTER_COPIES = 8


def measure(runner: Runner) -> None:
    """Run all libraries on each workload, and plain NumPy on a small one."""
    for name, data in runner.select(SAME_WORK).items():
        runner.compare(name, same_work_jobs(name, data))
    for data in runner.select(["patch16"]).values():
        small = partial(data, n_rows=20_000, k=64)
        libraries = ("kmcore", "scikit-learn", "NumPy")
        runner.compare(BASELINE, {each: Job(each, "same_work", small) for each in libraries})


def report(results: Results) -> Iterator[str]:
    """Yield times, goals, quality, memory and the baseline."""
    dense = {name: results[name] for name in SAME_WORK if name in results}
    against_all = [lead(row) for row in dense.values()]
    against_exact = [speedup(row, EXACT_PEERS) for row in dense.values()]
    yield from time_table(dense)
    yield goals(
        ("Fastest peer, geometric mean", mean_ratio(against_all), 8, 12),
        ("Fastest peer, worst workload", worst(against_all), 3, 5),
        ("Fastest exact peer, geometric mean", mean_ratio(against_exact), 2, None),
        ("Fastest exact peer, worst workload", worst(against_exact), 0.9, None),
    )
    yield from coverage(dense)
    yield from quality_table(dense)
    yield (
        "Peak memory beyond the input. The plain limit is one copy of X, 128 bytes a row and "
        f"{CENTER_COPIES} float64 copies of the centers. Bounds and quantized rows may add "
        "the larger of X "
        "and 256 bytes a row; the verdict is on that full limit."
    )
    yield _memory_table(dense)
    if row := results.get(BASELINE):
        yield f"The NumPy baseline, on {BASELINE}."
        yield table(
            ["Library", "Time", "kmcore's speed-up", "SSE", "Peak memory"],
            (
                [
                    name,
                    duration(each),
                    times(speedup(row, [name])),
                    number(each.sse, ".7g"),
                    megabytes(each.peak_bytes),
                ]
                for name, each in row.items()
            ),
        )


def coverage(results: Results) -> Iterator[str]:
    """Yield a warning if the verdicts rest on less than all peers on all workloads."""
    finished = sum(get(row, peer).seconds > 0 for row in results.values() for peer in PEERS)
    if finished < (expected := len(SAME_WORK) * len(PEERS)):
        yield f"**Partial:** the verdicts rest on {finished} of {expected} peer measurements."


def _memory_table(results: Results) -> str:
    lines = []
    for name, row in results.items():
        shape = max(row.values(), key=lambda each: each.n_rows, default=Measurement())
        plain = shape.input_bytes + 128 * shape.n_rows + CENTER_COPIES * 8 * shape.k * shape.d
        full = plain + max(shape.input_bytes, 256 * shape.n_rows)
        peaks = [get(row, each).peak_bytes for each in LIBRARIES]
        sizes = map(megabytes, [shape.input_bytes, *peaks, plain, full])
        lines.append([name, *sizes, at_most(get(row, "kmcore").peak_bytes, full)])
    return table(["Workload", "X", *LIBRARIES, "Plain limit", "Full limit", "Verdict"], lines)
