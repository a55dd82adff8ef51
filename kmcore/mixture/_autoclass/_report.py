"""What marks each class of an AutoClass model, as numbers and as text.

A column's influence is the Kullback-Leibler divergence of the class from all rows. The estimator
uses this for `influences_` and `report`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore import _display
from kmcore._arrays import Array, Floats, Mask
from kmcore._numerics import log, log_or_zero

if TYPE_CHECKING:
    from kmcore.mixture._autoclass._columns import Columns
    from kmcore.mixture._autoclass._model import Classes, Totals

# A column of less influence is not worth a line. This is a mean 0.14 deviations from that of all
# rows, or a category at 57% against 50%.
_LEAST_INFLUENCE = 0.01


def influences(
    columns: Columns, classes: Classes, whole: Classes, totals: Totals, is_categorical: Any
) -> Floats:
    """Return the Kullback-Leibler divergence of each class from all rows, in each column.

    It is zero where a class has less than half a cell, and thus only its prior.
    """
    result = np.zeros((len(classes.weights), len(is_categorical)))
    ratios, steps = classes.variances / whole.variances, classes.means - whole.means
    divergences = (ratios - 1 - log(ratios) + steps * steps / whole.variances) / 2
    result[:, ~is_categorical] = divergences * (totals.moments[0] >= 0.5)
    logarithms = log_or_zero(classes.probabilities) - log_or_zero(whole.probabilities)
    terms, category_counts = (
        columns.split(classes.probabilities * logarithms),
        columns.split(totals.category_counts),
    )
    for column, term, counts in zip(
        np.flatnonzero(is_categorical), terms, category_counts, strict=True
    ):
        result[:, column] = term.sum(axis=1) * (counts.sum(axis=1) >= 0.5)
    return np.maximum(result, 0, out=result)


def report(
    columns: Columns,
    totals: Totals,
    influence: Floats,
    names: list[str],
    is_categorical: Mask,
    categories: list[Array],
    n_columns: int,
) -> str:
    """Describe each class by its most influential columns, from the rows without the priors."""
    pooled = totals.pooled()
    shares, overall = (
        columns.split(columns.proportions(t.category_counts)) for t in (totals, pooled)
    )
    places = np.where(is_categorical, is_categorical.cumsum(), (~is_categorical).cumsum()) - 1

    def describe(label: int, column: int) -> str:
        at = places[column]
        if is_categorical[column]:
            # Rows count by their probabilities, so no share is exactly 0 or 1.
            return _display.categories_beside_overall(
                categories[at], shares[at][label], overall[at][0], decimals=2
            )
        own, everyone = (
            _numbers(moments[:, at], columns.centers[at], columns.scales[at])
            for moments in (totals.moments[:, label], pooled.moments[:, 0])
        )
        return f"{own} (overall {everyone})"

    sections = []
    for label, size in enumerate(totals.sizes):
        leading = np.argsort(-influence[label], kind="stable")[:n_columns]
        marks = leading[influence[label, leading] >= _LEAST_INFLUENCE].tolist()
        lines = _display.aligned([(names[column], describe(label, column)) for column in marks])
        heading = f"Class {label}: {_display.count_of_rows(size, size / pooled.sizes[0])}"
        sections.append(_display.section(heading, lines or [_display.UNMARKED]))
    return "\n".join(sections)


def _numbers(moments: Floats, center: float, scale: float) -> str:
    """Write a mean and a deviation, down to the deviation's second digit."""
    first, second = (moments[1:] / moments[0]).tolist()
    # Below this part of the second moment, a variance is rounding error.
    variance = second - first * first if second - first * first > 1e-13 * second else 0
    mean, deviation = center + scale * first, scale * np.sqrt(variance)
    if deviation < 1e-6 * scale:
        return (
            f"{_down_to(mean if abs(first) > 1e-6 else center, _display.exponent(scale) - 4)} +- 0"
        )
    decimals = 1 - _display.exponent(deviation)
    if abs(decimals) > 6:
        return f"{_down_to(mean, -decimals)} +- {deviation:.2g}"
    return f"{mean:z,.{max(decimals, 0)}f} +- {deviation:,.{max(decimals, 0)}f}"


def _down_to(number: float, last: int) -> str:
    """Write six digits, or as many as reach the place of 10**last and a float has."""
    return f"{number:.{min(max(_display.exponent(number) - last + 1, 6), 15)}g}"
