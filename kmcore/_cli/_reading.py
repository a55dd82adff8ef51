"""The input of ``fit`` and ``predict``: a file's cells, and which of its rows are not empty."""

from __future__ import annotations

import argparse
import difflib
import re
import reprlib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kmcore._arrays import Indices
from kmcore._cli._arrays import map_array
from kmcore._cli._csv import Dialect, read_csv
from kmcore._cli._options import TYPED
from kmcore._columns._read import distinct_names
from kmcore._input._frames import arrow_features

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


class Sheet(NamedTuple):
    """A file's table.

    Attributes
    ----------
    cells : Arrow table
        All rows below the header, as they are in the file.
    data : Arrow table
        The rows to cluster, under distinct names without outer spaces.
    rows : ndarray of int
        The position in `cells` of each row of `data`.
    dialect : Dialect or None
        None unless the file is text.
    header_line : int
        The lines above the header.
    """

    cells: Any
    data: Any
    rows: Indices
    dialect: Dialect | None
    header_line: int


def read_sheet(path: Path, options: argparse.Namespace) -> Sheet:
    """Read a file in the format that its suffix names. Any unknown suffix means CSV."""
    suffix, dialect, header_line = path.suffix.lower(), None, 0
    if not path.is_file():
        raise OSError(
            f"Cannot read {path}: {'not a regular' if path.exists() else 'no such'} file."
        )
    if suffix in _SPREADSHEETS:
        raise ValueError(f"{path} is a spreadsheet. Save it as CSV.")
    if suffix in TYPED:
        given = options.encoding, options.separator, options.header, options.skip or None
        if any(option is not None for option in given):
            raise ValueError(
                "--encoding, --separator, --skip and --header apply only to CSV files."
            )
        cells = _read_array(path) if suffix == ".npy" else _read_parquet(path)
    else:
        cells, dialect, header_line = read_csv(path, options)
    data = arrow_features(cells).replace_schema_metadata()
    names = [name.strip() for name in data.column_names]
    data = data.rename_columns(distinct_names(names))
    rows = _filled_rows(data) if dialect else np.arange(len(data))
    if not len(rows):
        raise ValueError(f"{path} has no rows of data.")
    if len(rows) < len(data):
        data = data.take(rows)
    return Sheet(cells, data, rows, dialect, header_line)


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the column of that name, or else the only one that differs in case or spacing."""

    def key(text: str) -> str:
        return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", text).casefold())

    alike = [name] if name in names else [other for other in names if key(other) == key(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, flag: str, names: Sequence[str]) -> str:
    """Return the column that a flag names."""
    if (found := find_column(name, names)) is None:
        close = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {reprlib.repr(list(names))}."
        raise ValueError(f"{flag} names the column {name!r}, which the file lacks. {hint}")
    return found


def _read_parquet(path: Path) -> Any:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path} as Parquet: {error}") from error


def _read_array(path: Path) -> Any:
    X = map_array(path)
    if X.ndim != (1 if X.dtype.names else 2):
        raise ValueError(f"{path} has shape {X.shape}. Save a 2-D array, with a row for each item.")
    names = X.dtype.names or [str(at) for at in range(X.shape[1])]
    columns = [X[name] for name in names] if X.dtype.names else X.T
    try:
        return pa.table(
            [np.array(each, each.dtype.newbyteorder("=")) for each in columns], list(names)
        )
    except pa.ArrowException as error:
        raise ValueError(f"{path} holds {X.dtype}, which is not a type for a table.") from error


def _filled_rows(cells: Any) -> Indices:
    """Return the rows that have a cell."""
    if not all(column.null_count for column in cells.columns):
        return np.arange(len(cells))
    return np.flatnonzero(np.logical_or.reduce([c.is_valid().to_numpy() for c in cells.columns]))
