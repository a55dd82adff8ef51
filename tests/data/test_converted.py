"""Queries on rows that need a copy convert a chunk at a time, and give the same bits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kmcore
from kmcore import KMeans
from kmcore._data import _converted
from kmcore._native import engine

X = np.random.default_rng(0).integers(-9, 9, (700, 11)).astype(np.float64)
X[500] = 0
NAMES = list("abcdefghijk")
FORMS = {
    "array": np.asarray,
    "Fortran": np.asfortranarray,
    "integers": lambda X: X.astype(np.int64),
    "pandas": lambda X: pd.DataFrame(X, range(len(X), 0, -1), NAMES).astype({"c": "Int32"}),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(X, NAMES),
    "Arrow": lambda X: pytest.importorskip("pyarrow").table(FORMS["pandas"](X)),
}


def use_small_chunks(monkeypatch):
    monkeypatch.setattr(_converted, "_VALUES_A_THREAD", 1)
    monkeypatch.setattr(_converted, "_FEWEST_ROWS", 200)


def answers(model, rows):
    weights = np.arange(len(X)) // 300 * 0.3  # The first chunk has no weight.
    return [
        model.predict(rows),
        model.predict(rows, out=np.empty(len(X), np.int8)),
        *model.search(rows, 2),
        model.transform(rows),
        model.score(rows),
        model.score(rows, sample_weight=weights),
        *kmcore.assign(rows, X[:5], metric=model.metric),
    ]


@pytest.mark.parametrize("k", [3, 12])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", FORMS)
def test_same_bits(form, metric, k, monkeypatch):
    model = KMeans.from_centers(X[:k] + 0.1, metric=metric)
    expected = answers(model, X)
    use_small_chunks(monkeypatch)
    for found, wanted in zip(answers(model, FORMS[form](X)), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)


def test_a_late_error_names_its_place_and_writes_nothing(monkeypatch):
    use_small_chunks(monkeypatch)
    frame, out = pd.DataFrame(X, columns=NAMES), np.full(len(X), -1)
    frame.loc[650, "d"] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 650.*'d'"):
        KMeans.from_centers(X[:3]).predict(frame, out=out)
    assert (out == -1).all()


@pytest.mark.parametrize("form", [np.asfortranarray, pd.DataFrame])
def test_no_whole_copy(form):
    values = np.ones((100_000, 32))
    model, rows = KMeans.from_centers(np.eye(32), n_threads=1), form(values)
    tracemalloc.start()
    model.predict(rows), model.score(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_the_strided_copy(dtype):
    values = np.asfortranarray(np.random.default_rng(0).integers(200, size=(1100, 141)), dtype)
    for source in values, values[::-2, 5::3], np.broadcast_to(values[0], (9, 141)):
        target = np.empty(source.shape, dtype)
        engine.copy_rows(source, None, target, 2)
        assert_array_equal(target, source)
    source, numbers = np.ascontiguousarray(values)[::-1, 3:], np.arange(3000) * 7 % 1100
    target = np.empty((3000, 138), dtype)
    engine.copy_rows(source, numbers.astype(np.int64), target, 2)
    assert_array_equal(target, source[numbers])
