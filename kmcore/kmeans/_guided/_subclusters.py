"""The sub-clusters of `GuidedKMeans`: k-means from centers that k-means++ chose in each class.

The first cut lets them cross the borders of the guessed classes, so that they follow the rows. The
last keeps each inside one class of the vote, so that the nearest center repeats that vote.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s
from kmcore._data import MemoryAssigner, MemoryDataset
from kmcore._lloyd import Outcome, Settings, lloyd
from kmcore._progress import progress
from kmcore.seeding._plusplus import check_trials, run_plusplus


class Runner(NamedTuple):
    """The settings that all k-means runs of one fit share."""

    max_iter: int
    tol: float
    seed: int

    def run(
        self, source: MemoryDataset, centers: Floats, verbose: int = 0
    ) -> tuple[Outcome, Int32s]:
        """Run Lloyd's loop, and return its end and the labels."""
        assigner = MemoryAssigner(source, "auto", Settings(self.max_iter, self.tol).passes)
        with progress(self.max_iter, "k-means", verbose) as bar:
            return lloyd(assigner, centers, self.max_iter, self.tol, bar), assigner.labels()

    def cut_across(
        self, source: MemoryDataset, classes: Int32s, count: int, verbose: int
    ) -> Outcome:
        """Return up to `count` sub-clusters, which are only seeded inside the classes."""
        seeds = [centers for _, _, centers in seed_classes(source, classes, count, self.seed)]
        return self._filled(source, np.concatenate(seeds), verbose)

    def cut_within(
        self, source: MemoryDataset, classes: Int32s, count: int
    ) -> tuple[Floats, Int32s]:
        """Return up to `count` centers inside the classes, and the class of each."""
        found = {
            each: self._filled(part, centers).centers
            for each, part, centers in seed_classes(source, classes, count, self.seed)
        }
        owners = np.repeat(np.array(list(found), np.int32), list(map(len, found.values())))
        return np.concatenate(list(found.values())), owners

    def _filled(self, source: MemoryDataset, centers: Floats, verbose: int = 0) -> Outcome:
        """Run k-means, and drop the centers that no row is left for."""
        outcome, labels = self.run(source, centers, verbose)
        is_filled = np.bincount(labels, source.weights, len(centers)) > 0
        return outcome._replace(centers=outcome.centers[is_filled])


def seed_classes(
    source: MemoryDataset, classes: Int32s, n_centers: int, seed: int
) -> Iterator[tuple[int, MemoryDataset, Floats]]:
    """Share the centers among the classes by weight. Yield each class, its rows and its seeds."""
    if source.weights is not None:
        classes = np.where(source.weights > 0, classes, -1)
    sizes, class_weights = (np.bincount(classes + 1, each)[1:] for each in (None, source.weights))
    quotas = np.minimum(sizes, 1)
    for _ in range(n_centers - quotas.sum()):  # Sainte-Laguë's method, with at most one a row.
        quotas[np.where(quotas < sizes, class_weights / (quotas + 0.5), -1).argmax()] += 1
    for each in np.flatnonzero(quotas).tolist():
        part, quota = source.subset(np.flatnonzero(classes == each)), int(quotas[each])
        initial, _ = run_plusplus(part, quota, check_trials(None, quota), seed, each)
        yield each, part, initial.centers
