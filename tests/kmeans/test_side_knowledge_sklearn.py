"""The seeded and the constrained estimator inside scikit-learn's tools, and in pickles."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kmcore
from conformance.states import names_in_pickle
from kmcore import ConstrainedKMeans, KMeans, SeededKMeans


@pytest.mark.parametrize("kind", [ConstrainedKMeans, SeededKMeans])
def test_it_takes_the_parameters_of_kmeans_and_clones_them(kind):
    shared = KMeans(3).get_params().items()
    # Only KMeans takes rows with blanks.
    assert shared - kind(3).get_params().items() == {("missing", "error")}
    values = {name: f"some {name}" for name in inspect.signature(kind).parameters}
    assert clone(kind(**values)).get_params() == values


def test_grid_search_splits_labels_and_groups_with_the_rows(blobs):
    X, rows = blobs[0], np.arange(200)
    knowledge = {
        "known_labels": np.where(rows % 7 == 0, rows % 2, -1),
        "must_link_groups": np.where(rows % 7 == 1, rows // 20, -1),
    }
    with sklearn.config_context(enable_metadata_routing=True):
        model = ConstrainedKMeans(random_state=0).set_fit_request(**dict.fromkeys(knowledge, True))
        search = GridSearchCV(model, {"n_clusters": [2, 4]}, cv=KFold(2), error_score="raise")
        search.fit(X, blobs[1], **knowledge)
    half = {name: values[100:] for name, values in knowledge.items()}
    expected = ConstrainedKMeans(4, random_state=0).fit(X[100:], **half).score(X[:100])
    assert search.cv_results_["split0_test_score"][1] == expected


def test_grid_search_hands_y_to_the_seeded_estimator(blobs):
    grid = {"init": ["k-means++", "segment-mean"]}
    search = GridSearchCV(SeededKMeans(), grid, scoring="adjusted_rand_score", cv=KFold(2))
    assert_array_equal(search.fit(*blobs).predict(blobs[0]), blobs[1])


def test_a_pipeline_forwards_pairs(blobs):
    pipeline = make_pipeline(StandardScaler(), ConstrainedKMeans(4, random_state=0))
    pair = np.argmax(blobs[1] == 0), np.argmax(blobs[1] == 1)
    labels = pipeline.fit_predict(blobs[0], constrainedkmeans__must_link=[pair])
    assert labels[pair[0]] == labels[pair[1]]


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing)), names_in_pickle(thing)


def test_pickles_hold_plain_values():
    frame = pd.DataFrame({"x": [0, 1, 50, 90]}, index=[*"pqrs"])
    y = pd.Series(["low", None, None, "high"], frame.index, "category")
    constrained = ConstrainedKMeans(3, must_link_weight="auto", random_state=0)
    constrained.fit(frame, known_labels=y, must_link=[("p", "s")])
    for model in SeededKMeans(3, random_state=0).fit(frame, y), constrained:
        loaded, names = round_trip(model)
        assert names == {f"kmcore.{type(model).__name__}"}
        np.testing.assert_equal(vars(loaded), vars(model))
        assert loaded.predict_classes(frame).tolist() == ["low", "low", None, "high"]
    assert loaded.violations_.must_link.tolist() == [["p", "s"]]


def test_errors_cross_process_boundaries():
    with pytest.raises(kmcore.InfeasibleConstraintsError) as caught:
        ConstrainedKMeans(2).fit(np.eye(4), must_link=[(1, 2)], cannot_link=[(1, 2)])
    for error in caught.value, kmcore.ConstraintSearchError("ran out"):
        loaded, names = round_trip(error)
        assert (names, str(loaded)) == ({f"kmcore.{type(error).__name__}"}, str(error))
        np.testing.assert_equal(vars(loaded), vars(error))


@pytest.mark.parametrize("kind", [ConstrainedKMeans, SeededKMeans])
def test_use_before_fit(kind):
    with pytest.raises(kmcore.NotFittedError):
        kind().predict_classes([[0.0]])
    assert not hasattr(kind(), "violations_")
