"""k-medoids."""

from bench.cases import Blobs, Case

SIZES = (
    Blobs(200, 4, 4, "float64"),
    Blobs(4_000, 16, 10),
    Blobs(5_000, 256, 10),
    Blobs(5_000, 768, 10),
)

GOWER = """
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.preprocessing import minmax_scale
"""

CASES = [
    Case(
        "KMedoids",
        "KMedoids(k, random_state=0).fit(X)",
        SIZES,
        {"kmedoids": "fasterpam(euclidean_distances(X), k, random_state=0).labels"},
    ),
    # On numbers, Gower's distance is the Manhattan distance of columns scaled to their ranges.
    Case(
        "KMedoids, Gower",
        "KMedoids(k, metric='gower', random_state=0).fit(X)",
        SIZES[:2],
        {"kmedoids": "fasterpam(manhattan_distances(minmax_scale(X)), k, random_state=0).labels"},
        GOWER,
    ),
    Case(
        "silhouette_score, Gower",
        "silhouette_score(X, y, metric='gower')",
        SIZES[:2],
        {"scikit-learn": "silhouette_score(minmax_scale(X), y, metric='manhattan')"},
        GOWER,
    ),
    Case("choose_k, Gower", "choose_k(X, range(2, 13), metric='gower').model", SIZES[:2]),
    Case(
        "KMedoids, many rows",
        "KMedoids(k, random_state=0).fit(X)",
        [SIZES[0], Blobs(100_000, 8, 10)],
    ),
    Case(
        "KMedoids.predict",
        "m = KMedoids(k, random_state=0).fit(C); m.predict(X)",
        [SIZES[0], Blobs(50_000, 64, 64)],
        {"scikit-learn": "pairwise_distances_argmin(X, C)"},
    ),
    Case(
        "KMedoids.search",
        "m = KMedoids(k, random_state=0).fit(C); m.search(X, 3)",
        [SIZES[0], Blobs(20_000, 64, 256)],
        {
            "scikit-learn": "m = NearestNeighbors(n_jobs=-1).fit(C); m.kneighbors(X, 3)",
            "faiss": "m = IndexFlatL2(d); m.add(C); m.search(X, 3)",
        },
    ),
]
