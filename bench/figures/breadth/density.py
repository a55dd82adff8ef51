"""Clusters as dense regions, found from neighbors or on a grid."""

from bench.cases import SKLEARN, SKLEARN_AND_INTELEX, Blobs, Case, Text

PLANE = Blobs(200, 2, 4, "float64"), Blobs(200_000, 2, 20, "float64")

CASES = [
    Case(
        "DBSCAN, 2 columns",
        "DBSCAN(eps, min_samples=10).fit(X)",
        PLANE,
        {"dbscan": "from dbscan import DBSCAN; DBSCAN(X, eps, 10)[0]"},
        "eps = 10 * (k / n) ** 0.5",
    ),
    Case(
        "DBSCAN",
        "DBSCAN(1.25 * d**0.5, n_jobs=-1).fit(X)",
        [Blobs(200, 8, 4), Blobs(10_000, 100, 20)],
        SKLEARN_AND_INTELEX,
    ),
    Case(
        "HDBSCAN, 2 columns",
        "HDBSCAN(10).fit(X)",
        [PLANE[0], Blobs(30_000, 2, 20, "float64")],
        {"fast_hdbscan": "HDBSCAN(min_cluster_size=10).fit(X)"},
    ),
    Case(
        "HDBSCAN",
        "HDBSCAN(10, copy=False).fit(X)",
        [Blobs(200, 8, 4), Blobs(3_000, 64, 10)],
        SKLEARN,
    ),
    Case(
        "DBSCAN, sparse cosine",
        "DBSCAN(0.6, metric='cosine', n_jobs=-1).fit(X)",
        [Text(200, 2_000, 4), Text(5_000, 20_000, 10)],
        SKLEARN,
    ),
    Case("DBSCAN, eps='auto'", "DBSCAN('auto').fit(X)", PLANE),
    Case("DBSCAN.predict", "model.predict(X)", PLANE, setup="model = DBSCAN('auto').fit(X)"),
    Case("STING", "STING().fit(X)", PLANE),
    Case("CLIQUE", "CLIQUE().fit(X)", [PLANE[0], Blobs(20_000, 6, 5, "float64")]),
]
