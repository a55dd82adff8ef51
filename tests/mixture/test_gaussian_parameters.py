"""Mixtures whose parameters were edited or set by hand, against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from kmcore import GaussianMixture, NotFittedError

FOUR = ["weights_", "means_", "covariances_", "precisions_cholesky_"]
every_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


@every_kind
@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize(
    ("name", "factor"),
    [("covariances_", 100), ("precisions_", 0.01), ("precisions_cholesky_", 0.1)],
)
def test_every_method_follows_an_edited_spread(blobs, kind, in_place, name, factor):
    X = blobs[0]
    model = GaussianMixture(4, covariance_type=kind, random_state=0).fit(X)
    (before, labels), covariances = model.sample(50), model.covariances_.copy()
    peer = mixture.GaussianMixture(4, covariance_type=kind)
    peer.weights_, peer.means_ = model.weights_, model.means_
    peer.precisions_cholesky_ = model.precisions_cholesky_ / 10
    if in_place:
        getattr(model, name)[...] *= factor
    else:
        setattr(model, name, (getattr(model, name) * factor).tolist())
    for each in (pickle.loads(pickle.dumps(model)), model):
        centers = each.means_[labels]
        assert_allclose(each.sample(50)[0] - centers, 10 * (before - centers))
        assert_allclose(each.score_samples(X), peer.score_samples(X))
        assert_allclose(each.covariances_, 100 * covariances)
    model.covariances_ = covariances
    assert_allclose(model.sample(50)[0], before)


@every_kind
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saved_parameters_give_the_model_of_scikit_learn(blobs, kind, dtype):
    X = blobs[0].astype(dtype)
    peer = mixture.GaussianMixture(4, covariance_type=kind, random_state=0).fit(X)
    by_hand = GaussianMixture(4, covariance_type=kind)
    with pytest.raises(NotFittedError):
        by_hand.predict(X)
    for name in FOUR:
        setattr(by_hand, name, getattr(peer, name))
    built = GaussianMixture.from_parameters(peer.weights_, peer.means_, peer.covariances_)
    for model in (by_hand, built, pickle.loads(pickle.dumps(built))):
        assert (model.n_components, model.covariance_type) == (4, kind)
        assert_array_equal(model.predict(X), peer.predict(X))
        assert_allclose(model.bic(X), peer.bic(X), 1e-4)
        assert_allclose(model.precisions_, peer.precisions_, 1e-3, 1e-4)
        assert model.sample(3)[0].dtype == peer.means_.dtype  # Always float64 in 1.6.
        assert model.predict_classes(X[:1]).tolist() == [-1]
    assert_array_equal(built.set_params(warm_start=True).fit_predict(X), peer.predict(X))


def test_the_type_is_told_from_the_values_or_asked_for():
    def build(covariances, **params):
        return GaussianMixture.from_parameters([0.5, 0.5], np.eye(2), covariances, **params)

    assert build(np.eye(2)).covariance_type == "tied"
    assert build([[1, 2], [3, 4]]).covariance_type == "diag"
    assert build([[2, 1], [1, 2]], covariance_type="diag").covariance_type == "diag"
    with pytest.raises(ValueError, match="Pass covariance_type"):
        build([[2, 1], [1, 2]])
    with pytest.raises(ValueError, match=r"covariances_\[1\] is not positive definite"):
        build([np.eye(2), [[1, 2], [2, 1]]])


def test_named_means_keep_their_columns():
    means = pd.DataFrame({"a": [0.0, 5], "b": [1.0, 9]})
    model = GaussianMixture.from_parameters([0.5, 0.5], means, [1, 1])
    assert model.predict(means).tolist() == [0, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(means[["b", "a"]])
    covariance = pd.DataFrame([[4, 0], [0, 1]], ["b", "a"], ["b", "a"])
    model = GaussianMixture.from_parameters([0.5, 0.5], means, covariance)
    assert model.covariances_.tolist() == [[1, 0], [0, 4]]


def test_edits_that_contradict_each_other_are_refused(blobs):
    model = GaussianMixture(4, random_state=0).fit(blobs[0])
    covariances = 4 * model.covariances_
    model.covariances_, model.precisions_cholesky_ = covariances, 2 * model.precisions_cholesky_
    with pytest.raises(ValueError, match="different covariances"):
        model.sample()
    model.precisions_cholesky_ = None
    model.sample()
    assert_allclose(np.linalg.inv(model.precisions_), covariances)
