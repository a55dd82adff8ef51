"""Demands, pairs with sizes, and many hard or soft pairs, against plain Lloyd iterations."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bench.pair_workloads import blobs_with_pairs
from bench.records import Job, Results
from bench.report import at_most, duration, get, number, table, times
from bench.runner import Runner
from bench.size_workloads import territories
from bench.workloads import Workload

_BALANCED = {"balanced": True, "balance_tolerance": 0.05}
_SOFT = {"must_link_weight": "auto", "cannot_link_weight": "auto"}
_MANY_PAIRS = partial(blobs_with_pairs, 100_000, 300_000)


def _weighted_by_demand() -> Workload:
    workload = territories(False)
    return replace(workload, constraints={"size_weight": workload.constraints["size_weight"]})


# Case -> the workload, the settings, and the target for the ratio of time per iteration.
CASES: dict[str, tuple[Callable[[], Workload], dict[str, Any], int]] = {
    "size_weight": (partial(territories, False), _BALANCED, 15),
    "size_weight, default weights": (_weighted_by_demand, _BALANCED, 15),
    "pairs with sizes": (partial(territories, True), _BALANCED, 8),
    "hard pairs": (_MANY_PAIRS, {}, 4),
    "soft pairs": (_MANY_PAIRS, _SOFT, 6),
    "hard pairs, k = 50": (partial(_MANY_PAIRS, 50), {}, 4),
    "soft pairs, k = 50": (partial(_MANY_PAIRS, 50), _SOFT, 6),
    "hard pairs, half must-links": (partial(_MANY_PAIRS, 20, True), {}, 4),
    "soft pairs, half must-links": (partial(_MANY_PAIRS, 20, True), _SOFT, 6),
}


def measure(runner: Runner) -> None:
    """Fit with and without the constraints, from the same random rows."""
    for case, (data, settings, _) in CASES.items():
        start = {"init": data().centers, "n_init": 1, "random_state": 0}
        jobs = {
            "constrained": Job("kmcore", "constrained", data, start | settings),
            "lloyd": Job(
                "kmcore", "fit", partial(_unconstrained, data), start | {"algorithm": "lloyd"}
            ),
        }
        runner.compare(case, jobs, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield the times, and a verdict on each case."""
    lines = []
    for case, row in results.items():
        both = ours, plain = get(row, "constrained"), get(row, "lloyd")
        ratio = (ours.seconds / ours.iterations) / (plain.seconds / plain.iterations)
        counts = " / ".join(number(each.iterations, ".0f") for each in both)
        target = CASES[case][2]
        spans = " / ".join(map(duration, both))
        lines.append([case, spans, counts, times(ratio), f"{target}x", at_most(ratio, target)])
    yield 'Paired values are with the constraints, then KMeans(algorithm="lloyd") without them.'
    yield table(["Case", "Whole fit", "Iterations", "Per iteration", "Target", "Verdict"], lines)


def _unconstrained(data: Callable[[], Workload]) -> Workload:
    return replace(data(), constraints={})
