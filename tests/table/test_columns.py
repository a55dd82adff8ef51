"""The kinds of columns are found, and every spelling of a cell gives the same value."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from kmcore._columns import AmbiguousColumnError, read_like, read_table

DAYS = [datetime.datetime(2024, 1, 5) + datetime.timedelta(37 * i) for i in range(12)]
SECONDS = [day.replace(tzinfo=datetime.UTC).timestamp() for day in DAYS]


def read(cells, name="x", **settings):
    table = read_table(pd.DataFrame({name: cells}), **settings)
    return table.columns[0], table.values[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-7", "", "0.25"],
        ["1,234.50", " -7 ", "N/A", ".25"],
        ["$1,234.50", "($7)", "-", "$0.25"],
        ["1.234,5 €", "-7 €", "?", "0,25 €"],
        ["1 234,5", "\u22127", None, "2,5e-1"],
        [1234.5, "-7", pd.NA, 0.25],
    ],
)
def test_numbers_in_any_spelling(cells):
    column, values = read(cells)
    assert column.kind == "number"
    assert_array_equal(values, [1234.5, -7, np.nan, 0.25])


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y", "%Y%m%d"],
)
def test_dates_in_any_spelling(form):
    column, values = read([day.strftime(form) for day in DAYS])
    assert column.kind == "date"
    assert_array_equal(values, SECONDS)


@pytest.mark.parametrize(
    ("cells", "setting", "expected"),
    [
        (["1,250", "2,500"], {"decimal": ","}, 1.25),
        (["1,250", "2,500"], {"decimal": "."}, 1250),
        (["05/01/2024", "06/02/2024"], {"dayfirst": True}, SECONDS[0]),
        (["01/05/2024", "06/02/2024"], {"dayfirst": False}, SECONDS[0]),
    ],
)
def test_two_readings_need_a_setting_which_new_rows_follow(cells, setting, expected):
    with pytest.raises(AmbiguousColumnError, match=f"'x'.*{next(iter(setting))}="):
        read(cells)
    column, values = read(cells, **setting)
    assert values[0] == read_like(pd.DataFrame({"x": cells[:1]}), [column]).values[0] == expected


def test_another_column_settles_the_decimal_mark():
    table = read_table(pd.DataFrame({"a": ["1,250", "2,500"], "b": ["0,5", "1,75"]}))
    assert table.values[0].tolist() == [1.25, 2.5]


def test_measurements_are_not_taken_for_ids_or_categories():
    distinct = np.random.default_rng(0).permutation(9000)[:60]
    assert read(distinct, "income")[0].kind == read(distinct.astype(str))[0].kind == "number"
    assert read(distinct, "customer_id")[0].kind == "ignore"
    with pytest.warns(UserWarning, match="counts the rows"):
        assert read(np.arange(60))[0].kind == "ignore"
    with pytest.warns(UserWarning, match="1 other cell, such as 'ask'"):
        assert read([*distinct.astype(str), "ask"])[0].kind == "number"


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_library_gives_the_same_columns(library):
    table = read_table(
        library(
            {
                "tier": ["gold", " Gold", None, "tin", "gold", "tin"] * 2,
                "flag": [True, None, False] * 4,
                "count": [1, None, 3] * 4,
                "day": DAYS,
                "zip": ["007", "010"] * 6,
                "name": [f"person{i}" for i in range(12)],
                "note": [f"called about order {i}" for i in range(12)],
                "tags": [[1], [2, 3]] * 6,
                "same": [4.5] * 12,
                "none": [None] * 12,
            }
        )
    )
    kinds = ["category", "category", "number", "date", "category", *["ignore"] * 5]
    assert [column.kind for column in table.columns] == kinds
    assert table.columns[0].categories == ["gold", "tin"]
    expected = [[0, 0, -1, 1, 0, 1] * 2, [1, -1, 0] * 4, [1, np.nan, 3] * 4, SECONDS, [0, 1] * 6]
    assert_array_equal(table.values[:5], expected)


@pytest.mark.parametrize(
    ("name", "spell", "message"),
    [
        ("x", "{:.1f} m2".format, "has units"),
        ("x", "zł {:.2f}".format, "has units"),
        ("x", "'{:.2f}".format, "has units"),
        ("x", lambda x: f"{x / 1000:.1f}k" if x > 1000 else f"{x:.0f}", "has units"),
        ("x", "{:06.0f}".format, "has codes such as '000100'"),
        ("x", lambda x: f"{x:.1f}" if x < 1000 else "not measured", "is read as numbers"),
        ("price index", int, "distinct whole numbers"),
    ],
)
def test_numbers_are_not_lost_in_silence(name, spell, message):
    with pytest.warns(UserWarning, match=message):
        read_table(pd.DataFrame({name: [spell(x) for x in np.linspace(100, 3000, 100)]}))
