"""Ward's linkage of letter and average linkage of pendigits, against fastcluster."""

from collections.abc import Iterator
from functools import partial
from math import nan

from bench.records import Job, Results
from bench.report import at_least, duration, get, megabytes, number, speedup, table, times
from bench.runner import Runner
from bench.sources import local_files
from bench.workloads import read_labelled

OURS, PEER = "kmcore", "fastcluster"
CASES = {"letter": "ward", "pendigits": "average"}
LEAST_SPEEDUP = 2


def measure(runner: Runner) -> None:
    """Build each whole tree from the rows, distances included."""
    for name, linkage in CASES.items():
        data = partial(read_labelled, *local_files(f"uci/{name}.csv.gz"))
        jobs = {each: Job(each, "tree", data, {"linkage": linkage}) for each in (OURS, PEER)}
        runner.compare(f"{name}, {linkage}", jobs, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the fits and the goals. Both sets have tied distances, so the trees differ a little."""
    fits = [(case, name, get(row, name)) for case, row in results.items() for name in (OURS, PEER)]
    yield table(
        ["Case", "Library", "Time", "Peak memory", "Sum of heights"],
        (
            [
                case,
                name,
                duration(fit),
                megabytes(fit.peak_bytes),
                number(fit.extras.get("heights", nan), ",.1f"),
            ]
            for case, name, fit in fits
        ),
    )
    ratios = {case: speedup(row, [PEER], OURS) for case, row in results.items()}
    yield table(
        ["Case", "Speed-up", "Target", "Verdict"],
        (
            [case, times(ratio), f"{LEAST_SPEEDUP}x", at_least(ratio, LEAST_SPEEDUP)]
            for case, ratio in ratios.items()
        ),
    )
