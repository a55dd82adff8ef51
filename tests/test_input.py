"""Conversion of every accepted container to the engine's form."""

import datetime
import decimal
import fractions
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import kmcore
from kmcore._input import Csr, as_centers, as_data, as_weights, check_resolvable

TABLE = np.arange(-12.0, 12.0).reshape(6, 4)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    assert not moved.flags.aligned
    return moved


def assert_readable(values):
    assert type(values) is np.ndarray
    assert values.dtype in (np.float32, np.float64)
    assert values.flags.aligned
    assert values.strides[1] == values.itemsize


def assert_canonical(csr, expected):
    assert isinstance(csr, Csr)
    assert (csr.indices.dtype, csr.indptr.dtype) == (np.int32, np.int64)
    assert all(array.flags.c_contiguous and array.flags.aligned for array in csr[:3])
    assert len(csr.data) == len(csr.indices) == csr.indptr[-1]
    dense = np.zeros(csr.shape)
    for row in range(csr.shape[0]):
        stored = slice(csr.indptr[row], csr.indptr[row + 1])
        assert (np.diff(csr.indices[stored]) > 0).all()
        dense[row, csr.indices[stored]] = csr.data[stored]
    assert_array_equal(dense, expected)


@pytest.mark.parametrize(
    ("source", "storage", "model"),
    [
        ("f4", "f4", "f4"),
        (">f4", "f4", "f4"),
        ("f8", "f8", "f8"),
        (">f8", "f8", "f8"),
        ("f2", "f4", "f4"),
        ("?", "f4", "f8"),
        ("u1", "f4", "f4"),
        (">i2", "f4", "f8"),
        ("i4", "f8", "f8"),
        ("u8", "f8", "f8"),
        ("g", "f8", "f8"),
        ("O", "f8", "f8"),
    ],
)
def test_float_types(source, storage, model):
    X = np.abs(TABLE).astype(source)
    data = as_data(X, 1)
    assert (data.values.dtype, data.dtype) == (np.dtype(storage), np.dtype(model))
    assert_readable(data.values)
    assert_array_equal(data.values, X.astype(float))


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sparse.csr_array])
def test_long_doubles_in_every_argument(layout):
    """On Windows and Apple silicon their type equals float64, but has another format code."""

    def results(dtype):
        rows = np.random.default_rng(0).random((30, 3)).astype(dtype)
        X, weights = layout(rows), rows[:, 0].copy()
        model = kmcore.KMeans(2, init=rows[:2]).fit(X, sample_weight=weights)
        medoids = kmcore.KMedoids(2, metric="precomputed", random_state=0)
        return [
            model.transform(X),
            model.score(X, sample_weight=weights),
            kmcore.assign(X, rows[:2])[0],
            kmcore.assign(rows, layout(rows[:2]))[0],
            kmcore.DBSCAN(0.3).fit(X, sample_weight=weights).labels_,
            kmcore.GaussianMixture(2, random_state=0).fit(rows).means_,
            medoids.fit(np.abs(weights - weights[:, None])).labels_,
        ]

    for found, expected in zip(results("g"), results("d"), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "view",
    [
        TABLE,
        TABLE[::2],
        TABLE[::-1],
        TABLE[:, 1:3],
        TABLE[:, 2][:, None],
        TABLE.view(np.matrix),
        np.ma.masked_array(TABLE, mask=False),
        np.broadcast_to(TABLE[0], (5, 4)),
    ],
)
def test_rows_with_contiguous_columns_are_not_copied(view):
    data = as_data(view, 1)
    assert np.shares_memory(data.values, TABLE)
    assert_readable(data.values)
    assert_array_equal(data.values, view)
    assert data.largest == np.abs(view).max()


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (3000, 3), (1100, 67), (2, 40_000)])
@pytest.mark.parametrize(
    "rearrange",
    [np.asfortranarray, unaligned, lambda X: X[:, ::-1], lambda X: X.repeat(2, 1)[:, ::2]],
)
def test_other_layouts_are_copied_faithfully(shape, rearrange):
    X = rearrange(np.random.default_rng(0).normal(size=shape))
    values = as_data(X, 1).values
    assert_readable(values)
    assert_array_equal(values, X)


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        lambda X: np.asfortranarray(X.astype(">i8")),
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype({0: "Int32", 1: "float32"}),
        pl.DataFrame,
    ],
)
def test_at_most_one_copy_is_made(wrap):
    plain = np.random.default_rng(0).integers(100, size=(100_000, 20)).astype(float)
    X = wrap(plain)
    tracemalloc.start()
    values = as_data(X, 1).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * plain.nbytes
    assert_array_equal(values, plain)


def test_a_copy_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"copy of X needs 1,024\.0 TiB"):
        as_data(np.broadcast_to(np.uint8(1), (2**30, 2**20)), 1)


def test_objects_that_are_real_numbers():
    X = [[decimal.Decimal("1.5"), fractions.Fraction(1, 4)], [np.True_, 2**70]]
    assert_array_equal(as_data(X, 1).values, [[1.5, 0.25], [1, 2.0**70]])


@pytest.mark.parametrize(
    ("column_types", "storage", "model"),
    [
        (["float32", "Float32"], "f4", "f4"),
        (["float32", "int8"], "f4", "f4"),
        (["float32", "int64"], "f8", "f8"),
        (["boolean", "UInt8"], "f4", "f4"),
        (["bool", "Float64"], "f8", "f8"),
        (["category", "object"], "f8", "f8"),
        (["Sparse[float32]", "float32"], "f4", "f4"),
    ],
)
def test_pandas_column_types(column_types, storage, model):
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [5, 6, 7]})
    data = as_data(frame.astype(dict(zip("ab", column_types, strict=True))), 1)
    assert (data.values.dtype, data.dtype) == (np.dtype(storage), np.dtype(model))
    assert_array_equal(data.values, [[0, 5], [1, 6], [1, 7]])


@pytest.mark.parametrize(
    ("column_types", "storage", "model"),
    [
        ([pl.Float32, pl.Float32], "f4", "f4"),
        ([pl.Boolean, pl.Int16], "f4", "f8"),
        ([pl.Float32, pl.Int64], "f8", "f8"),
        ([pl.Int128, pl.Decimal(10, 2)], "f8", "f8"),
    ],
)
def test_polars_column_types(column_types, storage, model):
    frame = pl.DataFrame({"a": [0, 1, 1], "b": [5, 6, 7]})
    data = as_data(frame.cast(dict(zip("ab", column_types, strict=True))), 1)
    assert (data.values.dtype, data.dtype) == (np.dtype(storage), np.dtype(model))
    assert_array_equal(data.values, [[0, 5], [1, 6], [1, 7]])


def test_names_are_kept_only_if_all_are_strings():
    for frame in pd.DataFrame(TABLE, columns=list("abcd")), pl.DataFrame(TABLE, list("abcd")):
        names = as_data(frame, 1).names
        assert names.dtype == object
        assert names.tolist() == list("abcd")
    assert as_data(pd.DataFrame(TABLE), 1).names is None
    assert as_data(pd.DataFrame(TABLE, columns=["a", "b", "c", 3]), 1).names is None


def test_frames_with_gaps_are_not_modified():
    frame = pd.DataFrame({"a": pd.array([1.0, None], "Float64"), "b": [np.nan, 2.0]})
    before = frame.copy(deep=True)
    with pytest.raises(ValueError, match=r"NaN .* row 0, column 1 \('b'\)"):
        as_data(frame, 1)
    pd.testing.assert_frame_equal(frame, before)


def test_a_bad_cell_in_a_late_block_of_a_frame_is_placed():
    cells = [1.0] * 70_000
    cells[69_000] = datetime.date(2020, 1, 1)
    with pytest.raises(TypeError, match=r"dates or times .* row 69000, column 0 \('when'\)"):
        as_data(pd.DataFrame({"when": cells}), 1)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
def test_the_first_bad_value_is_the_one_named(form):
    X = np.zeros((30_000, 5))
    X[3, 1] = 1
    X[[20_000, 20_000, 20_001], [2, 4, 0]] = -np.inf, np.nan, np.nan
    with pytest.raises(ValueError, match=r"infinity at row 20000, column 2\."):
        as_data(form(X), 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_extent_and_range(form):
    data = as_data(form(np.array([[0, -1e140], [2e-300, 3]])), 1)
    assert (data.largest, data.smallest) == (1e140, 2e-300)
    check_resolvable(data)

    zeros = as_data(form(np.zeros((2, 2))), 1)
    assert (zeros.largest, zeros.smallest) == (0, np.inf)
    check_resolvable(zeros)

    with pytest.raises(ValueError, match=r"2e\+140.*range 1e-140 to 1e\+140.*Rescale"):
        as_data(form(np.array([[0, -2e140]])), 1)
    tiny = as_data(form(np.array([[0, 9e-141]])), 1)
    with pytest.raises(ValueError, match=r"9e-141.*range 1e-140 to 1e\+140.*Rescale"):
        check_resolvable(tiny)


@pytest.mark.parametrize("container", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_sparse_format(layout, container):
    dense = np.where(TABLE % 3 == 0, TABLE, 0)
    dense[2] = 0
    assert_canonical(as_data(getattr(sparse, f"{layout}_{container}")(dense), 1).values, dense)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 4), st.integers(-3, 3)), max_size=6),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(["i4", "i8"]),
    st.sampled_from(["f4", "f8", "i2"]),
    st.booleans(),
)
def test_unsorted_and_repeated_indices(rows, index_type, value_type, transpose):
    dense = np.zeros((len(rows), 5))
    for row, entries in enumerate(rows):
        for column, value in entries:
            dense[row, column] += value
    X = sparse.csr_array(dense.shape, dtype=value_type)
    X.data = np.array([value for row in rows for _, value in row], value_type)
    X.indices = np.array([column for row in rows for column, _ in row], index_type)
    X.indptr = np.cumsum([0, *map(len, rows)]).astype(index_type)
    if transpose:
        X, dense = X.T, dense.T
    else:
        X.has_canonical_format = True
    before = [array.copy() for array in (X.data, X.indices, X.indptr)]

    assert_canonical(as_data(X, 1).values, dense)
    for array, original in zip((X.data, X.indices, X.indptr), before, strict=True):
        assert_array_equal(array, original)


def test_canonical_csr_is_not_copied():
    X = sparse.csr_array(TABLE)
    values = as_data(X, 1).values
    assert np.shares_memory(values.data, X.data)
    assert np.shares_memory(values.indices, X.indices)


@pytest.mark.parametrize(
    ("layout", "array", "position", "value"),
    [
        *[
            (layout, *damage)
            for layout in ("csr", "csc", "bsr")
            for damage in [
                ("indices", 1, 6),
                ("indices", 1, -1),
                ("indptr", 0, 1),
                ("indptr", 1, 1000),
                ("indptr", -1, 1000),
            ]
        ],
        ("coo", "row", 0, 6),
        ("coo", "col", 0, -1),
    ],
)
def test_corrupt_sparse_structure_is_refused(layout, array, position, value):
    X = sparse.csr_array(TABLE)
    X = X.tobsr((2, 2)) if layout == "bsr" else X.asformat(layout)
    getattr(X, array)[position] = value
    with pytest.raises(ValueError, match="corrupt sparse matrix"):
        as_data(X, 1)


def test_limit_on_sparse_columns():
    def one_value_in_last_of(n_columns):
        return sparse.csr_array(([1.0], [n_columns - 1], [0, 1]), shape=(1, n_columns))

    assert as_data(one_value_in_last_of(2**31 - 1), 1).values.indices.tolist() == [2**31 - 2]
    with pytest.raises(ValueError, match="at most 2,147,483,647"):
        as_data(one_value_in_last_of(2**31), 1)


@pytest.mark.parametrize("centers", [TABLE[::2], sparse.coo_array(TABLE[::2]), TABLE[::2].tolist()])
def test_centers_are_dense_and_contiguous(centers):
    values = as_centers(centers, 1, "init").values
    assert values.flags.c_contiguous
    assert_array_equal(values, TABLE[::2])


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (2, [2, 2, 2]),
        ([1, 0, 3], [1, 0, 3]),
        (np.array([True, False, True]), [1, 0, 1]),
        (np.arange(6.0)[::2], [0, 2, 4]),
        (np.array([1, 2, 3], ">f4"), [1, 2, 3]),
        (unaligned(np.ones(3)), [1, 1, 1]),
        (pd.Series([1, 2, 3], dtype="Int64"), [1, 2, 3]),
        (pd.Series([1, 2, 3], dtype=object), [1, 2, 3]),
        (pl.Series([1, 2, 3]), [1, 2, 3]),
    ],
)
def test_weights(weights, expected):
    checked = as_weights(weights, 3)
    assert checked.dtype == np.float64
    assert checked.flags.c_contiguous
    assert checked.flags.aligned
    assert checked.tolist() == expected
