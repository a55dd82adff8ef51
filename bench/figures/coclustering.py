"""SpectralCoclustering of 20 Newsgroups against scikit-learn, at default settings."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan

import numpy as np

from bench.records import Job, Results
from bench.report import at_least, duration, get, megabytes, number, speedup, table, times
from bench.runner import Runner
from bench.sources import news_classes
from bench.workloads import Workload, load, prepare

OURS, PEER = "kmcore", "scikit-learn"
LEAST_SPEEDUP = 2
# Contender -> its library and its further arguments.
CONTENDERS = {OURS: (OURS, ""), "published": (OURS, "method='published'"), PEER: (PEER, "")}


def posts() -> Workload:
    """Return the posts that have a term. scikit-learn fails on an empty one."""
    news = load("news", k=20)
    is_kept = np.diff(news.X.indptr) > 0
    return replace(news, X=news.X[is_kept], groups=news_classes()[is_kept])


def measure(runner: Runner) -> None:
    """Time whole fits."""
    prepare("news")
    call = "SpectralCoclustering(k, random_state=0, {}).fit(X).row_labels_"
    jobs = {
        name: Job(library, "snippet", posts, {"code": call.format(arguments)})
        for name, (library, arguments) in CONTENDERS.items()
    }
    runner.compare("news", jobs, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield each contender's time, and its agreement with the newsgroups."""
    row, lines = results["news"], []
    for name in CONTENDERS:
        fit, ratio = get(row, name), speedup(row, [PEER], name)
        ari = number(fit.extras.get("ari", nan), ".2f")
        lines.append([name, duration(fit), times(ratio), megabytes(fit.peak_bytes), ari])
    yield table(["Contender", "Time", "Speed-up", "Peak memory", "ARI"], lines)
    yield f"Target, {LEAST_SPEEDUP}x: {at_least(speedup(row, [PEER]), LEAST_SPEEDUP)}."
