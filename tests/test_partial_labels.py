"""Every estimator that takes labels of some rows reads them alike."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kmcore

TRUTH = np.arange(60) % 3
X = 10 * TRUTH[:, None] + np.random.default_rng(0).normal(size=(60, 2))
SOME = [2, 0, 1] + [None] * 57
DEFAULT_COUNTS = {
    "ConstrainedKMeans": 8,
    "FuzzyCMeans": 8,
    "SelectiveEnsemble": 8,
    "GaussianMixture": 1,
}


def fit(name, *args, **kwargs):
    return getattr(kmcore, name)(random_state=0).fit(X, *args, **kwargs)


@pytest.mark.parametrize("name", DEFAULT_COUNTS)
@pytest.mark.parametrize(
    "y",
    [
        SOME,
        np.array(SOME, float),
        np.ma.masked_invalid(np.array(SOME, float)),
        pd.Series(SOME, dtype="Int64"),
        pd.Series(SOME, dtype="category"),
        pl.Series(SOME),
        pa.array(SOME),
        ["c", "a", "b"] + [""] * 57,
        np.array([b"c", b"a", b"b"] + [b""] * 57),
    ],
)
def test_y_with_gaps_is_used_and_gives_a_cluster_for_each_class(name, y):
    model = fit(name, y)
    assert len(model.classes_) == len(model.cluster_classes_) == 3
    assert_array_equal(model.labels_, (TRUTH + 2) % 3)


@pytest.mark.parametrize(("name", "count"), DEFAULT_COUNTS.items())
def test_any_other_y_is_ignored(name, count):
    plain = fit(name)
    assert len(plain.cluster_classes_) == count
    for y in TRUTH - 1, TRUTH.astype(str), np.full((60, 2), np.nan), "text":
        assert_array_equal(fit(name, y).labels_, plain.labels_)
    assert_array_equal(fit(name, SOME, known_labels=TRUTH).labels_, TRUTH)


@pytest.mark.parametrize("name", [*DEFAULT_COUNTS, "SeededKMeans", "GuidedKMeans"])
def test_one_class_does_not_tell_the_number_of_clusters(name):
    with pytest.raises(ValueError, match="only one class, 1, since -1"):
        fit(name, [-1, 1] + [None] * 58)


@pytest.mark.parametrize("gap", [np.nan, " ", "\t"])
@pytest.mark.parametrize("dtype", [str, bytes])
@pytest.mark.parametrize("name", ["SeededKMeans", "ConstrainedKMeans"])
def test_a_gap_in_an_array_of_text_is_no_class(name, dtype, gap):
    model = fit(name, np.array(["a", "b", "c"] + [gap] * 57, dtype))
    assert len(model.classes_) == 3
    assert_array_equal(model.labels_, TRUTH)
