"""Chosen rows and questions against as many random ones, scored by `SemiSupervisedClustering`."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from bench.records import Measurement, Results
from bench.report import at_least, table
from bench.runner import Runner
from bench.supervision_protocol import SEEDS, Case, Trial, set_names, trial
from kmcore import SemiSupervisedClustering
from kmcore.constraints import ask_pairs, suggest_rows

QUESTIONS = 100
CASES = {
    "rows": Case(labels=0.02),
    "pairs": Case(pairs=QUESTIONS),
    "pairs, a tenth wrong": Case(pairs=QUESTIONS, wrong=0.1),
}
COLUMNS = [f"{how} {case}" for case in CASES for how in ("Random", "Chosen")]
# Other ways to spend the questions: the share of "don't know", and the number of calls.
VARIANTS = {"A fifth don't know": (0.2, 1), "In ten calls": (0.0, 10)}
# The protocol's random rows include one of each class, which a user cannot arrange.
UNIFORM = "Uniformly random rows"
COLUMNS += [*VARIANTS, UNIFORM]


def measure(runner: Runner) -> None:
    """Fit each draw. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name in set_names():
        scores: dict[str, list[float]] = {column: [] for column in COLUMNS}
        for title, case in CASES.items():
            for seed in SEEDS:
                drawn = trial(name, case, seed)
                assert drawn is not None
                scores[f"Random {title}"].append(_score(drawn, seed))
                scores[f"Chosen {title}"].append(_score(_chosen(drawn, case, seed), seed))
                if case.labels:
                    scores[UNIFORM].append(_score(_uniform(drawn, seed), seed))
                for variant, settings in VARIANTS.items() if title == "pairs" else ():
                    scores[variant].append(_score(_chosen(drawn, case, seed, *settings), seed))
        runner.record(name, {k: Measurement(extras={"mean": fmean(v)}) for k, v in scores.items()})


def report(results: Results) -> Iterator[str]:
    """Yield the accuracies, and the verdicts."""
    yield f"Mean accuracy with 2% labelled rows or {QUESTIONS} pairs, in percent."
    halves = {"Development half": "development", "Test half": "test", "All 21 sets": None}
    groups = {name: [name] for name in results} | {k: set_names(v) for k, v in halves.items()}
    means = {
        title: [100 * fmean(results[name][c].extras["mean"] for name in names) for c in COLUMNS]
        for title, names in groups.items()
    }
    yield table(["Set", *COLUMNS], ([k, *(f"{x:.1f}" for x in v)] for k, v in means.items()))
    random_rows, rows, _, pairs, random_noisy, noisy, *_ = means["All 21 sets"]
    goals = (
        ("Gain of chosen rows", rows - random_rows, 4, 6),
        ("Chosen pairs", pairs, 80.5, 83),
        ("Chosen pairs, a tenth wrong", noisy, random_noisy, 78),
    )
    yield table(
        ["Figure", "Measured", "Target", "Aim", "Verdict"],
        ([name, *(f"{x:.1f}" for x in each), at_least(*each)] for name, *each in goals),
    )


def _labelled(drawn: Trial, rows: NDArray[np.int64]) -> Trial:
    y = np.full(len(drawn.X), -1)
    y[rows] = drawn.classes[rows]
    return drawn._replace(y=y, scored=y < 0)


def _uniform(drawn: Trial, seed: int) -> Trial:
    """Replace the labels by as many that are drawn without regard to the classes."""
    order = np.random.default_rng(seed).permutation(len(drawn.X))
    return _labelled(drawn, order[: np.count_nonzero(~drawn.scored)])


def _chosen(drawn: Trial, case: Case, seed: int, unknown: float = 0, n_calls: int = 1) -> Trial:
    """Replace the random supervision by as much that is chosen. Held-out rows are not offered."""
    if drawn.y is not None:
        rows = suggest_rows(drawn.X, int((drawn.y >= 0).sum()), random_state=seed)
        return _labelled(drawn, rows)
    offered = np.flatnonzero(~drawn.scored)
    classes = drawn.classes[offered]
    draws = iter(np.random.default_rng([seed, 1]).permutation(QUESTIONS))

    def oracle(i: int, j: int) -> bool | None:
        if (draw := next(draws)) >= (1 - unknown) * QUESTIONS:
            return None
        return bool((classes[i] == classes[j]) != (draw < case.wrong * QUESTIONS))

    X, k = drawn.X[offered], drawn.n_clusters
    answers: dict[tuple[int, int], bool | None] = {}
    for _ in range(n_calls):
        pairs = ask_pairs(X, oracle, k, QUESTIONS // n_calls, answers=answers, random_state=seed)
    return drawn._replace(must_link=offered[pairs[0]], cannot_link=offered[pairs[1]])


def _score(given: Trial, seed: int) -> float:
    model = SemiSupervisedClustering(given.n_clusters, random_state=seed)
    model.fit(given.X, given.y, must_link=given.must_link, cannot_link=given.cannot_link)
    return given.score(model.labels_)
