"""Balanced demand: the final assignment's cost above its linear relaxation."""

from collections.abc import Iterator
from math import isnan, nan
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import kmcore
from bench.records import Measurement, Results, Row
from bench.report import holds, seeds_of, table
from bench.runner import Runner
from bench.workloads import generate

SEEDS = 3
TOLERANCES = (0.1, 0.05, 0.01, 0.001)
# Case -> rows, columns, clusters, and the sigma of the log-normal demands.
CASES = {
    "3,000 x 2, k = 10, sigma 0.5": (3000, 2, 10, 0.5),
    "3,000 x 2, k = 10, sigma 1.5": (3000, 2, 10, 1.5),
    "3,000 x 16, k = 10, sigma 1": (3000, 16, 10, 1.0),
    "2,000 x 2, k = 40, sigma 1": (2000, 2, 40, 1.0),
}


def measure(runner: Runner) -> None:
    """Fit blobs with random demands. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for case, (n, d, k, sigma) in CASES.items():
        X = generate(n, d, k, "float64", clustered=True).X
        demand = np.random.default_rng(1).lognormal(sigma=sigma, size=n)
        row = {
            f"{tolerance}/{seed}": Measurement(extras=_trial(X, demand, k, tolerance, seed))
            for tolerance in TOLERANCES
            for seed in range(SEEDS)
        }
        runner.record(case, row)


def report(results: Results) -> Iterator[str]:
    """Yield the gaps by tolerance."""
    yield (
        f"Mean gap over {SEEDS} seeds, and in parentheses the worst, for the same centers. The "
        "relaxation may split rows, so the best assignment has a gap too. Gaps have no target."
    )
    yield table(
        ["Blobs, log-normal demand", *(f"Tolerance {each:.1%}" for each in TOLERANCES)],
        ([case, *(_cell(row, each) for each in TOLERANCES)] for case, row in results.items()),
    )
    broken = any(each.extras.get("broken") for row in results.values() for each in row.values())
    yield f"Every fit that returns is within its bounds: {holds(not broken)}."


def _cell(row: Row, tolerance: float) -> str:
    trials = [each.extras["gap"] for each in seeds_of(row, str(tolerance))]
    gaps = [gap for gap in trials if not isnan(gap)]
    parts = [f"{fmean(gaps):.3%} ({max(gaps):.3%})"] if gaps else []
    if len(gaps) < len(trials):
        parts.append(f"{len(trials) - len(gaps)} raise")
    return ", ".join(parts)


def _trial(
    X: NDArray[Any], demand: NDArray[Any], k: int, tolerance: float, seed: int
) -> dict[str, float]:
    model = kmcore.ConstrainedKMeans(
        k, balanced=True, balance_tolerance=tolerance, random_state=seed
    )
    try:
        model.fit(X, size_weight=demand)
    except (kmcore.ConstraintSearchError, kmcore.InfeasibleConstraintsError):
        return {"gap": nan}
    low, high = demand.sum() / k * np.array([1 - tolerance, 1 + tolerance])
    loads = np.bincount(model.labels_, demand, k)
    costs = cdist(X, model.cluster_centers_, "sqeuclidean")
    cost = costs[np.arange(len(X)), model.labels_].sum()
    return {
        "gap": max(0.0, float(cost / _relaxation(costs, demand, low, high) - 1)),
        "broken": int(np.sum((loads < low * (1 - 1e-9)) | (loads > high * (1 + 1e-9)))),
    }


def _relaxation(costs: NDArray[Any], demand: NDArray[Any], low: float, high: float) -> float:
    """Return the least cost if rows may be split between clusters."""
    n, k = costs.shape
    loads = sparse.kron(demand[None], sparse.eye(k))
    result = linprog(
        costs.ravel(),
        A_ub=sparse.vstack([loads, -loads]),
        b_ub=np.repeat([high, -low], k),
        A_eq=sparse.kron(sparse.eye(n), np.ones((1, k))),
        b_eq=np.ones(n),
    )
    if not result.success:
        raise RuntimeError(result.message)
    return float(result.fun)
