"""Quantiles of numbers and dates, and their text with no more digits than they need."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from kmcore._arrays import Floats
from kmcore._columns import Column
from kmcore._display import exponent

_DAY = 86_400
_MOST_DIGITS = 15


def sorted_filled(values: Floats) -> Floats:
    """Return the values that are not blank, in ascending order."""
    ordered = values.copy()
    ordered.sort()
    has_blanks = len(ordered) and math.isnan(ordered.item(-1))
    return ordered[: ordered.searchsorted(math.nan)] if has_blanks else ordered


def quantile(ordered: Floats, share: float) -> float:
    """Return what `numpy.quantile` gives for sorted values, without its fixed cost; NaN if none."""
    if not len(ordered):
        return math.nan
    place = (len(ordered) - 1) * share
    low, part = ordered.item(int(place)), place % 1
    high = ordered.item(math.ceil(place))
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


def exactly(column: Column, value: float) -> str:
    """Write a value so that reading the text gives it back."""
    if column.kind == "date":
        return column.show(math.floor(value)) + f"{value % 1:.6f}".rstrip("0.")[1:]
    # Years are not grouped.
    value = float(value) + 0.0
    text = repr(value) if -10_000 < value < 10_000 else f"{value:,}"
    return text.removesuffix(".0")


def cell_text(column: Column, value: float) -> str:
    """Write a cell of any kind of column, with at most 8 digits unless it is a whole number."""
    if column.kind == "number" and not math.isnan(value):
        return exactly(column, float(f"{value:.8g}") if value % 1 else value)
    return column.show(value)


def roughly(column: Column, value: float, spread: float) -> str:
    """Write a value down to the third digit of the `spread`, and no coarser than whole units."""
    if column.kind != "date":
        spread = spread or value
    return all_roughly(column, [float(value)], spread)[0]


def all_roughly(column: Column, values: Iterable[float], spread: float) -> list[str]:
    """Write several values as `roughly` does, for a spread that is not 0."""
    if column.kind == "date":
        step = _DAY if spread > 2 * _DAY else 1
        return [exactly(column, value // step * step) for value in values]
    decimals = 2 - exponent(spread)
    at_least_units = max(decimals, 0)
    return [
        exactly(column, round(v, decimals if abs(v) > 1e12 else at_least_units)) for v in values
    ]


def roundings(column: Column, value: float) -> Iterator[float]:
    """Yield round values on both sides of one, from the coarsest to the finest."""
    if column.kind == "date":
        moment = np.datetime64(math.floor(value), "s")
        for unit in "YMDhms":
            start = moment.astype(f"M8[{unit}]")
            ends = (start + np.arange(2).astype(f"m8[{unit}]")).astype("M8[s]")
            yield from sorted(ends.astype(np.float64).tolist(), key=lambda end: abs(end - value))
        return
    yield 0.0
    for decimals in range(-exponent(value), _MOST_DIGITS - exponent(value)):
        nearest = round(value, decimals)
        yield nearest
        yield round(nearest + math.copysign(float(f"1e{-decimals}"), value - nearest), decimals)
