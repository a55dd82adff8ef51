"""Puts the columns of a table on one scale, as a matrix for k-means.

A number or a date becomes one column of unit variance, after its long tail is compressed. A
category becomes one indicator for each common value. Every step follows a change of the column's
unit or origin, so neither matters. All columns are centered, and a blank cell is encoded as zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices
from kmcore._columns import TypedTable
from kmcore._estimator import record
from kmcore._input import MISSING
from kmcore._numerics import descending_ranks, log

# A tail is compressed until the skewness is at most this.
_SKEWNESS = 0.5
# The knees that are tried, as multiples of the distance between two outer quantiles. The first
# barely bends the column, so that a slight change of the rows changes the scale only slightly.
_KNEES = [step * 2.0**-power for power in range(-3, 11) for step in (1, 0.7)]
_OUTER_SHARE = 0.01
# Both tails are compressed if those quantiles lie so many interquartile ranges from the median.
_LONG_TAILS = 3.1
# A value counts as at most so many standard deviations out, so that no typo gets its own cluster.
_LIMIT = 4.0
_CLIPPING_ROUNDS = 4
_SHAPE_VALUES = 5000
# A column of so few values, blanks included, may be a flag, whose rare value is no outlier.
_FLAG_VALUES = 3

# The values of a category beyond the commonest so many share one indicator.
_MOST_INDICATORS = 48


class Scale(NamedTuple):
    """The map of a numeric column: ``(compress(x - origin) - mean) / deviation``, clipped.

    `compress` is linear up to about `knee` on either side, and logarithmic beyond it. A `knee` of
    zero stands for no compression.
    """

    origin: float
    knee: float
    mean: float = 0.0
    deviation: float = 1.0

    def compress(self, values: Floats) -> Floats:
        """Return the values before centering and scaling."""
        offsets = values - self.origin
        if not self.knee:
            return offsets
        return np.copysign(log(1 + np.abs(offsets) / self.knee), offsets)

    def apply(self, values: Floats) -> Floats:
        """Return the standardized values. None of them may be NaN."""
        scores = (self.compress(values) - self.mean) / self.deviation
        return scores.clip(-_LIMIT, _LIMIT)


class Feature(NamedTuple):
    """The encoding of the column at `place`, by a `scale` or by `indicators`.

    `slots` has the indicator of each category's code, and `indicators` a centered row for each.
    """

    place: int
    weight: float
    scale: Scale | None = None
    slots: Array | None = None
    indicators: Floats | None = None

    @property
    def width(self) -> int:
        """Its number of columns in the matrix."""
        return 1 if self.indicators is None else self.indicators.shape[1]

    def slots_of(self, codes: Array) -> Array:
        """Return each cell's indicator, or -1 if it is missing or unseen."""
        assert self.slots is not None
        return np.append(self.slots, [-1, -1]).take(codes)


FEATURE = record(
    Feature,
    "place",
    "weight",
    "slots",
    "indicators",
    scale=("scale", record(Scale, *Scale._fields)),
)


class Encoded(NamedTuple):
    """Rows as a float32 matrix. `blanks` has each feature's columns, and the rows that lack it."""

    matrix: Array
    blanks: list[tuple[slice, Indices]]

    def is_blank(self) -> Array:
        """Tell for each row whether it lacks every feature."""
        rows = np.concatenate([rows for _, rows in self.blanks])
        return np.asarray(np.bincount(rows, minlength=len(self.matrix)) == len(self.blanks))


def learn_features(table: TypedTable, sample: TypedTable) -> list[Feature]:
    """Return an encoding of weight 1 for each used column that varies.

    Scales come from the sample. Categories are counted in all rows, so that none is unknown.
    """
    features = []
    for place, (column, values) in enumerate(zip(table.columns, sample.values, strict=True)):
        if values is None:
            continue
        if column.kind == "category":
            if len(column.categories) > 1:
                counts = np.bincount(table.column(place) - MISSING)[1:]
                features.append(Feature(place, 1.0, None, *_learn_indicators(counts)))
        elif len(filled := values[~np.isnan(values)]) and filled.min() < filled.max():
            features.append(Feature(place, 1.0, _learn_scale(filled)))
    return features


def without_lone_outlier(table: TypedTable) -> TypedTable:
    """Leave out the row that is clipped in most of its numbers, and at least two, if just one is.

    Such a row, as one of totals, would get a cluster to itself and distort the choice of k.
    """
    n_filled, n_clipped = np.zeros((2, table.n_rows), np.int64)
    for feature in learn_features(table, table):
        values = table.column(feature.place)
        if feature.scale and len(np.unique(values)) > _FLAG_VALUES:
            is_filled = ~np.isnan(values)
            n_filled += is_filled
            n_clipped[is_filled] += np.abs(feature.scale.apply(values[is_filled])) == _LIMIT
    is_outlier = 2 * n_clipped > np.maximum(n_filled, 2)
    return table.take(~is_outlier) if np.count_nonzero(is_outlier) == 1 else table


def encode(table: TypedTable, features: Sequence[Feature]) -> Encoded:
    """Return the weighted features of these rows."""
    matrix = np.zeros((table.n_rows, sum(each.width for each in features)), np.float32)
    blanks, start = [], 0
    for feature in features:
        values, span = table.column(feature.place), slice(start, start + feature.width)
        if feature.scale is not None:
            rows = np.flatnonzero(np.isnan(values))
            if len(rows):
                values = values.copy()
                values[rows] = feature.scale.origin
            scaled = feature.scale.apply(values) * feature.weight
            scaled[rows] = 0
            matrix[:, start] = scaled
        else:
            assert feature.indicators is not None
            slots = feature.slots_of(values)
            rows = np.flatnonzero(slots < 0)
            lookup = np.vstack([feature.indicators * feature.weight, np.zeros(feature.width)])
            matrix[:, span] = lookup.astype(np.float32).take(slots, axis=0)
        blanks.append((span, rows))
        start = span.stop
    return Encoded(matrix, blanks)


def _learn_indicators(counts: Array) -> tuple[Array, Floats]:
    ranks = descending_ranks(counts)
    slots = np.minimum(ranks, _MOST_INDICATORS)
    shares = np.bincount(slots, counts) / counts.sum()
    indicators = np.eye(len(shares)) - shares
    # Two values need only one column for the same distance.
    return slots, indicators[:, :1] * np.sqrt(2) if len(shares) == 2 else indicators


def _learn_scale(values: Floats) -> Scale:
    """Return the mildest compression that makes a column about symmetric, and its moments then."""
    values = np.sort(values)
    outer = int(_OUTER_SHARE * len(values) + 0.9) if len(values) > 20 else 0
    if values[outer] == values[-1 - outer]:
        outer = 0
    low, high = float(values[outer]), float(values[-1 - outer])
    # A few wild values must not decide the shape.
    inner = values[:: 1 + len(values) // _SHAPE_VALUES].clip(low, high)
    if inner[0] == inner[-1]:  # All but a few of the values are equal.
        inner = values
    scale, skewness = Scale(low, 0.0), _skewness((inner - low) / (high - low))
    lower, median, upper = (float(values[len(values) * part // 4]) for part in (1, 2, 3))
    if 0 < _LONG_TAILS * (upper - lower) < min(high - median, median - low):
        scale = Scale(median, upper - lower)
    elif abs(skewness) > _SKEWNESS and ((inner > low) & (inner < high)).any():
        origin, side = (low, 1) if skewness > 0 else (high, -1)
        # A knee below the step to the next value would only tear the commonest one from the rest.
        step = np.abs(inner[inner != origin] - origin).min()
        for knee in _KNEES:
            scale = Scale(origin, knee * (high - low))
            if side * _skewness(scale.compress(inner)) <= _SKEWNESS or scale.knee <= step * 1.001:
                break
    compressed, kept = scale.compress(values), scale.compress(inner)
    for _ in range(_CLIPPING_ROUNDS):
        mean, deviation = _moments(kept)
        kept = compressed.clip(mean - _LIMIT * deviation, mean + _LIMIT * deviation)
    return scale._replace(mean=mean, deviation=deviation)


def _moments(values: Floats) -> tuple[float, float]:
    """Return the mean and the standard deviation, even of values whose squares underflow."""
    span = np.ptp(values)
    return float(values.mean()), float((values / span).std() * span)


def _skewness(values: Floats) -> float:
    scores = (values - values.mean()) / values.std()
    return float((scores * scores * scores).mean())
