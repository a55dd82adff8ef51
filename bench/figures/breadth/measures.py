"""Measures of a clustering, and the methods that are made of many fits."""

from bench.cases import SKLEARN, Blobs, Case

SMALL = Blobs(200, 8, 4, "float64")
PAIRWISE = SMALL, Blobs(5_000, 16, 10, "float64"), Blobs(8_000, 768, 10)
LINEAR = SMALL, Blobs(200_000, 16, 50)
OTHER_LABELS = "z = np.where(known < 0, y, 0)"

CASES = [
    Case("silhouette_score", "silhouette_score(X, y)", PAIRWISE, SKLEARN),
    Case(
        "silhouette_samples, cosine", "silhouette_samples(X, y, metric='cosine')", PAIRWISE, SKLEARN
    ),
    Case("calinski_harabasz_score", "calinski_harabasz_score(X, y)", LINEAR, SKLEARN),
    Case("davies_bouldin_score", "davies_bouldin_score(X, y)", LINEAR, SKLEARN),
    Case("adjusted_rand_score", "adjusted_rand_score(y, z)", LINEAR, SKLEARN, OTHER_LABELS),
    Case(
        "normalized_mutual_info_score",
        "normalized_mutual_info_score(y, z)",
        LINEAR,
        SKLEARN,
        OTHER_LABELS,
    ),
    Case("matched_accuracy", "matched_accuracy(y, z)", LINEAR, setup=OTHER_LABELS),
    Case("purity_score", "purity_score(y, z)", LINEAR, setup=OTHER_LABELS),
    Case("bcubed", "bcubed(y, z)", LINEAR, setup=OTHER_LABELS),
    Case("centroid_index", "centroid_index(C, X[:k])", LINEAR),
    Case(
        "hopkins",
        "hopkins(X, n // 10, random_state=0)",
        [Blobs(200, 2, 4), Blobs(100_000, 2, 20)],
        {"SciPy": "cKDTree(X).query(X[: n // 5], 2, workers=-1)"},
    ),
    Case("choose_k", "choose_k(X, random_state=0)", [SMALL, Blobs(5_000, 128, 8)]),
    Case(
        "SelectiveEnsemble",
        "SelectiveEnsemble(k, random_state=0).fit(X)",
        [SMALL, Blobs(10_000, 16, 10)],
    ),
]
