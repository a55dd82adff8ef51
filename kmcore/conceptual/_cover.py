"""The search of CLUSTER/2 (Michalski and Stepp 1983) for disjoint rules that cover every row.

A *rule* allows some levels of each column. The *star* of a seed row is the set of maximal rules
that hold for it and for no other seed. The paper lists each star, picks a rule from each, and then
repairs the overlaps and gaps. Here the rules of all stars are built together: a condition that
parts some seeds from the others goes into the rules of the former, and its negation into those of
the latter. So there is nothing to repair. A beam search chooses the conditions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices, Mask
from kmcore._input import Csr
from kmcore._native import engine
from kmcore._numerics import matmul
from kmcore.conceptual._criteria import Criterion
from kmcore.conceptual._levels import BLANK

# Every way to part up to so many categories is tried.
_MOST_ENUMERATED = 6
# Costs are compared to so many bits, so that rounding does not decide between equals.
_COST_BITS = 36


class Rule(NamedTuple):
    """Which levels of each column a rule allows, the rows that it holds for, and their cost."""

    allows: Mask
    rows: Indices
    cost: float


class _Splits(NamedTuple):
    """Ways to part some rows, from the best down: the column, and the levels of the first side."""

    columns: Indices
    sides: Mask
    costs: Floats  # Of the two sides.


class CoverSearch:
    """Finds covers of rows that are given as levels."""

    def __init__(
        self, levels: Array, is_ordered: Mask, criterion: Criterion, width: int, n_threads: int
    ) -> None:
        self._levels, self._is_ordered, self._criterion = levels, is_ordered, criterion
        self._width, self._n_threads = width, n_threads
        self._known: dict[bytes, _Splits] = {}

    def best(self, count: int, n_rounds: int) -> tuple[list[Rule], int]:
        """Return at most `count` rules, and the number of rounds that ran.

        The first round has no seeds. The next takes a central row of each cluster while that helps,
        and otherwise an outlying one.
        """
        best = cover = self._cover(count, None)
        has_improved, tried = True, set()
        for _ in range(n_rounds - 1):
            seeds = tuple(self._seed(rule.rows, has_improved) for rule in cover)
            if (has_improved, frozenset(seeds)) in tried:
                break
            tried.add((has_improved, frozenset(seeds)))
            cover = self._cover(len(seeds), np.array(seeds))
            has_improved = (-len(cover), _total(cover)) < (-len(best), _total(best))
            if has_improved:
                best = cover
        return best, 1 + len(tried)

    def _seed(self, rows: Indices, is_central: bool) -> int:
        """Return the row that differs least, or most, from the others in its levels."""
        distances = np.zeros(len(rows))
        for own, is_ordered in zip(self._levels[rows].T, self._is_ordered, strict=True):
            counts = np.bincount(own, minlength=BLANK + 1)
            distances += (_RANK_GAPS @ counts if is_ordered else BLANK * (len(rows) - counts))[own]
        return int(rows[distances.argmin() if is_central else distances.argmax()])

    def _cover(self, count: int, seeds: Indices | None) -> list[Rule]:
        """Split one rule at a time, and keep the cheapest covers of each size."""
        n_rows, n_columns = self._levels.shape
        cost = self._criterion.costs(self._criterion.features.sum(axis=0)[None])[0]
        beam = [[Rule(np.ones((n_columns, BLANK + 1), bool), np.arange(n_rows), cost)]]
        # The beam's covers share most of their rules, which stay alive for as long as this does.
        offers: dict[int, tuple[Rule, list[tuple[float, int]]]] = {}

        def steps() -> Iterator[tuple[float, int, int, int]]:
            for at, cover in enumerate(beam):
                for place, rule in enumerate(cover):
                    if id(rule) not in offers:
                        offers[id(rule)] = rule, self._offers(rule, seeds)
                    # A subtraction from the whole could lose a small rest to rounding.
                    rest = sum(other.cost for other in cover if other is not rule)
                    yield from (
                        (rest + new, at, place, split) for new, split in offers[id(rule)][1]
                    )

        for _ in range(count - 1):
            found = np.array(list(steps())).reshape(-1, 4)
            covers: dict[frozenset[bytes], list[Rule]] = {}
            for step in np.argsort(_rounded(found[:, 0]), kind="stable"):
                at, place, split = map(int, found[step, 1:])
                cover = beam[at].copy()
                cover[place : place + 1] = self._halves(cover[place], split)
                covers.setdefault(frozenset(rule.rows.tobytes() for rule in cover), cover)
                if len(covers) == self._width:
                    break
            if not covers:
                break
            beam = list(covers.values())
        return beam[0]

    def _offers(self, rule: Rule, seeds: Indices | None) -> list[tuple[float, int]]:
        """Return the cheapest splits of a rule that leave a seed on each side, with their costs."""
        own = None if seeds is None else self._levels[seeds[np.isin(seeds, rule.rows)]]
        if len(rule.rows if own is None else own) < 2:
            return []
        splits = self._splits(rule.rows)
        numbers = np.arange(len(splits.columns))
        if own is not None:
            is_first = splits.sides[numbers, own[:, splits.columns]]
            numbers = numbers[is_first.any(axis=0) & ~is_first.all(axis=0)]
        numbers = numbers[: self._width]
        return list(zip(splits.costs[numbers].sum(axis=1).tolist(), numbers.tolist(), strict=True))

    def _halves(self, rule: Rule, split: int) -> Iterator[Rule]:
        column, side, costs = (field[split] for field in self._splits(rule.rows))
        for levels, cost in zip((side, ~side), costs.tolist(), strict=True):
            allows = rule.allows.copy()
            allows[column] &= levels
            yield Rule(allows, rule.rows[levels[self._levels[rule.rows, column]]], cost)

    def _splits(self, rows: Indices) -> _Splits:
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._find_splits(rows)
        return self._known[key]

    def _find_splits(self, rows: Indices) -> _Splits:
        sums = self._level_sums(rows)
        sides = [_sides(*each) for each in zip(sums, self._is_ordered, strict=True)]
        columns = np.repeat(np.arange(len(sides)), list(map(len, sides)))
        if not len(columns):
            return _Splits(columns, np.empty((0, BLANK + 1), bool), np.empty((0, 2)))
        pairs = zip(sides, sums, strict=True)
        first = np.concatenate([matmul(own.astype(float), each) for own, each in pairs if len(own)])
        halves = first, sums[0].sum(axis=0) - first
        costs = np.column_stack([self._criterion.costs(half) for half in halves])
        order = np.argsort(_rounded(costs.sum(axis=1)), kind="stable")
        # Close thresholds of one column would fill the beam, so each column's best goes first.
        is_repeat = np.ones(len(order), bool)
        is_repeat[np.unique(columns[order], return_index=True)[1]] = False
        order = order[np.argsort(is_repeat, kind="stable")]
        return _Splits(columns[order], np.concatenate(sides)[order], costs[order])

    def _level_sums(self, rows: Indices) -> Floats:
        """Return the sum of the rows' features for each column and level."""
        features, levels = self._criterion.features, self._levels[rows].T
        members = rows.astype(np.int32)[np.argsort(levels, axis=1, kind="stable")].ravel()
        counts = [np.bincount(own, minlength=BLANK + 1) for own in levels]
        starts = np.concatenate([[0], *counts]).cumsum()
        matrix = Csr(np.ones(len(members)), members, starts, (len(starts) - 1, len(features)))
        sums = engine.multiply_sparse(engine.Rows(matrix), features, self._n_threads)
        return sums.reshape(len(levels), BLANK + 1, -1)


_RANK_GAPS = np.abs(np.subtract.outer(*[np.arange(BLANK + 1)] * 2))


def _sides(sums: Floats, is_ordered: bool) -> Mask:
    """Return the sets of one column's levels that are worth trying as the first side of a split.

    Blanks and absent categories go with the larger side.
    """
    counts = sums[:BLANK, 0]
    present = np.flatnonzero(counts)
    sides = np.zeros((0, BLANK + 1), bool)
    if len(present) < 2:
        return sides
    if is_ordered:
        sides = np.arange(BLANK + 1) <= ((present[:-1] + present[1:] - 1) // 2)[:, None]
    else:
        subsets = _subsets(sums[present])
        sides = np.zeros((len(subsets), BLANK + 1), bool)
        sides[:, present] = subsets
    sides[:, BLANK] = 2 * (sides[:, :BLANK] * counts).sum(axis=1) > counts.sum()
    if not is_ordered:
        sides[:, np.flatnonzero(counts == 0)] = sides[:, BLANK:]
    return sides


def _subsets(sums: Floats) -> Mask:
    """Return all ways to part a few categories. Many are cut along their first principal axis."""
    count = len(sums)
    if count <= _MOST_ENUMERATED:
        return np.asarray(np.arange(1, 2 ** (count - 1))[:, None] >> np.arange(count) & 1 == 1)
    sizes = sums[:, :1]
    offsets = (sums - sizes * (sums.sum(axis=0) / sizes.sum())) / np.sqrt(sizes)
    axis = engine.diagonalize(matmul(offsets, offsets.T))[1][0]
    ranks = np.argsort(np.argsort(axis / np.sqrt(sizes[:, 0]), kind="stable"))
    return np.concatenate([ranks <= np.arange(1, count - 2)[:, None], np.eye(count, dtype=bool)])


def _rounded(costs: Floats) -> Floats:
    fractions, exponents = np.frexp(costs)
    return np.asarray(np.ldexp(np.round(np.ldexp(fractions, _COST_BITS)), exponents - _COST_BITS))


def _total(cover: Sequence[Rule]) -> float:
    return float(_rounded(np.sum([rule.cost for rule in cover])))
