"""From CACTUS's candidates to clusters: a few nearly disjoint regions that cover the rows.

A region is read as a model of its rows. A cell in one of its columns is drawn from the region's
values, or, with probability `_STRAY`, from the whole column. A row's score is its log likelihood
ratio against independent columns. Without strays, a region's total is its support times log lift.

The default method picks regions by greedy facility location, and then refines them as k-modes
refines its centers.
"""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._sampling import golden_fractions
from kmcore.categorical._cactus._associations import LEAST_EVIDENCE, batches, evidence, logs
from kmcore.categorical._cactus._regions import Regions

if TYPE_CHECKING:
    from kmcore._arrays import Floats
    from kmcore._input import Table
    from kmcore._native import engine
    from kmcore.categorical._values import Values

    Members = tuple[int, ...]

_STRAY = 0.25
# A region is chosen only if more than this share of its total score is new.
_NEW_SHARE = 0.5
# Values are rare below this fraction of an equal share of their column.
_RARE = 2 / 3
_ROUNDS, _REFINEMENTS = 3, 10
# The choice passes over the rows many times, so in a longer table it reads only so many.
MOST_ROWS = 2**14


class Core(NamedTuple):
    """The part of a region that describes its cluster."""

    members: list[int]
    support: float
    lift: float


class Cover:
    """Chooses regions, and scores values for them. A weight of 1 counts as `unit` rows."""

    def __init__(
        self,
        table: Table,
        values: Values,
        weights: Floats | None,
        totals: Floats,
        unit: float,
        alpha: float,
        n_threads: int,
    ) -> None:
        self._values, self._alpha, self._totals = values, alpha, totals
        self._total = float(table.shape[0] if weights is None else weights.sum())
        self._domains = values.domains(totals)
        filled = values.column_sums(totals)[values.column_of]
        self._shares = np.divide(totals, filled, out=np.zeros(values.count), where=filled > 0)
        counts = unit * (np.ones(table.shape[0]) if weights is None else weights)
        if np.count_nonzero(counts) > MOST_ROWS:
            ends = counts.cumsum()
            drawn = ends[:-1].searchsorted(golden_fractions(MOST_ROWS) * ends[-1], "right")
            kept, repeats = np.unique(drawn, return_counts=True)
            counts = repeats.astype(np.float64)
        else:
            kept, counts = np.flatnonzero(counts), counts[counts > 0]
        self._table, self._counts = table._replace(codes=table.codes[kept]), counts
        self._rows = values.rows(self._table, counts, n_threads)

    def choose(self, candidates: list[Members]) -> tuple[list[Members], list[Members]]:
        """Return the regions of clusters, and those of the noise between them.

        Each round selects and refines regions, and the next has them among its candidates.
        """
        if not candidates:
            return [], []
        # The values that no cluster holds occur together too. As one candidate, they keep their
        # rows from being split into chance clusters.
        domains = self._domains[self._values.column_of]
        rare = tuple(np.flatnonzero((self._shares > 0) & (self._shares * domains < 1)).tolist())
        if self._relates_columns(rare) and self._is_noise(rare):
            candidates = [*candidates, rare]
        regions: list[Members] = []
        for _ in range(_ROUNDS):
            before, regions = regions, self._refine(self._select(sorted({*regions, *candidates})))
            if len(joined := self._join_overlapping(regions)) < len(regions):
                regions = self._refine(joined)
            if regions == before:
                break
        regions += self._remainder(regions)
        noise = [members for members in regions if self._is_noise(members)]
        return [members for members in regions if members not in noise], noise

    def scores(self, regions: list[Members]) -> Floats:
        """Return what each value, and each blank, adds to a row's score for each region."""
        values = self._values
        scores = np.zeros((values.count + len(values.sizes), len(regions)))
        for line, members in zip(scores.T, map(list, regions), strict=True):
            columns = values.column_of[members]
            shares = np.bincount(columns, self._shares[members], len(values.sizes))
            line[: values.count] = logs(_STRAY) * (shares > 0)[values.column_of]
            line[members] = logs(_STRAY + (1 - _STRAY) / shares[columns])
        return scores

    def cores(
        self, regions: list[Members], rows: engine.ValueRows, min_columns: int, min_support: float
    ) -> list[Core | None]:
        """Cut each region to the columns with the highest support in `rows` times log lift.

        Few rows of a wide, noisy table meet all conditions of their region. The columns that most
        of its rows meet are kept first. A region gets None if no cut is wide and dense enough.
        """
        values, total = self._values, self._total
        found: list[Core | None] = []
        for members, value_counts in zip(
            map(np.array, regions), self._count_values(regions), strict=True
        ):
            columns, places = np.unique(values.column_of[members], return_inverse=True)
            spans = np.bincount(places, self._totals[members]) / total
            order = np.lexsort((spans, -np.bincount(places, value_counts[members])))
            ranks = np.argsort(order)[places]
            cuts = [members[ranks <= last] for last in range(len(columns))]
            supports = rows.supports(*Regions.of(cuts))
            shares = supports / (self._counts.sum() if rows is self._rows else total)
            with np.errstate(under="ignore", over="ignore", divide="ignore", invalid="ignore"):
                expected = spans[order].cumprod()
                is_valid = shares * (1 - expected) > self._alpha * expected * (1 - shares)
                is_valid &= shares >= min_support
                is_valid[: min_columns - 1] = False
                merits = is_valid * shares * (logs(shares) - logs(spans[order]).cumsum())
                best = int(merits.argmax())
                core = Core(cuts[best].tolist(), supports[best], shares[best] / expected[best])
            found.append(core if merits[best] > 0 else None)
        return found

    def _remainder(self, regions: list[Members]) -> list[Members]:
        """Return the region of the values that these leave over, if it is a cluster too.

        A group that allows several values of a column divides its evidence among them, so in a
        small table no single pair may be significant. Its rows are then the ones without a region.
        The leftover values must hold nearly all of those rows, and be at most half of the values of
        some column. Evenly spread noise meets one condition or the other, but not both.
        """
        if not regions:
            return []
        columns, taken = self._values.column_of, sorted(set().union(*regions))
        is_left = np.isin(columns, columns[taken]) & (self._shares > 0)
        is_left[taken] = False
        members = tuple(np.flatnonzero(is_left).tolist())
        if not self._relates_columns(members):
            return []
        n_left = np.bincount(columns[is_left], minlength=len(self._domains))
        is_narrow = ((n_left > 0) & (2 * n_left <= self._domains)).any()
        unlabelled = self._counts * (self._rows.nearest_regions(self.scores(regions)) < 0)
        inside = self._rows.first_regions(*Regions.of([members])) == 0
        if not is_narrow or unlabelled[inside].sum() <= (1 - _STRAY) * unlabelled.sum():
            return []
        return [members] if members in self._select([*regions, members]) else []

    def _join_overlapping(self, regions: list[Members]) -> list[Members]:
        """Join regions whose cores hold mostly the same rows. Only chance values part them."""
        joined: list[set[int]] = []
        sizes: list[float] = []
        owners = np.full(len(self._counts), -1)
        for members, core in zip(regions, self.cores(regions, self._rows, 2, 0), strict=True):
            inside = np.zeros(len(owners), bool)
            if core and not self._is_noise(members):
                inside = self._rows.first_regions(*Regions.of([core.members])) == 0
            shared = np.bincount(owners[inside] + 1, self._counts[inside], len(joined) + 1)
            if joined and 2 * shared[1 + (twin := shared[1:].argmax())] > max(
                shared.sum(), sizes[twin]
            ):
                joined[twin].update(members)
            else:
                owners[inside & (owners < 0)] = len(joined)
                joined.append(set(members))
                sizes.append(shared.sum())
        return [tuple(sorted(members)) for members in joined]

    def _select(self, candidates: list[Members]) -> list[Members]:
        """Add, each time, the region that most raises the sum of the rows' best scores.

        The gain must exceed the cost of naming the region's values. Gains only fall, so one is
        computed again only when it leads (the lazy greedy method for facility location).
        """

        def row_scores(members: Members) -> Floats:
            return self._rows.sums(self.scores([members]))[:, 0] * self._counts

        value_cost = float(logs(self._domains[self._domains > 1].sum()))
        queue = []
        for members in candidates:
            own = float(np.maximum(row_scores(members), 0).sum())
            queue.append((-own, members, max(_NEW_SHARE * own, len(members) * value_cost)))
        heapq.heapify(queue)
        best, chosen = np.zeros(len(self._counts)), []
        while queue:
            _, members, least = heapq.heappop(queue)
            raised = np.maximum(row_scores(members), best)
            if (gain := float((raised - best).sum())) <= least:
                continue
            if queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, members, least))
            else:
                best = raised
                chosen.append(members)
        return chosen

    def _refine(self, regions: list[Members]) -> list[Members]:
        """Give each region the values that mark its nearest rows, until nothing changes."""
        values, columns = self._values, self._values.column_of
        totals = values.totals(self._table, self._counts)
        filled = values.column_sums(totals)[columns]
        for _ in range(_REFINEMENTS):
            all_counts, refined = self._count_values(regions), []
            for part in batches(len(regions), values.count):
                sizes = values.column_sums(all_counts[part])[:, columns]
                marks = (
                    evidence(all_counts[part], sizes, totals, filled, self._alpha) > LEAST_EVIDENCE
                )
                refined += [tuple(np.flatnonzero(line).tolist()) for line in marks]
            refined = [each for each in refined if self._relates_columns(each)]
            if refined == regions or not refined:
                break
            regions = refined
        return regions

    def _count_values(self, regions: list[Members]) -> Floats:
        """Return, for each region, how many of its nearest rows hold each value."""
        labels = self._rows.nearest_regions(self.scores(regions)).astype(np.intp) + 1
        all_counts = []
        for codes, size in zip(self._table.codes.T, self._values.sizes.tolist(), strict=True):
            # Missing cells and outliers land in a first column and a first line.
            shape = len(regions) + 1, size + 1
            value_counts = np.bincount(
                labels * shape[1] + codes + 1, self._counts, shape[0] * shape[1]
            )
            all_counts.append(value_counts.reshape(shape)[1:, 1:])
        return np.concatenate(all_counts, axis=1, dtype=np.float64)

    def _relates_columns(self, members: Members) -> bool:
        return len(set(self._values.column_of[list(members)].tolist())) > 1

    def _is_noise(self, members: Members) -> bool:
        """Tell whether a region allows most values of each of its columns, and only rare ones."""
        chosen = list(members)
        columns, places = np.unique(self._values.column_of[chosen], return_inverse=True)
        spans = np.bincount(places) / self._domains[columns]
        shares = np.bincount(places, self._shares[chosen])
        return bool(((spans > 0.5) & (shares < _RARE * spans)).all())
