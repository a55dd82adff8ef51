"""A cluster of two worker processes, against dask-ml on it and against a fit in memory."""

from collections.abc import Iterator
from functools import partial

from bench import large
from bench.figures.large_file import DEFAULT, LIBRARY, MOST_SLOWDOWN, same_bits
from bench.records import Job, Results
from bench.report import at_least, at_most, duration, get, number, table, times
from bench.runner import Runner

OURS, MEMORY, PEER = f"{LIBRARY}/cluster", f"{LIBRARY}/memory", "dask-ml"
LEAST_SPEEDUP, LONG_SECONDS = 5, 10

# Case -> rows, k, settings, and whether the peer takes part.
CASES = {
    "1,000,000 rows, k = 256": (1_000_000, 256, {}, True),
    "The same, from k-means||": (1_000_000, 256, {"init": "k-means||"}, True),
    "The same, as a default fit": (1_000_000, 256, DEFAULT, False),
    "4,000,000 rows, k = 1,024": (4_000_000, 1024, {}, False),
    "8,000,000 rows, k = 256, from k-means||": (8_000_000, 256, {"init": "k-means||"}, False),
    "2,000,000 rows, k = 256, a default fit": (2_000_000, 256, DEFAULT, False),
    "8,000,000 rows, k = 256, a default fit": (8_000_000, 256, DEFAULT, False),
}


def measure(runner: Runner) -> None:
    """Start a cluster for each fit."""
    large.prepare()
    for case, (n_rows, k, settings, has_peer) in CASES.items():
        data = partial(large.mapped, n_rows, k)
        jobs = {
            OURS: Job(LIBRARY, "cluster", data, settings),
            MEMORY: Job(LIBRARY, "memory", data, settings),
        }
        if has_peer:
            jobs[PEER] = Job(PEER, "cluster", data, settings)
        runner.compare(case, jobs, with_sse=has_peer)


def report(results: Results) -> Iterator[str]:
    """Yield the times, with the goal wherever one applies."""
    lines = []
    for case, row in results.items():
        ours, memory, peer = (get(row, name) for name in (OURS, MEMORY, PEER))
        slowdown, speedup = ours.seconds / memory.seconds, peer.seconds / ours.seconds
        sse = ours.sse / peer.sse
        has_goal = "default" in case or memory.seconds >= LONG_SECONDS
        goal = f" {at_most(slowdown, MOST_SLOWDOWN)}" if has_goal else ""
        against = [duration(peer), f"{times(speedup)} {at_least(speedup, LEAST_SPEEDUP)}"]
        lines.append(
            [
                case,
                duration(ours),
                duration(memory),
                times(slowdown) + goal,
                same_bits(ours, memory),
                *([*against, number(sse, ".4f")] if PEER in row else ["-"] * 3),
            ]
        )
    yield "Unless stated, 25 iterations from given centers. The labels are fetched."
    header = ["Job", "Cluster", "In memory", "Ratio", "Same bits", "dask-ml", "Speed-up"]
    yield table([*header, "SSE, ours / theirs"], lines)
