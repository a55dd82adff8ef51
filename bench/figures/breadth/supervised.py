"""Clustering with labels, pairs and bounds on sizes, and the functions around it."""

from bench.cases import Blobs, Case

SMALL = Blobs(200, 8, 4, "float64")
SIZES = SMALL, Blobs(20_000, 16, 10, "float64")
MEDIUM = SMALL, Blobs(3_000, 16, 10, "float64")
# In so few columns the groups overlap enough that the semi-supervised ensemble cannot exit early.
OVERLAPPING = Blobs(3_000, 8, 10, "float64")
PAIRS = "must_link=ml, cannot_link=cl"

CASES = [
    Case("SeededKMeans", "SeededKMeans(k, random_state=0).fit(X, known_labels=known)", SIZES),
    Case("GuidedKMeans", "GuidedKMeans(k, random_state=0).fit(X, known_labels=known)", MEDIUM),
    Case(
        "SemiSupervisedClustering",
        "SemiSupervisedClustering(k, random_state=0).fit(X, known_labels=known)",
        (*MEDIUM, OVERLAPPING),
        {"scikit-learn": "LabelSpreading('knn', n_jobs=-1).fit(X, known).transduction_"},
    ),
    Case(
        "ConstrainedKMeans, pairs", f"ConstrainedKMeans(k, random_state=0).fit(X, {PAIRS})", SIZES
    ),
    Case(
        "ConstrainedKMeans, sizes",
        "ConstrainedKMeans(k, size_max=n // k, random_state=0).fit(X)",
        MEDIUM,
        {"k-means-constrained": "KMeansConstrained(k, size_max=n // k, n_init=1).fit(X)"},
    ),
    Case(
        "ConstrainedKMeans, two capacities",
        "ConstrainedKMeans(k, balanced=True, balance_tolerance=0.05, random_state=0)"
        ".fit(X, size_weight=1 + abs(X[:, :2]))",
        SIZES,
    ),
    Case(
        "ConstrainedKMeans, allowed",
        "ConstrainedKMeans(k, size_max=n // k, random_state=0)"
        ".fit(X, allowed=np.arange(n)[:, None] % k != np.arange(k))",
        SIZES,
    ),
    Case(
        "ConstrainedKMeans, places within a radius",
        "ConstrainedKMeans('auto', size_max=n // k, max_radius=0.03, metric='haversine', "
        "random_state=0).fit(X[:, :2] / abs(X).max() / 20)",
        MEDIUM,
    ),
    Case(
        "ConstrainedKMeans, sizes and pairs",
        f"ConstrainedKMeans(k, size_max=2 * n // k, random_state=0).fit(X, {PAIRS})",
        MEDIUM,
    ),
    Case("check", f"check(n, k, {PAIRS})", SIZES),
    Case("violations", f"violations(y, {PAIRS})", SIZES),
    Case("pairs_from_labels", "pairs_from_labels(y, n, random_state=0)", SIZES),
    Case("suggest_rows", "suggest_rows(X, 20, random_state=0)", MEDIUM),
    Case("ask_pairs", "ask_pairs(X, lambda i, j: y[i] == y[j], k, 30, random_state=0)", MEDIUM),
]
