"""The strategy of `ask_pairs`: sort typical rows into groups, by a sequential test for each.

As in explore-and-consolidate (Basu, Banerjee and Mooney 2004), a row is compared with one member of
each group that has been found so far, the likeliest group first. Here no answer is final. The
distances give a prior over the groups, each answer updates it by Bayes' rule, and the questions go
on until one group is likely enough. So an answer that the distances contradict is checked against
another member, and the checks estimate how often the oracle errs.

The groups follow from the answers alone. They are made anew when answers contradict them, which
undoes an early mistake, and by a later call, which then goes on.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kmcore._arrays import Floats

if TYPE_CHECKING:
    from kmcore.constraints._pool import Pool

Pair: TypeAlias = tuple[int, int]

# A row joins a group that has this probability.
_SURE = 0.9

# The prior of a group falls with its distance to the power 2 ** _SQUARINGS. This share of the
# prior is spread evenly, since distances can mislead.
_SQUARINGS, _EVEN_SHARE = 3, 0.2

# The prior of a new group: if all are still to be found, and if none is.
_NEW, _NEW_WHEN_FULL = 0.5, 0.005

# The error rate starts as so many errors in so many answers, and stays within these bounds.
_PRIOR_ERRORS, _PRIOR_ANSWERS = 0.3, 4
_LEAST_ERROR, _MOST_ERROR = 0.005, 0.25

# A row is given up after so many "don't know", and meets at most so many members of one group.
_MOST_UNKNOWN, _MOST_CHECKS = 2, 3

# Rows are chosen in rounds, each of this share of the rows so far.
_GROWTH = 0.5

# A contradiction makes the groups anew, if the rows have grown by this factor since the last time.
_REGROUP = 1.1


class Interview:
    """Yields questions about the rows of a pool. The caller must `record` each answer."""

    def __init__(self, pool: Pool, n_clusters: int) -> None:
        self._pool, self._n_clusters = pool, n_clusters
        self._said: defaultdict[int, dict[int, bool | None]] = defaultdict(dict)
        self._groups: list[list[int]] = []
        self._group_of = np.full(len(pool.rows), -1, np.int32)
        self._errors, self._checks = _PRIOR_ERRORS, float(_PRIOR_ANSWERS)

    def record(self, one: int, other: int, answer: bool | None) -> None:
        """Take an answer, to an earlier question or to the last."""
        self._said[one][other] = self._said[other][one] = answer

    def questions(self) -> Iterator[Pair]:
        """Yield pairs that have no answer yet, until every row of the pool has had its turn."""
        is_done = np.zeros(len(self._group_of), bool)
        rows, n_regrouped = self._regroup(), 0
        is_done[[row for row in self._said if self._is_settled(row)]] = True
        while True:
            for row in rows:
                self._drop_unclear_founder()
                if self._group_of[row] < 0:
                    yield from self._place(row)
                yield from self._merge_surplus()
                is_done[row] = True
                if self._is_contradicted(row) and len(self._said) >= _REGROUP * n_regrouped:
                    self._regroup()
                    n_regrouped = len(self._said)
            count = max(self._n_clusters, 2, int(_GROWTH * is_done.sum()))
            rows = self._pool.choose(count, is_done, self._pool.doubts(self._group_of)).tolist()
            if not rows:
                return

    def _regroup(self) -> list[int]:
        """Make the groups anew from all answers. Return any one row that was half done."""
        self._groups, self._group_of[:] = _agreeing_groups(self._said), -1
        self._errors, self._checks = _PRIOR_ERRORS, float(_PRIOR_ANSWERS)
        for group, members in enumerate(self._groups):
            self._group_of[members] = group
        for row in itertools.chain.from_iterable(self._groups):
            self._count_errors(row, 0.5)  # Both rows of an answer count it.
        waiting = sorted(self._said, key=lambda row: (-len(self._said[row]), row))
        waiting = [row for row in waiting if set(self._said[row].values()) != {None}]
        for _ in range(3):  # A row may have to wait for the rows that it was compared with.
            for row in waiting:
                if self._group_of[row] < 0 and (not self._groups or self._evidence(row)):
                    next(self._place(row), None)
        begun = [row for row in waiting if self._evidence(row) and not self._is_settled(row)]
        return begun[:1]

    def _is_contradicted(self, row: int) -> bool:
        group = self._group_of[row]
        return any((each == group) != answer for each, answer in self._evidence(row))

    def _drop_unclear_founder(self) -> None:
        """Start again if the first row, which needed no answer, gets nothing but "don't know"."""
        is_alone = [len(members) for members in self._groups] == [1]
        if is_alone and self._n_unknown(founder := self._groups[0][0]) >= _MOST_UNKNOWN:
            self._groups, self._group_of[founder] = [], -1

    def _is_settled(self, row: int) -> bool:
        return bool(self._group_of[row] >= 0) or self._n_unknown(row) >= _MOST_UNKNOWN

    def _n_unknown(self, row: int) -> int:
        return sum(answer is None for answer in self._said[row].values())

    def _evidence(self, row: int) -> list[tuple[int, bool]]:
        """Return the row's answers against rows that have a group, as that group and the answer."""
        found = ((int(self._group_of[other]), answer) for other, answer in self._said[row].items())
        return [(group, answer) for group, answer in found if group >= 0 and answer is not None]

    def _place(self, row: int) -> Iterator[Pair]:
        """Ask until the row has a group, which may be a new one, or is given up."""
        prior = self._prior(row)
        while self._groups:
            evidence, chances = self._evidence(row), prior.copy()
            error = min(max(self._errors / self._checks, _LEAST_ERROR), _MOST_ERROR)
            for group, answer in evidence:  # Only ratios matter, and these cannot overflow.
                chances[(np.arange(len(chances)) == group) != answer] *= error / (1 - error)
                chances /= chances.sum()
            best = int(chances.argmax())
            if evidence and chances[best] >= _SURE:
                break
            if self._n_unknown(row) >= _MOST_UNKNOWN:
                return
            counts = Counter(group for group, _ in evidence)
            ranked = np.argsort(-chances[:-1], kind="stable").tolist()
            partners = (self._partner(row, each) for each in ranked if counts[each] < _MOST_CHECKS)
            if (partner := next((each for each in partners if each is not None), None)) is None:
                if not evidence:
                    return
                break
            yield row, partner
        else:
            best = 0
        if best == len(self._groups):
            self._groups.append([])
        self._groups[best].append(row)
        self._group_of[row] = best
        self._count_errors(row, 1)

    def _count_errors(self, row: int, share: float) -> None:
        """Learn the error rate from those answers of a placed row that were checked."""
        evidence, group = self._evidence(row), int(self._group_of[row])
        counts = Counter(each for each, _ in evidence)
        checked = [(each == group) != answer for each, answer in evidence if counts[each] > 1]
        self._errors += share * sum(checked)
        self._checks += share * len(checked)

    def _prior(self, row: int) -> Floats:
        """Return the probability of each group before any answer, and last that of a new one."""
        if not self._groups:
            return np.ones(1)
        distances = self._distances_to_groups(row)
        odds = np.divide(distances.min(), distances, np.ones(len(distances)), where=distances > 0)
        for _ in range(_SQUARINGS):
            odds *= odds
        odds = (1 - _EVEN_SHARE) * odds / odds.sum() + _EVEN_SHARE / len(odds)
        new = max(_NEW * (1 - len(odds) / self._n_clusters), _NEW_WHEN_FULL)
        return np.append(odds * (1 - new), new)

    def _distances_to_groups(self, row: int) -> Floats:
        placed, nearest = np.flatnonzero(self._group_of >= 0), np.full(len(self._groups), np.inf)
        among = self._pool.distances.subset(np.append(placed, row))
        distances = among.matrix(np.array([len(placed)], np.int64))[:-1, 0]
        np.minimum.at(nearest, self._group_of[placed], distances)
        return nearest

    def _partner(self, row: int, group: int) -> int | None:
        """Return the member with the most yes answers that the row has not met.

        Against one well-tried member, a wrong answer misplaces one row and not a chain of them.
        """
        members = (each for each in self._groups[group] if each not in self._said[row])
        return max(members, key=self._support, default=None)

    def _support(self, row: int) -> int:
        group = self._group_of[row]
        agreed = sum(2 * answer - 1 for each, answer in self._evidence(row) if each == group)
        return agreed - self._n_unknown(row)

    def _merge_surplus(self) -> Iterator[Pair]:
        """With too many groups, compare the two that are least known to differ, and merge them."""
        if (count := len(self._groups)) <= self._n_clusters:
            return
        noes = np.zeros((count, count))
        for group, members in enumerate(self._groups):
            for other, answer in itertools.chain.from_iterable(map(self._evidence, members)):
                noes[group, other] += 1 - 2 * answer
        leaders = [max(members, key=self._support) for members in self._groups]
        gaps = np.array([self._distances_to_groups(leader) for leader in leaders])
        pairs = itertools.combinations(range(count), 2)
        for kept, gone in sorted(pairs, key=lambda pair: (noes[pair], gaps[pair])):
            if noes[kept, gone] >= 0:
                if (partner := self._partner(leaders[gone], kept)) is None:
                    continue
                yield leaders[gone], partner
                if not self._said[leaders[gone]][partner] or noes[kept, gone] > 0:
                    return
            self._groups[kept] += self._groups.pop(gone)
            for group, members in enumerate(self._groups):
                self._group_of[members] = group
            return


def _agreeing_groups(said: dict[int, dict[int, bool | None]]) -> list[list[int]]:
    """Return groups of two rows or more that fit the answers, though some may be wrong.

    Two groups merge while they have more yes than no answers between them, the largest surplus
    first. This is greedy additive edge contraction (Keuper et al. 2015). From the largest down, a
    group is kept if the answers set it apart from all that were kept before.
    """
    members = {row: [row] for row in sorted(said)}
    votes = {
        row: {other: 2 * answer - 1 for other, answer in said[row].items() if answer is not None}
        for row in members
    }

    def entry(one: int, other: int) -> tuple[int, int, int, int]:
        # On a tie small groups go first, so that more votes are in before large ones merge.
        return -votes[one][other], len(members[one]) * len(members[other]), one, other

    queue = sorted(entry(row, other) for row in votes for other in votes[row] if row < other)
    while queue and (first := heapq.heappop(queue))[0] < 0:
        kept, gone = first[2:]
        if kept not in votes or gone not in votes[kept]:
            continue
        if first != entry(kept, gone):
            heapq.heappush(queue, entry(kept, gone))
            continue
        if len(votes[kept]) < len(votes[gone]):
            kept, gone = gone, kept
        members[kept] += members.pop(gone)
        for other, count in votes.pop(gone).items():
            del votes[other][gone]
            if other != kept:
                votes[kept][other] = votes[other][kept] = votes[kept].get(other, 0) + count
                heapq.heappush(queue, entry(kept, other))
    apart: list[int] = []
    for each in sorted(members, key=lambda row: -len(members[row])):
        if len(members[each]) > 1 and all(votes[each].get(other, 0) < 0 for other in apart):
            apart.append(each)
    return [members[each] for each in apart]
