"""Quality of STING and CLIQUE with default settings, on shapes and planted subspace clusters."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

import kmcore
from bench.records import Measurement, Results
from bench.report import table
from bench.runner import Runner
from bench.sources import local_files

SHAPES = (
    "a1", "a3", "aggregation", "chameleon_t4_8k", "chameleon_t7_10k", "compound", "d31", "flame",
    "jain", "pathbased", "r15", "s1", "s2", "s3", "spiral", "unbalance",
)  # fmt: skip
# The rules were chosen without these.
HELD_OUT = ("a2", "s4", "birch1", "birch2")
# The range of a planted cluster's standard deviations, in columns of width 1.
SPREADS = {"planted, tight": (0.01, 0.02), "planted, wide": (0.05, 0.08)}
SEEDS = range(100, 130)
NOISE_SHARE = 0.1
SETTINGS = {"STING": ("STING", True), "CLIQUE": ("CLIQUE", True)} | {
    f"{name}, adaptive=False": (name, False) for name in ("STING", "CLIQUE")
}


def planted(seed: int, spreads: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Return uniform rows in 10 to 20 columns, most of which gather in 2 to 5 of them.

    There are 3 to 5 clusters, which are Gaussian for an odd seed and uniform for an even one.
    """
    rng = np.random.default_rng(seed)
    n_columns, k, n_rows = rng.integers(10, 21), rng.integers(3, 6), (2000, 5000, 10_000)[seed % 3]
    X = rng.random((n_rows, n_columns))
    groups = rng.choice(k + 1, n_rows, p=[NOISE_SHARE] + [(1 - NOISE_SHARE) / k] * k) - 1
    for group in range(k):
        rows = np.flatnonzero(groups == group)
        for column in rng.choice(n_columns, rng.integers(2, 6), replace=False):
            scores = rng.normal(size=len(rows)) if seed % 2 else rng.uniform(-1.73, 1.73, len(rows))
            X[rows, column] = rng.uniform(0.15, 0.85) + rng.uniform(*spreads) * scores
    return X, groups


def measure(runner: Runner) -> None:
    """Score whole fits. Noise counts as one more class. No peer runs."""
    if "kmcore" not in runner.libraries:
        return
    for name in SHAPES + HELD_OUT:
        (path,) = local_files(f"shapes/{name}.csv.gz")
        cells = np.loadtxt(path, delimiter=",", skiprows=1)
        tables = [(cells[:, :-1], cells[:, -1])]
        runner.record(name, {setting: _score(setting, tables) for setting in SETTINGS})
    for name, spreads in SPREADS.items():
        tables = [planted(seed, spreads) for seed in SEEDS]
        runner.record(name, {each: _score(each, tables) for each in SETTINGS if "CLIQUE" in each})


def _score(setting: str, tables: list[tuple[np.ndarray, np.ndarray]]) -> Measurement:
    name, adaptive = SETTINGS[setting]
    model, start = getattr(kmcore, name)(adaptive=adaptive), perf_counter()
    scores = [kmcore.metrics.adjusted_rand_score(y, model.fit_predict(X)) for X, y in tables]
    return Measurement(perf_counter() - start, extras={"ari": float(np.mean(scores))})


def report(results: Results) -> Iterator[str]:
    """Yield the adjusted Rand index of each case, and the mean over the shapes."""
    lines = [
        [name, *(f"{row[each].extras['ari']:.3f}" if each in row else "" for each in SETTINGS)]
        for name, row in results.items()
    ]
    means = [np.mean([results[name][each].extras["ari"] for name in SHAPES]) for each in SETTINGS]
    lines.insert(len(SHAPES), ["Mean of the above", *(f"{mean:.3f}" for mean in means)])
    yield table(["Data", *SETTINGS], lines)
