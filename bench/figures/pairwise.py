"""The methods that compare all pairs of rows: linkages, k-medoids, the silhouette, choose_k."""

import re
from collections.abc import Iterator

from bench.cases import SKLEARN, Blobs, Case
from bench.figures.breadth import OURS, compare
from bench.records import Results
from bench.report import at_least, duration, fastest, get, speedup, table, times
from bench.runner import Runner

SMALL, WIDE = [Blobs(200, 4, 4)], [Blobs(5_000, d, 10) for d in (256, 768)]
EMBEDDINGS = [Blobs(8_000, 768, 10)]
# On wide rows, the peers are much faster from scikit-learn's distances than from their own.
IMPORTS = (
    "from sklearn.metrics import euclidean_distances; from scipy.spatial.distance import squareform"
)
CONDENSED = "squareform(euclidean_distances(X), checks=False)"
FASTERPAM = "fasterpam(euclidean_distances(X), k, random_state=0).labels"
LINEAR_SILHOUETTE = """
def score():
    U, own = X / np.linalg.norm(X, axis=1)[:, None], (np.arange(n), y)
    members = np.eye(k, dtype=X.dtype)[y]
    sizes = members.sum(axis=0)
    sums = sizes - U @ (members.T @ U).T
    within, between = sums[own] / (sizes[y] - 1), sums / sizes
    between[own] = np.inf
    between = between.min(axis=1)
    return ((between - within) / np.maximum(between, within)).mean()
score()
"""


def _fits(inputs: list[Blobs], given: str) -> Iterator[Case]:
    for method in "ward", "average", "complete", "single":
        code = f"AgglomerativeClustering(k, linkage='{method}').fit(X)"
        peers = {"fastcluster": f"{IMPORTS}; linkage({given}, '{method}')"}
        yield Case(f"{method} linkage", code, inputs, peers)
    peers = {"kmedoids": f"{IMPORTS}; {FASTERPAM}"}
    yield Case("KMedoids", "KMedoids(k, random_state=0).fit(X)", inputs, peers)


# Each case, with the least speed-up over its peer.
GOALS = [
    *((case, 0.5) for case in _fits(SMALL, "X")),
    *((case, 2) for case in _fits(WIDE, CONDENSED)),
    (Case("silhouette", "silhouette_score(X, y)", EMBEDDINGS, SKLEARN), 2),
    (
        Case(
            "cosine silhouette",
            "silhouette_score(X, y, metric='cosine')",
            EMBEDDINGS,
            {"NumPy": LINEAR_SILHOUETTE},
        ),
        1,
    ),
]
WITHOUT_PEER = [
    Case("choose_k", "choose_k(X, random_state=0).model", [Blobs(5_000, 128, 8)]),
    Case("KMedoids, many rows", "KMedoids(k, random_state=0).fit(X)", [Blobs(100_000, 8, 10)]),
]


def measure(runner: Runner) -> None:
    """Time the chosen cases."""
    for case in [goal[0] for goal in GOALS] + WITHOUT_PEER:
        if re.search(runner.cases, case.name, re.IGNORECASE):
            compare(runner, case.name, case)


def report(results: Results) -> Iterator[str]:
    """Yield the speed-ups, and the times of the cases without a peer."""
    lines = []
    for case, least in GOALS:
        for data in case.inputs:
            if row := results.get(name := f"{case.name}: {data}"):
                peer, ratio = fastest(row, case.peers), speedup(row, case.peers)
                cells = duration(get(row, OURS)), peer, duration(get(row, peer)), times(ratio)
                lines.append([name, *cells, at_least(ratio, least)])
    yield table(["Case", OURS, "Peer", "Its time", "Speed-up", "Verdict"], lines)
    names = (f"{case.name}: {case.inputs[0]}" for case in WITHOUT_PEER)
    yield table(
        ["Case", OURS],
        ([name, duration(get(results[name], OURS))] for name in names if name in results),
    )
