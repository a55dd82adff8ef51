"""Stores pickles and model files of every estimator and result, with the answers that they give.

Run it once for each released pickle format, with that release installed:

    python tools/write_pickles.py

It writes tests/pickles/format_N.zip. An archive that exists is never written again, since it stands
for files that users hold.
"""

import io
import json
import pickle
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from scipy.spatial.distance import cdist

import kmcore
from kmcore import constraints, metrics, seeding
from kmcore._estimator import Stored
from kmcore._estimator._migrations import FORMAT

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from pickles.answers import FOLDER, plain, questions

rng = np.random.default_rng(0)
GROUPS = rng.permutation(np.repeat(np.arange(3), 40))
X = np.array([[0, 0, 1], [9, 0, 2], [0, 9, 3]])[GROUPS] + rng.normal(size=(120, 3))
WEIGHTS = rng.integers(1, 4, 120).astype(float)
NAMES = np.where(np.arange(120) < 24, np.array(["ant", "bee", "cat"], object)[GROUPS], None)
CODES = np.where(rng.random((120, 5)) < 0.9, GROUPS[:, None], rng.integers(0, 3, (120, 5)))
WORDS = np.array(["x", "y", "z"], object)[CODES]
MIXED = np.column_stack([X[:, :2].astype(object), WORDS[:, :3]])
BLANKS = np.where(rng.random(MIXED.shape) < 0.05, None, MIXED)
DISTANCES = cdist(X, X)
MUST, CANNOT = constraints.pairs_from_labels(GROUPS, 30, random_state=0)

# The rows of each fit, by the name under which the test builds them again.
ROWS = {
    "array": X,
    "float32": X.astype(np.float32),
    "frame": pd.DataFrame(X, columns=["a", "b", "c"]),
    "sparse": sparse.csr_array(np.where(X > 0.5, X, 0) + np.eye(3)[2]),
    "distances": DISTANCES,
    "affinities": np.exp(-DISTANCES),
    "words": WORDS,
    "word_frame": pd.DataFrame(WORDS, columns=list("abcde")),
    "codes": CODES.astype(np.float32) / 10,
    "mixed": pd.DataFrame(MIXED, columns=list("abcde")).infer_objects(),
    "blanks": pd.DataFrame(BLANKS, columns=list("abcde")).infer_objects(),
    "baskets": [[f"{word}{j}" for j, word in enumerate(row)] for row in WORDS],
}


def fits():
    """Yield the estimator, a name for the case, its rows, its settings and the data of its fit."""
    weighted, known = {"sample_weight": WEIGHTS}, {"known_labels": NAMES}
    for rows in "array", "float32", "frame", "sparse":
        yield "KMeans", rows, rows, {}, {}
    yield "KMeans", "cosine", "array", {"metric": "cosine", "refine": True}, weighted
    yield "KMeans", "centers", "array", {"init": X[:3]}, {}
    yield "SeededKMeans", "names", "frame", {}, {"y": NAMES}
    yield "SeededKMeans", "spare", "array", {"n_clusters": 4}, {"y": NAMES}
    pairs = {"must_link": MUST, "cannot_link": CANNOT}
    yield "ConstrainedKMeans", "pairs", "array", {}, {**pairs, **known}
    yield "ConstrainedKMeans", "soft", "array", {"must_link_weight": 0.1}, {"must_link": CANNOT}
    yield "ConstrainedKMeans", "balanced", "frame", {"balanced": True}, {}
    yield "ConstrainedKMeans", "demands", "array", {"size_max": 100}, {"size_weight": WEIGHTS}
    yield "ConstrainedKMeans", "fixed", "array", {"fixed_centers": X[:1]}, {}
    yield "MiniBatchKMeans", "array", "array", {"batch_size": 32}, weighted
    yield "MiniBatchKMeans", "cosine", "sparse", {"metric": "cosine"}, {}
    yield "BisectingKMeans", "array", "array", {"n_clusters": 5}, {}
    yield "BisectingKMeans", "sparse", "sparse", {}, weighted
    yield "FuzzyCMeans", "array", "array", {"m": 1.5}, {}
    yield "FuzzyCMeans", "known", "frame", {}, known
    yield "GuidedKMeans", "names", "frame", {}, {"y": NAMES}
    yield "SelectiveEnsemble", "array", "array", {"n_members": 6}, {}
    yield "SelectiveEnsemble", "known", "frame", {"n_members": 6}, known
    member = kmcore.GaussianMixture(3)
    yield "SelectiveEnsemble", "mixtures", "array", {"n_members": 3, "estimator": member}, {}
    yield "KMedoids", "array", "frame", {}, weighted
    yield "KMedoids", "clara", "array", {"method": "clara", "metric": "manhattan"}, {}
    yield "KMedoids", "precomputed", "distances", {"metric": "precomputed"}, {}
    for kind in "full", "tied", "diag", "spherical":
        yield "GaussianMixture", kind, "array", {"covariance_type": kind}, {}
    yield "GaussianMixture", "known", "float32", {}, known
    yield "AutoClass", "numbers", "array", {"n_clusters": "auto"}, {}
    yield "AutoClass", "blanks", "blanks", {}, weighted
    yield "KModes", "words", "word_frame", {}, {}
    yield "KModes", "codes", "codes", {}, weighted
    yield "KPrototypes", "mixed", "mixed", {}, {}
    yield "KPrototypes", "blanks", "blanks", {"gamma": 2.0}, {}
    yield "ROCK", "words", "word_frame", {}, {}
    yield "ROCK", "baskets", "baskets", {"baskets": True}, {}
    yield "CACTUS", "words", "word_frame", {}, {}
    yield "STIRR", "sum", "word_frame", {}, {}
    yield "STIRR", "max", "words", {"combiner": "max"}, weighted
    yield "AgglomerativeClustering", "ward", "frame", {}, {}
    yield "AgglomerativeClustering", "average", "array", {"linkage": "average"}, weighted
    yield "DivisiveClustering", "array", "array", {}, {}
    yield "DBSCAN", "array", "frame", {"eps": 1.5}, {}
    yield "DBSCAN", "sparse", "sparse", {"eps": 1.5}, {}
    yield "STING", "frame", "frame", {}, {}
    yield "STING", "settings", "array", {"grid_columns": [0, 1], "n_intervals": 8}, weighted
    yield "CLIQUE", "frame", "frame", {}, {}
    yield "CLIQUE", "settings", "array", {"n_intervals": 6, "min_count": 4}, weighted
    yield "MinMaxCut", "array", "frame", {}, {}
    yield "MinMaxCut", "precomputed", "affinities", {"affinity": "precomputed"}, {}
    yield "CoarseQuantizer", "float32", "float32", {}, {}
    yield "SemiSupervisedClustering", "names", "frame", {}, {"y": NAMES}
    yield "SemiSupervisedClustering", "pairs", "array", {}, pairs
    yield "TableClustering", "blanks", "blanks", {}, {}
    yield "HDBSCAN", "array", "frame", {}, {}
    yield "SpectralClustering", "array", "frame", {}, {}
    yield "SpectralCoclustering", "sparse", "sparse", {}, {}
    yield "Birch", "array", "array", {}, {}
    yield "CURE", "array", "array", {}, {}
    yield "SelfOrganizingMap", "array", "array", {}, {}
    yield "COBWEB", "blanks", "blanks", {}, {}
    yield "Cluster2", "mixed", "mixed", {}, {}


def make(name, **settings):
    model = getattr(kmcore, name)()
    wishes = {"n_clusters": 3, "n_components": 3, "random_state": 0}
    params = model.get_params()
    return model.set_params(**{k: v for k, v in wishes.items() if k in params} | settings)


def things():
    """Yield a name, an object, and the name of its rows if it is a fitted estimator."""
    for name, case, rows, settings, arguments in fits():
        yield f"{name}-{case}", make(name, **settings).fit(ROWS[rows], **arguments), rows
    for name in sorted({name for name, *_ in fits()}):
        yield f"{name}-unfitted", getattr(kmcore, name)(), None
    for name in "MiniBatchKMeans", "STING":
        yield f"{name}-partial", make(name).partial_fit(X).partial_fit(X[:60]), "array"
    yield "KMeans-given", kmcore.KMeans.from_centers(X[:3]), "array"
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make("KMeans").set_fit_request(sample_weight="w").set_output(transform="pandas")
    yield "KMeans-routed", routed.fit(ROWS["frame"]), "frame"
    for name in seeding.__all__:
        yield f"init-{name}", kmcore.KMeans(3, init=getattr(seeding, name)), None

    iterations = []
    make("KMeans", callback=iterations.append).fit(X)
    yield "Iteration", iterations[-1], None
    yield "Choice", kmcore.choose_k(X, range(1, 6), random_state=0), None
    yield "BCubed", metrics.bcubed(GROUPS, CODES[:, 0]), None
    yield "Violations", constraints.violations(GROUPS, must_link=CANNOT, size_max=39), None
    conflict = {"must_link": [(0, 1), (1, 2)], "cannot_link": [(0, 2)]}
    yield "Verdict-yes", constraints.check(120, 3, cannot_link=CANNOT), None
    yield "Verdict-no", constraints.check(120, 3, **conflict), None
    sting, clique = make("STING").fit(X), make("CLIQUE").fit(X)
    yield "Cells", sting.cells(1), None
    yield "Regions", sting.query(min_count=2), None
    yield "SubspaceCluster", clique.clusters_[0], None
    yield "Box", clique.clusters_[0].boxes[0], None
    for name, call in {
        "InfeasibleConstraintsError": lambda: make("ConstrainedKMeans").fit(X, **conflict),
        "NotFittedError": lambda: make("KMeans").predict(X),
        "ParameterError": lambda: make("KMeans", tol=-1).fit(X),
    }.items():
        try:
            call()
        except ValueError as error:
            yield name, error, None
    yield "ConstraintSearchError", kmcore.ConstraintSearchError("The budget is spent."), None
    yield "ConvergenceWarning", kmcore.ConvergenceWarning("The fit has not settled."), None


def describe_rows(rows):
    """Return rows as JSON can hold them, since a pickled frame is tied to its pandas."""
    if isinstance(rows, pd.DataFrame):
        return {"frame": rows.astype(object).where(rows.notna(), None).to_dict("list")}
    if sparse.issparse(rows):
        return {"sparse": rows.toarray().tolist()}
    return {"list": rows} if isinstance(rows, list) else plain(rows)


def main():
    warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
    expected = {}
    with zipfile.ZipFile(FOLDER / f"format_{FORMAT}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        for name, thing, rows in things():
            archive.writestr(f"{name}.pickle", pickle.dumps(thing, protocol=4))
            if isinstance(thing, Stored):
                kmcore.save(thing, file := io.BytesIO())
                archive.writestr(f"{name}.kmcore", file.getvalue())
            expected[name] = {"state": plain(thing), "rows": rows, "answers": {}}
            for question, ask in questions(thing, ROWS[rows]) if rows else []:
                try:
                    expected[name]["answers"][question] = plain(ask())
                except (ValueError, TypeError) as error:
                    print(f"{name} has no answer to {question}: {error}")
        archive.writestr("expected.json", json.dumps(expected))
        archive.writestr("rows.json", json.dumps({k: describe_rows(v) for k, v in ROWS.items()}))


if __name__ == "__main__":
    main()
