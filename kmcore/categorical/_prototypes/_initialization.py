"""The initial prototypes of k-modes and k-prototypes: Cao's, Huang's or random rows.

Each function yields one initialization after another, without end. `_base` takes `n_init` of them.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Array, Floats, Mask
from kmcore._input import MISSING
from kmcore._sampling import Purpose, derive_key, draw_distinct, uniform

if TYPE_CHECKING:
    from collections.abc import Iterator

    from kmcore._lloyd._prototypes import Prototypes, Rows

# A running sum takes several times as long as a plain one, so a draw first picks a run of rows.
_RUN = 256
# Cells to count at a time, so that their copies stay in the cache.
_CACHED_CELLS = 2**16


def cao(rows: Rows, count: int, seed: int) -> Iterator[Prototypes]:
    """Choose rows by density times distance to those chosen before (Cao, Liang and Bai 2009).

    The first restart takes the highest score each time, as published. That would only repeat
    itself, so later ones draw in proportion to score and weight.
    """
    density = _density(rows)
    for restart in itertools.count():
        uniforms = uniform(derive_key(seed, Purpose.CAO_INITIALIZATION, restart), count)
        with np.errstate(under="ignore"):
            chances = density * rows.weights.values if restart else density
            chosen = [_draw_one(chances, uniforms[0]) if restart else int(chances.argmax())]
            nearest, scores = np.full(len(rows), np.inf), np.empty(len(rows))
            for number in uniforms[1:]:
                np.minimum(nearest, rows.distances_to(chosen[-1]), out=nearest)
                np.multiply(chances, nearest, out=scores)
                chosen.append(_draw_one(scores, number) if restart else rows.first_highest(scores))
        yield rows.take(chosen)


def huang(rows: Rows, count: int, seed: int) -> Iterator[Prototypes]:
    """Draw cells by frequency, then take the nearest row unlike those taken (Huang 1998)."""
    codes, numbers = rows.table.codes, rows.table.numbers
    n_codes, ends = codes.shape[1], rows.weights.values.cumsum()
    # A constant column takes no draws, so that it leaves those of the others alone.
    varies = np.concatenate((_varies(codes), _varies(numbers)))
    donors = np.zeros((count, len(varies)), np.intp)
    for restart in itertools.count():
        rng_key = derive_key(seed, Purpose.HUANG_INITIALIZATION, restart)
        uniforms = uniform(rng_key, count * int(varies.sum())).reshape(count, -1)
        donors[:, varies] = ends[:-1].searchsorted(uniforms * ends[-1], "right")
        modes, means = rows.complete(
            np.take_along_axis(codes, donors[:, :n_codes], axis=0),
            np.take_along_axis(numbers, donors[:, n_codes:], axis=0),
        )
        chosen: list[int] = []
        is_taken = np.zeros(len(rows), bool)
        for cluster in range(count):
            distances = rows.packed.assign(modes[[cluster]], means[[cluster]])[1]
            distances[is_taken] = np.inf
            chosen.append(rows.first_highest(-distances))
            is_taken |= rows.distances_to(chosen[-1]) == 0
        yield rows.take(chosen)


def random_rows(rows: Rows, count: int, seed: int) -> Iterator[Prototypes]:
    """Draw rows by weight. The loop replaces any that are equal."""
    n_rows, weights = len(rows), rows.weights.values
    for restart in itertools.count():
        rng_key = derive_key(seed, Purpose.RANDOM_PROTOTYPES, restart)
        drawn = draw_distinct(rng_key, min(count, n_rows), n_rows, weights, rows.n_threads)
        yield rows.take(np.resize(drawn, count))


INITIALIZERS = {"cao": cao, "huang": huang, "random": random_rows}


def _varies(cells: Array) -> Mask:
    """Tell which columns hold two values, of which NaN is none."""
    # The first rows decide most columns.
    varies: Mask = np.fmin.reduce(cells[:_RUN]) < np.fmax.reduce(cells[:_RUN])
    rest = cells[:, ~varies]
    varies[~varies] = np.fmin.reduce(rest) < np.fmax.reduce(rest)
    return varies


def _density(rows: Rows) -> Floats:
    """Return how common each row's categories are, relative to the commonest row's."""
    codes, weights = rows.table.codes, rows.weights.values
    varies = _varies(codes)
    if not varies.any():
        return np.ones(len(rows))
    if not varies.all():  # A constant column would raise all densities, and change their ratios.
        codes = codes.compress(varies, axis=1)
    sizes = [len(values) + 1 for values in itertools.compress(rows.table.categories, varies)]
    # All columns share one array of counts, in which each starts with its missing value.
    offsets = np.cumsum([0, *sizes[:-1]]) - MISSING
    step = -(-_CACHED_CELLS // len(sizes))
    parts = [slice(first, first + step) for first in range(0, len(rows), step)]
    counts = np.zeros(sum(sizes))
    for part in parts:
        np.add.at(counts, (codes[part] + offsets).ravel(), weights[part].repeat(len(sizes)))
    density = np.concatenate([counts[codes[part] + offsets].sum(axis=1) for part in parts])
    with np.errstate(under="ignore"):
        density /= density.max()
    return density


def _draw_one(shares: Floats, number: float) -> int:
    """Return the row in whose share of the whole the uniform number falls."""
    ends = np.add.reduceat(shares, np.arange(0, len(shares), _RUN)).cumsum()
    point = number * ends[-1]
    run = int(ends[:-1].searchsorted(point, "right"))
    within = shares[run * _RUN : (run + 1) * _RUN].cumsum()
    rest = point - ends[run - 1] if run else point
    return run * _RUN + int(within[:-1].searchsorted(rest, "right"))
