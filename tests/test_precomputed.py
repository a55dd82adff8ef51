"""Matrices of distances as users compute them, in every method that takes one."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics.pairwise import cosine_similarity

import kmcore
from kmcore import metrics, plot

GROUPS = np.arange(60) % 3
LINKAGES = ["ward", "complete", "average", "single"]
GIVEN = {"metric": "precomputed"}


def tree(linkage, k=3):
    if linkage == "divisive":
        return kmcore.DivisiveClustering(k, **GIVEN)
    return kmcore.AgglomerativeClustering(k, linkage=linkage, **GIVEN)


def new_axes():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


METHODS = {
    **{name: lambda D, name=name: tree(name).fit_predict(D) for name in [*LINKAGES, "divisive"]},
    "medoids": lambda D: kmcore.KMedoids(3, random_state=0, **GIVEN).fit(D).predict(square(D)),
    "dbscan": lambda D: kmcore.DBSCAN(0.1, **GIVEN).fit_predict(D),
    "silhouette": lambda D: metrics.silhouette_samples(D, GROUPS, **GIVEN),
    "k_distances": lambda D: plot.k_distances(D, ax=new_axes(), **GIVEN).lines[0].get_ydata(),
    "silhouettes": lambda D: (
        plot.silhouettes(D, GROUPS, ax=new_axes(), **GIVEN).lines[0].get_xdata()
    ),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def square(D):
    return squareform(D) if np.ndim(D) == 1 else D


def documents():
    return np.eye(3, 30)[GROUPS] + 0.05 * np.random.default_rng(0).random((60, 30))


def clean():
    return squareform(pdist(documents(), "cosine"))


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("has_empty", [False, True])
def test_rounding_and_an_empty_document_change_nothing(method, dtype, has_empty):
    X, expected = documents().astype(dtype), clean()
    if has_empty:
        X[7] = 0
        expected[7] = expected[:, 7] = np.arange(60) != 7
    D = 1 - cosine_similarity(X)
    D[0, 0], D[1, 2] = -np.finfo(dtype).eps, np.nextafter(D[2, 1], dtype(2))
    before = D.copy()
    assert_allclose(method(D), method(expected), atol=1e-5)
    assert_array_equal(D, before)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_near_copies_are_all_rounding(method, dtype):
    X = np.random.default_rng(0).random(50) * np.arange(1, 61)[:, None]
    D = 1 - cosine_similarity(X.astype(dtype))
    assert D.min() < 0
    assert np.isfinite(method(D)).all()


@every_method
def test_condensed_distances(method):
    for condensed in squareform(clean()), squareform(clean()).tolist():
        assert_array_equal(method(condensed), method(clean()))


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_largest_float_acts_as_a_large_distance(method, dtype):
    barred = np.random.default_rng(1).random((60, 60)) < 0.02
    barred = (barred | barred.T) & (GROUPS[:, None] != GROUPS)
    huge, large = (
        np.where(barred, far, clean().astype(dtype)) for far in (np.finfo(dtype).max, 1e9)
    )
    found, expected = method(huge), method(large)
    if np.asarray(found).dtype.kind == "i":
        assert metrics.adjusted_rand_score(found, expected) == 1
    else:
        assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "divisive"])
def test_trees_keep_a_forbidden_pair_apart_to_the_end(linkage):
    D = clean()
    D[0, 3] = D[3, 0] = np.finfo(float).max
    model = tree(linkage, 2).fit(D)
    assert model.labels_[0] != model.labels_[3]
    assert model.distances_[-2] < 10 < 1e140 < model.distances_[-1] < np.inf
    assert plot.dendrogram(model, ax=new_axes()).get_xlim()[1] < 20


@pytest.mark.parametrize("seed", range(5))
def test_medoids_are_exact_where_forbidden_pairs_cannot_be_avoided(seed):
    rng = np.random.default_rng(seed)
    D = np.where(rng.random((14, 14)) < 0.75, np.finfo(float).max, rng.random((14, 14)))
    np.fill_diagonal(D, 0)
    model = kmcore.KMedoids(2, random_state=0, **GIVEN).fit(D)

    def loss(medoids):
        return sum(map(Fraction, D[:, medoids].min(axis=1)))

    for kept, row in itertools.product(model.medoid_indices_, range(14)):
        assert loss([kept, row]) >= loss(model.medoid_indices_)
    assert model.inertia_ == -model.score(D) >= np.finfo(float).max


@every_method
@pytest.mark.parametrize("names", [range(60), [f"row {i}" for i in range(60)]])
def test_a_frame_in_two_orders_is_refused(method, names):
    frame, order = pd.DataFrame(clean(), names, names), [1, 0, *range(2, 60)]
    for mixed in frame.iloc[order], frame.iloc[:, order]:
        with pytest.raises(ValueError, match="different orders"):
            method(mixed)
    assert_array_equal(method(frame.iloc[:, order].loc[:, frame.index]), method(clean()))
    assert_array_equal(method(pd.DataFrame(clean(), index=order)), method(clean()))


@every_method
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_bad_matrices_in_any_unit(method, scale):
    for D, message in [
        (clean() - 0.01, "Negative"),
        (1 - clean(), "not similarities"),
        (documents() @ documents().T, "not similarities"),
        (clean()[:, :50], "square"),
        (np.ones(5), "condensed"),
        (np.where(np.eye(60), 0, np.nan), "NaN"),
        (clean() * 1e200, "Rescale"),
    ]:
        with pytest.raises(ValueError, match=message):
            method(D * scale)


def test_ward_on_distances_is_ward_on_the_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.integers(4, size=300)
    assert_allclose(tree("ward").fit(pdist(X)).linkage_matrix_, hierarchy.linkage(X, "ward"))
    assert_allclose(
        tree("ward").fit(cdist(X, X), sample_weight=weights).linkage_matrix_,
        kmcore.AgglomerativeClustering().fit(X, sample_weight=weights).linkage_matrix_,
    )
    other = pdist(X, "cityblock")
    assert_allclose(tree("ward").fit(other).linkage_matrix_, hierarchy.linkage(other, "ward"))


def test_a_sparse_matrix_in_the_silhouette():
    D = sparse.csr_array(np.where(clean() < np.quantile(clean(), 0.8), clean(), 0))
    expected = sklearn.metrics.silhouette_samples(D, GROUPS, **GIVEN)
    assert_allclose(metrics.silhouette_samples(D, GROUPS, **GIVEN), expected)
    params = {"sample_size": 40, "random_state": 0, **GIVEN}
    dense = metrics.silhouette_score(D.toarray(), GROUPS, **params)
    assert metrics.silhouette_score(D, GROUPS, **params) == pytest.approx(dense)


@pytest.mark.parametrize("name", ["average", "dbscan", "silhouette"])
def test_condensed_distances_in_an_arrow_array(name):
    flat = pdist(np.random.default_rng(0).random((60, 2)))
    for given in pa.array(flat), pa.chunked_array([flat[:7], flat[7:]]):
        assert_array_equal(METHODS[name](given), METHODS[name](squareform(flat)))
