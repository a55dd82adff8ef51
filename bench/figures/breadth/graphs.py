"""Clusters as cuts of a graph."""

from bench.cases import Blobs, Case

SPECTRAL = "SpectralClustering(k, affinity='nearest_neighbors', random_state=0).fit(X)"

CASES = [
    Case(
        "MinMaxCut",
        "MinMaxCut(k).fit(X)",
        [Blobs(500, 8, 4, "float64"), Blobs(4_000, 8, 8, "float64")],
        {"scikit-learn": SPECTRAL},
    ),
]
