"""Containers on the border between arrays and files, as rows, settings and places for answers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from containers import Sliced, blobs
from kmcore import AgglomerativeClustering, KMeans, SeededKMeans


@pytest.mark.parametrize("estimator", [KMeans, AgglomerativeClustering])
def test_a_model_that_joblib_mapped_keeps_its_labels(estimator, tmp_path):
    joblib, model = pytest.importorskip("joblib"), estimator(3).fit(blobs(100))
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(pickle.loads(pickle.dumps(mapped)).labels_, model.labels_, strict=True)


def test_a_pickle_keeps_labels_in_any_container_in_memory():
    X, out = blobs(100), pytest.importorskip("pandas").Series(np.zeros(100, int))
    model = KMeans(3).fit(X, out=out)
    assert_array_equal(pickle.loads(pickle.dumps(model)).labels_, model.predict(X))


def test_an_object_that_lends_its_memory_is_an_array():
    X = blobs(100)
    wrapper = Sliced(X)
    wrapper.__array_interface__ = X.__array_interface__
    found, expected = (AgglomerativeClustering(3).fit_predict(rows) for rows in (wrapper, X))
    assert_array_equal(found, expected)


def test_an_initialization_that_is_read_by_slices():
    X = blobs(100)
    found, expected = (KMeans(3, init=init).fit(X) for init in (Sliced(X[:3]), X[:3]))
    assert_array_equal(found.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("limit", [None, 200_000])
def test_classes_have_the_native_byte_order(limit):
    y = (np.arange(3000) % 3).astype(np.dtype(np.int16).newbyteorder())
    model = SeededKMeans(max_iter=1, memory_limit=limit).fit(blobs(), y)
    assert_array_equal(model.classes_, np.arange(3, dtype=np.int16), strict=True)


@pytest.mark.parametrize("limit", [None, 200_000])
def test_a_table_of_weights_is_refused_unread(limit):
    weights = Sliced(np.ones((3000, 2)))
    with pytest.raises(ValueError, match=r"sample_weight has shape \(3000, 2\)"):
        KMeans(memory_limit=limit).fit(blobs(), sample_weight=weights)
    assert not weights.reads


@pytest.mark.parametrize("dtype", ["U11", "S11", "m8[s]"])
def test_out_must_hold_numbers(dtype):
    with pytest.raises(TypeError, match="cannot hold the answer"):
        KMeans(3).fit(blobs(100), out=np.zeros(100, dtype))


def test_out_with_a_foreign_type_is_refused_by_name():
    out = pytest.importorskip("polars").Series(np.zeros(100, int))
    with pytest.raises(TypeError, match=r"out must be .* got Series"):
        KMeans(3).fit(blobs(100), out=out)


@pytest.mark.parametrize("wrap", [np.asarray, Sliced])
def test_the_answers_of_assign_overwrite_neither_each_other_nor_the_centers(wrap):
    X, sq_distances = wrap(blobs(100, 1)), np.arange(100.0)
    with pytest.raises(ValueError, match="one array for both"):
        kmcore.assign(X, [[0], [1]], out=(sq_distances.view(np.int64), sq_distances))
    with pytest.raises(ValueError, match="shares memory"):
        kmcore.assign(X, sq_distances[:2, None], out=(None, sq_distances))
    assert_array_equal(sq_distances, np.arange(100.0))
