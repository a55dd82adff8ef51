"""Accuracy of seeded and constrained k-means with a learned metric and weighted labels."""

from collections.abc import Iterator
from statistics import fmean

import kmcore
from bench.records import Measurement, Results
from bench.report import table
from bench.runner import Runner
from bench.supervision_protocol import CASES, SEEDS, Trial, set_names, trial

BOTH = {"learn_metric": True, "label_weight": "auto"}
METHODS = {
    "ConstrainedKMeans": (kmcore.ConstrainedKMeans, {}),
    "with label_weight": (kmcore.ConstrainedKMeans, {"label_weight": "auto"}),
    "with learn_metric": (kmcore.ConstrainedKMeans, {"learn_metric": True}),
    "with both": (kmcore.ConstrainedKMeans, BOTH),
    "SeededKMeans": (kmcore.SeededKMeans, {}),
    "seeded, with both": (kmcore.SeededKMeans, BOTH),
}
TARGETS = {"10% labels": 0.77, "1,000 pairs": 0.75}


def measure(runner: Runner) -> None:
    """Fit every case of the protocol. Nothing is timed, so this needs no process."""
    if "kmcore" not in runner.libraries:
        return
    for name in set_names():
        row = {}
        for title, case in CASES.items():
            draws = {seed: draw for seed in SEEDS if (draw := trial(name, case, seed))}
            for method, (kind, _) in METHODS.items():
                if draws and not (case.pairs and kind is kmcore.SeededKMeans):
                    scores = (_score(method, draws[seed], seed, case.wrong > 0) for seed in draws)
                    row[f"{method}/{title}"] = Measurement(extras={"accuracy": fmean(scores)})
        runner.record(name, row)


def report(results: Results) -> Iterator[str]:
    """Yield the mean accuracies, and those of each half beside the targets."""
    yield (
        f"Mean accuracy in percent over {len(results)} sets and {len(SEEDS)} seeds. label_weight "
        'is "auto". Where some pairs are wrong, all are soft, with the weight "auto".'
    )
    yield table(
        ["Case", *METHODS],
        ([case, *(_mean(results, f"{method}/{case}") for method in METHODS)] for case in CASES),
    )
    halves = {half: set_names(half) for half in ("development", "test")}
    parts = [
        results,
        *({n: results[n] for n in names if n in results} for names in halves.values()),
    ]
    yield table(
        ["ConstrainedKMeans with both", "Target", "All sets", "Development half", "Test half"],
        (
            [case, f"{100 * target:.0f}", *(_mean(part, f"with both/{case}") for part in parts)]
            for case, target in TARGETS.items()
        ),
    )


def _mean(results: Results, key: str) -> str:
    scores = [row[key].extras["accuracy"] for row in results.values() if key in row]
    return f"{100 * fmean(scores):.1f}" if scores else ""


def _score(method: str, draw: Trial, seed: int, has_errors: bool) -> float:
    kind, options = METHODS[method]
    model = kind(draw.n_clusters, random_state=seed, **options)
    if draw.y is not None:
        return draw.score(model.fit(draw.X, known_labels=draw.y).labels_)
    if has_errors:
        model.set_params(must_link_weight="auto", cannot_link_weight="auto")
    model.fit(draw.X, must_link=draw.must_link, cannot_link=draw.cannot_link)
    return draw.score(model.labels_)
