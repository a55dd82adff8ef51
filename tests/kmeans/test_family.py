"""What the mini-batch and the bisecting estimator both promise."""

import inspect
from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import kmcore
import reference
from kmcore import BisectingKMeans, MiniBatchKMeans

KINDS = [MiniBatchKMeans, BisectingKMeans]


@pytest.fixture(params=["mini-batch", "small batches", "bisecting", "polished"])
def make(request):
    kind = {
        "mini-batch": MiniBatchKMeans,
        "small batches": partial(MiniBatchKMeans, batch_size=16),
        "bisecting": BisectingKMeans,
        "polished": partial(BisectingKMeans, polish=True),
    }[request.param]
    return partial(kind, random_state=0)


@pytest.mark.parametrize("kind", KINDS)
def test_it_has_all_that_scikit_learn_s_has(kind, blobs):
    peer, ours = getattr(sklearn.cluster, kind.__name__), inspect.signature(kind).parameters
    for name, theirs in inspect.signature(peer).parameters.items():
        assert ours[name].kind == theirs.kind
        assert ours[name].default == ("auto" if name == "algorithm" else theirs.default)
    public = {name for name in dir(peer(4).fit(blobs[0])) if not name.startswith("_")}
    assert public <= set(dir(kind(4).fit(blobs[0])))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_attributes_agree(make, form, metric, dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(600, 5)) * (rng.random((600, 5)) < 0.5)).astype(dtype)
    weights = 1000 * rng.integers(4, size=600)
    model = make(9, metric=metric).fit(form(X), sample_weight=weights)
    assert model.cluster_centers_.dtype == dtype
    assert_array_equal(model.labels_, model.predict(form(X)), strict=True)
    assert np.bincount(model.labels_, weights, 9).all()
    centers = model.cluster_centers_[model.labels_].astype(float)
    if metric == "cosine":
        lengths = np.linalg.norm(X, axis=1)
        assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=1e-6)
        assert model.labels_[lengths == 0].tolist() == [0] * (lengths == 0).sum() != []
        errors = 1 - (X * centers).sum(axis=1) / np.where(lengths, lengths, 1)
    else:
        errors = reference.add_lanes((X - centers).T ** 2)
    assert model.inertia_ == pytest.approx(weights @ errors, rel=1e-6)


def test_few_distinct_rows(make, form):
    X = np.tile([[0.1, 0], [0.7, 0.3], [0, 5.1]], (7, 1))
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
        model = make(5, tol=0).fit(form(X))
    assert (len(caught), model.inertia_, model.cluster_centers_.shape) == (1, 0, (5, 2))
    assert np.isfinite(model.cluster_centers_).all()
    assert_array_equal(model.predict(form(X)), model.labels_)


def test_a_row_without_weight_moves_no_center(make, form):
    model = make(2).fit(form([[0.0], [1], [10], [11], [500]]), sample_weight=[1, 1, 1, 1, 0])
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]


def test_one_column_one_cluster_and_a_cluster_a_row(make, form):
    X = np.arange(12.0)[:, None] ** 2
    assert make(1).fit(form(X)).cluster_centers_.item() == pytest.approx(X.mean())
    assert sorted(make(12).fit(form(X)).cluster_centers_.tolist()) == X.tolist()
    assert make(1).fit(form([[3.0]])).inertia_ == 0


def test_close_groups_far_from_zero_in_float32(make):
    groups = np.repeat(np.arange(3), 100)
    noise = np.random.default_rng(0).normal(scale=0.0003, size=(300, 2))
    X = ([48.85, 2.35] + 0.005 * groups[:, None] + noise).astype(np.float32)
    model = make(3, n_init=5).fit(X)
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)


def test_one_huge_row_is_alone(make, blobs):
    model = make(5, n_init=5).fit(np.vstack([blobs[0], [1e30, 0, 0]]))
    assert adjusted_rand_score([*blobs[1], 4], model.labels_) == 1


@pytest.mark.parametrize("exponent", [-440, 440])
def test_the_scales_of_rows_and_weights_do_not_matter(make, blobs, exponent):
    X, weights = blobs[0], 1.0 + np.arange(200) % 3
    expected = make(7).fit(X, sample_weight=weights).cluster_centers_
    model = make(7).fit(np.ldexp(X, exponent), sample_weight=np.ldexp(weights, -2 * exponent))
    assert_array_equal(np.ldexp(model.cluster_centers_, -exponent), expected)


def test_directions_that_cancel(make):
    model = make(1, metric="cosine").fit([[0.0, 0], [2, 0], [-3, 0]])
    assert (abs(model.cluster_centers_).tolist(), model.inertia_) == ([[1, 0]], 3)


def test_predict_follows_edited_centers(make):
    model = make(2).fit([[0], [1], [10], [11]])
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert model.predict([[0], [11]]).tolist() == model.labels_[[3, 0]].tolist()


def test_verbose_shows_a_bar(make, blobs, capsys):
    make(4, verbose=1).fit(blobs[0])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (MiniBatchKMeans, "batch_size", 0),
        (MiniBatchKMeans, "compute_labels", "yes"),
        (MiniBatchKMeans, "init_size", 0),
        (MiniBatchKMeans, "max_no_improvement", -1),
        (MiniBatchKMeans, "reassignment_ratio", -0.5),
        (BisectingKMeans, "algorithm", "full"),
        (BisectingKMeans, "bisecting_strategy", "widest"),
        (BisectingKMeans, "init", np.zeros((2, 3))),
        (BisectingKMeans, "polish", 1),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value, blobs):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        kind(2, **{name: value}).fit(blobs[0])
