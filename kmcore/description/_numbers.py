"""Quantiles of numbers and dates, and their text with no more digits than they need."""

from __future__ import annotations

import math
from collections.abc import Iterator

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
    return ordered[: ordered.searchsorted(math.nan)]


def quantile(ordered: Floats, share: float) -> float:
    """Return what `numpy.quantile` gives for sorted values, without its fixed cost; NaN if none."""
    if not len(ordered):
        return math.nan
    at, part = divmod((len(ordered) - 1) * share, 1)
    low, high = ordered.item(int(at)), ordered.item(int(at) + (part > 0))
    return float(low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part))


def exactly(column: Column, value: float) -> str:
    """Write a value so that reading the text gives it back."""
    if column.kind == "date":
        return column.show(math.floor(value)) + f"{value % 1:.6f}".rstrip("0.")[1:]
    # Years are not grouped.
    text = format(float(value) + 0.0, "," if abs(value) >= 10_000 else "")
    return text.removesuffix(".0")


def roughly(column: Column, value: float, spread: float) -> str:
    """Write a value down to the third digit of the `spread`, and no coarser than whole units."""
    if column.kind == "date":
        step = _DAY if spread > 2 * _DAY else 1
        return exactly(column, value // step * step)
    decimals = 2 - exponent(spread or value)
    return exactly(column, round(float(value), decimals if abs(value) > 1e12 else max(decimals, 0)))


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
