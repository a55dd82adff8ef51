"""Balanced demand: the final assignment's cost above its linear relaxation, and above `milp`."""

import hashlib
from collections.abc import Iterator
from math import inf, isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import cdist

import kmcore
from bench.cache import cache_directory
from bench.records import Measurement, Results, Row
from bench.report import at_most, holds, table
from bench.runner import Runner
from bench.workloads import generate

TOLERANCES = (0.1, 0.05, 0.01, 0.001)
# Only in this case do all rows weigh the same, instead of their demands.
_ALIKE = "The same, sample_weight=1"
# Case -> rows, columns, clusters, and the sigma of the log-normal demands.
CASES = {
    "3,000 x 2, k = 10, sigma 0.5": (3000, 2, 10, 0.5),
    "3,000 x 2, k = 10, sigma 1.5": (3000, 2, 10, 1.5),
    "3,000 x 16, k = 10, sigma 1": (3000, 16, 10, 1.0),
    "2,000 x 2, k = 40, sigma 1": (2000, 2, 40, 1.0),
    _ALIKE: (2000, 2, 40, 1.0),
}
TARGET, AIM, MILP_SECONDS = 0.01, 0.001, 60


def measure(runner: Runner) -> None:
    """Fit blobs with random demands. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for case, (n, d, k, sigma) in CASES.items():
        X = generate(n, d, k, "float64", clustered=True).X
        demand = np.random.default_rng(1).lognormal(sigma=sigma, size=n)
        weights = np.ones(n) if case == _ALIKE else demand
        trials = {str(each): _trial(X, weights, demand, k, each) for each in TOLERANCES}
        runner.record(case, {name: Measurement(extras=each) for name, each in trials.items()})


def report(results: Results) -> Iterator[str]:
    """Yield the gaps by tolerance."""
    yield (
        "The cost above the relaxation for the same centers. Where that is over the target, the "
        f"cost above the best labels that milp finds in {MILP_SECONDS} s follows in parentheses."
    )
    yield table(
        ["Blobs, log-normal demand", *(f"Tolerance {each:.1%}" for each in TOLERANCES)],
        ([case, *(_cell(row, each) for each in TOLERANCES)] for case, row in results.items()),
    )
    trials = [each.extras for row in results.values() for each in row.values()]
    worst = max(trial["gap"] if isnan(trial["milp"]) else trial["milp"] for trial in trials)
    yield (
        f"No cost is more than {worst:.2%} above milp's. The target of {TARGET:.0%} is "
        f"{at_most(worst, TARGET)}, and the aim is {AIM:.1%}. Every fit is within its bounds: "
        f"{holds(not any(trial['broken'] for trial in trials))}."
    )


def _cell(row: Row, tolerance: float) -> str:
    gap, above = (row[str(tolerance)].extras[name] for name in ("gap", "milp"))
    if isnan(above):
        return f"{gap:.2%}"
    return f"{gap:.2%} ({'milp finds none' if above == -1 else f'{above:+.2%}'})"


def _trial(
    X: NDArray[Any], weights: NDArray[Any], demand: NDArray[Any], k: int, tolerance: float
) -> dict[str, float]:
    model = kmcore.ConstrainedKMeans(k, balanced=True, balance_tolerance=tolerance, random_state=0)
    model.fit(X, sample_weight=weights, size_weight=demand)
    low, high = demand.sum() / k * np.array([1 - tolerance, 1 + tolerance])
    loads = np.bincount(model.labels_, demand, k)
    costs = weights[:, None] * cdist(X, model.cluster_centers_, "sqeuclidean")
    cost = float(costs[np.arange(len(X)), model.labels_].sum())
    gap = max(0.0, cost / _least_cost(costs, demand, low, high, splits=True) - 1)
    return {
        "gap": gap,
        "milp": cost / _least_cost(costs, demand, low, high) - 1 if gap > TARGET else nan,
        "broken": int(np.sum((loads < low * (1 - 1e-9)) | (loads > high * (1 + 1e-9)))),
    }


def _least_cost(
    costs: NDArray[Any], demand: NDArray[Any], low: float, high: float, splits: bool = False
) -> float:
    """Return the least cost that `milp` finds, or infinity. The answer is cached."""
    key = hashlib.sha256(np.r_[costs.ravel(), demand, low, high, splits].tobytes()).hexdigest()
    path = cache_directory("milp") / f"{key[:32]}.txt"
    if not path.exists():
        n, k = costs.shape
        result = milp(
            costs.ravel(),
            constraints=[
                LinearConstraint(sparse.kron(demand[None], sparse.eye(k)), low, high),
                LinearConstraint(sparse.kron(sparse.eye(n), np.ones((1, k))), 1, 1),
            ],
            integrality=int(not splits),
            bounds=Bounds(0, 1),
            options={"time_limit": MILP_SECONDS},
        )
        path.write_text(str(inf if result.fun is None else result.fun), "utf-8")
    return float(path.read_text("utf-8"))
