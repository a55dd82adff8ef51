"""The methods that summarize many rows by a few points: BIRCH, CURE and self-organizing maps."""

from bench.cases import SKLEARN, Blobs, Case

SMALL = Blobs(200, 4, 4, "float64")

CASES = [
    Case(
        "Birch", "Birch(n_clusters=k, threshold=1.0).fit(X)", [SMALL, Blobs(20_000, 4, 10)], SKLEARN
    ),
    Case(
        "Birch, the tree alone",
        "Birch(None, compute_labels=False).fit(X)",
        [SMALL, Blobs(200_000, 16, 10, "float64")],
        {"betulars": "Betula(X)"},
    ),
    Case(
        "CURE",
        "CURE(k).fit(X)",
        [SMALL, Blobs(2_000, 4, 10, "float64")],
        {"pyclustering": "rows = X.tolist(); cure(rows, k, 10, 0.3).process()"},
    ),
    Case(
        "SelfOrganizingMap",
        "SelfOrganizingMap((8, 8), random_state=0).fit(X)",
        [SMALL, Blobs(20_000, 16, 10, "float64")],
        {"MiniSom": "MiniSom(8, 8, d, random_seed=0).train(X, n + 1000, random_order=True)"},
    ),
]
