"""The encoder for tables of categories and numbers."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import kmcore
from kmcore._estimator import TableClusterer
from kmcore._input import MISSING, UNSEEN, encode_table

COLUMNS = {
    "color": ["red", None, "blue", "red"],
    "size": [2, 7, None, 2],
    "new": [True, False, True, True],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
TABLES = {
    "lists": ROWS,
    "objects": np.array(ROWS, object),
    "nan and NA": [["red", 2, True], [np.nan, 7, False], ["blue", pd.NA, True], ["red", 2.0, True]],
    "masked": np.ma.masked_array(np.array(ROWS, object), np.equal(ROWS, None)),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas objects": pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas categories": pd.DataFrame(COLUMNS).astype(
        {"color": pd.CategoricalDtype(["red", "x", "blue"])}
    ),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast({"color": pl.Categorical}),
}


class Model(TableClusterer):
    def fit(self, X):
        self._store_table_fit(encode_table(X, None))
        return self


@pytest.mark.parametrize("kind", TABLES)
def test_every_container_gives_the_same_table(kind):
    table = encode_table(TABLES[kind])
    assert table.codes.tolist() == [[1, 0, 1], [MISSING, 1, 0], [0, MISSING, 1], [1, 0, 1]]
    assert table.decode(table.codes).tolist() == ROWS
    mixed = encode_table(TABLES[kind], None)
    assert mixed.is_categorical.tolist() == [True, False, True]
    assert_array_equal(mixed.numbers[:, 0], [2, 7, np.nan, 2])
    assert mixed.decode(mixed.codes, mixed.numbers)[1].tolist() == ROWS[1]
    assert_array_equal(Model().fit(ROWS)._check_table(TABLES[kind]).codes, mixed.codes)


@pytest.mark.parametrize("dtype", ["u1", "i8", ">i4", "f4", "U1", "S1", "M8[D]", "m8[s]"])
def test_typed_arrays(dtype):
    X = np.array([[3, 0], [1, 0], [3, 2], [2, 0]]).astype(dtype)
    table = encode_table(X)
    assert table.codes.tolist() == [[2, 0], [0, 0], [2, 1], [1, 0]]
    assert_array_equal(table.decode(table.codes).astype(dtype), X)


def test_cells_of_unlike_types_stay_apart():
    table = encode_table([["1"], [1], [(1, 2)], [2**70], [2**70 + 1]])
    assert table.categories[0].tolist() == [1, 2**70, 2**70 + 1, "1", (1, 2)]


@pytest.mark.parametrize(
    "choice", [["color", "size"], [0, 1], np.array([1, 0]), [True, True, False], ("size", 0)]
)
def test_categorical_overrides_the_types(choice):
    table = encode_table(pd.DataFrame(COLUMNS), choice)
    assert table.is_categorical.tolist() == [True, True, False]
    assert table.numbers[:, 0].tolist() == [1, 0, 1, 1]


def test_numbers_in_an_array_of_text_and_decimals():
    assert encode_table(np.array([["a", "1.5"], ["b", "2"]]), 0).numbers.tolist() == [[1.5], [2]]
    assert encode_table([[decimal.Decimal("0.5")]], None).numbers.tolist() == [[0.5]]


@pytest.mark.parametrize("kind", "Mm")
def test_times_match_and_sort_alike_in_every_container(kind):
    days = np.array([[273], [31], [243], ["NaT"]], object).astype(f"{kind}8[D]")
    fine, objects = days.astype(f"{kind}8[ns]"), days.astype(f"{kind}8[us]").tolist()
    tables = [days, fine, days.tolist(), objects, pd.DataFrame(fine), pl.DataFrame(fine)]
    for fitted in tables:
        model = kmcore.KModes(1, n_init=1).fit(fitted)
        for given in tables:
            assert model._check_table(given).codes.ravel().tolist() == [2, 0, 1, MISSING]


@pytest.mark.parametrize(
    "values",
    [
        [decimal.Decimal(9), 9.5, decimal.Decimal(10)],
        [(9, None), (10, 1), (10, "a")],
        [datetime.time(9), datetime.time(10)],
        [pd.Interval(5, 10), pd.Interval(10, 20)],
        [frozenset({1, 8}), frozenset({2})],
    ],
)
def test_categories_sort_by_value_not_by_text(values):
    assert encode_table([[value] for value in values[::-1]]).categories[0].tolist() == values


@pytest.mark.parametrize(
    ("X", "is_categorical"),
    [
        (pd.DataFrame({"a": [None]}, dtype="string"), True),
        (pl.DataFrame({"a": [None]}, {"a": pl.String}), True),
        (pd.DataFrame({"a": [None]}), False),
        (pl.DataFrame({"a": [None]}), False),
        (pl.DataFrame({"a": [1]}, {"a": pl.Object}), False),
        (pl.DataFrame({"a": [1]}, {"a": pl.Int128}), False),
    ],
)
def test_kinds_of_empty_and_rare_columns(X, is_categorical):
    assert encode_table(X, None).is_categorical.tolist() == [is_categorical]


@pytest.mark.parametrize("names", [[1, 0], [2020, "b"], [("q", 1), ("q", 2)]])
def test_names_that_are_not_text(names):
    X = pd.DataFrame([["a", "x"], ["b", "y"]] * 10, columns=pd.Index(names))
    assert kmcore.CACTUS().fit(X).regions_[0] == {names[0]: ["a"], names[1]: ["x"]}
    assert list(kmcore.STIRR(2).fit(X).value_weights_[names[0]]) == ["a", "b"]
    assert (names[0], "a") in kmcore.ROCK(2).fit(X).cluster_items_[0]
    assert f"{names[0]}  a in" in kmcore.AutoClass(2, n_init=1, random_state=0).fit(X).report()
    model = pickle.loads(pickle.dumps(kmcore.KModes(2).fit(X)))
    assert_array_equal(model.predict(X), model.predict(X.to_numpy()))
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])


def test_categorical_takes_any_name_but_an_integer():
    X = pd.DataFrame([[1, 2, 3]], columns=[7, "b", ("q", 1)])
    model = kmcore.KPrototypes(1).fit(X, categorical=[("q", 1), "b"])
    assert model.cluster_centroids_.tolist() == [[1, 3, 2]]
    assert model.predict(X, categorical=[("q", 1), "b"]).tolist() == [0]


def test_a_frame_without_names_suits_any_fit():
    assert Model().fit(pd.DataFrame(COLUMNS))._check_table(pd.DataFrame(ROWS)).shape == (4, 3)


def test_repeated_names_lose_no_item():
    model = kmcore.ROCK(1).fit(pd.DataFrame([["y", "y"]] * 6, columns=["q", "q"]))
    assert model.cluster_items_ == [{(0, "y"): 1, (1, "y"): 1}]


def test_arrow_types():
    pa = pytest.importorskip("pyarrow")

    def frame(cells):
        return pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(cells)})

    table = encode_table(frame(pa.array([7, None, 2]).dictionary_encode()), None)
    assert table.codes.tolist() == [[1], [MISSING], [0]]
    with pytest.raises(TypeError, match=r"'a' .* unhashable"):
        encode_table(frame(pa.array([[1], [2]])))
    with pytest.raises(ValueError, match="'a' of X counts as numeric"):
        encode_table(frame(pa.array(["1"])), [])


def test_new_rows():
    model = Model().fit(pd.DataFrame(COLUMNS))
    assert model._check_table([["green", 1, None]]).codes.tolist() == [[UNSEEN, MISSING]]
    with pytest.raises(ValueError, match="now missing:\n- size"):
        model._check_table(pd.DataFrame(COLUMNS).drop(columns="size"))
    with pytest.raises(ValueError, match="X has 2 features"):
        model._check_table([["red", 1]])
    with pytest.raises(ValueError, match="Column 'size' of X counts as numeric, but holds 'big'"):
        model._check_table(pd.DataFrame(COLUMNS).assign(size="big"))
    with pytest.raises(kmcore.NotFittedError):
        Model()._check_table(ROWS)


def test_an_id_gets_a_warning_at_the_callers_line():
    frame = pd.DataFrame({"id": [f"c{i}" for i in range(50)], "kind": ["a", "b"] * 25})
    with pytest.warns(UserWarning, match="Column 'id' of X has 50 distinct values") as caught:
        encode_table(frame)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    ("X", "categorical", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), True, "'a' of X has infinity at row 1"),
        (pl.DataFrame({"a": [1.0, -np.inf]}), None, "'a' of X has infinity at row 1"),
        ([["x", 1], ["y", 10**400]], None, "Column 1 of X has a value beyond .* row 1"),
        ([["x", 1], ["y", [2]]], True, r"Column 1 of X has \[2\] at row 1, which is unhashable"),
        (pd.DataFrame({"a": [{}, {}]}), None, "'a' .* unhashable"),
        (pl.DataFrame({"a": [[1], [2]]}), None, "'a' .* unhashable"),
        (pd.DataFrame({"a": [datetime.date.min]}), None, "'a' of X holds dates"),
        (pd.DataFrame({"a": pd.to_datetime(["2020"])}), None, "'a' of X holds dates"),
        (pl.DataFrame({"a": [datetime.time(9)]}), None, "'a' of X holds dates"),
        ([[np.datetime64("2020")]], None, "holds dates"),
        (np.ma.masked_array(np.array([[1], [2]], "M8[ns]"), [[0], [1]]), None, "holds dates"),
        ([[decimal.Decimal("sNaN")]], True, "unhashable"),
        ([{"a": 1}], True, r"pandas.DataFrame\(X\)"),
        (pd.DataFrame(COLUMNS).to_records(), True, r"pandas.DataFrame\(X\)"),
        (pd.DataFrame({2020: [1]}), [2020], "an integer means a position"),
        ([[1j]], True, "Complex"),
        (pd.DataFrame(COLUMNS), ["size"], "'color' of X counts as numeric"),
        (pd.DataFrame(COLUMNS), ["colour"], "categorical holds 'colour'"),
        (ROWS, [3], "categorical holds 3"),
        (ROWS, [True, False], "mask of length 2"),
        ([[1, 2], [3]], True, "ragged"),
        (["a", "b"], True, "must be 2-D"),
        ([], True, "is empty"),
        (pd.DataFrame(), True, "is empty"),
        ("rows.csv", True, "got str"),
        (scipy.sparse.csr_array([[1]]), True, "sparse"),
    ],
)
def test_bad_tables(X, categorical, message):
    with pytest.raises((ValueError, TypeError), match=message):
        encode_table(X, categorical)


def with_arrow(cells):
    pa = pytest.importorskip("pyarrow")
    return pa.table({"a": pa.array(cells[:, 0], from_pandas=True)})


FLOAT_TABLES = {
    "array": lambda cells: cells,
    "rows": list,
    "masked": np.ma.masked_invalid,
    "pandas": lambda cells: pd.DataFrame({"a": cells[:, 0]}),
    "arrow": with_arrow,
}
FLOAT32_TABLES = {
    "nullable": lambda cells: pd.DataFrame({"a": cells[:, 0]}, dtype="Float32"),
    "category": lambda cells: pd.DataFrame({"a": cells[:, 0]}).astype("category"),
    "polars": lambda cells: pl.DataFrame({"a": cells[:, 0]}, nan_to_null=True),
}


@pytest.mark.parametrize(
    ("name", "narrow"),
    [(name, np.float16) for name in FLOAT_TABLES]
    + [(name, np.float32) for name in FLOAT_TABLES | FLOAT32_TABLES],
)
def test_a_float_is_one_category_at_any_width(name, narrow):
    wide = np.array([[0.1], [0.2], [1 / 3], [70.1], [np.nan]])
    thin = (FLOAT_TABLES | FLOAT32_TABLES)[name](wide.astype(narrow))
    widened = wide.astype(narrow).tolist()
    for fitted, asked in [(thin, wide.tolist()), (wide, thin), (thin, widened)]:
        model = pickle.loads(pickle.dumps(kmcore.KModes(5).fit(fitted)))
        assert_array_equal(model.predict(asked), model.labels_)
        assert model.score(asked) == 0
        assert model.score([[0.15], [1e300]]) == -2


def test_wide_floats_match_only_exactly():
    assert kmcore.KModes(2).fit([[0.5], [100.25]]).score([[0.5 + 1e-12], [100.26]]) == -2
