"""The haversine (great-circle) metric, reduced to the Euclidean one.

Places on a sphere become unit vectors, whose chords rise with the angles between them. So
any Euclidean search serves them.
"""

from __future__ import annotations

import math

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._input import Csr

# A right angle in two parts. The first times a small integer is exact.
_RIGHT_HIGH, _RIGHT_LOW = float.fromhex("0x1.921fb544p0"), float.fromhex("0x1.0b4611a626331p-34")
# Within an eighth of a turn, later terms of either series are below 1e-20.
_TERMS = 9
# Within a sixteenth of a turn, those of the arctangent's are below 1e-18.
_ARCTANGENT_TERMS = 22
# In float32, a pole is slightly more than a right angle.
_SLACK = 1 + 1e-6


def unit_vectors(places: Array | Csr, name: str = "X", first_row: int = 0) -> Floats:
    """Return three coordinates for each row of latitude and longitude, in radians."""
    n_rows, width = places.shape
    if width != 2:
        raise ValueError(
            f"{name} has {width} columns, but metric='haversine' takes two: latitude and longitude."
        )
    if isinstance(places, Csr):
        places = places.take_dense(np.arange(n_rows))
    for column, (axis, limit) in enumerate([("latitude", math.pi / 2), ("longitude", math.tau)]):
        row = int(np.abs(places[:, column]).argmax())
        if abs(places[row, column]) > limit * _SLACK:
            raise ValueError(
                f"{name} has the {axis} {places[row, column]:g} at row {first_row + row}. "
                "metric='haversine' takes latitude and then longitude, in radians. Convert degrees "
                "with numpy.radians."
            )
    height, width = _sine_and_cosine(places[:, 0].astype(np.float64))
    sine, cosine = _sine_and_cosine(places[:, 1].astype(np.float64))
    with np.errstate(under="ignore"):
        return np.column_stack([width * cosine, width * sine, height])


def places_of(vectors: Floats) -> Floats:
    """Undo `unit_vectors`. Longitudes lie between -pi and pi, and are zero at the poles."""
    x, y, z = vectors.T
    with np.errstate(under="ignore"):
        return np.column_stack([_arctangent(z, np.sqrt(x * x + y * y)), _arctangent(y, x)])


def chord_of(angle: float) -> float:
    """Return the distance between unit vectors at this angle, or infinity from half a turn on."""
    return math.inf if angle >= math.pi else 2 * float(_sine_and_cosine(np.array(angle / 2))[0])


def angles_of(cosine_distances: Floats) -> Floats:
    """Return the angles for which these are 1 minus the cosine."""
    return 2 * _arctangent(np.sqrt(cosine_distances), np.sqrt(np.maximum(2 - cosine_distances, 0)))


def _arctangent(y: Floats, x: Floats) -> Floats:
    """Return ``arctan2(y, x)``, by Taylor's series for half the angle to the nearest axis."""
    low, high = np.minimum(np.abs(y), np.abs(x)), np.maximum(np.abs(y), np.abs(x))
    with np.errstate(under="ignore"):
        slope = low / np.where(high > 0, high, 1)
        slope = slope / (1 + np.sqrt(1 + slope * slope))
        square, series = slope * slope, np.zeros_like(slope)
        for power in range(2 * _ARCTANGENT_TERMS - 1, 0, -2):
            series = 1 / power - square * series
        angles = 2 * slope * series
    angles = np.where(np.abs(y) > np.abs(x), math.pi / 2 - angles, angles)
    signed: Floats = np.copysign(np.where(x < 0, math.pi - angles, angles), y)
    return signed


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
