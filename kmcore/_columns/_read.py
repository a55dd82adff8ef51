"""Read a whole table: match the columns to their names, and settle those that are ambiguous."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from kmcore._columns._inference import Reading, infer, read_as, with_new_categories
from kmcore._columns._sources import sources_of
from kmcore._columns._typed import KINDS, Column, TypedTable
from kmcore._errors import ParameterError, called_name, warn_caller
from kmcore._input import column_labels, column_names
from kmcore._parameters import FLAG, NONE, check_choice, choice, instance_of, is_int

_T = TypeVar("_T")

# Fewer rows are not worth starting threads for.
_THREADED_ROWS = 50_000


def read_table(
    X: Any,
    columns: Mapping[Any, str] | None = None,
    *,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    keeps_constant: bool = False,
    n_threads: int = 1,
) -> TypedTable:
    """Learn what each column holds, and read it.

    `columns` gives the kinds of some, by name or position. `decimal` and `dayfirst` settle text
    that has two readings. Without them the other columns do, or `AmbiguousColumnError` is raised.
    `keeps_constant` is for a fit whose later rows may vary where these do not. A table that was
    read already is returned as it is.
    """
    if isinstance(X, TypedTable):
        return X
    conventions: dict[str, Any] = {
        "decimal": (choice(".", ",") | NONE).check("decimal", decimal),
        "dayfirst": (FLAG | NONE).check("dayfirst", dayfirst),
    }
    sources = sources_of(X)
    names, n_rows = _names(X, len(sources)), len(sources[0])
    kinds = asked_kinds(columns, names)
    options = map_threads(
        lambda at: infer(sources[at], names[at], kinds.get(at), keeps_constant),
        range(len(names)),
        n_rows,
        n_threads,
    )
    proofs = {readings[0].proves for readings in options}
    for parameter, given in conventions.items():
        proved = [proof[1] for proof in proofs if proof and proof[0] == parameter]
        if given is None and len(proved) == 1:
            conventions[parameter] = proved[0]
    chosen = [_choose(readings, conventions) for readings in options]
    # New rows may spell what these did not, so the user's conventions are kept for them.
    known = {name: value for name, value in conventions.items() if value is not None}
    learned = [each.column if each.proves else each.column._replace(**known) for each in chosen]
    values = [each.values for each in chosen]
    return TypedTable(learned, values, n_rows, column_names(X), column_labels(X))


def read_like(
    X: Any, columns: Sequence[Column], n_threads: int = 1, *, learns: bool = False
) -> TypedTable:
    """Read new rows as those that gave `columns`.

    A frame's columns are found by name, and it may lack the ignored ones and have others. Columns
    without names go by position. A table that was read already must have been read in this way.
    With `learns`, new categories get the next codes, and the table's columns list them.
    """
    if isinstance(X, TypedTable):
        return X
    sources = sources_of(X)
    wanted, names = [column.name for column in columns], _names(X, len(sources))
    if column_labels(X) is None or (all(map(str.isdigit, wanted)) and not {*wanted} & {*names}):
        if len(sources) != len(columns):
            raise ValueError(
                f"X has {len(sources)} features, but {called_name()} is expecting {len(columns)} "
                "features as input. Pass the columns of the fit, or a frame that names them."
            )
        names = wanted
    named = dict(zip(names, sources, strict=True))
    if absent := [c.name for c in columns if c.kind != "ignore" and c.name not in named]:
        raise ValueError(
            f"X lacks the column{'s' * (len(absent) > 1)} {reprlib.repr(absent)[1:-1]}, which the "
            "fit used. Add blank cells if the values are unknown."
        )

    def read(column: Column) -> list[Reading]:
        if column.kind == "ignore":
            return [Reading(column)]
        source = named[column.name]
        return read_as(source, with_new_categories(source, column) if learns else column)

    n_rows = len(sources[0])
    options = zip(map_threads(read, columns, n_rows, n_threads), columns, strict=True)
    chosen = [_choose(readings, column._asdict()) for readings, column in options]
    kept = [each.column for each in chosen] if learns else list(columns)
    return TypedTable(kept, [each.values for each in chosen], n_rows)


def asked_kinds(columns: Any, names: Sequence[str]) -> dict[int, str]:
    """Return the kinds that ``columns=`` asks for, by position."""
    (instance_of(Mapping, "a dict of kinds by column") | NONE).check("columns", columns)
    places, kinds = {name: at for at, name in enumerate(names)}, {}
    for key, kind in (columns or {}).items():
        place = places.get(str(key), key if is_int(key) and 0 <= key < len(names) else None)
        if place is None:
            raise ParameterError(
                f"columns holds {reprlib.repr(key)}, which is neither the name of a column of X "
                f"nor a position from 0 to {len(names) - 1}."
            )
        kinds[int(place)] = check_choice(f"columns[{key!r}]", kind, KINDS)
    return kinds


def no_usable_column(n_rows: int, reasons: dict[str, str]) -> ValueError:
    """Return the error for a table whose columns are all left out, each for its reason."""
    return ValueError(
        f"No column of X can tell its rows apart (n_samples={n_rows}): "
        f"{reprlib.repr(reasons)}. If one was misjudged, give its kind in columns=."
    )


def map_threads(
    function: Callable[[Any], _T], items: Iterable[Any], n_rows: int, n_threads: int
) -> list[_T]:
    """Map over the parts of a table, in threads if it is large. NumPy and Arrow free the GIL."""
    if n_threads == 1 or n_rows < _THREADED_ROWS:
        return list(map(function, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


def _names(X: Any, n_columns: int) -> list[str]:
    return distinct_names(column_labels(X) or range(n_columns))


def distinct_names(labels: Iterable[Any]) -> list[str]:
    """Return a distinct name for each column. As in pandas, a second "a" becomes "a.1"."""
    names: dict[str, None] = {}
    for label in labels:
        name, count = str(label), 0
        while name in names:
            name = f"{label}.{(count := count + 1)}"
        names[name] = None
    return list(names)


def _choose(readings: list[Reading], conventions: Mapping[str, Any]) -> Reading:
    chosen = readings[0]
    if len(readings) > 1 and chosen.values is not None:
        parameter = "dayfirst" if chosen.column.kind == "date" else "decimal"
        if conventions[parameter] is None and chosen.doubt:
            raise chosen.doubt
        if getattr(readings[1].column, parameter) == conventions[parameter]:
            chosen = readings[1]
    if chosen.warning:
        warn_caller(UserWarning(chosen.warning))
    return chosen
