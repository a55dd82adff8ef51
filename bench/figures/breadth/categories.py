"""Tables of categories."""

from bench.cases import SAME, Case, Codes

SMALL = Codes(200, 8, 4)
SIZES = SMALL, Codes(5_000, 12, 6)
# The kmodes package loops in Python, which limits the size.
FOR_KMODES = SMALL, Codes(2_000, 12, 6)

CASES = [
    Case("KModes", "KModes(k, init='Cao', n_init=1).fit(X)", FOR_KMODES, {"kmodes": SAME}),
    Case(
        "KPrototypes",
        "KPrototypes(k, init='Cao', n_init=1).fit(X, categorical=list(range(2, d)))",
        FOR_KMODES,
        {"kmodes": SAME},
    ),
    Case("KModes.search", "m = KModes(k, n_init=1).fit(X); m.search(X, 3)", SIZES),
    Case(
        "TableClustering",
        "TableClustering(k).fit(T)",
        [SMALL, Codes(100_000, 12, 6)],
        {"scikit-learn": "pipeline(T, k)"},
        setup="import pandas as pd; from bench.table_workloads import pipeline; "
        "T = pd.DataFrame(X).astype(dict.fromkeys(range(2, d), 'category')).rename(columns=str)",
    ),
    Case(
        "KPrototypes.transform",
        "m = KPrototypes(k, categorical=range(2, d), n_init=1).fit(X); m.transform(X)",
        SIZES,
    ),
    Case("ROCK", "ROCK(k, random_state=0).fit(X)", FOR_KMODES),
    Case("STIRR", "STIRR(k, random_state=0).fit(X)", SIZES),
    Case("STIRR.search", "m = STIRR(k, random_state=0).fit(X); m.search(X, 3)", SIZES),
    Case("CACTUS", "CACTUS().fit(X)", SIZES),
]
