"""Clusters as cuts of a graph."""

from bench.cases import SKLEARN, Blobs, Case, Text

SPECTRAL = "SpectralClustering(k, affinity='nearest_neighbors', random_state=0).fit(X)"

INPUTS = [
    Blobs(500, 8, 4, "float64"),
    Blobs(4_000, 8, 8, "float64"),
    Blobs(100_000, 2, 4, "float64"),
]

CASES = [
    Case("MinMaxCut", "MinMaxCut(k).fit(X)", INPUTS, {"scikit-learn": SPECTRAL}),
    Case("SpectralClustering", SPECTRAL, INPUTS, SKLEARN),
    Case(
        "SpectralClustering, a kernel",
        "SpectralClustering(k, gamma=0.1, random_state=0).fit(X)",
        [INPUTS[0], Blobs(2_500, 8, 4, "float64")],
        SKLEARN,
    ),
    Case(
        "SpectralCoclustering",
        "SpectralCoclustering(k, random_state=0).fit(X).row_labels_",
        [Text(200, 500, 4, "float64"), Text(20_000, 10_000, 10, "float64")],
        SKLEARN,
        # scikit-learn fails on a column of zeros.
        setup="X = X[:, np.unique(X.indices)]",
    ),
]
