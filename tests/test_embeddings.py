"""Tensors and vector columns give what the plain array gives, without a copy where they can."""

import ctypes

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kmcore
from containers import blobs, fit
from kmcore._input import NarrowRows, as_data

X = blobs(60, 5)
WEIGHTS = np.arange(60, dtype=np.float32) % 4
LABELS = np.r_[0, 1, 2, np.full(57, -1)]


def held(rows):
    """Return the array that the engine would read."""
    values = as_data(rows, 1, keeps_narrow=True).values
    return values.stored if isinstance(values, NarrowRows) else values


class Tensor:
    """Speaks DLPack, in either version, and nothing else."""

    def __init__(self, array, is_versioned=True, device=(1, 0)):
        self._array, self._is_versioned, self._device = array, is_versioned, device

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, **options):
        is_bfloat16 = self._array.dtype == ml_dtypes.bfloat16
        array = self._array.view(np.uint16) if is_bfloat16 else self._array
        capsule = array.__dlpack__(**options if self._is_versioned else {})
        if is_bfloat16:
            is_versioned = "versioned" in repr(capsule)
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )(capsule, b"dltensor_versioned" if is_versioned else b"dltensor")
            # The place of the type's code in dlpack.h on a 64-bit machine, and kDLBfloat.
            ctypes.c_uint8.from_address(pointer + 32 * is_versioned + 20).value = 4
        return capsule


@pytest.mark.parametrize("is_versioned", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8])
def test_dlpack(dtype, is_versioned):
    def wrap(array):
        return Tensor(array.astype(dtype), is_versioned)

    rows = X.astype(dtype)
    wide = rows.astype(np.float32)
    assert np.shares_memory(held(Tensor(rows, is_versioned)), rows)
    for tensor in (wrap(X), wrap(np.asfortranarray(X)), list(map(wrap, X))):
        assert fit(kmcore.KMeans, tensor, None, wrap(WEIGHTS), init=wrap(X[:9])) == fit(
            kmcore.KMeans, wide, None, WEIGHTS, init=wide[:9]
        )
    assert fit(kmcore.SeededKMeans, wrap(X), wrap(LABELS)) == fit(kmcore.SeededKMeans, wide, LABELS)
    assert_array_equal(kmcore.assign(wrap(X), wrap(X[:3]))[1], kmcore.assign(wide, wide[:3])[1])


@pytest.mark.parametrize("name", ["X", "y", "sample_weight", "init"])
def test_a_tensor_on_another_device(name):
    given = {"X": X, "y": LABELS, "sample_weight": WEIGHTS, "init": X[:9]}
    given[name] = Tensor(given[name], device=(2, 0))
    with pytest.raises(TypeError, match=rf"{name} is on the device .* {name}\.cpu\(\)"):
        fit(kmcore.SeededKMeans if name == "y" else kmcore.KMeans, **given)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is too large for the test extra")


@pytest.mark.parametrize("type_name", ["float32", "float16", "bfloat16"])
def test_torch(torch, type_name):
    def wrap(array):
        return torch.nn.Parameter(torch.tensor(array).to(getattr(torch, type_name)))

    rows = wrap(X)
    wide = rows.detach().float().numpy()
    assert held(rows).ctypes.data == rows.data_ptr()
    expected = fit(kmcore.KMeans, wide, None, WEIGHTS, init=wide[:9], metric="cosine")
    for tensor in (rows, rows.T.contiguous().T, list(rows), pd.Series(list(rows), dtype=object)):
        found = fit(kmcore.KMeans, tensor, None, wrap(WEIGHTS), init=rows[:9], metric="cosine")
        assert found == expected
    for labels in (torch.tensor(LABELS), wrap(LABELS)):
        assert fit(kmcore.SeededKMeans, rows, labels) == fit(kmcore.SeededKMeans, wide, LABELS)
    model = kmcore.KMeans.from_centers(rows[:3])
    assert_array_equal(model.cluster_centers_, wide[:3], strict=True)
    assert_array_equal(model.predict(rows), model.predict(wide))
    assert rows.requires_grad


def test_torch_tensors_that_cannot_be_read(torch):
    with pytest.raises(TypeError, match="X is on the device meta"):
        kmcore.KMeans(2).fit(torch.empty(9, 2, device="meta"))
    for tensor in (torch.eye(9).to_sparse(), torch.eye(9).to(torch.float8_e4m3fn)):
        with pytest.raises(TypeError, match=r"cannot be read as an array .* dense tensor"):
            kmcore.KMeans(2).fit(tensor)


def fixed(rows):
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


def padded(rows):
    return fixed(np.r_[rows[:7], rows, rows[:2]])


def lists(rows, kind=pa.list_):
    return pa.array(list(rows), kind(pa.from_numpy_dtype(rows.dtype)))


def arrow_series(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


COLUMNS = {
    "fixed-size lists": fixed,
    "sliced": lambda rows: padded(rows)[7:-2],
    "chunks": lambda rows: pa.chunked_array([fixed(rows)[:9], fixed(rows)[:0], fixed(rows)[9:]]),
    "lists": lambda rows: lists(np.r_[rows[:3], rows])[3:],
    "large lists": lambda rows: lists(rows, pa.large_list),
    "list views": lambda rows: lists(rows, pa.list_view),
    "fixed-shape tensors": pa.FixedShapeTensorArray.from_numpy_ndarray,
    "Arrow table": lambda rows: pa.table({"v": fixed(rows)}),
    "record batch": lambda rows: pa.record_batch({"v": lists(rows)}),
    "table with an index": lambda rows: pa.table(
        pd.DataFrame({"v": list(rows)}, np.arange(len(rows)) ** 2)
    ),
    "objects": lambda rows: pd.Series(list(rows)).to_numpy(),
    "pandas series": lambda rows: pd.Series(list(rows), np.arange(len(rows))[::-1]),
    "pandas frame": lambda rows: pd.DataFrame({"v": list(rows)}),
    "pandas on Arrow": lambda rows: arrow_series(fixed(rows)).to_frame("v"),
    "polars arrays": lambda rows: pl.Series(padded(rows))[7:-2],
    "polars lists": lambda rows: pl.Series(lists(rows)),
    "polars chunks": lambda rows: pl.concat([pl.DataFrame({"v": p}) for p in np.split(rows, 2)]),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int8])
@pytest.mark.parametrize("form", COLUMNS)
def test_vector_columns(form, dtype):
    rows = X.astype(dtype)
    column = COLUMNS[form](rows)
    assert fit(kmcore.KMeans, column, init=COLUMNS[form](rows[:10]), n_clusters=10) == fit(
        kmcore.KMeans, rows, init=rows[:10], n_clusters=10
    )
    model = kmcore.KMeans(3, random_state=0).fit(column)
    assert model.n_features_in_ == 5
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(column), model.predict(rows))


def test_python_lists_in_cells():
    assert fit(kmcore.KMeans, pd.Series(X.tolist())) == fit(kmcore.KMeans, X.astype(float))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize(
    "wrap", [lambda array: array, lambda array: pa.table({"v": array}), arrow_series, pl.Series]
)
def test_a_column_in_one_piece_is_not_copied(wrap, dtype):
    rows = np.abs(X).astype(dtype)
    plain = pa.ListArray.from_arrays(np.arange(61, dtype=np.int32) * 5, pa.array(rows.ravel()))
    for array in (fixed(rows), plain):
        assert np.shares_memory(held(wrap(array[3:])), rows)


HOLDERS = {
    "Arrow": lambda cells: pa.chunked_array([pa.array(cells)[:2], pa.array(cells)[2:]]),
    "Arrow table": lambda cells: pa.table({"v": cells}),
    "pandas": pd.Series,
    "pandas on Arrow": lambda cells: arrow_series(pa.array(cells)),
    "polars": lambda cells: pl.DataFrame({"v": cells}),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1, 2], [3, 4], [5, 6], None], "missing vector at row 3"),
        ([None, [3, 4], [5, 6]], "missing vector at row 0"),
        ([[1, 2], [3, 4], [5, 6], [7]], "ragged: .* length 2 .* row 3 has length 1"),
        ([[1, 2], [3, 4, 5], [6]], "ragged: .* row 1 has length 3"),
        ([[1, 2], [3, 4], [5, None]], "missing value.* row 2, column 1"),
        ([[1.0, 2.0], [3.0, 4.0], [np.inf, 6.0]], "infinity at row 2, column 0"),
        ([["a"], ["b"], ["c"]], "text"),
        ([[], [], []], "at least one column"),
    ],
)
def test_bad_cells(holder, cells, message):
    with pytest.raises(ValueError, match=message):
        kmcore.KMeans(2).fit(HOLDERS[holder](cells))


@pytest.mark.parametrize("wrap", [lambda array: array, pl.Series])
def test_nulls_in_fixed_size_lists_count_from_the_slice(wrap):
    array = pa.array([None, [1, 2], [3, 4], None, [5, 6]], pa.list_(pa.float32(), 2))
    assert_array_equal(held(wrap(array)[1:3]), [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="missing vector at row 2"):
        held(wrap(array)[1:])
    with pytest.raises(ValueError, match="is empty"):
        held(wrap(array)[:0])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_further_columns_are_refused(table):
    with pytest.raises(TypeError, match=r"'v' of X holds vectors.* \['id'\]. Pass X\['v'\] alone"):
        kmcore.KMeans(2).fit(table({"id": range(60), "v": X.tolist()}))


def test_the_index_of_a_vector_column_is_checked():
    with pytest.raises(ValueError, match="another index"):
        kmcore.KMeans(2).fit(pd.Series(list(X)), sample_weight=pd.Series(WEIGHTS)[::-1])
