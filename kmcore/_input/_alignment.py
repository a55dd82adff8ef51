"""Checks that two arguments mean the same rows or columns, where both carry names.

Plain arrays are matched by position. A pandas index names rows, and a frame of any library names
columns, so reading those by position could pair the wrong values without a sign of it. Columns and
clusters are put in order by name. Rows are never reordered, because a series that was made from an
array has an index that says nothing about its rows; a mismatch is an error there.
"""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Sequence
from typing import Any


def row_index(table: Any) -> Any:
    """Return the index of a pandas frame or series, and None for anything else."""
    pandas = sys.modules.get("pandas")
    return table.index if pandas and isinstance(table, pandas.DataFrame | pandas.Series) else None


def check_index(given: Any, name: str, index: Any, owner: str = "X") -> None:
    """Raise if `given` has a pandas index other than `index`, which is that of `owner` or None."""
    if index is None or (own := row_index(given)) is None or own.equals(index):
        return
    by_position = (
        f"If its values are already in the order of {owner}, as a model's labels_ are, pass "
        f"{name}.to_numpy() to match them by position."
    )
    ways = [by_position]
    if own.is_unique and own.nlevels == index.nlevels and index.isin(own).all():
        by_name = f"If its index names the rows, align it with {name}.reindex({owner}.index)."
        # The likelier remedy comes first. The index 0, 1, 2, ... is mostly there by default.
        is_by_default = _counts_up(own) or (owner != "X" and _counts_up(index))
        ways.insert(1 if is_by_default else 0, by_name)
    raise ValueError(
        f"{name} has another index than {owner}, so their rows may not be the same. "
        + " ".join(ways)
    )


def check_aligned(**arguments: Any) -> None:
    """Raise unless all the arguments that have a pandas index have that of the first such one."""
    indexed = [name for name, given in arguments.items() if row_index(given) is not None]
    for name in indexed[1:]:
        check_index(arguments[name], name, arguments[indexed[0]].index, indexed[0])


def titles(labels: Sequence[Any] | None) -> list[str] | None:
    """Return column labels as text, in which form they compare across libraries."""
    return None if labels is None else list(map(str, labels))


def names_conflict(one: list[str] | None, other: list[str] | None) -> bool:
    """Tell whether two lists of titles show that their columns are not the same, in that order."""
    if not one or not other or one == other:
        return False
    # A frame made from an array has positions for names, which say nothing of other names.
    return set(one) == set(other) or not (_are_positions(one) or _are_positions(other))


def column_order(
    labels: Sequence[Any] | None, name: str, wanted: Sequence[Any] | None, owner: str = "X"
) -> list[int] | None:
    """Return where each of the `wanted` columns is among `labels`, or None to go by position."""
    own, others = titles(labels) or [], titles(wanted) or []
    if not names_conflict(own, others):
        return None
    if (order := _permutation(own, others)) is None:
        raise ValueError(
            f"{name} has the columns {reprlib.repr(own)}, but {owner} has {reprlib.repr(others)}. "
            f"Give both the same distinct names, or pass {name} as an array to match by position."
        )
    return order


def in_named_order(given: Any, name: str, *namings: Sequence[Any] | None) -> Any:
    """Put a setting with one entry for each cluster, or each column, in order by its pandas index.

    Each naming lists what the clusters or columns may be called. The first one that holds the
    same names as the index decides. An index that has nothing to do with any goes by position.
    """
    if (index := row_index(given)) is None:
        return given
    own, lists = index.tolist(), [list(names) for names in namings if names is not None]
    for names in lists:
        if own == names:
            return given
        if (order := _permutation(own, names)) is not None:
            if _counts_up(own):  # This may be an index by default, or names.
                raise _misplaced(name, own, names)
            return given.iloc[order]
    places = {label: place for place, label in enumerate(own)}
    for names in lists:
        is_misplaced = any(places.get(label, at) != at for at, label in enumerate(names))
        if is_misplaced and not _counts_up(own) and not _counts_up(names):
            raise _misplaced(name, own, names)
    return given


def is_list_of_series(X: Any) -> bool:
    """Tell whether `X` is a list of rows that are pandas series, whose indexes name the columns."""
    if not (isinstance(X, list | tuple) and X and (pandas := sys.modules.get("pandas"))):
        return False
    return all(isinstance(row, pandas.Series) for row in X)


def check_series_order(X: Any, name: str, wanted: list[str] | None = None) -> None:
    """Refuse a list of series that hold the `wanted` names, or the first's, in another order.

    Only text counts as names, since a series of values over time or by rank has other indexes.
    """
    if not is_list_of_series(X):
        return
    names = wanted or X[0].index.tolist()
    if not all(isinstance(each, str) for each in names):
        return
    for at, row in enumerate(X):
        if (own := row.index.tolist()) != names and _permutation(own, names):
            raise ValueError(
                f"Row {at} of {name} is a series with the index {reprlib.repr(own)}, but the "
                f"columns are {reprlib.repr(names)}. Pass pandas.DataFrame({name}), with the "
                "columns in that order."
            )


def _misplaced(name: str, own: list[Any], names: list[Any]) -> ValueError:
    return ValueError(
        f"{name} has the index {reprlib.repr(own)}, but its entries are read as those of "
        f"{reprlib.repr(names)}. Put them in that order, and pass {name}.to_numpy()."
    )


def _permutation(own: list[Any], wanted: list[Any]) -> list[int] | None:
    places = {label: place for place, label in enumerate(own)}
    if len(places) == len(own) == len(wanted) and places.keys() == set(wanted):
        return [places[label] for label in wanted]
    return None


def _counts_up(labels: Any) -> bool:
    return all(type(label) is int and label == at for at, label in enumerate(labels))


def _are_positions(names: list[str]) -> bool:
    """Tell whether these are the names that pandas or polars gives to the columns of an array."""
    return all(title in (str(at), f"column_{at}") for at, title in enumerate(names))
