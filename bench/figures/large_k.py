"""Time to quality at large k: each library's own call, judged by SSE, recall and imbalance.

faiss10 is ``faiss.Kmeans(d, k, niter=10)``, which is what training an IVF index runs. `KMeans` also
labels the rows, so it is compared with faiss10 plus its final assignment. Everything else is the
training alone. Above k = 4,096 the peers' other flat modes take minutes each, and are left out.
"""

from collections.abc import Iterator
from functools import partial
from math import nan
from typing import Any

from bench.figures.peer_sse import saved_sse
from bench.index_quality import without_queries
from bench.records import Job, Measurement, Results, Row
from bench.report import at_least, duration, fastest, get, holds, megabytes, number, table, times
from bench.runner import Runner
from bench.workloads import LARGE_K, n_clusters

KMEANS, QUANTIZER, ROUGH = "KMeans", "CoarseQuantizer", "CoarseQuantizer, n_passes=0"
FAISS = "faiss/10 iterations"
# Contender -> its library and settings. A peer's name begins with its library.
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    KMEANS: ("kmcore", {}),
    QUANTIZER: ("kmcore", {"kind": "CoarseQuantizer"}),
    ROUGH: ("kmcore", {"kind": "CoarseQuantizer", "n_passes": 0}),
    FAISS: ("faiss", {}),
    "faiss/SuperKmeans": ("faiss", {"kind": "SuperKmeans"}),
    **{
        f"SuperKMeans/{shape} {quantizer}": (
            "SuperKMeans",
            {"hierarchical": shape == "hierarchical", "quantizer": quantizer},
        )
        for shape in ("flat", "hierarchical")
        for quantizer in ("f32", "sq8", "lvq4", "rabitq")
    },
}
FLAT = [name for name in CONTENDERS if name == "faiss/SuperKmeans" or "flat" in name]
MOST_FLAT_K = 4096
RECALL_MARGIN, SSE_MARGIN, ROUGH_SSE_MARGIN = 0.01, 1.001, 1.01


def measure(runner: Runner) -> None:
    """Train on all rows but the queries, each library from its own initial centers."""
    for name in runner.select(LARGE_K):
        data = partial(without_queries, name)
        jobs = {
            contender: Job(library, "train", data, settings)
            for contender, (library, settings) in CONTENDERS.items()
            if n_clusters(name) <= MOST_FLAT_K or contender not in FLAT
        }
        runner.compare(name, jobs, once_over=1)


def report(results: Results) -> Iterator[str]:
    """Yield every fit, and then a table for each of kmcore's three calls."""
    yield table(
        ["Workload", "Call", "Time", "SSE against faiss10", "Recall", "Imbalance", "Peak memory"],
        (
            [
                case,
                name.replace("/", ", "),
                duration(row[name]),
                number(row[name].sse / get(row, FAISS).sse - 1, "+.2%"),
                number(_extra(row[name], "recall"), ".3f"),
                number(_extra(row[name], "imbalance"), ".2f"),
                megabytes(row[name].peak_bytes),
            ]
            for case, row in results.items()
            for name in CONTENDERS
            if name in row
        ),
    )
    for header, judge in [
        (["KMeans", "SSE against 25 iterations"], _kmeans),
        (["CoarseQuantizer", "SSE", "Recall", "Imbalance"], _quantizer),
        (["n_passes=0", "Peer's mode", "SSE", "Recall"], _rough),
    ]:
        lines = ([case, *judge(case, row)] for case, row in results.items())
        yield table([*header, "Speed-up", "Speed", "Quality"], lines)


def _extra(fit: Measurement, name: str) -> float:
    return fit.extras.get(name, nan)


def _verdicts(ratio: float, goal: tuple[float, float], is_as_good: bool) -> list[str]:
    return [times(ratio), at_least(ratio, *goal), holds(is_as_good)]


def _kmeans(case: str, row: Row) -> list[str]:
    ours, peer = get(row, KMEANS), get(row, FAISS)
    sse = ours.sse / saved_sse(case, "faiss")
    ratio = (peer.seconds + _extra(peer, "labelling")) / ours.seconds
    goal = (2, 4) if peer.k < 4096 else (4, 10)
    return [number(sse - 1, "+.2%"), *_verdicts(ratio, goal, sse <= 1)]


def _quantizer(case: str, row: Row) -> list[str]:
    ours, peer = get(row, QUANTIZER), get(row, FAISS)
    sse, recall = ours.sse / peer.sse, _extra(ours, "recall") - _extra(peer, "recall")
    imbalance = _extra(ours, "imbalance") - _extra(peer, "imbalance")
    goal = (5, 10) if peer.k < 4096 else (12, 25) if peer.k < 16384 else (40, 80)
    is_as_good = sse <= SSE_MARGIN and recall >= -RECALL_MARGIN and imbalance <= 0
    gaps = number(sse - 1, "+.2%"), number(recall, "+.3f"), number(imbalance, "+.2f")
    return [*gaps, *_verdicts(peer.seconds / ours.seconds, goal, is_as_good)]


def _rough(case: str, row: Row) -> list[str]:
    """Compare with the fastest mode that is about as good as the peer's hierarchical float32."""

    def is_as_good(fit: Measurement, other: Measurement) -> bool:
        recall = _extra(fit, "recall") - _extra(other, "recall")
        return fit.sse <= ROUGH_SSE_MARGIN * other.sse and recall >= -RECALL_MARGIN

    standard = get(row, "SuperKMeans/hierarchical f32")
    modes = [name for name in row if name.startswith("SuperKMeans/")]
    mode = fastest(row, (name for name in modes if is_as_good(row[name], standard)))
    ours, peer = get(row, ROUGH), get(row, mode)
    return [
        mode.partition("/")[2],
        number(ours.sse / peer.sse - 1, "+.2%"),
        number(_extra(ours, "recall") - _extra(peer, "recall"), "+.3f"),
        *_verdicts(peer.seconds / ours.seconds, (2, 4), is_as_good(ours, peer)),
    ]
