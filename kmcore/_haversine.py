"""The haversine (great-circle) metric, reduced to the Euclidean one.

Places on a sphere become unit vectors, whose chords rise with the angles between them. So
any Euclidean search serves them.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Array, Floats

# A right angle in two parts. The first times a small integer is exact.
_RIGHT_HIGH, _RIGHT_LOW = float.fromhex("0x1.921fb544p0"), float.fromhex("0x1.0b4611a626331p-34")
# Within an eighth of a turn, later terms of either series are below 1e-20.
_TERMS = 9
# In float32, a pole is slightly more than a right angle.
_SLACK = 1 + 1e-6


def unit_vectors(places: Array) -> Floats:
    """Return three coordinates for each row of latitude and longitude, in radians."""
    for column, (name, limit) in enumerate([("latitude", math.pi / 2), ("longitude", math.tau)]):
        row = int(np.abs(places[:, column]).argmax())
        if abs(places[row, column]) > limit * _SLACK:
            raise ValueError(
                f"X has the {name} {places[row, column]:g} at row {row}. metric='haversine' takes "
                "latitude and then longitude, in radians. Convert degrees with numpy.radians."
            )
    height, width = _sine_and_cosine(places[:, 0].astype(np.float64))
    sine, cosine = _sine_and_cosine(places[:, 1].astype(np.float64))
    with np.errstate(under="ignore"):
        return np.column_stack([width * cosine, width * sine, height])


def _sine_and_cosine(angles: Array) -> tuple[Array, Array]:
    """Sum Taylor's series, since the last bits of NumPy's functions differ between machines."""
    with np.errstate(under="ignore"):
        quarters = np.rint(angles / (math.pi / 2))
        rest = angles - quarters * _RIGHT_HIGH - quarters * _RIGHT_LOW
        square = rest * rest
        sine = cosine = np.ones_like(rest)
        for power in range(2 * _TERMS, 0, -2):
            sine = 1 - sine * square / (power * (power + 1))
            cosine = 1 - cosine * square / (power * (power - 1))
        sine = sine * rest
    turns, cycle = quarters.astype(np.intp), [sine, cosine, -sine, -cosine]
    return np.choose(turns, cycle, mode="wrap"), np.choose(turns + 1, cycle, mode="wrap")
