"""Saved models."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal

from conformance.states import names_in_pickle
from kmcore import KMeans
from kmcore._estimator import _state


class Subclass(KMeans):
    """A user's class, which must keep its own name in a pickle."""


@pytest.fixture
def frame(blobs):
    return pd.DataFrame(blobs[0], columns=list("abc"))


@pytest.fixture
def model(frame):
    """A fitted model that has been through every scikit-learn hook that keeps state."""
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(4, random_state=0).set_fit_request(sample_weight="w")
    return model.set_output(transform="pandas").fit(frame)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(model, frame, protocol):
    loaded = pickle.loads(pickle.dumps(model, protocol))
    np.testing.assert_equal(vars(loaded), vars(model))
    assert_array_equal(loaded.predict(frame), model.labels_)
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))
    assert loaded.get_metadata_routing().fit.requests == {"sample_weight": "w"}


def test_joblib_with_read_only_memory_maps(model, frame, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
    assert not loaded.cluster_centers_.flags.writeable
    assert_array_equal(loaded.predict(frame), model.labels_)
    assert loaded.fit(frame).inertia_ == model.inertia_


def test_a_pickle_names_only_the_public_class_and_numpy(model, frame):
    model.predict(frame)
    assert names_in_pickle(model) == {"kmcore.KMeans"}


def test_a_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_state, "FORMAT", 3)
        saved = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"format 3 .* up to 2\. Upgrade kmcore"):
        pickle.loads(saved)


def test_unfitted_models_and_subclasses():
    loaded = pickle.loads(pickle.dumps(Subclass(3, tol=0.5)))
    assert type(loaded) is Subclass
    assert vars(loaded) == vars(KMeans(3, tol=0.5))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_refitting_a_copy_leaves_the_original(model, frame, duplicate):
    centers = model.cluster_centers_.copy()
    duplicate(model).set_output(transform="default").fit(frame + 1)
    assert_array_equal(model.cluster_centers_, centers)
    assert isinstance(model.transform(frame), pd.DataFrame)


def test_format_1_opens():
    """Release 0.1.0 stores this state. It must load in every later release."""
    state = {
        "n_clusters": 2,
        "init": "k-means++",
        "n_init": "auto",
        "max_iter": 300,
        "tol": 1e-4,
        "verbose": 0,
        "random_state": 0,
        "copy_x": True,
        "algorithm": "auto",
        "metric": "euclidean",
        "refine": False,
        "max_samples": None,
        "n_local_trials": None,
        "n_threads": None,
        "cluster_centers_": np.array([[0.5], [10.5]]),
        "labels_": np.array([0, 0, 1, 1], np.int32),
        "inertia_": 1.0,
        "n_iter_": 2,
        "converged_": True,
        "n_features_in_": 1,
        "_kmcore_format": 1,
    }
    X = [[0], [1], [10], [11]]
    model = KMeans.__new__(KMeans)
    model.__setstate__(state)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) == -model.inertia_
    assert vars(model).keys() == {*vars(KMeans(2).fit(X)), "_reads_narrow_as_float64_"}
