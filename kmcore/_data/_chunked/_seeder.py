"""Greedy k-means++ over several chunks, each with a native state (src/kmeans/kmeanspp.h).

A step reads every chunk once, for the gains of its candidates. The winner's gains give each chunk's
new total D² weight, so the next draws go straight to the few chunks that they fall in. A chunk adds
the winner when it is next read. `ChunkedDataset.seeder` gives this to `kmcore.seeding`.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmcore._data._chunk import Tag, new_tag
from kmcore._data._nearest import find_nearest
from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data._chunk import Chunk
    from kmcore._data._dataset import Dataset


class _Step(NamedTuple):
    """What each task is told. It is enough to rebuild a state that a chunk had no room to keep."""

    tag: Tag
    capacity: int
    seeds: NDArray[np.float64]
    winner: int = 0  # The last seed's place among its step's candidates.
    exponent: int = 0


class ChunkedSeeder:
    """What `engine.Seeds` is for rows in memory. Both choose the same seeds."""

    def __init__(self, dataset: Dataset, capacity: int) -> None:
        self._dataset = dataset
        self._step = _Step(new_tag(), capacity, np.empty((0, dataset.data.shape[1])))
        self._drawn: dict[int, NDArray[np.float64]] = {}
        self._rescale()

    @property
    def exhausted(self) -> bool:
        """Whether every row of positive weight coincides with a seed."""
        return not self._sums.any()

    def draw(self, rng_key: int, count: int) -> NDArray[np.int64]:
        """Return rows drawn in proportion to weight times squared distance."""
        parts = engine.d2_pick_parts(self._sums, rng_key, count)
        picks = [(self._firsts[part], offset) for part, offset in parts]
        found = self._dataset.map_reduce(_pick_rows, operator.ior, self._step, picks)
        self._drawn = dict(found.values())
        return np.array([found[pick][0] for pick in picks], np.int64)

    def add(self, point: NDArray[np.float64]) -> None:
        """Add any point."""
        self._add_best_of(point[None])

    def add_best(self, candidates: NDArray[np.int64]) -> int:
        """Add the row that lowers the total D² weight most, and return it."""
        rows = candidates.tolist()
        was_drawn = self._drawn.keys() >= set(rows)
        points = [self._drawn[row] for row in rows] if was_drawn else self._dataset.take(candidates)
        return int(rows[self._add_best_of(np.array(points))])

    def result(self, chosen: NDArray[np.int64]) -> tuple[NDArray[np.float64], None]:
        """Return the chosen rows as points. Each row's nearest seed is not kept."""
        return self._step.seeds[-len(chosen) :], None

    def _add_best_of(self, points: NDArray[np.float64]) -> int:
        step, winner = self._step, 0
        is_first = len(step.seeds) == 0
        if not is_first and not self.exhausted:
            found = self._dataset.map_reduce(_gains, operator.ior, step, points)
            gains = np.array([found[first] for first in self._firsts])
            winner = int(gains.sum(axis=0).argmax())
            self._sums -= gains[:, winner]
        self._step = step._replace(seeds=np.vstack((step.seeds, points[winner])), winner=winner)
        if is_first or int(self._sums.sum()) < self._total_at_rescale // engine.D2_WEIGHT_FALL:
            self._rescale()
        return winner

    def _rescale(self) -> None:
        largest = self._dataset.map_reduce(_largest, max, self._step)
        exponent = engine.d2_exponent(self._dataset.data.shape[0], largest)
        self._step = self._step._replace(exponent=exponent)
        sums = self._dataset.map_reduce(_sum, operator.ior, self._step)
        self._firsts = sorted(sums)
        self._sums = np.array([sums[first] for first in self._firsts], np.uint64)
        self._total_at_rescale = sum(sums.values())


def _advance(
    chunk: Chunk, step: _Step, candidates: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.uint64]]:
    """Update the chunk's state. Return its squared distances and the candidates' gains."""
    count, gains = len(step.seeds), np.empty(0, np.uint64)
    if count == 0:
        return np.ones(chunk.n_rows), gains
    state: engine.ChunkSeeds | None = chunk.recall(step.tag)
    chunk.keep(step.tag, None)  # An interruption must not leave half an update.
    if state is None or count - state.count not in (0, 1):  # Dask may repeat an earlier task.
        rows = chunk.read()
        state = engine.ChunkSeeds(
            rows.rows, count, step.capacity, chunk.is_resident, chunk.n_threads
        )
        state.labels[:], state.sq_dists[:] = find_nearest(rows, step.seeds)
    if state.count < count or len(candidates):
        rows = chunk.read()
        gains = state.step(
            rows.rows, rows.weights, step.seeds, step.winner, step.exponent, candidates
        )
    chunk.keep(step.tag, state)
    return state.sq_dists, gains


def _sq_distances(chunk: Chunk, step: _Step) -> NDArray[np.float64]:
    return _advance(chunk, step, step.seeds[:0])[0]


def _gains(
    chunk: Chunk, step: _Step, candidates: NDArray[np.float64]
) -> dict[int, NDArray[np.uint64]]:
    return {chunk.first: _advance(chunk, step, candidates)[1]}


def _largest(chunk: Chunk, step: _Step) -> float:
    sq_distances, weights = _sq_distances(chunk, step), chunk.read_weights()
    return float((sq_distances if weights is None else sq_distances * weights).max())


def _sum(chunk: Chunk, step: _Step) -> dict[int, int]:
    return {
        chunk.first: engine.d2_sum(_sq_distances(chunk, step), chunk.read_weights(), step.exponent)
    }


def _pick_rows(
    chunk: Chunk, step: _Step, picks: list[tuple[int, int]]
) -> dict[tuple[int, int], tuple[int, NDArray[np.float64]]]:
    """Return the row and the point for each pair of a chunk's first row and an offset within it."""
    own = [pick for pick in picks if pick[0] == chunk.first]
    if not own:
        return {}
    d2_weights = _sq_distances(chunk, step), chunk.read_weights(), step.exponent
    rows = np.array([engine.d2_pick_row(*d2_weights, offset) for _, offset in own], np.int64)
    found = zip((chunk.first + rows).tolist(), chunk.read().take(rows), strict=True)
    return dict(zip(own, found, strict=True))
