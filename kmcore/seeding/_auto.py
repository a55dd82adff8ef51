"""The default initialization, ``init="auto"``: a search for centers, on a sample if rows are many.

The method suits the job. One column has an optimum that can be computed. Many clusters are trained
in two levels. Otherwise a local search moves misplaced centers.

Where the rows are many for each center, that work is done on a *coreset*: a sample that favors far
rows and small clusters, with weights that undo the favor (Feldman and Langberg 2011). The centers
then converge on a larger sample, so that few passes over all rows remain. All sizes follow from the
shape of the job, so the result is the same for every container and memory limit.

`KMeans`, `SeededKMeans` and `ConstrainedKMeans` build an `AutoInitializer`.
"""

from __future__ import annotations

import numpy as np

from kmcore._arrays import Floats
from kmcore._data import (
    Dataset,
    Initialization,
    MemoryDataset,
    SampleAssigner,
    WeightedSample,
    cost_as_float,
)
from kmcore._lloyd import (
    LEAST_GAIN,
    Momentum,
    has_optimal_centers,
    initial_large_k,
    lloyd_with_momentum,
    n_stored_values,
    optimal_centers,
    repair_centers,
    search_centers,
    train_large_k,
)
from kmcore._native import engine
from kmcore._progress import progress
from kmcore._sampling import ImportanceSampler, Purpose, derive_key, uniform
from kmcore.seeding._initializer import Initializer
from kmcore.seeding._labelled import ClassMeans
from kmcore.seeding._plusplus import fewest_seeds, run_plusplus

# From so many clusters on, k-means++ costs more than it gains over two levels. Under the second
# number, the search takes no longer than two levels do, and misses no cluster where they would.
LARGE_K, _SEARCHED_K = 256, 1024

# With fewer rows than this for each center, two levels end above k-means++.
_LARGE_K_ROWS_A_CENTER = 12

# The search takes so many rows, and so many more for each center; or all, up to twice as many.
_SEARCH_ROWS, _SEARCH_ROWS_A_CENTER = 4096, 64

# With few clusters, local optima differ most, and a search is cheap beside a pass over all rows.
# So there are up to this many, for up to so many clusters in all, on up to a share of all rows.
_MOST_SEARCHES, _FEW_CLUSTERS = 4, 64

# The larger sample has up to so many times those rows, this share of all, and about so many values.
# Each row counts for some more than it has, because of its bounds.
_GROWTH, _LARGEST_SHARE, _MOST_VALUES, _VALUES_A_ROW = 16, 4, 2**25, 32

# Rows get their importance from the seeds of a pilot sample, of this share of the search's rows.
# If all rows cost this many times what the pilot did, it missed a far group, whose importance could
# hide another's. Then the pilot is drawn again, by that importance.
_PILOT_SHARE, _MISSED, _MOST_PILOTS = 8, 16, 4

# With m rows a center, a sample's optimum is off by about 1 / m of the inertia. So its iterations
# end when they gain this share of that.
_SHARE_OF_ERROR = 0.1
_MOST_ITERATIONS, _TYPICAL_ITERATIONS = 100, 12


class AutoInitializer(Initializer):
    """The `Initializer` of ``init="auto"``. Without `searches`, it leaves out the search.

    The restarts after the first `n_auto` are those of plain k-means++.
    """

    def __init__(
        self,
        n_init: object,
        n_local_trials: int | None,
        n_clusters: int,
        known: ClassMeans | None,
        searches: bool,
        algorithm: str,
        n_auto: float,
    ) -> None:
        super().__init__("k-means++", n_init, n_local_trials, n_clusters, known)
        self._searches, self._algorithm, self._n_auto = searches, algorithm, n_auto
        self._has_own_trials = n_local_trials is not None

    def make(self, source: Dataset, seed: int, restart: int, verbose: object) -> Initialization:
        count, known = self._n_clusters, self._known
        if restart >= self._n_auto:
            return super().make(source, seed, restart, verbose)
        if known is None and has_optimal_centers(source):
            return Initialization(optimal_centers(source, count), is_optimal=True)
        n_rows, size = source.data.shape[0], _SEARCH_ROWS + _SEARCH_ROWS_A_CENTER * count
        has_all_means = self._has_all_means()
        if n_rows > 2 * size and count > 1:
            # A fit from the means of classes alone does not depend on the seed.
            return self._from_samples(source, size, 0 if has_all_means else seed, restart, verbose)
        if count == 1 or has_all_means:
            return super().make(source, seed, restart, verbose)
        with source.room_for_sample(n_rows, n_rows):
            return self._search(source.load(), seed, restart, verbose)

    def _search(
        self, rows: MemoryDataset, seed: int, restart: int, verbose: object
    ) -> Initialization:
        """Return centers for rows in memory."""
        count, known = self._n_clusters, self._known
        rng_key = derive_key(seed, Purpose.SEARCH, restart)
        if known is None and not self._has_own_trials:
            least = _SEARCHED_K if self._searches else LARGE_K
            if least <= count <= rows.n_rows // _LARGE_K_ROWS_A_CENTER:
                trained = initial_large_k(rows, count, rng_key, self._searches, self._algorithm)
                if trained is not None:
                    return Initialization(trained)
            if self._searches:
                return Initialization(search_centers(rows, count, rng_key, self._algorithm))
        initial = super().make(rows, seed, restart, verbose)
        if not self._searches or self._has_all_means():
            return initial
        kept = np.empty(0, np.intp) if known is None else known.clusters
        # The search leaves the first centers with their rows, so those of the classes go first.
        order = np.concatenate((kept, np.delete(np.arange(count), kept)))
        centers = repair_centers(rows, initial.centers[order], rng_key, self._algorithm, len(kept))
        return Initialization(centers[np.argsort(order)])

    def _from_samples(
        self, source: Dataset, size: int, seed: int, restart: int, verbose: object
    ) -> Initialization:
        """Search on a sample of `size` draws, and converge on a larger one that holds it."""
        n_rows, rng_key = source.data.shape[0], derive_key(seed, Purpose.CORESET, restart)
        most = _MOST_VALUES // (n_stored_values(source) // n_rows + _VALUES_A_ROW)
        growth = max(1, min(_GROWTH, min(n_rows // _LARGEST_SHARE, most) // size))
        with source.room_for_sample(size, growth * size) as has_room:
            small, large = _draw_coresets(source, self._n_clusters, size, growth, rng_key)
            loaded = large.load(source) if has_room else None
            rows = small.load(source) if loaded is None else small.within(large).load(loaded)
            count = min(
                _MOST_SEARCHES, _FEW_CLUSTERS // self._n_clusters, n_rows // _LARGEST_SHARE // size
            )
            centers = self._search_sample(rows, count, rng_key, verbose)
            if growth > 1:
                centers, _ = self._converge(source, small, rows, centers, verbose)
                del rows
            else:
                loaded = rows
            centers, inertia = self._converge(source, large, loaded, centers, verbose)
        return Initialization(centers, inertia=inertia)

    def _search_sample(
        self, rows: MemoryDataset, count: int, rng_key: int, verbose: object
    ) -> Floats:
        """Return the best centers of `count` searches, or of one if that is all they could find."""
        # Where a few rows have all the weight, the draws may find fewer than there are centers.
        if rows.n_rows < self._n_clusters:
            rows = rows.subset(np.arange(self._n_clusters) % rows.n_rows)
        if count <= 1 or not self._searches or self._has_all_means():
            return self._search(rows, rng_key, 0, verbose).centers
        found = (self._search(rows, rng_key, turn, verbose).centers for turn in range(count))
        return min(found, key=lambda centers: rows.cost(centers, rows.label(centers)))

    def _has_all_means(self) -> bool:
        return self._known is not None and len(self._known.clusters) == self._n_clusters

    def _converge(
        self,
        source: Dataset,
        sample: WeightedSample,
        loaded: MemoryDataset | None,
        centers: Floats,
        verbose: object,
    ) -> tuple[Floats, float]:
        """Iterate on a sample. Return the centers, and an estimate of their inertia on all rows."""
        assigner = SampleAssigner(source, sample, loaded, self._algorithm, _TYPICAL_ITERATIONS)
        gain = max(LEAST_GAIN, _SHARE_OF_ERROR * len(centers) / len(sample.rows))
        with progress(_MOST_ITERATIONS, "sample", verbose) as bar:
            outcome, inertia = lloyd_with_momentum(
                assigner, centers, _MOST_ITERATIONS, gain, bar, Momentum()
            )
        return outcome.centers, sample.in_datasets_units(inertia)


def _draw_coresets(
    source: Dataset, n_clusters: int, size: int, growth: int, rng_key: int
) -> tuple[WeightedSample, WeightedSample]:
    """Return samples of `size` draws and of `growth` times as many, which hold the first ones."""
    sampler = ImportanceSampler(source)
    for turn in range(_MOST_PILOTS):
        pilot_key = engine.subkey(rng_key, 2 + turn)
        pilot = WeightedSample.of(source, *sampler.draw([pilot_key], size // _PILOT_SHARE))
        rows = pilot.load(source)
        seeds = fewest_seeds(_pilot_seeds(rows, min(n_clusters, rows.n_rows), pilot_key), rows)
        expected = pilot.in_datasets_units(cost_as_float(rows.cost(seeds, rows.label(seeds))))
        if sampler.fit_to(seeds) <= _MISSED * expected:
            break
    drawn, weights = sampler.draw([engine.subkey(rng_key, 0)], growth * size)
    # One draw from each run of `growth` strata is a stratified sample too.
    places = np.arange(size) * growth
    places += (uniform(engine.subkey(rng_key, 1), size) * growth).astype(np.intp)
    small = WeightedSample.of(source, drawn[places], weights[places] * growth)
    return small, WeightedSample.of(source, drawn, weights)


def _pilot_seeds(rows: MemoryDataset, count: int, rng_key: int) -> Floats:
    """Return rough centers, in an order in which the first few are spread out too."""
    if count < LARGE_K:
        return run_plusplus(rows, count, 1, rng_key)[0].centers
    centers = train_large_k(rows, count, rng_key, n_passes=0)
    return centers[np.argsort(uniform(rng_key, count), kind="stable")]
