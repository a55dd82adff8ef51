"""KMeans(k, random_state=0).fit(X) against scikit-learn's."""

from collections.abc import Iterator
from functools import partial
from math import exp, isnan, log, sqrt
from statistics import fmean, stdev

from bench.records import Job, Results
from bench.report import at_most, get, goals, head_to_head, mean_ratio, number, speedup, table
from bench.runner import Runner
from bench.workloads import DENSE, n_clusters

PEER = "scikit-learn"
CONTENDERS = ("kmcore", PEER)
# scikit-learn needs minutes for one round, so only fits of under this many seconds are repeated.
ONCE_OVER = 3.0
# One seed says little about SSE, and small samples make several seeds affordable.
SEEDS = 8
SAMPLE_ROWS = 4000


def measure(runner: Runner) -> None:
    """Fit each workload whole with one seed, and a sample of it with several."""
    loaders = runner.select(DENSE)
    for name, data in loaders.items():
        jobs = {each: Job(each, "fit", data) for each in CONTENDERS}
        runner.compare(name, jobs, once_over=ONCE_OVER)
    for name, data in loaders.items():
        k = n_clusters(name)
        sample = partial(data, n_rows=SAMPLE_ROWS, k=min(k, max(16, k // 8)))
        for seed in range(SEEDS):
            jobs = {each: Job(each, "fit", sample, {"random_state": seed}) for each in CONTENDERS}
            runner.compare(f"{name}/{seed}", jobs, once_over=0, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield times, the goal, and SSE over seeds."""
    whole = {name: results[name] for name in DENSE if name in results}
    mean = mean_ratio(speedup(row, [PEER]) for row in whole.values())
    sse = mean_ratio(get(row, "kmcore").sse / get(row, PEER).sse for row in whole.values())
    yield head_to_head(whole, PEER)
    yield goals((f"Geometric mean, {len(whole)} of {len(DENSE)} workloads", mean, 10, 20))
    yield f"SSE, ours / theirs, geometric mean: {number(sse, '.5f')}."

    ratios: dict[str, list[float]] = {}
    for case, row in results.items():
        if case not in whole:
            ratio = get(row, "kmcore").sse / get(row, PEER).sse
            ratios.setdefault(case.partition("/")[0], []).append(ratio)
    ratios["all"] = [ratio for group in ratios.values() for ratio in group]
    yield (
        f"SSE over {SEEDS} seeds, on {SAMPLE_ROWS:,} rows with fewer clusters. It counts as equal "
        "unless ours is higher by more than two standard errors."
    )
    yield table(
        ["Sample", "SSE, ours / theirs", "Standard error", "Equal or better"],
        ([name, *_judge(group)] for name, group in ratios.items()),
    )


def _judge(ratios: list[float]) -> list[str]:
    if len(ratios) < 2 or any(map(isnan, ratios)):
        return ["-", "-", "not measured"]
    logarithms = [log(ratio) for ratio in ratios]
    mean, error = fmean(logarithms), stdev(logarithms) / sqrt(len(ratios))
    return [f"{exp(mean):.5f}", f"{error:.5f}", at_most(mean, 2 * error)]
