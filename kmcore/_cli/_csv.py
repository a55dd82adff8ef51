"""Read a CSV file with every cell as text, so that it can be written again unchanged.

CleverCSV tells the separator, and one call of Arrow parses the file. This module only says which
line is the header, and puts Arrow's errors in the user's terms. `kmcore._columns` reads the cells.
"""

from __future__ import annotations

import argparse
import csv
import io
import itertools
import math
import re
import reprlib
import statistics
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import pyarrow as pa
import pyarrow.csv

from kmcore._columns._spellings import as_date, as_number

_SEPARATORS = ",;\t|"
_POINT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

# The separator and the header are found in so many lines, and the former in so many characters.
_HEAD_LINES, _HEAD_CHARACTERS = 60, 20_000

# Arrow parses blocks of this size in parallel. No row may be longer.
_BLOCK_BYTES = 2**22


class Dialect(NamedTuple):
    """How a CSV file is written. The encoding "utf-8-sig" stands for a byte-order mark."""

    separator: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"


def read_csv(path: Path, options: argparse.Namespace) -> tuple[Any, Dialect, int]:
    """Return the cells as an Arrow table, the dialect, and the number of lines above the header."""
    try:
        return _read(path, options)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise ValueError(
                f"{path} is not {options.encoding or 'UTF-8'} text. Give its encoding with "
                "--encoding: Excel writes cp1252 in western languages, or utf-16."
            ) from error
        raise ValueError(f"{path} may have a quote that is never closed: {error}") from error


def _read(path: Path, options: argparse.Namespace) -> tuple[Any, Dialect, int]:
    encoding, skip = options.encoding or "utf-8", options.skip
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
        lines = list(itertools.islice(file, skip, skip + _HEAD_LINES))
    head = "".join(lines)
    if head.count("\0") > len(head) / 4:  # UTF-16 without a byte-order mark passes for UTF-8.
        raise UnicodeError
    if not head.removeprefix("\ufeff").strip():
        raise ValueError(f"{path} is empty{f' below line {skip}' if skip else ''}.")
    written = "utf-8-sig" if head[0] == "\ufeff" and encoding == "utf-8" else encoding
    lines[0] = lines[0].removeprefix("\ufeff")
    separator = options.separator or _separator(path, "".join(lines))

    reader = csv.reader(lines, delimiter=separator)
    ended = [(row, reader.line_num) for row in reader]
    starts = [0, *(end for _, end in ended)]
    rows = [row for row, _ in ended]
    first = _header_row(path, rows) if options.header is None else _first_filled(rows)
    has_header, width = options.header is not False, len(rows[first])
    keys, ragged = [str(at) for at in range(width)], []

    def judge(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    try:
        cells = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=keys,
                skip_rows=skip + starts[first],
                encoding=encoding,
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,  # In a single column, an empty line is a blank cell.
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise ValueError(
            f"{path} has {width} columns, but {ragged[0].actual_columns} in the row that begins "
            f"{ragged[0].text[:60]!r}. Mend or delete that row, and check its quotes. If "
            f"{separator!r} is not the separator, give --separator. If the table does not start on "
            f"line {skip + starts[first] + 1}, give --skip."
        ) from error
    # Arrow lets a quote in the last column run to the end of the file.
    last = cells[-1][-1].as_py() or ""
    if (
        last.endswith(("\n", "\r"))
        and last.count(separator) >= width - 1
        and len(last.splitlines()) > 1
    ):
        raise ValueError(f"{path} has a quote that is never closed, before {last[:60]!r}.")
    if separator == ";" and options.decimal is None:
        _warn_of_points(rows[first + has_header :])
    if has_header:
        cells = cells.slice(1).rename_columns(rows[first])
    line = lines[starts[first + 1] - 1]
    line_end = line[len(line.rstrip("\r\n")) :] or "\n"
    return cells, Dialect(separator, line_end, written), skip + starts[first]


def _separator(path: Path, head: str) -> str:
    text = head[:_HEAD_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Detector().detect(text, delimiters=list(_SEPARATORS))
    if dialect is None:
        raise ValueError(f"The separator of {path} is unclear. Give it with --separator.")
    return dialect.delimiter or ","


def _first_filled(rows: list[list[str]]) -> int:
    return next((at for at, row in enumerate(rows) if row), 0)


def _is_number(cell: str) -> bool:
    """Tell whether text is a number under either decimal mark."""
    return not all(math.isnan(as_number(cell, mark)) for mark in ".,")


def _warn_of_points(rows: list[list[str]]) -> None:
    """Warn if all numbers with a mark are like 1.250, which beside semicolons may be thousands."""
    marked = [cell for row in rows for cell in row if {".", ","} & {*cell} and _is_number(cell)]
    if marked and all(_POINT_OR_THOUSANDS.fullmatch(cell.strip()) for cell in marked):
        warnings.warn(
            f"Numbers such as {marked[0]!r} are read with a decimal point. If the point marks "
            "thousands, give --decimal ,",
            stacklevel=1,
        )


def _header_row(path: Path, rows: list[list[str]]) -> int:
    """Return the first row that is as wide as most, and fills over half as many cells.

    No row of data may be lost unseen. So text above that row gets a warning, and a header that
    could be data is refused.
    """
    # The first column may have no name, as when it is the index of a data frame.
    counts = [bool(row) + sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    usual = statistics.median_high(count for count in counts if count)
    full = [at for at, count in enumerate(counts) if 2 * count > usual]
    width = statistics.mode(len(rows[at]) for at in reversed(full))
    first = next(at for at in full if len(rows[at]) == width)
    if _could_be_data(rows[first:]):
        if first > full[0]:  # The header has another width than the rows, which Arrow will report.
            return full[full.index(first) - 1]
        raise ValueError(
            f"The table in {path} begins with {reprlib.repr(rows[first])}, which looks like data. "
            "Give --no-header if it is, or --header if it names the columns. --skip N passes over "
            "lines above it."
        )
    if above := [cell for row in rows[:first] for cell in row if cell.strip()]:
        warnings.warn(
            f"The text above the header is taken for a title: {reprlib.repr(above)[1:-1]}. If the "
            "table starts there, give --header or --no-header.",
            stacklevel=1,
        )
    return first


def _could_be_data(rows: list[list[str]]) -> bool:
    """Tell whether a third of the first row's cells are numbers or dates, or recur below it."""
    first, *below = rows
    signs = [
        _is_number(cell)
        or not math.isnan(as_date(cell, False))
        or any(row[at : at + 1] == [cell] for row in below)
        for at, cell in enumerate(first)
        if cell.strip()
    ]
    return 3 * sum(signs) >= max(len(signs), 1)
