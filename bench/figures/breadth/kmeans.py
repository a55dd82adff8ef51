"""Fits of k-means and its relatives, and their seedings."""

from bench.cases import SKLEARN, SKLEARN_AND_INTELEX, Blobs, Case, Text

SMALL = Blobs(200, 8, 4, "float64")
DENSE = SMALL, Blobs(50_000, 32, 50)
SPARSE = Text(200, 2_000, 4, "float64"), Text(10_000, 30_000, 20, "float64")
TALL = SMALL, Blobs(200_000, 32, 8, "float64")
FIT = "KMeans(k, random_state=0).fit(X)"
TEN = "KMeans(k, init=C, n_init=1, max_iter=10, tol=0).fit(X)"
FAISS = "Kmeans(d, k, niter=10, max_points_per_centroid=n, min_points_per_centroid=1)"
BISECTING = "BisectingKMeans(k, random_state=0).fit(X)"
MINI_BATCH = "MiniBatchKMeans(k, random_state=0).fit(X)"
PARTIAL_FIT = "m = MiniBatchKMeans(k, init=C, n_init=1).partial_fit(X); m.partial_fit(X)"
SEEDING = "(X, k, random_state=0)"

CASES = [
    Case("KMeans", FIT, DENSE, SKLEARN_AND_INTELEX),
    Case("KMeans, sparse", FIT, SPARSE, SKLEARN),
    Case(
        "KMeans, blanks",
        "KMeans(k, missing='ignore', random_state=0).fit(X)",
        DENSE,
        {"scikit-learn": "KMeans(k, random_state=0).fit(SimpleImputer().fit_transform(X))"},
        "from sklearn.impute import SimpleImputer; "
        "X = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)",
    ),
    Case("KMeans, wide", FIT, [Blobs(50, 5_000, 4), Blobs(500, 50_000, 8)], SKLEARN_AND_INTELEX),
    Case(
        "KMeans, 10 iterations",
        TEN,
        DENSE,
        SKLEARN_AND_INTELEX
        | {"faiss": f"(m := {FAISS}).train(X, init_centroids=np.float32(C)), m.assign(X)"},
    ),
    Case("KMeans, Fortran order", TEN, TALL, SKLEARN_AND_INTELEX, "X = np.asfortranarray(X)"),
    Case("KMeans, frame", TEN, TALL, SKLEARN_AND_INTELEX, "import pandas; X = pandas.DataFrame(X)"),
    Case(
        "KMeans, cosine",
        "KMeans(k, metric='cosine', random_state=0).fit(X)",
        DENSE,
        dict.fromkeys(SKLEARN_AND_INTELEX, "KMeans(k, random_state=0).fit(normalize(X))"),
    ),
    Case("BisectingKMeans", BISECTING, DENSE, SKLEARN),
    Case("BisectingKMeans, sparse", BISECTING, SPARSE, SKLEARN),
    Case("MiniBatchKMeans", MINI_BATCH, DENSE, SKLEARN),
    Case("MiniBatchKMeans, sparse", MINI_BATCH, SPARSE, SKLEARN),
    Case("partial_fit", PARTIAL_FIT, [SMALL, Blobs(4_096, 128, 256)], SKLEARN),
    Case(
        "partial_fit, sparse",
        PARTIAL_FIT,
        [SPARSE[0], Text(1_024, 50_000, 100, "float64")],
        SKLEARN,
    ),
    Case(
        "CoarseQuantizer",
        "CoarseQuantizer(k, random_state=0).fit(X)",
        [Blobs(1_000, 32, 16), Blobs(40_000, 128, 512)],
        {"faiss": "Kmeans(d, k, niter=10).train(X)", "SuperKMeans": "SuperKMeans(k, d).train(X)"},
    ),
    Case("FuzzyCMeans", "FuzzyCMeans(k, random_state=0).fit(X)", [SMALL, Blobs(20_000, 16, 10)]),
    Case("kmeans_plusplus", f"kmeans_plusplus{SEEDING}", DENSE, SKLEARN),
    Case("kmeans_parallel", f"kmeans_parallel{SEEDING}", DENSE),
    Case("random_rows", f"random_rows{SEEDING}", DENSE),
    Case("segment_means", "segment_means(X, k)", DENSE),
    Case("segment_middles", "segment_middles(X, k)", DENSE),
]
