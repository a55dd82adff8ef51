"""When two cells are one category, and the order of the categories.

The readers of tables, labels and baskets share these rules, so a value means the same in all.
"""

from __future__ import annotations

import datetime
import math
import numbers
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from kmcore._arrays import Array

NUMPY_TIMES = (np.datetime64, np.timedelta64)
NARROW_FLOATS = (np.float16, np.float32)


def is_missing(cell: object) -> bool:
    """Tell whether a cell is None, NaN, NaT or ``pd.NA``."""
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None) or cell != cell


def is_number(cell: object) -> bool:
    """Tell whether a cell is a number of any type."""
    if type(cell) in (float, int):  # Several times quicker than asking the abstract class.
        return True
    return isinstance(cell, numbers.Number) and not isinstance(cell, np.timedelta64)


def canonical(cell: Any) -> Any:
    """Return the cell in a form that is equal in every container: each has its types for times."""
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    if isinstance(cell, NUMPY_TIMES):
        unit = f"{cell.dtype.kind}8[us]"
        if np.can_cast(cell.dtype, unit, "same_kind") and (rounded := cell.astype(unit)) == cell:
            # Beyond the years of Python's types, NumPy gives an integer.
            return cell if isinstance(rounded.item(), int) else rounded.item()
    return cell


def float_bits(cells: Iterable[Any]) -> int:
    """Return the width of the narrowest float among the cells, or 64 if there is none."""
    types = set(map(type, cells))
    return 16 if np.float16 in types else 32 if np.float32 in types else 64


def match_rounded(cells: Sequence[Any], categories: Iterable[Any], bits: int) -> dict[int, int]:
    """Map places in `cells` to those of the categories that they equal as floats of `bits` bits.

    The float32 0.1 is not the float64 0.1, but both stand for one category. So a cell without an
    exact match is compared in the narrower of the two types. The nearest match wins.
    """
    if bits == 64:
        return {}
    rivals: dict[float, list[tuple[int, float]]] = {}
    for code, value, rounded in _rounded_floats(categories, bits):
        rivals.setdefault(rounded, []).append((code, value))
    return {
        place: min((abs(other - value), code) for code, other in rivals[rounded])[1]
        for place, value, rounded in _rounded_floats(cells, bits)
        if rounded in rivals
    }


def _rounded_floats(cells: Iterable[Any], bits: int) -> list[tuple[int, float, float]]:
    """Return the place, the value and the rounded value of each float that the type can hold."""
    floats = {at: float(c) for at, c in enumerate(cells) if isinstance(c, float | np.floating)}
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.array(list(floats.values()), f"float{bits}").tolist()
    triples = zip(floats, floats.values(), rounded, strict=True)
    return [triple for triple in triples if math.isfinite(triple[2])]


def sorted_values(distinct: Iterable[Any]) -> Array:
    """Return the values that are not missing, in an order that the rows' order has no part in."""
    values = sorted((value for value in distinct if not is_missing(value)), key=_rank)
    return np.fromiter(values, object, len(values))


def _rank(value: Any) -> tuple[str, Any]:
    """Return the name of a group of values that compare, and the place within it."""
    if isinstance(value, str):
        return "str", value
    if is_number(value) and not isinstance(value, complex) and not is_missing(value):
        return "", value
    value = canonical(value)
    if isinstance(value, datetime.datetime):
        return "datetime" if value.tzinfo is None else "datetime with zone", value
    if isinstance(value, datetime.timedelta):
        return "timedelta", value
    if isinstance(value, tuple):
        return "tuple", tuple(map(_rank, value))
    if isinstance(value, frozenset):  # Its text follows the hashes, which differ between runs.
        return "frozenset", sorted(map(_rank, value))
    if type(value) is getattr(sys.modules.get("pandas"), "Interval", None):
        return "Interval", _rank((value.left, value.right, value.closed))
    return type(value).__name__, str(value) if isinstance(value, datetime.time) else repr(value)
