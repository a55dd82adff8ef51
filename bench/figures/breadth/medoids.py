"""k-medoids."""

from bench.cases import Blobs, Case

SIZES = Blobs(200, 8, 4, "float64"), Blobs(4_000, 16, 10), Blobs(3_000, 512, 10)

CASES = [
    Case(
        "KMedoids",
        "KMedoids(k, random_state=0).fit(X)",
        SIZES,
        {"kmedoids": "fasterpam(euclidean_distances(X), k, random_state=0).labels"},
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
        {"scikit-learn": "m = NearestNeighbors(n_jobs=-1).fit(C); m.kneighbors(X, 3)"},
    ),
]
