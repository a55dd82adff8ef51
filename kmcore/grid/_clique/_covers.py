"""CLIQUE's clusters, and the boxes that describe them.

The boxes come from the paper's greedy growth and removal of redundant ones. The estimator returns
these public classes in `clusters_`.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from kmcore._arrays import Array
from kmcore._estimator import Schema, Stored, record
from kmcore.grid._mesh import Mesh

# A box is printed with at least this many digits, and more if its ends would look alike.
FEWEST_DIGITS = 4
MOST_DIGITS = 17


@dataclass(frozen=True)
class Box(Stored):
    """A range in each of some columns. ``str`` gives it as a condition on a row.

    Attributes
    ----------
    columns : tuple of str
    lower, upper : tuple of float
        The ends. The lower one belongs to the box.
    closed : tuple of bool
        Whether the upper one does too, as it does at the end of the grid.
    """

    columns: tuple[str, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    closed: tuple[bool, ...]

    def __str__(self) -> str:
        return " and ".join(map(_condition, self.columns, self.lower, self.upper, self.closed))


@dataclass(frozen=True, eq=False)
class SubspaceCluster(Stored):
    """Dense units of one subspace that are connected by their faces. ``str`` gives its boxes.

    Attributes
    ----------
    subspace : tuple of int
        The positions of its columns.
    columns : tuple of str
        Their names: the frame's, or "x0", "x1" and so on.
    units : ndarray, shape (n_units, len(subspace))
        Each unit's interval in each column.
    size : float
        The rows in them, or their total weight.
    """

    subspace: tuple[int, ...]
    columns: tuple[str, ...]
    units: Array = field(repr=False)
    size: float
    _mesh: Mesh = field(repr=False)

    _stored_as: ClassVar[Schema] = {
        "grid": ("_mesh", record(Mesh, "columns", "bounds", "n_intervals"))
    }

    @functools.cached_property
    def boxes(self) -> list[Box]:
        """Maximal boxes whose union is the cluster, none redundant, the largest first."""
        boxes = []
        for spans in cover(self.units):
            ends = np.array([[span.start for span in spans], [span.stop for span in spans]])
            lower, upper = map(tuple, self._mesh.edges(ends).tolist())
            closed = tuple(span.stop == self._mesh.n_intervals for span in spans)
            boxes.append(Box(self.columns, lower, upper, closed))
        return boxes

    def __str__(self) -> str:
        return "\nor ".join(map(str, self.boxes))


def cover(units: Array) -> list[list[range]]:
    """Grow a maximal box from each unit not yet covered, then drop those that others cover."""
    seeds = list(map(tuple, units.tolist()))
    inside, boxes = set(seeds), []
    covers: Counter[tuple[int, ...]] = Counter()
    for seed in seeds:
        if not covers[seed]:
            boxes.append(_grow(seed, inside))
            covers.update(itertools.product(*boxes[-1]))
    kept = []
    for box_units, box in sorted(
        ((list(itertools.product(*box)), box) for box in boxes), key=lambda pair: len(pair[0])
    ):
        if all(covers[unit] > 1 for unit in box_units):
            covers.subtract(box_units)
        else:
            kept.append(box)
    return kept[::-1]


def _grow(seed: tuple[int, ...], inside: set[tuple[int, ...]]) -> list[range]:
    # A box only widens, so an axis that is blocked once stays blocked: one round is enough.
    box = [range(place, place + 1) for place in seed]
    for axis in range(len(box)):
        while inside.issuperset(_face(box, axis, box[axis].start - 1)):
            box[axis] = range(box[axis].start - 1, box[axis].stop)
        while inside.issuperset(_face(box, axis, box[axis].stop)):
            box[axis] = range(box[axis].start, box[axis].stop + 1)
    return box


def _face(box: list[range], axis: int, place: int) -> Iterator[tuple[int, ...]]:
    return itertools.product(*box[:axis], [place], *box[axis + 1 :])


def _condition(column: str, lower: float, upper: float, closed: bool) -> str:
    for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1):
        low, high = (float(f"{end:.{digits}g}") for end in (lower, upper))
        if abs(low - lower) + abs(high - upper) <= (upper - lower) / 100:
            break
    ends = [repr(end).removesuffix(".0") for end in (low, high)]
    return f"{ends[0]} <= {column} {'<=' if closed else '<'} {ends[1]}"
