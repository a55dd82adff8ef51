"""Every estimator refuses bad input as KMeans does, and takes data as users hold it."""

import pickle
from functools import partial, update_wrapper

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import kmcore
from bad_input import BAD_ROWS, BAD_TABLES, BAD_WEIGHTS, GOOD

ESTIMATORS = [name for name in kmcore.__all__ if hasattr(getattr(kmcore, name), "fit_predict")]
QUERIES = ["predict", "predict_proba", "predict_classes", "transform", "score", "score_samples"]
BAD_COUNTS = [0, -1, 2.0, "2", True, 5, 2**70]

pytestmark = [
    pytest.mark.parametrize("name", ESTIMATORS),
    # These rows share too few values for ROCK to find the clusters that are asked for.
    pytest.mark.filterwarnings("ignore:ROCK found"),
    # Four rows are no evidence of a region.
    pytest.mark.filterwarnings("ignore:CACTUS found no region"),
]


def make(name, count=2):
    """Return a seeded model that asks for so many clusters, as far as it takes either."""
    model = getattr(kmcore, name)()
    wishes = {"n_clusters": count, "n_components": count, "random_state": 0}
    return model.set_params(**{key: wishes[key] for key in model.get_params() if key in wishes})


def method(model, name, n_rows=4):
    """Return a method. Where a fit cannot do without labels, it has those of two rows."""
    bound = getattr(model, name)
    if name.startswith("fit") and model.__sklearn_tags__().target_tags.required:
        return update_wrapper(partial(bound, y=[0, -1, 1] + [-1] * (n_rows - 3)), bound)
    return bound


def methods(model, names):
    return [method(model, name) for name in names if hasattr(model, name)]


@pytest.fixture
def fitted(name):
    """A fitted model, whose fitted attributes the test must leave as they are."""

    def state():
        return {key: repr(value) for key, value in vars(model).items() if key.endswith("_")}

    model = method(make(name), "fit")(GOOD)
    before = state()
    yield model
    assert state() == before


def test_bad_rows(fitted):
    cases = BAD_TABLES if hasattr(fitted, "categories_") else BAD_ROWS
    for case, (X, error, message) in cases.items():
        for use in methods(fitted, ["fit", "fit_predict", *QUERIES]):
            with pytest.raises(error, match=message):
                pytest.fail(f"{use.__name__} took {case}: {use(X)}")


def test_bad_weights(fitted):
    if type(fitted).__name__ in ("ROCK", "DivisiveClustering"):
        pytest.skip("it takes no weights")
    for weights, message in BAD_WEIGHTS:
        for use in methods(fitted, ["fit", "fit_predict", "fit_transform", "partial_fit", "score"]):
            with pytest.raises(ValueError, match=f"sample_weight.* {message}"):
                use(GOOD, sample_weight=weights)


@pytest.mark.parametrize(
    ("parameter", "values"),
    [
        ("n_clusters", BAD_COUNTS),
        ("n_components", BAD_COUNTS),
        ("max_iter", [-1, 1.5, None]),
        ("tol", [-1, np.nan, "small"]),
        ("n_init", [0, 1.5, "many"]),
        ("init", ["kmeans++", 3, np.zeros((3, 2))]),
        ("metric", ["euclid", None]),
        ("refine", [-1, "yes"]),
        ("verbose", [-1, "yes"]),
        ("random_state", [-1, 1.5, "seed", 2**64]),
        ("n_threads", [0, -2, 1.5]),
    ],
)
def test_bad_parameters(fitted, parameter, values):
    if parameter not in fitted.get_params():
        pytest.skip("no such parameter")
    for value in values:
        with pytest.raises((ValueError, TypeError), match=parameter):
            method(fitted.set_params(**{parameter: value}), "fit")(GOOD)


def test_other_columns_and_no_fit(name):
    frame = pd.DataFrame(GOOD, columns=["a", "b"])
    for use in methods(make(name), QUERIES):
        with pytest.raises(kmcore.NotFittedError):
            use(GOOD)
    for use in methods(method(make(name), "fit")(frame), QUERIES):
        with pytest.raises(ValueError, match=f"X has 3 features, but {name} is expecting 2"):
            use(np.ones((4, 3)))
        with pytest.raises(ValueError, match="same order"):
            use(frame[["b", "a"]])


def test_containers_layouts_threads_and_pickles(name, blobs, tmp_path):
    steps = 0.5 if name == "CACTUS" else 4  # It needs pairs of values that repeat.
    X = np.round(steps * blobs[0])
    np.save(tmp_path / "rows.npy", X)
    model = method(make(name, 5), "fit", len(X))(X)
    for rows in (
        X.tolist(),
        X.astype(np.int16),
        X.astype(">f8"),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        pd.DataFrame(X).astype("Int64"),
        pl.DataFrame(X),
    ):
        fit_predict = method(make(name, 5).set_params(n_threads=3), "fit_predict", len(X))
        assert_array_equal(fit_predict(rows), model.labels_)
    assert model.labels_.dtype == np.int32
    assert model.labels_.max() >= 0
    assert_array_equal(X, np.round(steps * blobs[0]))
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.labels_, model.labels_)
    if hasattr(model, "predict"):
        assert_array_equal(copy.predict(X.astype(np.float32)), model.predict(X))
    assert type(model).__module__ == "kmcore"
