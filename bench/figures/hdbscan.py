"""Whole HDBSCAN fits against the fastest peers, and against a spanning tree alone."""

import dataclasses
import re
from collections.abc import Iterator

from bench.cases import Blobs, Case
from bench.figures.breadth import OURS, compare
from bench.records import Results
from bench.report import at_least, duration, get, speedup, table, times
from bench.runner import Runner

TREE, FAST, SKLEARN = "quitefastmst", "fast_hdbscan", "scikit-learn"
# In each call a core distance holds ten rows, the row itself included.
PEERS = {
    TREE: "mst_euclid(X, 9)",
    FAST: "HDBSCAN(min_cluster_size=10, min_samples=9).fit(X)",
    SKLEARN: "HDBSCAN(10, algorithm='brute', copy=False).fit(X)",
}
# The rows have unit length, so that a Euclidean peer builds the same tree.
EMBEDDINGS = (
    "from bench.workloads import load; X = load('gpt2').X[:n, :d]\n"
    "X = X / np.linalg.norm(X, axis=1)[:, None]"
)
# Each case's rows, metric and setup, and the least speed-up over each peer.
GOALS = {
    "groups in 2 columns": (
        Blobs(1_000_000, 2, 20, "float64"),
        "euclidean",
        "",
        {TREE: 1, FAST: 3},
    ),
    "groups in 8 columns": (Blobs(200_000, 8, 20, "float64"), "euclidean", "", {TREE: 1, FAST: 3}),
    "groups in 64 columns": (Blobs(50_000, 64, 20), "euclidean", "", {TREE: 5}),
    # scikit-learn is fastest with the whole matrix, which limits the rows.
    "fewer in 64 columns": (Blobs(10_000, 64, 20), "euclidean", "", {SKLEARN: 5}),
    "embeddings": (Blobs(10_000, 384, 20), "cosine", EMBEDDINGS, {TREE: 5, SKLEARN: 5}),
}


def measure(runner: Runner) -> None:
    """Time the chosen cases. A small input comes first, so that a peer compiles its code."""
    for name, (data, metric, setup, peers) in GOALS.items():
        if re.search(runner.cases, name):
            inputs = [dataclasses.replace(data, n_rows=500), data]
            codes = {peer: PEERS[peer] for peer in peers}
            case = Case(name, f"HDBSCAN(10, metric={metric!r}).fit(X)", inputs, codes, setup)
            compare(runner, name, case)


def report(results: Results) -> Iterator[str]:
    """Yield the times and the goals."""
    lines = []
    for name, (data, _, _, peers) in GOALS.items():
        row = results.get(f"{name}: {data}", {})
        for peer in (peer for peer in peers if peer in row):
            ratio, both = speedup(row, [peer], OURS), (get(row, OURS), get(row, peer))
            cells = *map(duration, both), times(ratio), at_least(ratio, peers[peer])
            lines.append([f"{name}: {data}", peer, *cells])
    yield table(["Data", "Peer", OURS, "Its time", "Speed-up", "Verdict"], lines)
