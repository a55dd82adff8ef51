"""Write the input's rows with their clusters.

A CSV file keeps the input's dialect and the text of its cells. Arrow's own writer would put every
such cell in quotes, so the lines are joined here, with quotes only where they are needed.
"""

from __future__ import annotations

import codecs
import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmcore._arrays import Int32s
from kmcore._cli._csv import Dialect
from kmcore._cli._options import PARQUET, TYPED
from kmcore._cli._reading import Sheet
from kmcore._columns._read import distinct_names

_SUFFIXES = (".csv", ".tsv", *TYPED)

# A spreadsheet runs a cell that starts like a formula, unless it is a signed amount or a dash.
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_DIGITS = r"[\d.,]+([ '\x{a0}\x{202f}]\d{3}[\d.,]*)*([eE][-+]?\d+)?"
_HARMLESS = rf"^ *([-+]+|[-+] ?[$€£¥]? ?{_DIGITS} ?[%$€£¥]?) *$"

_BATCH_CELLS = 2**20


def check_suffix(path: Path) -> None:
    """Refuse a name for ``--labels`` that does not tell the format."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"The name of {path} must end in .csv, .tsv, .parquet or .npy.")


def labels_writer(
    path: Path, sheet: Sheet, labels: Int32s, classes: list[Any] | None
) -> Callable[[IO[bytes]], object]:
    """Return what writes the file. `labels` are those of the data, and `classes` the clusters'."""
    clusters = np.full(len(sheet.cells), -1, np.int32)
    clusters[sheet.rows] = labels
    suffix, table = path.suffix.lower(), sheet.cells
    if suffix == ".npy":
        return lambda file: np.save(file, clusters)
    added = {"cluster": pa.array(clusters)}
    if classes is not None:
        added["class"] = pa.array([*classes, None]).take(clusters % (len(classes) + 1))
    for wanted, values in added.items():
        name = distinct_names([*table.column_names, wanted])[-1]
        if name != wanted:
            message = f"The file has a column {wanted!r}, so the new one is {name!r}."
            warnings.warn(message, stacklevel=1)
        table = table.append_column(name, values)
    if suffix in PARQUET:
        from pyarrow import parquet

        named = table.rename_columns(distinct_names(table.column_names))
        return lambda file: parquet.write_table(
            named.replace_schema_metadata(table.schema.metadata), file
        )
    dialect = sheet.dialect or Dialect()
    if suffix == ".tsv" or dialect.separator == "\t":
        dialect = dialect._replace(separator="\t" if suffix == ".tsv" else ",")
    return functools.partial(_write_csv, table, dialect)


def _write_csv(table: Any, dialect: Dialect, file: IO[bytes]) -> None:
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    header = [pa.array([name]) for name in table.column_names]
    batches = table.to_batches(max(_BATCH_CELLS // table.num_columns, 1))
    for columns in header, *(batch.columns for batch in batches if len(batch)):
        cells = [_as_cells(column, dialect.separator) for column in columns]
        lines = pc.binary_join_element_wise(*cells, dialect.separator, null_handling="replace")
        file.write(encoder.encode(dialect.line_end.join([*lines.to_pylist(), ""])))


def as_strings(column: Any) -> Any:
    """Return an Arrow array of any type as text."""
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, records and bytes.
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())


def _as_cells(column: Any, separator: str) -> Any:
    """Return a column as text, with an apostrophe before formulas and quotes where needed."""
    text = pa.concat_arrays([as_strings(column)])
    # Most columns lack the characters in question, which a search of all their bytes shows fastest.
    joined = bytes(text.buffers()[2] or b"")
    if not pa.types.is_floating(column.type) and any(byte in joined for byte in b"-=+@\t\r"):
        is_formula = pc.match_substring_regex(text, _FORMULA)
        if is_formula.true_count:
            is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _HARMLESS))
            text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    if any(byte in joined for byte in b'"\r\n' + separator.encode()):
        needs_quotes = pc.match_substring_regex(text, f'["\\r\\n\\x{ord(separator):02x}]')
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    return text
