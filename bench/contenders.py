"""The contenders of the same-work figures, and which of them count as kmcore's rivals."""

from collections.abc import Callable, Iterator
from typing import Any

from bench.libraries import EXACT_PEERS, PEERS
from bench.records import Job, Results, Row
from bench.report import duration, fastest, get, number, speedup, table, times
from bench.workloads import Workload, n_columns

# The peers' other approximate modes -> their settings, and the fewest columns that they run on.
# faiss's refuses fewer, and the narrowest codes are far from the same SSE there.
MODES: dict[str, tuple[dict[str, str], int]] = {
    "faiss/SuperKmeans": ({"kind": "SuperKmeans"}, 32),
    "SuperKMeans/sq8": ({"quantizer": "sq8"}, 1),
    "SuperKMeans/lvq4": ({"quantizer": "lvq4"}, 32),
    "SuperKMeans/rabitq": ({"quantizer": "rabitq"}, 32),
}
LIBRARIES = ("kmcore", *PEERS)
CONTENDERS = (*LIBRARIES, *MODES)
SSE_MARGIN = 0.01


def same_work_jobs(
    name: str, data: Callable[[], Workload], hold_to_avx2: bool = False, **settings: Any
) -> dict[str, Job]:
    """Return the job of every contender that runs on a workload."""
    modes: dict[str, dict[str, str]] = {library: {} for library in LIBRARIES}
    modes |= {each: own for each, (own, fewest) in MODES.items() if n_columns(name) >= fewest}
    return {
        each: Job(each.partition("/")[0], "same_work", data, own | settings, None, hold_to_avx2)
        for each, own in modes.items()
    }


def rivals(row: Row) -> list[str]:
    """Return the peers, and those of their other modes that came near enough to kmcore's SSE."""
    limit = (1 + SSE_MARGIN) * get(row, "kmcore").sse
    return [*PEERS, *(mode for mode in MODES if get(row, mode).sse <= limit)]


def lead(row: Row) -> float:
    """Return kmcore's speed-up over its fastest rival."""
    return speedup(row, rivals(row))


def time_table(results: Results) -> Iterator[str]:
    """Yield every contender's time, and kmcore's speed-up over the fastest."""
    shown = [each for each in CONTENDERS if any(each in row for row in results.values())]

    def cell(row: Row, name: str) -> str:
        counts = name in ("kmcore", *rivals(row)) or name not in row
        return duration(get(row, name)) if counts else f"({duration(row[name])})"

    yield table(
        ["Workload", *shown, "Fastest peer", "Speed-up", "Over exact peers"],
        (
            [
                name,
                *(cell(row, each) for each in shown),
                fastest(row, rivals(row)),
                times(lead(row)),
                times(speedup(row, EXACT_PEERS)),
            ]
            for name, row in results.items()
        ),
    )
    if MODES.keys() & shown:
        yield f"A time in parentheses does not count: its SSE is over {SSE_MARGIN:.0%} above ours."


def quality_table(results: Results) -> Iterator[str]:
    """Yield every contender's SSE and iteration count."""

    def cell(row: Row, name: str) -> str:
        each = get(row, name)
        return number(each.sse, ".7g", f" ({each.iterations:.0f})")

    yield "SSE in float64, and iterations run. The approximate peers seed themselves."
    yield table(
        ["Workload", *CONTENDERS],
        ([name, *(cell(row, each) for each in CONTENDERS)] for name, row in results.items()),
    )
