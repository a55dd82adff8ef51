"""Every public feature on a small and a large input, beside its fastest peer, the worst first.

Each other module of this package lists one family's `Case` objects in ``CASES``, and is found by
itself. ``--cases`` selects cases by name, and ``--avx2`` holds every library to AVX2.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from math import inf, isnan, nan
from pkgutil import iter_modules

from bench.cases import Case
from bench.records import Job, Results, Row
from bench.report import duration, fastest, get, megabytes, number, speedup, table, times
from bench.runner import Runner

OURS = "kmcore"
# A call that takes more seconds than this is timed only once.
ONCE_OVER = 1


def measure(runner: Runner) -> None:
    """Time the chosen cases. Each library keeps one process for all of them."""
    for family in iter_modules(__path__):
        for case in import_module(f"{__name__}.{family.name}").CASES:
            name = f"{family.name}/{case.name}"
            if re.search(runner.cases, name, re.IGNORECASE):
                compare(runner, name, case)


def compare(runner: Runner, name: str, case: Case) -> None:
    """Time one case on each of its inputs."""
    for data in case.inputs:
        jobs = {
            library: Job(library, "snippet", data, {"code": code}, hold_to_avx2=runner.avx2)
            for library, code in case.snippets().items()
        }
        runner.compare(
            f"{name}: {data}" + ", AVX2" * runner.avx2,
            jobs,
            once_over=ONCE_OVER,
            keep_processes=True,
            with_sse=False,
        )


def report(results: Results) -> Iterator[str]:
    """Yield the cases in the order of their speed-ups, and then those without a peer."""
    ratios = {case: speedup(row, row.keys() - {OURS}) for case, row in results.items()}
    order = sorted(results, key=lambda case: inf if isnan(ratios[case]) else ratios[case])
    header = ["Speed-up", "Case", OURS, "Fastest peer", "Its time", "ARI", "Peak memory"]
    yield table(header, ([times(ratios[case]), case, *_cells(results[case])] for case in order))
    compared = [ratio for ratio in ratios.values() if not isnan(ratio)]
    yield (
        f"kmcore is slower in {sum(ratio < 1 for ratio in compared)} of the {len(compared)} cases "
        f"with a peer, and at least twice as fast in {sum(ratio >= 2 for ratio in compared)}. "
        "Paired values are kmcore's, then the peer's. ARI is the adjusted Rand index of the labels "
        "against the generated groups."
    )


def _cells(row: Row) -> list[str]:
    peer = fastest(row, row.keys() - {OURS})
    both = get(row, OURS), get(row, peer)
    return [
        duration(both[0]),
        peer,
        duration(both[1]),
        " / ".join(number(each.extras.get("ari", nan), ".2f") for each in both),
        " / ".join(megabytes(each.peak_bytes) for each in both),
    ]
