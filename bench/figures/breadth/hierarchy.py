"""Trees of clusters."""

from bench.cases import Blobs, Case

SMALL = Blobs(200, 8, 4, "float64")
SIZES = SMALL, Blobs(4_000, 16, 10, "float64"), Blobs(1_500, 512, 10)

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
            ("single", "linkage_vector"),
        ]
    ),
    Case(
        "AgglomerativeClustering, single, 2 columns",
        "AgglomerativeClustering(k, linkage='single').fit(X)",
        [Blobs(200, 2, 4), Blobs(30_000, 2, 10)],
        {"quitefastmst": "mst_euclid(X)"},
    ),
    Case("DivisiveClustering", "DivisiveClustering(k).fit(X)", [SMALL, Blobs(2_000, 16, 10)]),
]
