"""The kind of one column, and its values in that kind.

A column's type decides where it can. Text is judged on a probe of a few thousand cells, and then
each distinct value is parsed once.
"""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._columns import _spellings
from kmcore._columns._sources import Source
from kmcore._columns._typed import Column
from kmcore._input import MISSING, UNSEEN
from kmcore._input._cells import check_magnitudes

_PROBE_CELLS = 2048

# Text is an id or prose if it has so many cells, and this share of them differ.
_MANY_CELLS, _MANY_SHARE = 20, 0.6
# Fewer cells, down to this many, must all differ.
_FEW_CELLS = 5
_PROSE_WORDS = 4

# Text is read as numbers or dates if this share of it parses. Half is enough if it has more than
# _FEW_LEVELS values. That share of the distinct values is enough too, since a placeholder may fill
# most cells. Otherwise it is a set of levels, such as 1, 2 and "3 or more".
_PARSED_SHARE, _FEW_LEVELS = 0.95, 12

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|idx|index|no|nr|number|row)\W*$|^id[\W_]|^unnamed|^#?$)|[a-z]I[Dd]$"
)
_CODE_NAME = re.compile(r"(?i)code|zip|post|phone")
# Such a name may also be that of a measurement, as "price index" is.
_DOUBTFUL_ID_NAME = re.compile(r"(?i)[a-z][\W_](index|number)\W*$")
_IF_MEASURED = "If it is a measurement, give it the kind 'number'."

# For each kind: the parser, and the parameter that chooses among its conventions, with its values.
_PARSERS: dict[str, tuple[Callable[[Any, Any], float], str, tuple[Any, Any]]] = {
    "number": (_spellings.as_number, "decimal", (".", ",")),
    "date": (_spellings.as_date, "dayfirst", (False, True)),
}


class AmbiguousColumnError(ValueError):
    """A column's text has two readings. `cause` says so, and `parameter` would settle it."""

    def __init__(self, cause: str, parameter: str) -> None:
        super().__init__(cause, parameter)
        self.cause, self.parameter = cause, parameter

    def __str__(self) -> str:
        if self.parameter == "decimal":
            return f"{self.cause} Pass decimal='.' or decimal=',' for the decimal mark."
        return f"{self.cause} Pass dayfirst=True or dayfirst=False."


class Reading(NamedTuple):
    """One way to read a column.

    `proves` is the parameter and its value, if no other would do. `doubt` is the error to raise if
    nothing in the table chooses between this reading and another.
    """

    column: Column
    values: Array | None = None
    warning: str | None = None
    proves: tuple[str, Any] | None = None
    doubt: AmbiguousColumnError | None = None


def infer(source: Source, name: str, kind: str | None, keeps_constant: bool) -> list[Reading]:
    """Return the one reading of a column, or two if it is ambiguous. `kind` is the user's wish."""
    if kind is not None:
        return read_as(source, Column(name, kind, "as asked"), is_fit=True)
    probe = source if len(source) <= _PROBE_CELLS else source.take(_probe_rows(len(source)))
    if probe.is_nested():
        return [_ignored(name, "lists or records")]
    if source.declared in ("number", "date"):
        readings = read_as(source, Column(name, source.declared, f"{source.declared}s"), True)
    else:
        column = Column(name, "category", "categories")
        column = column if source.declared else _judge(probe, name)
        readings = read_as(source, column, True)
        may_be_amounts = column.kind == "ignore" or len(readings[0].column.categories) > _FEW_LEVELS
        if may_be_amounts and (warning := _amounts_warning(probe, column)):
            readings = [readings[0]._replace(warning=warning)]
    judged = [_unless_useless(reading, source.title) for reading in readings]
    return readings if keeps_constant and judged[0].column.reason == "constant" else judged


def read_as(source: Source, column: Column, is_fit: bool = False) -> list[Reading]:
    """Return the readings of a column of a known kind. A fit also learns the categories."""
    if column.kind == "ignore":
        return [Reading(column)]
    if column.kind == "category":
        return [_read_categories(source, column, is_fit)]
    if source.declared not in ("number", "date"):
        return _read_plain_numbers(source, column) or _read_cells(source, column)
    values = source.floats()
    check_magnitudes(values, source.title)
    if column.kind == "date" and source.declared == "number":
        dates = _spellings.compact_dates(values)
        if np.isnan(dates).all() and not np.isnan(values).all():
            raise ValueError(f"{source.title} should hold dates, but holds numbers. Convert them.")
        values = dates
    return [Reading(column, values)]


def with_new_categories(source: Source, column: Column) -> Column:
    """Return the column with those categories of `source` that it lacks, after its own."""
    if column.kind != "category":
        return column
    known = set(map(_spellings.category_key, column.categories))
    found = _read_categories(source, column, True).column.categories
    new = [value for value in found if _spellings.category_key(value) not in known]
    return column._replace(categories=column.categories + new)


def _probe_rows(n_rows: int) -> Array:
    """Return rows from all over the table, at uneven steps so that no period can hide a value."""
    if n_rows <= _PROBE_CELLS:
        return np.arange(n_rows)
    steps = np.arange(_PROBE_CELLS)
    offsets = steps * steps % 1009 % (n_rows // _PROBE_CELLS)
    return np.asarray(steps * n_rows // _PROBE_CELLS + offsets)


def _ignored(name: str, reason: str, warning: str | None = None) -> Reading:
    return Reading(Column(name, "ignore", reason), None, warning)


def _counted(source: Source) -> tuple[Array, list[Any], Array]:
    places, cells = source.distinct()
    return places, cells, np.bincount(places, minlength=len(cells))


def _judge(probe: Source, name: str) -> Column:
    """Tell what a column of text or of other objects holds."""
    _, cells, counts = _counted(probe)
    is_filled = np.array([not _spellings.has_no_value(cell) for cell in cells]) & (counts > 0)
    cells, counts = [cells[at] for at in np.flatnonzero(is_filled)], counts[is_filled]
    n_cells, is_text = counts.sum(), any(isinstance(cell, str) for cell in cells)
    is_code = any(map(_spellings.is_zero_padded, cells)) and not any(
        map(_spellings.has_fraction, cells)
    )
    for kind, (parse, _, conventions) in _PARSERS.items():
        if is_code or not cells:
            break
        is_read = ~np.isnan([[parse(cell, each) for cell in cells] for each in conventions]).all(0)
        least = 0.5 if np.count_nonzero(is_read) > _FEW_LEVELS else _PARSED_SHARE
        if counts[is_read].sum() >= least * n_cells or is_read.mean() >= _PARSED_SHARE:
            return Column(name, kind, f"{kind}s" + " written as text" * is_text)
    share = _MANY_SHARE if n_cells >= _MANY_CELLS else 1
    if n_cells < _FEW_CELLS or len(cells) < share * n_cells:
        return Column(name, "category", "codes with leading zeros" if is_code else "categories")
    if sum(len(str(cell).split()) for cell in cells) >= _PROSE_WORDS * len(cells):
        return Column(name, "ignore", "free text")
    return Column(name, "ignore", "an id or a name: its values seldom repeat")


def _amounts_warning(probe: Source, column: Column) -> str | None:
    """Return a warning if text that is not read as numbers may hold amounts all the same.

    Units may differ between cells, so they are not parsed. Leading zeros usually mark a code.
    """
    texts = [cell for cell in probe.distinct()[1] if isinstance(cell, str)]
    units = {text: unit for text in texts if (unit := _spellings.unit_of(text)) is not None}
    if len(units) <= max(_FEW_LEVELS, len(texts) / 2) or len(set(units.values())) > _FEW_CELLS:
        return None
    fate = "is left out" if column.kind == "ignore" else "is read as categories"
    if example := next((text for text, unit in units.items() if unit), None):
        return (
            f"{probe.title} has units in its cells, such as {example!r}, so it {fate}. "
            "Remove the units to use it as numbers."
        )
    if _ID_NAME.search(column.name) or _CODE_NAME.search(column.name):
        return None
    example = next(filter(_spellings.is_zero_padded, units), next(iter(units)))
    return f"{probe.title} has codes such as {example!r}, so it {fate}. {_IF_MEASURED}"


def _read_categories(source: Source, column: Column, is_fit: bool) -> Reading:
    places, cells, counts = _counted(source)
    # The commonest spelling comes last, and so names its category.
    order = [at for at in np.argsort(counts, kind="stable").tolist() if counts[at]]
    plain = {at: _spellings.plain_category(cells[at]) for at in order}
    plain = {at: value for at, value in plain.items() if not _spellings.is_blank(cells[at])}
    keys = {at: _spellings.category_key(value) for at, value in plain.items()}
    if is_fit:
        spelled = {keys[at]: value for at, value in plain.items()}
        column = column._replace(categories=[spelled[key] for key in sorted(spelled)])
    known = {_spellings.category_key(value): code for code, value in enumerate(column.categories)}
    codes = np.full(len(cells), MISSING, np.int32)
    codes[list(keys)] = [known.get(key, UNSEEN) for key in keys.values()]
    return Reading(column, codes.take(places))


def _read_plain_numbers(source: Source, column: Column) -> list[Reading]:
    """Let the table's library parse a long column, if the probe shows how to read it."""
    if column.kind != "number" or len(source) <= _PROBE_CELLS:
        return []
    _, cells = source.take(_probe_rows(len(source))).distinct()
    texts = [cell for cell in cells if isinstance(cell, str)]
    blanks = [text for text in texts if _spellings.has_no_value(text)]
    pointed = [text for text in texts if "." in text and text not in blanks]
    if pointed and not any(np.isnan(_spellings.as_number(text, ",")) for text in pointed):
        return []
    values = source.plain_numbers("float64" if pointed else "int64", blanks)
    if values is None:
        return []
    check_magnitudes(values, source.title)
    if not pointed:
        return [Reading(column, values)]
    return [Reading(column._replace(decimal="."), values, proves=("decimal", "."))]


def _read_cells(source: Source, column: Column) -> list[Reading]:
    """Parse text or other objects under each convention that reads the most cells."""
    parse, parameter, conventions = _PARSERS[column.kind]
    places, cells, counts = _counted(source)

    def parsed(some: list[Any], convention: Any) -> Floats:
        return np.array([parse(cell, convention) for cell in some], np.float64)

    # A part of the cells usually settles the convention, which halves the work.
    for some in (cells[:: 1 + len(cells) // _PROBE_CELLS], cells):
        tried = {each: parsed(some, each) for each in conventions}
        n_unread = {each: np.isnan(values).sum() for each, values in tried.items()}
        best = [each for each in conventions if n_unread[each] == min(n_unread.values())]
        if len(best) == 1:
            values = tried[best[0]] if len(some) == len(cells) else parsed(cells, best[0])
            tried = {best[0]: values}
            break
        if len(some) == len(cells):
            break
    first, *others = tried.values()
    differ: Any = np.flatnonzero((first != others[0]) & ~np.isnan(first)) if others else []
    readings = []
    for convention, values in list(tried.items())[: 1 + bool(len(differ))]:
        unread = np.flatnonzero(np.isnan(values) & (counts > 0))
        unread = unread[[not _spellings.has_no_value(cells[at]) for at in unread]]
        warning, n_cells = None, counts[unread].sum()
        if n_cells:
            example = reprlib.repr(cells[unread[0]])
            if np.isnan(values).all() and n_cells >= _FEW_CELLS:
                raise ValueError(f"{source.title} should hold {column.kind}s, but holds {example}.")
            warning = (
                f"{source.title} is read as {column.kind}s, so {n_cells} other "
                f"cell{'s' * int(n_cells > 1)}, such as {example}, will count as blank."
            )
        check_magnitudes(values := values.take(places), source.title)
        is_known = len(differ) or not others
        read = column._replace(**{parameter: convention}) if is_known else column
        readings.append(Reading(read, values, warning, None if others else (parameter, convention)))
    if len(differ):
        readings[0] = readings[0]._replace(doubt=_doubt(source.title, parameter, cells, differ))
    return readings


def _doubt(
    title: str, parameter: str, cells: list[Any], differ: Any
) -> AmbiguousColumnError | None:
    if parameter == "dayfirst":
        cause = f"{title} has dates such as {cells[differ[0]]!r}, whose day may be first or second."
        return AmbiguousColumnError(cause, parameter)
    # A point is the decimal mark unless something speaks against it.
    for cell in (cells[at] for at in differ if "," in cells[at]):
        cause = f"{title} has numbers such as {cell!r}, whose comma may mark decimals or thousands."
        return AmbiguousColumnError(cause, parameter)
    return None


def _unless_useless(reading: Reading, title: str) -> Reading:
    """Ignore an empty or constant column, and numbers that are an id."""
    column, values = reading.column, reading.values
    if values is None:
        return reading
    if column.kind == "category":
        n_values = len(column.categories)
        if n_values == 2 and all(isinstance(each, bool) for each in column.categories):
            return reading._replace(column=column._replace(reason="booleans"))
        return reading if n_values > 1 else _ignored(column.name, ("empty", "constant")[n_values])
    probe = values[_probe_rows(len(values))]
    probe = probe[~np.isnan(probe)]
    distinct = np.unique(probe)
    if len(distinct) < 2:
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        if not least < most:
            return _ignored(column.name, "constant" if least == most else "empty")
    if column.kind == "date" or not len(probe) or (probe % 1).any():
        return reading
    if not np.isnan(_spellings.compact_dates(distinct)).any():
        dates = _spellings.compact_dates(values)
        if np.array_equal(np.isnan(dates), np.isnan(values)):
            return Reading(Column(column.name, "date", "dates written as yyyymmdd"), dates)
    if len(distinct) == len(probe) >= _FEW_CELLS and _ID_NAME.search(column.name):
        reason = "an id: distinct whole numbers under the name of one"
        warning = f"{title} has distinct whole numbers, so it is left out as an id. {_IF_MEASURED}"
        return _ignored(
            column.name, reason, warning if _DOUBTFUL_ID_NAME.search(column.name) else None
        )
    may_count = len(distinct) >= _MANY_CELLS and values[0] in (0, 1) and not column.name.isdigit()
    if may_count and (np.diff(values) == 1).all():
        warning = f"{title} counts the rows, so it is left out as an id. {_IF_MEASURED}"
        return _ignored(column.name, "an id: it counts the rows", warning)
    return reading
