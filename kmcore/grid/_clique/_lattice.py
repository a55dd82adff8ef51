"""CLIQUE's search for dense units, a dimension at a time.

As in the Apriori algorithm, a subspace is searched only if all its projections have dense units
(Agrawal, Gehrke, Gunopulos and Raghavan 1998). The estimator keeps the resulting lattice to label
rows.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from kmcore._arrays import Array
from kmcore._native import engine
from kmcore.grid._mesh import Mesh, blocks, require_room, table_of

Subspace: TypeAlias = tuple[int, ...]
# For each subspace with dense units: their intervals (units, dimensions), ascending; their
# weights; and their keys, as in methods/grid/clique.h, from the subspace without its last column.
Lattice: TypeAlias = "dict[Subspace, tuple[Array, Array, Array]]"

# The counters of one pass, unless a single column needs more.
BATCH_KEYS = 2**22
# What Python and NumPy spend on a subspace's entry, besides the values.
SUBSPACE_BYTES = 600
_FEWER = "Raise min_count, set max_dimensions, or drop columns that are nearly constant."


class Limits(NamedTuple):
    """What makes a unit dense, and where the search ends."""

    min_count: float
    max_dimensions: int
    max_subspaces: int


class CodedRows:
    """Rows as intervals, and which of them lie in the dense units of a subspace."""

    def __init__(self, values: Array, mesh: Mesh, n_threads: int) -> None:
        n_rows, n_columns = values.shape
        if n_rows > np.iinfo(np.int32).max:
            raise ValueError(f"CLIQUE takes fewer than 2**31 rows; got {n_rows:,}. Use a sample.")
        require_room(n_rows * (2 * n_columns + 24), "The table of intervals", "Use fewer rows.")
        self.n_intervals, self.n_threads = mesh.n_intervals, n_threads
        self.codes = np.empty((n_columns, n_rows), np.uint16)
        # By column, the rows beyond the grid: they lie in no unit of a subspace with that column.
        self._outside: dict[int, Array] = {}
        for block in blocks(values):
            places = mesh.locate(values[block], n_threads).T
            if places.min() < 0 or places.max() >= mesh.n_intervals:
                beyond = (places < 0) | (places >= mesh.n_intervals)
                places[beyond] = 0
                for column in np.flatnonzero(beyond.any(axis=1)).tolist():
                    if column not in self._outside:
                        self._outside[column] = np.zeros(n_rows, bool)
                    self._outside[column][block] = beyond[column]
            self.codes[:, block] = places
        # The members of each prefix of the last subspace. Sorted subspaces share most of theirs.
        self._path: Subspace = ()
        self._members = [(np.arange(n_rows, dtype=np.int32), np.zeros(n_rows, np.int32))]

    def members(self, lattice: Lattice, subspace: Subspace) -> tuple[Array, Array]:
        """Return the rows in the dense units of `subspace`, and the unit of each."""
        while self._path != subspace[: len(self._path)]:
            self._path = self._path[:-1]
            self._members.pop()
        for column in subspace[len(self._path) :]:
            rows, units = self._members[-1]
            held = sum(2 * each.nbytes for each, _ in self._members) + 2 * rows.nbytes
            require_room(self.codes.nbytes + held, "The list of each unit's rows", _FEWER)
            if column in self._outside:
                within = ~self._outside[column][rows]
                rows, units = rows[within], units[within]
            numbers = np.full(len(lattice[self._path][0]) * self.n_intervals, -1, np.int32)
            self._path += (column,)
            keys = lattice[self._path][2]
            numbers[keys] = np.arange(len(keys))
            self._members.append(
                engine.narrow_members(rows, units, self.codes[column], self.n_intervals, numbers)
            )
        return self._members[-1]

    def weigh(
        self, lattice: Lattice, subspace: Subspace, columns: list[int], weights: Array | None
    ) -> Iterator[tuple[int, Array]]:
        """Yield each column and the weights of the keys that it makes with `subspace`."""
        n_keys = len(lattice[subspace][0]) * self.n_intervals
        require_room(13 * n_keys, f"Counting {n_keys:,} units", "Lower n_intervals.")
        rows, units = self.members(lattice, subspace)
        size = 1 + BATCH_KEYS // n_keys
        for start in range(0, len(columns), size):
            chosen = np.array(columns[start : start + size], np.int64)
            counts = engine.weigh_units(
                rows, units, self.codes, self.n_intervals, weights, chosen, n_keys, self.n_threads
            )
            yield from zip(chosen.tolist(), counts, strict=True)


def find_dense_units(coded: CodedRows, weights: Array | None, limits: Limits) -> Lattice:
    """Return the dense units of every subspace, and the one unit of the empty subspace.

    A unit weighs no more than any projection of it, in floating point too, since all sums run in
    the order of the rows. So only the parts of dense units are counted, and only in subspaces
    whose every projection has a dense unit.
    """
    lattice = _empty_lattice()
    candidates: dict[Subspace, list[int]] = {(): list(range(len(coded.codes)))}
    n_searched, n_bytes = len(coded.codes), coded.codes.nbytes
    for dimensions in range(1, limits.max_dimensions + 1):
        found = []
        for parent, columns in candidates.items():
            for column, counts in coded.weigh(lattice, parent, columns, weights):
                keys = np.flatnonzero(counts >= limits.min_count if limits.min_count else counts)
                if not len(keys):
                    continue
                n_bytes += SUBSPACE_BYTES + len(keys) * (2 * dimensions + 20)
                require_room(n_bytes, f"Keeping dense units of {dimensions} dimensions", _FEWER)
                units = _extend(lattice[parent][0], keys, coded.n_intervals)
                found.append((*parent, column))
                lattice[found[-1]] = units, counts[keys], keys
        if not found or dimensions == limits.max_dimensions:
            break
        candidates = {}
        for parent, columns in _joins(found):
            candidates[parent] = columns
            n_searched += len(columns)
            if n_searched > limits.max_subspaces:
                raise ValueError(
                    f"{len(found):,} subspaces of {dimensions} dimensions have dense units, so the "
                    f"next step needs a search of at least {n_searched:,} subspaces in all, above "
                    f"max_subspaces={limits.max_subspaces:,}. Set max_dimensions={dimensions}, "
                    f"raise min_count above {limits.min_count:g}, drop columns that are nearly "
                    "constant, or raise max_subspaces."
                )
    return lattice


def lattice_of(
    coded: CodedRows, weights: Array | None, clusters: list[tuple[Subspace, Array]]
) -> tuple[Lattice, list[tuple[Subspace, Array]]]:
    """Return a lattice with the units of these clusters, and each one's units by their numbers.

    It also holds their projections onto one and two columns, and onto their leading columns.
    """
    sources: dict[Subspace, list[int]] = {}
    for index, (subspace, _) in enumerate(clusters):
        prefixes = (subspace[: size + 1] for size in range(len(subspace)))
        pairs = itertools.combinations(subspace, 2)
        for part in {*prefixes, *pairs, *((column,) for column in subspace)}:
            sources.setdefault(part, []).append(index)
    lattice, m = _empty_lattice(), coded.n_intervals
    numbers: dict[tuple[int, Subspace], Array] = {}
    for part in sorted(sources):
        parent, column = part[:-1], part[-1]
        ((_, counts),) = coded.weigh(lattice, parent, [column], weights)
        is_dense, own_keys = np.zeros(len(counts), bool), {}
        for index in sources[part]:
            subspace, units = clusters[index]
            own_keys[index] = numbers.get((index, parent), 0) * m + units[:, subspace.index(column)]
            is_dense[own_keys[index]] = True
        keys = np.flatnonzero(is_dense)
        lattice[part] = _extend(lattice[parent][0], keys, m), counts[keys], keys
        ranks = np.cumsum(is_dense) - 1
        numbers.update({(index, part): ranks[each] for index, each in own_keys.items()})
    ordered = {part: lattice[part] for part in sorted(lattice, key=lambda part: (len(part), part))}
    return ordered, [
        (subspace, np.sort(numbers[index, subspace]))
        for index, (subspace, _) in enumerate(clusters)
    ]


def _extend(parents: Array, keys: Array, n_intervals: int) -> Array:
    """Return the units that have these keys."""
    units = np.empty((len(keys), parents.shape[1] + 1), np.uint16)
    numbers, units[:, -1] = np.divmod(keys, n_intervals)
    units[:, :-1] = parents[numbers]
    return units


def fullest_interval(coded: CodedRows, weights: Array | None) -> float:
    """Return the most weight in one interval of one column."""
    columns = coded.weigh(_empty_lattice(), (), list(range(len(coded.codes))), weights)
    return max(float(counts.max()) for _, counts in columns)


def _empty_lattice() -> Lattice:
    return {(): (np.empty((1, 0), np.uint16), np.zeros(1), np.zeros(1, np.int64))}


def _joins(found: list[Subspace]) -> Iterator[tuple[Subspace, list[int]]]:
    """Yield each subspace with the later columns that leave none of its projections sparse."""
    endings = {
        prefix: [subspace[-1] for subspace in group]
        for prefix, group in itertools.groupby(found, lambda subspace: subspace[:-1])
    }
    for subspace in found:
        siblings = endings[subspace[:-1]]
        columns = set(siblings[bisect.bisect(siblings, subspace[-1]) :])
        for axis in range(len(subspace) - 1):
            columns.intersection_update(endings.get(_without(subspace, axis), ()))
        if columns:
            yield subspace, sorted(columns)


def connect(units: Array) -> Array:
    """Return each unit's cluster. Units that share a face are in the same one."""
    return table_of(units).connect(np.eye(units.shape[1], dtype=np.int64))


def maximal_clusters(lattice: Lattice, n_intervals: int) -> Iterator[tuple[Subspace, Array]]:
    """Yield the subspace and the numbers of the units of each maximal cluster.

    That is one onto which no dense unit of more dimensions projects. A cluster that fills its
    whole subspace sets no rows apart, and is left out.
    """
    # A cluster projects into one cluster, so a single unit of it stands for all.
    shadows: dict[Subspace, list[list[int]]] = {}
    for subspace in sorted(filter(None, lattice), key=len, reverse=True):
        units = lattice[subspace][0]
        table = table_of(units)
        clusters = table.connect(np.eye(len(subspace), dtype=np.int64))
        order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
        starts = np.cumsum(sizes) - sizes
        firsts = units[order[starts]].tolist()
        for axis in range(len(subspace)):
            shadow = shadows.setdefault(_without(subspace, axis), [])
            shadow.extend(unit[:axis] + unit[axis + 1 :] for unit in firsts)
        is_maximal = np.full(len(sizes), len(units) < n_intervals ** len(subspace))
        if subspace in shadows:
            is_maximal[clusters[table.find(np.array(shadows.pop(subspace), np.int64), 1)]] = False
        for start, size in zip(starts[is_maximal], sizes[is_maximal], strict=True):
            yield subspace, order[start : start + size]


def _without(subspace: Subspace, axis: int) -> Subspace:
    return subspace[:axis] + subspace[axis + 1 :]
