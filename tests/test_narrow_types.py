"""float16, bfloat16, uint8 and int8 rows are read in place, and give the bits of float32."""

import pickle
import tracemalloc

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import kmcore
from conformance.states import answers, assert_same
from containers import Sliced, blobs, fit
from kmcore import seeding
from kmcore._input import NarrowRows, as_data
from kmcore._native import engine

TYPES = [np.float16, ml_dtypes.bfloat16, np.uint8, np.int8]
every_type = pytest.mark.parametrize("dtype", TYPES)
every_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def narrow(dtype, n=600, d=12):
    """Rows of this type, among which are one of zeros and one that has unit length already."""
    X = blobs(n, d)
    if np.dtype(dtype).kind in "iu":
        X = np.clip(np.round(9 * X), -128, 127) + 128 * (dtype == np.uint8)
    X[5], X[6] = 0, np.eye(d)[-1]
    return X.astype(dtype)


@pytest.fixture(params=engine.instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("KMCORE_ISA", request.param)


@every_type
def test_every_value_is_read_exactly(isa, dtype):
    size = np.dtype(dtype).itemsize
    values = np.arange(256**size).astype(f"u{size}").view(dtype)
    values = values[np.isfinite(values.astype(np.float32))]
    for d in (1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 1100):
        X = np.resize(values, (len(values) // d + 1, d))
        wide, numbers = X.astype(np.float32), np.arange(len(X))
        data = as_data(X, 1, keeps_narrow=True)
        assert np.shares_memory(data.values.stored, X)
        assert (data.largest, data.smallest) == engine.extent(wide, 1)
        assert_same(engine.Rows(data.values).take(numbers), wide.astype(float))
        assert_same(data.values[:], wide)

        unit, is_zero = engine.unit_rows(engine.Rows(wide), np.float32, 1)
        scales, found_zero = engine.unit_scales(engine.Rows(data.values), 1)
        scaled = NarrowRows(data.values.stored, scales)
        assert_array_equal(found_zero, is_zero)
        assert engine.extent(scaled, 1) == engine.extent(unit, 1)
        assert_same(engine.Rows(scaled).take(numbers), unit.astype(float))
        assert_same(scaled[:], unit)
        assert_same(scaled[::-2, -1], unit[::-2, -1])


@every_type
@every_metric
def test_every_width_on_every_instruction_set(isa, dtype, metric):
    for d in (2, 3, 7, 8, 21, 530):
        X = narrow(dtype, 300, d)
        weights = np.linspace(0, 2, len(X)) if d % 2 else None
        for estimator in (kmcore.KMeans, kmcore.BisectingKMeans):
            found, expected = (
                fit(estimator, rows, None, weights, metric=metric, init="k-means++")
                for rows in (X, X.astype(np.float32))
            )
            assert found == expected
            assert found[0] == np.float32


@every_metric
@pytest.mark.parametrize(("dtype", "d"), [(np.uint8, 3), (np.int8, 200), (np.float16, 40)])
def test_enough_rows_for_boxes_bounds_and_quantized_caches(dtype, d, metric):
    X = narrow(dtype, 600_000 // (d + 10), d)
    found, expected = (
        fit(kmcore.KMeans, rows, n_clusters=100, metric=metric) for rows in (X, X.astype("f4"))
    )
    assert found == expected


def in_file(X, folder):
    X.tofile(folder / "rows")
    return np.memmap(folder / "rows", X.dtype, "r", shape=X.shape)


CONTAINERS = {
    "array": lambda X, _: X,
    "Fortran": lambda X, _: np.asfortranarray(X),
    "backwards": lambda X, _: X[::-1].copy()[::-1],
    "memmap": in_file,
    "slices": lambda X, _: Sliced(X),
    "Dask": lambda X, _: da.from_array(X, (700, -1)),
}


@pytest.mark.sampled(every=5)
@every_type
@every_metric
@pytest.mark.parametrize("container", CONTAINERS)
def test_in_chunks(dtype, metric, container, tmp_path):
    X = narrow(dtype, 3000)
    rows, wide = CONTAINERS[container](X, tmp_path), X.astype(np.float32)
    limited = {"metric": metric, "memory_limit": "400kB"}
    for estimator, params in ((kmcore.KMeans, {}), (kmcore.MiniBatchKMeans, {"batch_size": 64})):
        expected = fit(estimator, wide, metric=metric, **params)
        assert fit(estimator, rows, **limited, **params) == expected
    model = kmcore.KMeans.from_centers(wide[10:14], **limited)
    assert_same(np.asarray(model.predict(rows)), model.predict(wide))
    assert_same(np.asarray(model.transform(rows)), model.transform(wide))
    assert model.score(rows) == model.score(wide)
    found = kmcore.assign(rows, X[10:14], n_nearest=2, **limited)
    expected = kmcore.assign(wide, wide[10:14], n_nearest=2, metric=metric)
    assert_same(tuple(map(np.asarray, found)), expected)


@every_type
@every_metric
def test_seedings_and_single_rows(dtype, metric):
    X = narrow(dtype)
    wide = X.astype(np.float32)
    for name in seeding.__all__:
        options = {"metric": metric} | ({} if "segment" in name else {"random_state": 0})
        assert_same(*(getattr(seeding, name)(rows, 5, **options) for rows in (X, wide)))
    assert_same(*(kmcore.assign(rows[:1], wide[10:14], metric=metric) for rows in (X, wide)))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.uint8])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_many_clusters(dtype, metric):
    X = narrow(dtype, 5000, 40)
    wide, model = X.astype(np.float32), kmcore.CoarseQuantizer(300, metric=metric, random_state=0)
    expected = model.fit(wide).cluster_centers_, model.search(wide, 2)
    for rows in (X, Sliced(X)):
        assert_same((model.fit(rows).cluster_centers_, model.search(rows, 2)), expected)


@every_metric
def test_choosing_k(metric):
    X = narrow(np.uint8, 200, 4)
    found, expected = (
        kmcore.choose_k(rows, range(2, 5), metric=metric, random_state=0)
        for rows in (X, X.astype(np.float32))
    )
    assert_same(found, expected)


@every_type
@every_metric
def test_no_copy_is_made(dtype, metric):
    X = narrow(dtype, 4000, 256)
    model = kmcore.KMeans(3, metric=metric, init=X[:3], max_iter=2)
    tracemalloc.start()
    model.fit(X).score(X), model.predict(X), model.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size / 3


@pytest.mark.parametrize("dtype", [*TYPES[:2], ml_dtypes.float8_e5m2])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(isa, dtype, value, word):
    X = narrow(dtype, 3000)
    X[2999, 11] = value
    for limit in (None, "400kB"):
        with pytest.raises(ValueError, match=f"{word} .*at row 2999, column 11"):
            kmcore.KMeans(2, metric="cosine", memory_limit=limit).fit(X)


@pytest.mark.parametrize("dtype", [">f2", ml_dtypes.float8_e4m3fn, ml_dtypes.int4])
def test_other_small_types_are_converted(dtype):
    X = np.clip(blobs(3000), -7, 7).astype(dtype)
    expected = fit(kmcore.KMeans, X.astype(np.float32))
    assert fit(kmcore.KMeans, X) == fit(kmcore.KMeans, X, memory_limit="400kB") == expected


def test_the_rows_of_an_fvecs_file_stay_in_place(tmp_path):
    X = blobs(3000, 64)
    rows = in_file(np.c_[np.full(len(X), 64, np.int32).view(np.float32), X], tmp_path)[:, 1:]
    expected = fit(kmcore.KMeans, X, init=X[:9])
    tracemalloc.start()
    found = fit(kmcore.KMeans, rows, init=X[:9])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert found == fit(kmcore.KMeans, rows, init=X[:9], memory_limit="1MB") == expected


@every_metric
@pytest.mark.parametrize("kind", [kmcore.KMeans, kmcore.KMedoids])
def test_a_model_of_format_1_still_answers_in_float64(kind, metric, tmp_path):
    X = narrow(np.uint8, 100)
    today = kind(3, metric=metric, random_state=0).fit(X.astype(float))
    old = kind.__new__(kind)
    old.__setstate__({name: value for name, value in vars(today).items() if name[0] != "_"})
    old = pickle.loads(pickle.dumps(old))
    expected = answers(today, X.astype(float))
    containers = [X, X.astype(np.float16), list(X), pd.DataFrame(X)]
    if kind is kmcore.KMeans:
        containers += [in_file(X, tmp_path), Sliced(X)]
        assert old.transform(da.from_array(X)).dtype == np.float64
        assert old.transform(sparse.csr_array(X)).dtype == np.float64
    for rows in containers:
        assert_same(answers(old, rows), expected)
    assert old.transform(X.astype(np.float32)).dtype == np.float32
    assert old.fit(X).transform(X).dtype == np.float32
