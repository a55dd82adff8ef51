"""Regions, and the three phases of CACTUS as published: summaries, candidates and validation.

The estimator runs them for ``method="published"`` (Ganti, Gehrke and Ramakrishnan 1999). The
default method uses only `Regions`, the form in which the engine reads regions.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s, Mask
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore.categorical._values import Values, starts_of

# The search may spend this many operations on words for each candidate that it may find, which
# bounds the dead ends too: about a second by default. Any search may spend _LEAST_STEPS.
_STEPS_A_CANDIDATE, _LEAST_STEPS = 5_000, 10**7


class Regions(NamedTuple):
    """Region r allows the values ``members[starts[r]:starts[r + 1]]``, which ascend."""

    starts: Int64s
    members: Int32s

    @classmethod
    def of(cls, regions: list[Any]) -> Regions:
        """Pack the values of each region."""
        starts = starts_of(list(map(len, regions)))
        return cls(starts, np.fromiter(itertools.chain.from_iterable(regions), np.int32))

    def take(self, chosen: Array) -> Regions:
        """Return the regions with these numbers, in this order."""
        sizes = np.diff(self.starts)[chosen]
        starts = starts_of(sizes)
        places = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], sizes)
        return Regions(starts, self.members[places])

    def split(self) -> list[list[int]]:
        """Return each region's values."""
        members, starts = self.members.tolist(), self.starts.tolist()
        return [members[start:end] for start, end in itertools.pairwise(starts)]


def pair_lifts(rows: engine.ValueRows, values: Values, domains: Int64s, total: float) -> Floats:
    """Return the summaries: each pair's count over the count that uniform columns would give.

    Columns with fewer than two values in their domain say nothing of a row, and get zeros.
    """
    require_memory(24 * (values.count + len(domains)) ** 2, "the table of pairs of values")
    sizes = np.where(domains > 1, domains, 0)[values.column_of]
    lifts = values.pair_counts(rows)
    lifts *= np.multiply.outer(sizes, sizes)
    lifts /= total
    return lifts


def find_candidates(strong: Mask, column_of: Int32s, min_columns: int, most: int) -> Regions | None:
    """Return the maximal regions whose values are strongly connected, or None past the limit.

    Once the values of each column are linked among themselves, those are the maximal cliques.
    """
    kept = np.flatnonzero(strong.any(axis=1)).astype(np.int32)
    if not len(kept):
        return Regions(np.zeros(1, np.int64), kept)
    columns = column_of[kept]
    links = strong[np.ix_(kept, kept)] | (columns[:, None] == columns)
    np.fill_diagonal(links, False)
    padded = np.pad(links, ((0, 0), (0, -len(kept) % 64)))
    words = np.packbits(padded, axis=1, bitorder="little").view("<u8").astype(np.uint64)
    budget = min(max(most * _STEPS_A_CANDIDATE, _LEAST_STEPS), sys.maxsize)
    found = engine.find_regions(words, columns, min_columns, most, budget)
    return None if found is None else Regions(found[0], kept[found[1]])


def region_lifts(
    regions: Regions, supports: Floats, column_of: Int32s, domains: Int64s, total: float
) -> Floats:
    """Return each region's support over the support that uniform columns would give."""
    owners = np.repeat(np.arange(len(supports)), np.diff(regions.starts))
    columns = column_of[regions.members]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(columns, prepend=-1))
    owners, allowed = owners[firsts], np.diff(firsts, append=len(columns))
    # Whole numbers are multiplied first and divided once, so that a tie with alpha stays a tie.
    # They are split into a fraction and an exponent, since wide regions would overflow.
    above, high = _products(supports, owners, domains[columns[firsts]])
    below, low = _products(np.full(len(supports), total), owners, allowed)
    with np.errstate(over="ignore"):
        lifts: Floats = np.ldexp(above / below, high - low)
    return lifts


def _products(first: Floats, owners: Array, factors: Array) -> tuple[Floats, Array]:
    """Multiply each number by the factors that it owns; return fractions and exponents."""
    fractions, exponents = np.frexp(first)
    turns = np.arange(len(owners)) - np.searchsorted(owners, owners)
    order = np.argsort(turns, kind="stable")
    for places in np.split(order, np.cumsum(np.bincount(turns))[:-1]):
        fractions[owners[places]], gains = np.frexp(fractions[owners[places]] * factors[places])
        exponents[owners[places]] += gains
    return fractions, exponents
