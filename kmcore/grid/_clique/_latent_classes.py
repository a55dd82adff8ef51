"""Clusters in subspaces, as boxes around the classes of a latent class model.

Within a class the columns are independent (Lazarsfeld and Henry 1968). A class is split where two
ranges of two columns hold significantly more of its rows than the product of the marginals
expects, and EM refits the classes. Each then gets the box that best tells its rows from the
others, with ends that adapt to it, as in MAFIA (Nagesh, Goil and Choudhary 2001). CLIQUE uses it
by default in more than a few columns, on a sample of the rows.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from kmcore._arrays import Array
from kmcore._native import engine
from kmcore.grid._peaks import find_peaks

# For each column of a subspace, in order, a range of its intervals.
Spans: TypeAlias = "dict[int, range]"

# The sides of the squares that are tested in each pair of columns, as shares of the range.
WINDOWS = (0.1, 0.2, 0.4)
# A class is searched in this many columns: those in which it is least evenly spread.
SEARCHED_COLUMNS = 48
MOST_ROUNDS = 8
EM_STEPS = 8
# A lighter class is dropped.
FEWEST_ROWS = 5
SMALLEST_CLASS = 1 / 200
# A row counts in the search of a class to which it belongs with at least this probability.
LEAST_MEMBERSHIP = 0.02
# A class is concentrated in a column if the shortest range that holds CORE_SHARE of its rows holds
# at most OTHERS_SHARE of the other rows.
CORE_SHARE = 0.9
OTHERS_SHARE = 0.65
# Two classes are parted if the density between their means falls below this share of the lower.
DIP_RATIO = 0.6
# They are also parted if their variances in some column differ by this factor.
VARIANCE_RATIO = 6
# A box lists its units, so it gives up its least telling columns until it has at most this many.
MOST_UNITS = 2**17


class Table:
    """Rows as intervals, with weights that sum to the effective number of rows."""

    def __init__(self, codes: Array, weights: Array, n_intervals: int) -> None:
        from scipy import sparse

        self.codes, self.weights, self.n_intervals = codes, weights, n_intervals
        n_columns, n_rows = codes.shape
        keys = (codes.T + np.arange(n_columns) * n_intervals).ravel()
        self._indicators = sparse.csr_array(
            (np.ones(len(keys)), keys, np.arange(n_rows + 1) * n_columns),
            shape=(n_rows, n_columns * n_intervals),
        )
        self._transposed = self._indicators.T
        self.totals = self.histograms(np.ones((1, n_rows)))[0]

    def histograms(self, members: Array) -> Array:
        """Return (classes, columns, intervals) for memberships of shape (classes, rows)."""
        counts: Array = (self._transposed @ (members * self.weights).T).T
        return counts.reshape(len(members), -1, self.n_intervals)

    def refit(self, members: Array) -> Array:
        """Return the memberships after some steps of EM, without classes that became too light."""
        total = self.weights.sum()
        is_held = self.totals > 0
        even = is_held / is_held.sum(axis=1, keepdims=True)
        for _ in range(EM_STEPS):
            counts = self.histograms(members)
            sizes = counts[:, 0].sum(axis=1)
            is_kept = sizes >= min(sizes.max(), max(FEWEST_ROWS, SMALLEST_CLASS * total))
            counts, sizes = counts[is_kept], sizes[is_kept, None, None]
            # A histogram that chance explains is replaced, or a class would learn its own noise.
            shares = (counts + even) / (sizes + 1)
            for plain in self.totals / total, even:
                is_plain = _misfit(counts, sizes * plain) < 2 * self.n_intervals
                shares = np.where(is_plain[..., None], plain, shares)
            logs = np.log(np.where(is_held, shares, 1)).reshape(len(sizes), -1)
            scores = np.ascontiguousarray((self._indicators @ logs.T).T) + np.log(sizes[:, 0])
            members = np.exp(scores - scores.max(axis=0))
            members /= members.sum(axis=0)
        return members

    def excess(self, member: Array) -> Array | None:
        """Tell which rows lie in the square that most exceeds independence, if significantly."""
        m, weights = self.n_intervals, member * self.weights
        rows = np.flatnonzero(member >= LEAST_MEMBERSHIP).astype(np.int32)
        size, counts = weights[rows].sum(), self.histograms(member[None])[0]
        unevenness = _misfit(counts, counts.mean(axis=1, keepdims=True))
        columns = np.sort(np.argsort(-unevenness, kind="stable")[:SEARCHED_COLUMNS])
        joint = np.concatenate([
            engine.weigh_units(
                rows, self.codes[column, rows].astype(np.int32), self.codes, m, weights,
                columns[place + 1 :], m * m, 1,
            )
            for place, column in enumerate(columns[:-1])
        ])  # fmt: skip
        below = np.zeros((m + 1, m + 1, len(joint)))
        below[1:, 1:] = joint.T.reshape(m, m, -1).cumsum(axis=0).cumsum(axis=1) / size
        # The largest of t standard scores rarely exceeds sqrt(2 log t). This is its square.
        best, found = 2 * math.log(len(WINDOWS) * joint.size) + 4, None
        for side in sorted({max(1, round(share * m)) for share in WINDOWS}):
            strips = below[side:] - below[:-side]
            seen = strips[:, side:] - strips[:, :-side]
            first, second = strips[:, -1:], (below[-1, side:] - below[-1, :-side])[None]
            expected = first * second
            variance = (seen + expected) / 2 * (1 - first) * (1 - second) + 1 / size
            scores = np.maximum(seen - expected, 0) ** 2 / variance
            if size * scores.max() > best:
                best = size * scores.max()
                found = side, *np.unravel_index(scores.argmax(), scores.shape)
        if found is None:
            return None
        side, *starts, pair = found
        chosen = self.codes[columns[np.transpose(np.triu_indices(len(columns), 1))[pair]]]
        offsets = chosen - np.array(starts)[:, None]
        is_inside: Array = ((offsets >= 0) & (offsets < side)).all(axis=0)
        return is_inside

    def subspace(self, member: Array) -> Spans:
        """Return the columns in which a class is concentrated, the most telling first."""
        own = self.histograms(member[None])[0]
        own_below, all_below = (_cumulate(counts) for counts in (own, self.totals))
        starts, stops = np.triu_indices(self.n_intervals + 1, 1)
        held = own_below[:, stops] - own_below[:, starts]
        is_core = held >= CORE_SHARE * own_below[:, -1:]
        core = np.where(is_core, stops - starts - held / own_below[:, -1:] / 2, np.inf).argmin(1)
        each, others = np.arange(len(own)), all_below - own_below
        shares = others[each, stops[core]] - others[each, starts[core]]
        return {
            column: range(starts[core[column]], stops[core[column]])
            for column in np.argsort(shares, kind="stable").tolist()
            if shares[column] + 1 < OTHERS_SHARE * others[column, -1]
        }

    def inside(self, box: Spans, skipped: int = -1) -> Array:
        """Tell which rows lie in a box."""
        is_inside = np.ones(len(self.weights), bool)
        for column, span in box.items():
            if column != skipped:
                is_inside &= (self.codes[column] >= span.start) & (self.codes[column] < span.stop)
        return is_inside


def find_boxes(codes: Array, weights: Array, n_intervals: int, max_dimensions: int) -> list[Spans]:
    """Return the clusters of rows with these codes (columns, rows), the purest box first."""
    table = Table(codes, weights, n_intervals)
    members = _merge(table, _split(table))
    pending = [(member, box) for member in members if (box := table.subspace(member))]
    pending = [(member, dict(list(box.items())[:max_dimensions])) for member, box in pending]
    boxes, free = [], weights.copy()
    while pending:
        fitted = [_fit_box(table, box, (2 * member - 1) * free) for member, box in pending]
        claimed = [free * table.inside(box) for box in fitted]
        purities = [
            (held * member).sum() / (held.sum() + 1)
            for held, (member, _) in zip(claimed, pending, strict=True)
        ]
        best = int(np.argmax(purities))
        if purities[best] <= 0.5:
            break
        boxes.append(dict(sorted(fitted[best].items())))
        free -= claimed[best]
        del pending[best]
    return boxes or _column_peaks(table)


def _column_peaks(table: Table) -> list[Spans]:
    """Return the groups of the column that has the most, which need not depend on any other."""
    best: list[Spans] = []
    for column, counts in enumerate(table.totals):
        held = np.flatnonzero(counts)
        # Every column gets a try, so a dip needs twice the rows that it otherwise would.
        peaks = find_peaks(held[:, None], counts[held], 2, FEWEST_ROWS)
        assert peaks is not None
        groups = [peaks.places[peaks.labels == label] for label in np.unique(peaks.labels)]
        if len(groups) > max(1, len(best)):
            best = [{column: range(group.min(), group.max() + 1)} for group in groups]
    return best


def _split(table: Table) -> Array:
    """Return the memberships (classes, rows) once no class has dependent columns."""
    members = np.ones((1, len(table.weights)))
    for _ in range(MOST_ROUNDS):
        parts = []
        for member in members:
            is_inside = table.excess(member)
            parts += [member] if is_inside is None else [member * is_inside, member * ~is_inside]
        if len(parts) == len(members):
            break
        members = table.refit(np.array(parts))
    return members


def _merge(table: Table, members: Array) -> Array:
    """Join the classes that are slices of one group, as correlated columns make them."""
    subspaces = [set(table.subspace(member)) for member in members]
    counts = table.histograms(members)
    shares, places = counts / counts.sum(axis=2, keepdims=True), np.arange(table.n_intervals)
    means = (shares * places).sum(axis=2)
    # The term added keeps a class within one interval from having no variance.
    variances = (shares * (places - means[..., None]) ** 2).sum(axis=2) + 1 / 2
    groups = np.arange(len(members))
    for a, b in zip(*np.triu_indices(len(members), 1), strict=True):
        either = sorted(subspaces[a] | subspaces[b])
        if groups[a] == groups[b] or 2 * len(subspaces[a] & subspaces[b]) <= len(either):
            continue
        ratios = variances[a, either] / variances[b, either]
        if max(ratios.max(), 1 / ratios.min()) > VARIANCE_RATIO:
            continue
        # On the line through the means, those lie at 0 and 1. Five bins are centered from 0 to 1.
        gap = means[b, either] - means[a, either]
        along = ((table.codes[either].T - means[a, either]) * gap).sum(axis=1)
        bins = np.rint(4 * along / max((gap * gap).sum(), 1)).clip(-1, 5).astype(np.int64) + 1
        heights = np.bincount(bins, (members[a] + members[b]) * table.weights, 7)[1:-1]
        if abs(gap).max() < 2 or heights[1:-1].min() >= DIP_RATIO * heights[[0, -1]].min():
            groups[groups == groups[b]] = groups[a]
    return np.array([members[groups == group].sum(axis=0) for group in np.unique(groups)])


def _fit_box(table: Table, start: Spans, gains: Array) -> Spans:
    """Move the ends of a box, a column at a time, so that its rows have the largest total gain."""
    box = dict(start)
    starts, stops = np.triu_indices(table.n_intervals + 1, 1)
    while True:
        if math.prod(map(len, box.values())) <= MOST_UNITS:
            for column in 2 * list(box):
                rows = table.inside(box, column)
                sums = np.bincount(table.codes[column, rows], gains[rows], table.n_intervals)
                # An interval must bring a fraction of a row, so the box stops where its rows do.
                below = _cumulate(sums - 1 / 8)
                best = (below[stops] - below[starts]).argmax()
                box[column] = range(starts[best], stops[best])
            if math.prod(map(len, box.values())) <= MOST_UNITS:
                return box
        box.popitem()


def _cumulate(counts: Array) -> Array:
    return np.insert(counts.cumsum(axis=-1), 0, 0, axis=-1)


def _misfit(counts: Array, expected: Array) -> Array:
    """Return the Freeman-Tukey statistic of each histogram, which is about chi-squared."""
    statistic: Array = 4 * ((np.sqrt(counts + 0.375) - np.sqrt(expected + 0.375)) ** 2).sum(axis=-1)
    return statistic
