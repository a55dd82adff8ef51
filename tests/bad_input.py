"""Wrong rows and weights, with the error that each must get."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

GOOD = np.array([[0.0, 0], [0, 1], [5, 5], [5, 6]])
DAYS = np.arange(4).astype("datetime64[D]")


def with_cell(value, dtype=float):
    X = GOOD.astype(dtype)
    X[2, 1] = value
    return X


def with_column(library, values):
    return library.DataFrame({"a": GOOD[:, 0], "b": values})


BAD_ROWS = {
    "nan": (with_cell(np.nan), ValueError, "NaN .* row 2, column 1"),
    "float16 nan": (with_cell(np.nan, "f2"), ValueError, "NaN .* row 2, column 1"),
    "infinity": (with_cell(-np.inf, "f4"), ValueError, "infinity at row 2, column 1"),
    "sparse nan": (sparse.coo_array(with_cell(np.nan)), ValueError, "NaN .* row 2, column 1"),
    "too large": (with_cell(1e200), ValueError, "range .* Rescale"),
    "huge integer": ([[0, 10**400]] * 4, ValueError, "range. Rescale"),
    "none": (with_cell(None, object), ValueError, "missing value: None at row 2, column 1"),
    "masked": (np.ma.masked_equal(GOOD, 6), ValueError, "masked entry at row 3, column 1"),
    "masked rows": (list(np.ma.masked_equal(GOOD, 6)), ValueError, "masked entry at row 3"),
    "empty list": ([], ValueError, "is empty"),
    "no rows": (np.empty((0, 2)), ValueError, "is empty"),
    "no sparse rows": (sparse.csr_array((0, 2)), ValueError, "is empty"),
    "empty frame": (pd.DataFrame(), ValueError, "is empty"),
    "no columns": (np.empty((4, 0)), ValueError, "at least one column"),
    "scalar": (3.0, ValueError, "must be 2-D"),
    "1-D": (GOOD[:, 0], ValueError, r"shape \(4,\).*reshape\(-1, 1\)"),
    "series": (pd.Series(GOOD[:, 0]), ValueError, "must be 2-D"),
    "sparse 1-D": (sparse.coo_array(GOOD[:, 0]), ValueError, "must be 2-D"),
    "3-D": (np.zeros((4, 2, 2)), ValueError, r"shape \(4, 2, 2\)"),
    "ragged": ([[1, 2], [3, 4], [5]], ValueError, "ragged: .* row 2 has length 1"),
    "nested": ([[1, 2], [3, [4]]], ValueError, "ragged: it mixes"),
    "ragged series": (pd.Series([*GOOD, GOOD[0, :1]]), ValueError, "ragged: .* row 4 has length 1"),
    "path": ("rows.csv", TypeError, "got str. Load"),
    "nothing": (None, TypeError, "got NoneType"),
    "iterator": (iter(GOOD), TypeError, "must be an array"),
    "lazy frame": (with_column(pl, range(4)).lazy(), TypeError, "got LazyFrame. Load or collect"),
    "text in a list": ([[1, "x"], [2, "y"]], ValueError, "text .*'x' at row 0, column 1"),
    "digits": (GOOD.astype(str), ValueError, "holds text"),
    "digits in objects": (with_cell("5", object), ValueError, "text .*'5' at row 2, column 1"),
    "other object": (with_cell({}, object), TypeError, "{} at row 2, column 1"),
    "complex": (GOOD + 0j, ValueError, "Complex .* imaginary"),
    "complex object": (with_cell(1j, object), ValueError, "Complex .* row 2, column 1"),
    "sparse complex": (sparse.csr_array(GOOD + 1j), ValueError, "Complex"),
    "dates": (np.c_[DAYS, DAYS], TypeError, "dates or times"),
    "durations": (GOOD.astype("timedelta64[s]"), TypeError, "dates or times"),
    "records": (np.zeros(4, "f8,f8"), TypeError, "structured_to_unstructured"),
    "pandas text": (with_column(pd, list("wxyz")), ValueError, "'b'.* text|text .*'b'"),
    "pandas categories": (with_column(pd, pd.Categorical([*"wxyz"])), ValueError, "text .*'b'"),
    "pandas dates": (with_column(pd, DAYS), TypeError, "'b' .* dates"),
    "pandas zones": (with_column(pd, pd.to_datetime(DAYS, utc=True)), TypeError, "'b' .* dates"),
    "pandas complex": (with_column(pd, [1j] * 4), ValueError, "Complex .*'b'"),
    "pandas NA": (with_column(pd, pd.array([1, 2, None, 4])), ValueError, "missing .* row 2.*'b'"),
    "object NA": (with_column(pd, [1, 2, pd.NA, 4]), ValueError, "missing .* row 2.*'b'"),
    "polars text": (with_column(pl, list("wxyz")), ValueError, "'b' .* text"),
    "polars dates": (with_column(pl, DAYS), TypeError, "'b' .* dates"),
    "polars lists": (with_column(pl, [[1]] * 4), TypeError, "'b' .* vectors.*'a'"),
    "polars null": (with_column(pl, [1, 2, None, 4]), ValueError, "missing .* row 2.*'b'"),
}

# Tables of categories may hold text and missing values.
BAD_TABLES = {
    "infinity": (with_cell(-np.inf), ValueError, "Column 1 of X has infinity at row 2"),
    "unhashable": (with_cell({}, object), TypeError, "Column 1 of X has {} at row 2"),
    "complex": (GOOD + 1j, ValueError, "Complex"),
    "empty list": ([], ValueError, "is empty"),
    "empty frame": (pd.DataFrame(), ValueError, "is empty"),
    "1-D": (GOOD[:, 0], ValueError, "must be 2-D"),
    "ragged": ([[1, 2], [3, 4], [5]], ValueError, "ragged: .*length.* with None"),
    "path": ("rows.csv", TypeError, "got str"),
}

BAD_WEIGHTS = [
    ([1, 1, np.nan, -1], "NaN at row 2"),
    ([1, np.inf, 1, 1], "infinite at row 1"),
    ([1, 1, 1, -0.5], "negative at row 3"),
    (-1, "negative at row 0"),
    ([0, 0, 0, 0], "zero for every row"),
    ([1, 1, 1], r"shape \(3,\).* 4 rows"),
    (np.ones((4, 1)), r"shape \(4, 1\)"),
    ([1, [1, 1], 1, 1], "ragged"),
    ([1, None, 1, 1], "missing value: None at row 1"),
    (pd.array([1, 1, None, 1]), "row 2"),
    (np.ma.masked_equal([1, 2, 3, 4], 2), "masked entry at row 1"),
    (list("1234"), "text"),
    ([1j] * 4, "complex"),
]
