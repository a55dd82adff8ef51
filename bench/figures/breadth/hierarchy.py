"""Trees of clusters."""

from bench.cases import SKLEARN, Blobs, Case

SMALL = Blobs(200, 4, 4, "float64")
SIZES = SMALL, Blobs(4_000, 16, 10, "float64"), Blobs(5_000, 256, 10)

CASES = [
    *(
        Case(
            f"AgglomerativeClustering, {method}",
            f"AgglomerativeClustering(k, linkage='{method}').fit(X)",
            SIZES,
            {"fastcluster": f"{function}(X, '{method}')"},
        )
        for method, function in [
            ("ward", "linkage"),
            ("average", "linkage"),
            ("complete", "linkage"),
            ("single", "linkage_vector"),
        ]
    ),
    Case(
        "AgglomerativeClustering, single, 2 columns",
        "AgglomerativeClustering(k, linkage='single').fit(X)",
        [Blobs(200, 2, 4), Blobs(30_000, 2, 10)],
        {"quitefastmst": "mst_euclid(X)"},
    ),
    Case(
        "AgglomerativeClustering, connectivity",
        "AgglomerativeClustering(k, connectivity=graph).fit(X)",
        [Blobs(200, 2, 4), Blobs(20_000, 2, 10)],
        SKLEARN,
        "from sklearn.neighbors import kneighbors_graph; graph = kneighbors_graph(X, 20)",
    ),
    Case("DivisiveClustering", "DivisiveClustering(k).fit(X)", [SMALL, Blobs(2_000, 16, 10)]),
]
