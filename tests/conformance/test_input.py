"""Every estimator refuses bad input as KMeans does, and takes data as users hold it."""

from functools import partial, update_wrapper

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import kmcore
from bad_input import BAD_ROWS, BAD_TABLES, BAD_WEIGHTS, GOOD
from conformance.estimators import every_estimator
from conformance.states import QUERIES, answers, assert_same

BAD_COUNTS = [0, -1, 2.0, "2", True, 5, 2**70]
BAD_PARAMETERS = {
    "n_clusters": BAD_COUNTS,
    "n_components": BAD_COUNTS,
    "max_iter": [-1, 1.5, None],
    "tol": [-1, np.nan, "small"],
    "n_init": [0, 1.5, "many"],
    "init": ["kmeans++", 3, np.zeros((3, 2))],
    "metric": ["euclid", None],
    "refine": [-1, "yes"],
    "verbose": [-1, "yes"],
    "random_state": [-1, 1.5, "seed", 2**64],
    "n_threads": [0, -2, 1.5],
}

pytestmark = [
    every_estimator,
    # These rows share too few values for ROCK to find the clusters that are asked for.
    pytest.mark.filterwarnings("ignore:ROCK found"),
    # Four rows are no evidence of a region.
    pytest.mark.filterwarnings("ignore:CACTUS found no region"),
]


def method(entry, model, name):
    """Return a method. One that fits comes with the labels that the estimator needs."""
    bound = getattr(model, name)
    if name.startswith("fit") and entry.needs_labels:
        return update_wrapper(partial(bound, y=entry.labels(4)), bound)
    return bound


def methods(entry, model, names):
    return [method(entry, model, name) for name in names if hasattr(model, name)]


@pytest.fixture
def fitted(entry):
    """A fitted model, whose fitted attributes the test must leave as they are."""

    def state():
        return {key: repr(value) for key, value in vars(model).items() if key.endswith("_")}

    model = entry.make().fit(GOOD, entry.labels(4))
    before = state()
    yield model
    assert state() == before


def test_bad_rows(entry, fitted):
    cases = BAD_ROWS if entry.columns == "numeric" else BAD_TABLES
    for case, (X, error, message) in cases.items():
        is_non_finite = message.startswith(("NaN", "inf")) or case in ("pandas NA", "polars null")
        if entry.marks_non_finite and is_non_finite:
            assert entry.make(min_samples=2).fit_predict(X).min() < -1
            continue
        for use in methods(entry, fitted, ["fit", "fit_predict", *QUERIES]):
            with pytest.raises(error, match=message):
                pytest.fail(f"{use.__name__} took {case}: {use(X)}")


def test_bad_weights(entry, fitted):
    if not entry.weights:
        pytest.skip("it takes no weights")
    names = ["fit", "fit_predict", "fit_transform", "partial_fit", "score"]
    for weights, message in BAD_WEIGHTS:
        if entry.weights == "signed" and message.startswith("negative"):
            assert len(entry.make().fit_predict(GOOD, sample_weight=weights)) == 4
            continue
        for use in methods(entry, fitted, names):
            with pytest.raises(ValueError, match=f"sample_weight.* {message}"):
                use(GOOD, sample_weight=weights)


def test_bad_parameters(entry, fitted):
    for parameter, before in fitted.get_params().items():
        for value in BAD_PARAMETERS.get(parameter, []):
            with pytest.raises((ValueError, TypeError), match=parameter):
                fitted.set_params(**{parameter: value}).fit(GOOD, entry.labels(4))
        fitted.set_params(**{parameter: before})


def test_other_columns_and_no_fit(entry):
    frame = pd.DataFrame(GOOD, columns=["a", "b"])
    for use in methods(entry, entry.make(), QUERIES):
        with pytest.raises(kmcore.NotFittedError):
            use(GOOD)
    for use in methods(entry, entry.make().fit(frame, entry.labels(4)), QUERIES):
        with pytest.raises(ValueError, match=f"X has 3 features, but {entry.name} is expecting 2"):
            use(np.ones((4, 3)))
        if entry.finds_columns_by_name:
            assert_array_equal(use(frame[["b", "a"]]), use(frame))
            continue
        with pytest.raises(ValueError, match="same order"):
            use(frame[["b", "a"]])


def test_containers_and_layouts(entry, blobs, tmp_path):
    steps = 0.5 if entry.kind is kmcore.CACTUS else 4  # It needs pairs of values that repeat.
    X = np.round(steps * blobs[0])
    np.save(tmp_path / "rows.npy", X)
    y = entry.labels(len(X))
    labels = entry.labels_of(entry.make(5).fit(X, y), X)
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
        assert_array_equal(entry.make(5, n_threads=3).fit_predict(rows, y), labels)
    assert labels.dtype == np.int32
    assert labels.max() >= 0
    assert_array_equal(X, np.round(steps * blobs[0]))


def test_narrow_types_give_the_bits_of_float32(entry, blobs):
    steps = 0.5 if entry.kind is kmcore.CACTUS else 4
    X = np.round(steps * (blobs[0] + 3)).astype(np.float32)
    y = entry.labels(len(X))
    is_numeric = entry.columns == "numeric"
    has_metric = is_numeric and "metric" in entry.make().get_params()
    for params in [{}, {"metric": "cosine"}][: 1 + has_metric]:
        if params and "linkage" in entry.make().get_params():
            params["linkage"] = "average"
        expected = entry.make(4, **params).fit(X, y)
        narrow = [X.astype(np.uint8), X.astype(ml_dtypes.bfloat16)]
        for rows in narrow + [pl.DataFrame({"v": X.astype(np.int8)})] * is_numeric:
            model = entry.make(4, **params).fit(rows, y)
            assert_array_equal(entry.labels_of(model, X), entry.labels_of(expected, X))
            if is_numeric:  # Categories keep the type of their cells.
                assert_same(model, expected)
                assert_same(answers(model, rows), answers(expected, X))
