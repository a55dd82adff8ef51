"""BIRCH, CURE and maps, against scikit-learn, betulars, pyclustering and MiniSom."""

import re
from collections.abc import Iterator
from typing import Any

from bench.cases import Blobs, Input
from bench.records import Job, Measurement, Results
from bench.report import at_least, duration, get, speedup, table, times
from bench.runner import Runner

OURS = "kmcore"
TARGETS = {"scikit-learn": 20, "betulars": 1, "pyclustering": 20, "MiniSom": 20}

LONG, WIDE = Blobs(1_000_000, 2, 20, "float64"), Blobs(100_000, 32, 20, "float64")
TREE_ALONE = {"n_clusters": None, "compute_labels": False}


def _cases() -> Iterator[tuple[str, str, Input, dict[str, dict[str, Any]]]]:
    """Yield each case's name, task and rows, and each library's settings."""
    # With its default threshold scikit-learn keeps every wide row, and runs out of memory.
    for data, threshold in (LONG, 0.5), (WIDE, 5.5):
        same = {"n_clusters": data.k, "threshold": threshold}
        yield f"Birch, threshold {threshold}", "birch", data, {OURS: same, "scikit-learn": same}
        yield "Birch, the tree alone", "birch", data, {OURS: TREE_ALONE, "betulars": {}}
    for d in 2, 16:
        yield "CURE", "cure", Blobs(2_500, d, 10, "float64"), {OURS: {}, "pyclustering": {}}
    # MiniSom sees each row once, or makes 1,000 steps. The radius gives kmcore at most its error.
    rows = Blobs(20_000, 16, 10, "float64")
    for steps, ours in (20_000, {"radius": 0.4}), (1_000, {}):
        settings = {OURS: {"side": 10, **ours}, "MiniSom": {"side": 10, "steps": steps}}
        yield f"Map, {steps:,} steps", "som", rows, settings


def measure(runner: Runner) -> None:
    """Time the cases that ``--cases`` selects."""
    for name, task, data, settings in _cases():
        if re.search(runner.cases, case := f"{name}: {data}", re.IGNORECASE):
            jobs = {each: Job(each, task, data, own) for each, own in settings.items()}
            runner.compare(case, jobs, once_over=1, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield the times, the quality and the goals."""
    lines = []
    for case, row in results.items():
        for peer in row.keys() - {OURS}:
            ours, theirs, ratio = get(row, OURS), get(row, peer), speedup(row, [peer], OURS)
            verdict = f"{TARGETS[peer]}x: {at_least(ratio, TARGETS[peer])}"
            timing = duration(ours), peer, duration(theirs), times(ratio)
            lines.append([case, *timing, verdict, _quality(ours, theirs)])
    yield table(["Case", OURS, "Peer", "Its time", "Speed-up", "Target", "Ours / theirs"], lines)


def _quality(ours: Measurement, theirs: Measurement) -> str:
    shared = [name for name in ours.extras if name in theirs.extras]
    return "; ".join(
        f"{name} {ours.extras[name]:.4g} / {theirs.extras[name]:.4g}" for name in shared
    )
