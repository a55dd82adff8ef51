"""Fashion-MNIST with 300,000 cannot-links, against plain Lloyd iterations."""

from collections.abc import Iterator
from functools import partial

from bench.audit import solved
from bench.pair_workloads import fashion_apart
from bench.records import Job, Measurement, Results
from bench.report import at_most, duration, get, holds, mean_ratio, number, table, times
from bench.runner import Runner
from kmcore.seeding import kmeans_plusplus

N_PAIRS = 300_000
SEEDS = 5
MOST_TIME = 3


def measure(runner: Runner) -> None:
    """Fit with and without the pairs, from the same k-means++ centers."""
    for data in runner.select(["fashion10"]).values():
        workload = data()
        for seed in range(SEEDS):
            init, _ = kmeans_plusplus(workload.X, workload.k, random_state=seed)
            settings = {"init": init, "n_init": 1, "random_state": seed}
            jobs = {
                "pairs": Job("kmcore", "constrained", partial(fashion_apart, N_PAIRS), settings),
                "lloyd": Job("kmcore", "fit", data, {**settings, "algorithm": "lloyd"}),
            }
            runner.compare(str(seed), jobs, keep_processes=True)


def report(results: Results) -> Iterator[str]:
    """Yield each seed's times, and the goals."""
    lines, ratios = [], []
    for seed, row in results.items():
        both = ours, plain = get(row, "pairs"), get(row, "lloyd")
        ratios.append(_per_iteration(ours) / _per_iteration(plain))
        lines.append(
            [
                seed,
                " / ".join(map(duration, both)),
                " / ".join(number(each.iterations, ".0f") for each in both),
                " / ".join(number(1e3 * _per_iteration(each), ".1f", " ms") for each in both),
                times(ratios[-1]),
                ours.extras.get("broken", "-"),
            ]
        )
    yield 'Paired values are with the pairs, then KMeans(algorithm="lloyd") without them.'
    yield table(
        ["Seed", "Whole fit", "Iterations", "Per iteration", "Ratio", "Broken pairs"], lines
    )
    n_solved, mean = sum(solved(get(row, "pairs")) for row in results.values()), mean_ratio(ratios)
    limit = f"{MOST_TIME}x"
    yield table(
        ["Figure", "Measured", "Target", "Verdict"],
        [
            ["All pairs met", f"{n_solved} of {len(lines)}", "all", holds(n_solved == len(lines))],
            ["Per iteration, geometric mean", times(mean), limit, at_most(mean, MOST_TIME)],
            ["Per iteration, worst", times(max(ratios)), limit, at_most(max(ratios), MOST_TIME)],
        ],
    )


def _per_iteration(measurement: Measurement) -> float:
    return measurement.seconds / measurement.iterations
