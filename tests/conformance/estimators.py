"""The table of all estimators, which drives every test in this folder.

A new estimator gets an entry here, and with it every check. entry.py explains the fields.
"""

from functools import partial

import numpy as np
import pytest

import kmcore
import puzzles
from conformance.entry import Entry, LongFit, SklearnChecks, ThreadedFit
from conformance.samples import (
    as_sparse,
    blobs,
    categories,
    mixed,
    overlapping,
    sparse_blobs,
    sparse_windows,
    ties,
    uniform,
    windows,
)

# scikit-learn's own KMeans fails these for the same reason. From one initialization, weights do
# equal repeats, which the tests of each estimator check.
_DRAWS = "Shuffling the rows, or repeating them in place of weights, changes what is drawn."
DENSE_REPEATS = {"check_sample_weight_equivalence_on_dense_data": _DRAWS}
REPEATS = DENSE_REPEATS | {"check_sample_weight_equivalence_on_sparse_data": _DRAWS}
GRID_REPEATS = dict.fromkeys(DENSE_REPEATS, "The default grid follows the number of rows.")
TOO_MANY_CLASSES = dict.fromkeys(
    [
        "check_dont_overwrite_parameters",
        "check_fit2d_1feature",
        "check_fit2d_predict1d",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
    ],
    "It asks for fewer clusters than y has classes.",
)
NOT_A_CLASSIFIER = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "It takes whatever has predict_proba for a classifier, and reads the tags of those.",
)

FLOAT32_BLOBS = partial(blobs, 9000, 21, np.float32)
CENTER_FITS = [
    ThreadedFit(FLOAT32_BLOBS, {"n_clusters": 20}, is_weighted=False, least_threads=3),
    ThreadedFit(partial(blobs, 9000, 21), {"n_clusters": 20}, least_threads=3),
    ThreadedFit(FLOAT32_BLOBS, {"n_clusters": 20, "metric": "cosine"}, False, 3),
    ThreadedFit(partial(sparse_blobs, 9000, 21, np.float32), {"n_clusters": 20}, False, 3),
]
WINDOWS = partial(windows, 400_000, 64)
# In these, one pass over the rows is a minute or more of work.
KMEANS_PASSES = [
    LongFit(rows, params, delay=0.7, patience=3)
    for rows, params in [
        (partial(windows, 2_000_000, 64), {"n_clusters": 200_000}),
        (partial(windows, 2_000_000, 64), lambda X: {"n_clusters": 200_000, "init": X[:200_000]}),
        (
            partial(sparse_windows, 200_000, 64),
            lambda X: {"n_clusters": X.shape[0], "init": windows(200_000, 64)},
        ),
    ]
]
N_VERTICES, HARD_EDGES = puzzles.mycielski(8)
COMBINERS = ["sum", "product", "p-norm", "max"]
COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


def dense_and_sparse(rows, params):
    return [ThreadedFit(rows, params), ThreadedFit(lambda: as_sparse(rows()), params)]


def prototype_fits(rows):
    params = {"n_clusters": 9, "n_init": 1, "max_iter": 3}
    inits = "cao", "huang", "random"
    return [ThreadedFit(rows, params | {"init": init}, least_threads=3) for init in inits]


ESTIMATORS = [
    Entry(
        kind=kmcore.KMeans,
        reads_chunks=True,
        threaded_fits=CENTER_FITS,
        long_fits=KMEANS_PASSES,
        sklearn=SklearnChecks(45, [{}, {"n_clusters": 2, "init": "segment-mean"}], REPEATS),
    ),
    Entry(
        kind=kmcore.CoarseQuantizer,
        variants=[{"metric": "inner_product"}],
        reads_chunks=True,
        stores_labels=False,
        threaded_fits=[
            *CENTER_FITS,
            ThreadedFit(
                FLOAT32_BLOBS, {"n_clusters": 20, "metric": "inner_product", "n_passes": 0}
            ),
        ],
        long_fits=[LongFit(WINDOWS, {"n_clusters": 50_000, "n_passes": 1000})],
        sklearn=SklearnChecks(45, [{}, {"metric": "inner_product"}], REPEATS),
    ),
    Entry(
        kind=kmcore.MiniBatchKMeans,
        variants=[{"batch_size": 16}],
        reads_chunks=True,
        threaded_fits=CENTER_FITS,
        long_fits=[LongFit(WINDOWS, {"n_clusters": 20_000})],
        sklearn=SklearnChecks(45, excused=REPEATS),
    ),
    Entry(
        kind=kmcore.BisectingKMeans,
        variants=[{"polish": True}],
        threaded_fits=CENTER_FITS,
        long_fits=[LongFit(WINDOWS, {"n_clusters": 100_000})],
        sklearn=SklearnChecks(45, excused=REPEATS),
    ),
    Entry(
        kind=kmcore.SeededKMeans,
        variants=[{"label_weight": "auto"}],
        reads_chunks=True,
        threaded_fits=CENTER_FITS[:1],
        long_fits=[LongFit(WINDOWS, {"n_clusters": 50_000})],
        sklearn=SklearnChecks(45, excused=REPEATS | TOO_MANY_CLASSES),
    ),
    Entry(
        kind=kmcore.ConstrainedKMeans,
        variants=[{"size_min": 30}, {"learn_metric": True, "label_weight": "auto"}],
        threaded_fits=CENTER_FITS[:1],
        long_fits=[
            LongFit(
                partial(uniform, N_VERTICES, 1),
                {"n_clusters": 7, "search_budget": 10**15},
                {"cannot_link": HARD_EDGES},
                delay=0.4,
            )
        ],
        sklearn=SklearnChecks(45, excused=REPEATS),
    ),
    Entry(
        kind=kmcore.GuidedKMeans,
        needs_labels=True,
        threaded_fits=dense_and_sparse(partial(blobs, 3000, 9, np.float32), {"n_clusters": 4}),
        long_fits=[LongFit(WINDOWS, {"n_subclusters": 5000})],
        sklearn=SklearnChecks(35, excused=REPEATS | TOO_MANY_CLASSES),
    ),
    Entry(
        kind=kmcore.SemiSupervisedClustering,
        weights=None,
        needs_labels=True,
        is_scale_free=True,
        threaded_fits=[ThreadedFit(partial(blobs, 3500, 9), {"n_clusters": 4}, is_weighted=False)],
        long_fits=[LongFit(partial(windows, 2_000_000, 64), {"n_clusters": 50})],
        sklearn=SklearnChecks(30, excused=TOO_MANY_CLASSES | NOT_A_CLASSIFIER),
    ),
    Entry(
        kind=kmcore.FuzzyCMeans,
        threaded_fits=[
            fit
            for m in (1.7, 2, 900)
            for fit in dense_and_sparse(
                partial(blobs, 4000, 11), {"n_clusters": 7, "m": m, "max_iter": 3}
            )
        ],
        long_fits=[LongFit(WINDOWS, {"n_clusters": 100, "tol": 0, "n_init": 100})],
        sklearn=SklearnChecks(45, excused=REPEATS | NOT_A_CLASSIFIER),
    ),
    Entry(
        kind=kmcore.SelectiveEnsemble,
        pickles_also=["kmcore.KMeans", "kmcore.GaussianMixture"],
        threaded_fits=dense_and_sparse(
            partial(blobs, 4000, 9, np.float32), {"n_clusters": 6, "n_members": 4}
        ),
        long_fits=[LongFit(partial(windows, 100_000, 64), {"n_clusters": 5000})],
        sklearn=SklearnChecks(40, [{"n_members": 4}], REPEATS),
    ),
    Entry(
        kind=kmcore.KMedoids,
        variants=[{"metric": "manhattan"}],
        threaded_fits=[
            fit
            for method in ("fasterpam", "pam", "clara")
            for metric in ("euclidean", "manhattan", "cosine")
            for fit in dense_and_sparse(
                partial(ties, 777, 9, np.float32),
                {"n_clusters": 5, "method": method, "metric": metric},
            )
        ],
        long_fits=[LongFit(partial(uniform, 1_000_000, 2), {"init": [0, 1]}, delay=0.5)],
        sklearn=SklearnChecks(
            40,
            [
                {},
                {"n_clusters": 2, "method": "clara", "max_samples": 9, "metric": "cosine"},
                {"n_clusters": 2, "method": "pam", "metric": "precomputed"},
            ],
            REPEATS,
        ),
    ),
    Entry(
        kind=kmcore.GaussianMixture,
        is_scale_free=True,
        variants=[{"covariance_type": kind} for kind in COVARIANCE_TYPES[1:]],
        threaded_fits=[
            ThreadedFit(
                partial(overlapping, 5000, d),
                {"n_components": 5, "covariance_type": kind, "init_params": init, "max_iter": 3},
            )
            for kind in COVARIANCE_TYPES
            for d, init in [(3, "random"), (37, "kmeans"), (4, "auto")]
        ],
        long_fits=[
            LongFit(
                partial(windows, 2_000_000, 128),
                {"n_components": 40, "init_params": "random"},
                delay=0.7,
                patience=3,
            )
        ],
        sklearn=SklearnChecks(40),
    ),
    Entry(
        kind=kmcore.AutoClass,
        columns="mixed",
        is_scale_free=True,
        variants=[{"covariance_type": "diag"}],
        threaded_fits=[
            ThreadedFit(
                partial(mixed, 6000),
                {"n_clusters": 3, "n_init": 1, "max_iter": 3, "tol": 0.1, "covariance_type": kind},
                least_threads=2,
            )
            for kind in COVARIANCE_TYPES[:3]
        ],
        long_fits=[LongFit(partial(uniform, 20_000, 8), {"n_clusters": 40, "n_init": 10_000})],
        sklearn=SklearnChecks(35, [{"n_init": 1, "max_clusters": 3}], DENSE_REPEATS),
    ),
    Entry(
        kind=kmcore.TableClustering,
        columns="mixed",
        weights=None,
        is_scale_free=True,
        finds_columns_by_name=True,
        variants=[{"size_min": 30}],
        threaded_fits=[
            ThreadedFit(partial(mixed, 51_000), {"n_clusters": 4, "max_samples": 1500}, False),
            ThreadedFit(partial(blobs, 900, 5), {"n_clusters": "auto"}, False),
        ],
        long_fits=[LongFit(partial(windows, 400_000, 64), {"n_clusters": 20_000})],
        sklearn=SklearnChecks(30, [{"n_clusters": 2}]),
    ),
    Entry(
        kind=kmcore.KModes,
        columns="categorical",
        is_scale_free=True,
        threaded_fits=prototype_fits(partial(categories, 20_000, 12, 5, 0.6, 0.1)),
        long_fits=[LongFit(partial(categories, 30_000, 12, 5, 1), {"n_clusters": 10_000})],
        sklearn=SklearnChecks(35, [{"n_clusters": 3, "n_init": 1}], DENSE_REPEATS),
    ),
    Entry(
        kind=kmcore.KPrototypes,
        columns="mixed",
        is_scale_free=True,
        threaded_fits=prototype_fits(partial(mixed, 8000)),
        long_fits=[LongFit(partial(uniform, 30_000, 12), {"n_clusters": 10_000})],
        sklearn=SklearnChecks(35, [{"n_clusters": 3, "n_init": 1}], DENSE_REPEATS),
    ),
    Entry(
        kind=kmcore.ROCK,
        columns="categorical",
        weights=None,
        is_scale_free=True,
        threaded_fits=[
            ThreadedFit(
                partial(categories, 1200, 5, 3, 1, 0.25), {"n_clusters": 6, "theta": 0.5}, False, 3
            )
        ],
        long_fits=[LongFit(partial(categories, 5000, 12, 3, 1), {"theta": 0.3})],
        sklearn=SklearnChecks(30, [{"n_clusters": 2}]),
    ),
    Entry(
        kind=kmcore.CACTUS,
        columns="categorical",
        is_scale_free=True,
        variants=[{"method": "published"}],
        threaded_fits=[
            ThreadedFit(partial(categories, 20_000, 12, 5, 0.3), {"method": method}, True, 3)
            for method in ("published", "marginal")
        ],
        long_fits=[
            LongFit(
                partial(categories, 200, 40, 20, 1),
                {"method": "published", "min_columns": 20, "max_candidates": 10**9},
            )
        ],
        sklearn=SklearnChecks(35, may_warn=False),
    ),
    Entry(
        kind=kmcore.STIRR,
        columns="categorical",
        is_scale_free=True,
        variants=[{"combiner": combiner} for combiner in COMBINERS[1:]],
        threaded_fits=[
            ThreadedFit(
                partial(categories, 4000, 8, 5, 0.2, 0.1),
                {"n_clusters": 3, "combiner": combiner, "max_iter": 3, "n_init": 1},
                is_weighted=False,
            )
            for combiner in COMBINERS
        ],
        long_fits=[
            LongFit(
                partial(categories, 20_000, 40, 5, 1),
                {"n_clusters": 20, "combiner": "p-norm", "tol": 0, "max_iter": 10**6},
            )
        ],
        sklearn=SklearnChecks(35, [{"n_clusters": 2, "n_init": 1}], DENSE_REPEATS),
    ),
    Entry(
        kind=kmcore.COBWEB,
        columns="mixed",
        weights=None,
        is_scale_free=True,
        finds_columns_by_name=True,
        threaded_fits=[ThreadedFit(partial(mixed, 3000), {"n_clusters": 9}, False, 2)],
        long_fits=[LongFit(partial(windows, 200_000, 64), {}, delay=0.8)],
        sklearn=SklearnChecks(30, [{"n_clusters": 3}]),
    ),
    Entry(
        kind=kmcore.Cluster2,
        columns="mixed",
        weights=None,
        is_scale_free=True,
        finds_columns_by_name=True,
        variants=[{"criterion": "sparseness"}],
        threaded_fits=[
            ThreadedFit(partial(mixed, 4000), {"n_clusters": 3, "criterion": criterion}, False)
            for criterion in ("entropy", "sparseness")
        ],
        long_fits=[LongFit(partial(uniform, 4000, 100), {"n_clusters": 100})],
        sklearn=SklearnChecks(30, [{"n_clusters": 2, "max_iter": 2}]),
    ),
    Entry(
        kind=kmcore.AgglomerativeClustering,
        threaded_fits=[
            ThreadedFit(partial(ties, 600, 9), {"linkage": linkage}, False, 2)
            for linkage in ("ward", "complete", "average", "single")
        ],
        long_fits=[
            LongFit(partial(uniform, 1_000_000, 2), {"linkage": "ward"}),
            LongFit(partial(uniform, 1_000_000, 2), {"linkage": "single"}),
            LongFit(partial(uniform, 10_000, 1000), {"linkage": "average"}),
        ],
        sklearn=SklearnChecks(
            30, [{}, {"linkage": "average", "metric": "precomputed"}], may_warn=False
        ),
    ),
    Entry(
        kind=kmcore.DivisiveClustering,
        weights=None,
        threaded_fits=[ThreadedFit(partial(ties, 600, 9), is_weighted=False, least_threads=2)],
        long_fits=[LongFit(partial(uniform, 10_000, 1000), {})],
        sklearn=SklearnChecks(30, may_warn=False),
    ),
    Entry(
        kind=kmcore.Birch,
        reads_chunks=True,
        variants=[{"threshold": 0.5, "n_clusters": None}, {"max_subclusters": 9}],
        threaded_fits=[
            ThreadedFit(partial(ties, 6000, 9), {"max_subclusters": 200}),
            ThreadedFit(partial(sparse_blobs, 600, 21, np.float32), {"threshold": 2}, False),
        ],
        long_fits=[LongFit(partial(windows, 2_000_000, 1000), {})],
        sklearn=SklearnChecks(
            40, excused=dict.fromkeys(REPEATS, "The subclusters follow the order of the rows.")
        ),
    ),
    Entry(
        kind=kmcore.CURE,
        weights=None,
        reads_chunks=True,
        threaded_fits=[ThreadedFit(partial(ties, 9000, 9), {"max_samples": 600}, False)],
        long_fits=[LongFit(partial(uniform, 300_000, 8), {"max_samples": None})],
        sklearn=SklearnChecks(30),
    ),
    Entry(
        kind=kmcore.SelfOrganizingMap,
        params={"shape": (1, 2)},
        reads_chunks=True,
        variants=[{"shape": (2, 3), "topology": "hexagonal"}],
        threaded_fits=[ThreadedFit(FLOAT32_BLOBS, {"shape": (5, 6)}, least_threads=2)],
        long_fits=[LongFit(WINDOWS, {"shape": (100, 100)})],
        sklearn=SklearnChecks(40, [{"shape": (2, 2)}], excused=REPEATS),
    ),
    Entry(
        kind=kmcore.DBSCAN,
        params={"eps": 3},
        weights="signed",
        threaded_fits=[
            ThreadedFit(partial(blobs, n, d), {"eps": eps}, least_threads=2, least_labels=7)
            for n, d, eps in [(20_000, 2, 0.08), (3000, 20, 4.5)]
        ],
        long_fits=[LongFit(partial(uniform, 200_000, 30), {"eps": 1.2}, delay=0.4)],
        sklearn=SklearnChecks(35, [{}, {"metric": "precomputed"}], may_warn=False),
    ),
    Entry(
        kind=kmcore.HDBSCAN,
        params={"min_samples": 4},
        variants=[{"store_centers": "both", "metric": "manhattan"}],
        weights=None,
        marks_non_finite=True,
        threaded_fits=[
            ThreadedFit(partial(blobs, n, d), is_weighted=False, least_threads=2)
            for n, d in [(5000, 2), (1500, 20)]
        ],
        long_fits=[LongFit(partial(uniform, 100_000, 30), {})],
        sklearn=SklearnChecks(
            30,
            [{}, {"metric": "precomputed"}],
            excused={"check_estimators_nan_inf": "an infinite distance means no edge"},
            may_warn=False,
        ),
    ),
    Entry(
        kind=kmcore.MinMaxCut,
        threaded_fits=[ThreadedFit(partial(uniform, 600, 20))],
        long_fits=[LongFit(partial(uniform, 30_000, 2), {"n_clusters": 5000}, delay=0.4)],
        sklearn=SklearnChecks(
            30, [{"n_clusters": 2}, {"n_clusters": 2, "affinity": "precomputed"}], may_warn=False
        ),
    ),
    Entry(
        kind=kmcore.SpectralClustering,
        params={"n_components": None},
        variants=[{"affinity": "rbf", "gamma": 0.01, "assign_labels": "discretize"}],
        threaded_fits=[ThreadedFit(partial(uniform, 3000, 3), {"n_clusters": 6}, least_threads=2)],
        long_fits=[LongFit(partial(uniform, 30_000, 2), {"n_clusters": 200}, delay=0.4)],
        sklearn=SklearnChecks(
            30, [{"n_clusters": 2}, {"n_clusters": 2, "affinity": "precomputed"}]
        ),
    ),
    Entry(
        kind=kmcore.SpectralCoclustering,
        weights=None,
        has_origin=True,
        variants=[{"method": "published", "mini_batch": True}],
        threaded_fits=[
            ThreadedFit(partial(sparse_blobs, 3000, 40), {"n_clusters": 4}, False, 2),
            ThreadedFit(partial(blobs, 1000, 40), {"method": "published"}, False),
        ],
        long_fits=[LongFit(partial(uniform, 3000, 3000), {"n_clusters": 300})],
        sklearn=SklearnChecks(30),
    ),
    Entry(
        kind=kmcore.STING,
        is_scale_free=True,
        threaded_fits=[ThreadedFit(partial(blobs, 100_000, 3))],
        long_fits=[
            LongFit(
                partial(windows, 400_000, 8),
                {"n_intervals": 6, "diagonal": True, "min_count": 1},
                delay=0.6,
            )
        ],
        sklearn=SklearnChecks(40, excused=GRID_REPEATS, may_warn=False),
    ),
    Entry(
        kind=kmcore.CLIQUE,
        is_scale_free=True,
        threaded_fits=[ThreadedFit(partial(blobs, 100_000, 3))],
        long_fits=[LongFit(partial(windows, 400_000, 200), {"adaptive": False}, delay=0.6)],
        sklearn=SklearnChecks(40, excused=GRID_REPEATS, may_warn=False),
    ),
]
BY_NAME = {entry.name: entry for entry in ESTIMATORS}

every_estimator = pytest.mark.parametrize("entry", ESTIMATORS, ids=BY_NAME)


def every_case(argument, cases_of, every=1):
    """Run a test on each entry with each of its cases, which it takes as `argument`.

    The default run has the first of every so many cases of an entry. The others are exhaustive.
    """
    exhaustive = [pytest.mark.exhaustive]
    return pytest.mark.parametrize(
        ("entry", argument),
        [
            pytest.param(entry, case, id=f"{entry.name}-{i}", marks=exhaustive if i % every else [])
            for entry in ESTIMATORS
            for i, case in enumerate(cases_of(entry))
        ],
    )
