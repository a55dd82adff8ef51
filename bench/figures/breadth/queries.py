"""What a fitted k-means model answers: labels, nearest centers, distances and costs."""

from bench.cases import SKLEARN, SKLEARN_AND_INTELEX, Blobs, Case, Text

SMALL = Blobs(200, 8, 4, "float64")
DENSE = SMALL, Blobs(200_000, 16, 4, "float64"), Blobs(50_000, 64, 64), Blobs(10_000, 768, 256)
SPARSE = Text(200, 2_000, 4, "float64"), Text(20_000, 30_000, 300, "float64")
MANY_CENTERS = Blobs(1_024, 32, 1_024), Blobs(16_384, 128, 16_384)
# A model whose centers are C.
MODEL = "m = KMeans(k, init=C, n_init=1, max_iter=1).fit(np.vstack([C, C]))"
INDEX = "index = IndexFlatL2(d); index.add(C)"
OURS = "m = KMeans.from_centers(C)"
# A model prepares its centers in its first queries, as the index does in `add`.
PREPARED = f"{OURS}; m.predict(X[:10]); m.predict(X[:10])"

CASES = [
    Case(
        "predict",
        f"{MODEL}; m.predict(X)",
        DENSE,
        SKLEARN_AND_INTELEX | {"faiss": f"{INDEX}; index.search(X, 1)[1].ravel()"},
    ),
    Case("predict, sparse", "m.predict(X)", SPARSE, SKLEARN, MODEL),
    Case(
        "predict, Fortran order",
        "m.predict(X)",
        DENSE[:3],
        SKLEARN_AND_INTELEX,
        f"{MODEL}; X = np.asfortranarray(X)",
    ),
    Case(
        "predict, frame",
        "m.predict(X)",
        DENSE[:3],
        SKLEARN_AND_INTELEX,
        f"{MODEL}; import pandas; X = pandas.DataFrame(X)",
    ),
    Case(
        "predict, 10 rows",
        f"{PREPARED}; m.predict(X[:10])",
        MANY_CENTERS,
        {"faiss": f"{INDEX}; index.search(X[:10], 1)"},
    ),
    Case(
        "search, 1 row",
        f"{PREPARED}; m.search(X[:1], 8)",
        MANY_CENTERS,
        {"faiss": f"{INDEX}; index.search(X[:1], 8)"},
    ),
    Case(
        "search, 32 nearest",
        f"{OURS}; m.search(X, 32)",
        [Blobs(200, 32, 64), Blobs(10_000, 128, 4_096)],
        {"faiss": f"{INDEX}; index.search(X, 32)"},
    ),
    Case(
        "assign, 2 columns",
        "assign(X, C)",
        [Blobs(200, 2, 20), Blobs(300_000, 2, 20_000)],
        {"SciPy": "cKDTree(C).query(X, workers=-1)"},
    ),
    Case("transform", "m.transform(X)", DENSE, SKLEARN_AND_INTELEX, MODEL),
    Case("transform, sparse", "m.transform(X)", SPARSE, SKLEARN, MODEL),
    Case(
        "transform, cosine",
        "m = KMeans.from_centers(C, metric='cosine'); m.transform(X)",
        DENSE,
        {"scikit-learn": "cosine_distances(X, C)"},
    ),
    Case(
        "save and load",
        "save(m, file := io.BytesIO()); load(file)",
        DENSE[:3],
        {"scikit-learn": "joblib.dump(m, file := io.BytesIO()); file.seek(0); joblib.load(file)"},
        f"{MODEL}.fit(X); import io, joblib, kmcore._model_file",
    ),
    Case("score", "m.score(X)", DENSE, SKLEARN_AND_INTELEX, MODEL),
    Case("score, sparse", "m.score(X)", SPARSE, SKLEARN, MODEL),
    Case(
        "score, cosine",
        "m = KMeans.from_centers(C, metric='cosine'); m.score(X)",
        DENSE,
        dict.fromkeys(SKLEARN_AND_INTELEX, f"{MODEL}; m.score(normalize(X))"),
    ),
]
