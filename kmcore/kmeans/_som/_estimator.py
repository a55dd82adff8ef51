"""The `SelfOrganizingMap` estimator: the phases of its training, and its measures of quality."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import Limits, add, cost_as_float, exact_sum, open_dataset
from kmcore._estimator import Schema, derived
from kmcore._mappings import guards_files
from kmcore._memory import require_memory
from kmcore._parameters import (
    AUTO,
    NON_NEGATIVE,
    Rule,
    Rules,
    as_seed,
    check_choice,
    choice,
    integer,
    is_int,
)
from kmcore._sampling import Purpose, by_weight, derive_key, draw_sample, evenly
from kmcore.kmeans._center_model import CenterModel
from kmcore.kmeans._som._grid import Grid
from kmcore.kmeans._som._training import on_principal_plane, smoothed_means
from kmcore.seeding._rows import check_values

if TYPE_CHECKING:
    from kmcore._data import Chunk, Dataset

# The radius shrinks in so many steps, on a sample of so many rows for each unit.
_ORDERING_STEPS, _ROWS_PER_UNIT = 20, 20
# So many rows give the principal plane.
_PLANE_ROWS = 256

_SHAPE = Rule[tuple[int, int]](
    "a pair of integers of at least 1",
    lambda value: (
        isinstance(value, tuple | list)
        and len(value) == 2
        and all(is_int(n) and n > 0 for n in value)
    ),
    lambda _, value: (int(value[0]), int(value[1])),
)


class SelfOrganizingMap(CenterModel):
    """Fit centers on a grid, so that neighbors on the grid stand for similar rows.

    Each center is a *unit*. Unit ``i`` is in row ``i // shape[1]`` and column ``i % shape[1]``.

    Parameters
    ----------
    shape : (int, int), default=(8, 8)
        The rows and columns of the grid.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    radius : float, default=0.7
        The final standard deviation, in steps of the grid, of the Gaussian by which a row pulls the
        units around its nearest. More gives a smoother map, and less a closer fit. 0 gives k-means.
    initial_radius : float or "auto", default="auto"
        The map is first ordered on a sample of 20 rows for each unit, while the radius shrinks from
        this value. "auto" is a quarter of the longer side. Up to `radius`, it skips that phase.
    init : "pca" or array-like of shape (n_units, n_features), default="pca"
        "pca" spreads the units over the plane of the first two principal axes.
    max_iter : int, default=10
        The most passes over all rows, at the final radius.
    tol : float, default=1e-3
        They end once the units' mean squared move is at most this share of the rows' mean squared
        distance to the nearest unit before the first.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples.
    memory_limit : int or str, optional
        Bytes, or a size such as "500MB", within which the rows are read in chunks.
    n_threads : int, optional
        Overrides the automatic limit on threads.

    Attributes
    ----------
    cluster_centers_ : ndarray, shape (n_units, n_features)
    labels_ : ndarray of int32, shape (n_samples,)
        Each row's nearest unit. Some units may have no row.
    positions_ : ndarray, shape (n_units, 2)
        The x and y of each unit on the grid. ``positions_[labels_]`` places the rows on the map.
    u_matrix_ : ndarray of the grid's shape
        Each unit's mean distance to the adjacent ones. Ridges in it separate clusters.
    quantization_error_ : float
        The mean distance, not squared, from a row to its nearest unit.
    topographic_error_ : float
        The share of rows whose two nearest units are not adjacent. Squares that touch at a corner
        are adjacent.
    inertia_ : float
        The sum of the squared distances to the nearest units.
    n_iter_ : int
        The passes over all rows.
    converged_ : bool
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names, all strings.

    Examples
    --------
    >>> from kmcore import SelfOrganizingMap
    >>> model = SelfOrganizingMap((1, 3)).fit([[0], [20], [10], [1], [21], [11]])
    >>> model.labels_.tolist(), model.topographic_error_
    ([0, 2, 1, 0, 2, 1], 0.0)
    """

    metric = "euclidean"

    inertia_: float
    quantization_error_: float
    topographic_error_: float
    n_iter_: int
    converged_: bool
    _shape_: tuple[int, int]
    _is_hexagonal_: bool

    _rules: ClassVar[Rules] = {
        "shape": _SHAPE,
        "topology": choice("rectangular", "hexagonal"),
        "radius": NON_NEGATIVE,
        "initial_radius": AUTO | NON_NEGATIVE,
        "max_iter": integer(0),
    }
    _stored_as: ClassVar[Schema] = {"grid_shape": "_shape_", "is_hexagonal": "_is_hexagonal_"}

    def __init__(
        self,
        shape: tuple[int, int] = (8, 8),
        *,
        topology: str = "rectangular",
        radius: float = 0.7,
        initial_radius: float | str = "auto",
        init: Any = "pca",
        max_iter: int = 10,
        tol: float = 1e-3,
        random_state: Any = None,
        memory_limit: int | str | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.radius = radius
        self.initial_radius = initial_radius
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    @derived
    def positions_(self) -> Floats:
        """The x and y of each unit on the grid."""
        return self._grid().positions()

    @derived
    def u_matrix_(self) -> Floats:
        """Each unit's mean distance to the adjacent ones."""
        (ones, others), centers = self._grid().edges(), np.asarray(self.cluster_centers_, float)
        lengths = np.sqrt(np.square(centers[ones] - centers[others]).sum(axis=1))
        ends = np.r_[ones, others]
        sums = np.bincount(ends, np.r_[lengths, lengths], len(centers))
        return np.asarray(sums / np.bincount(ends, None, len(centers)).clip(1)).reshape(
            self._shape_
        )

    @guards_files
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, out: Any = None) -> Self:
        """Order the map on a sample, and fit it to all rows.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, or rows in a file or in Dask
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        out : array-like of shape (n_samples,), optional
            Receives the labels, as in `KMeans.fit`.

        Returns
        -------
        self
        """
        params = self._checked_params()
        dataset = self._open(X, sample_weight, params.shape[0] * params.shape[1], out)
        grid = Grid(params.shape, params.topology == "hexagonal")
        centers = _ordered_centers(dataset, grid, params)
        assigner = dataset.assigner("auto", params.max_iter + 1)
        totals, n_iter, converged, threshold = assigner.step(centers), 0, False, 0.0
        if params.tol and params.max_iter:
            threshold = params.tol * cost_as_float(assigner.cost()) / totals.pooled()[1]
        while n_iter < params.max_iter and not converged:
            before, centers = centers, smoothed_means(totals, centers, grid, params.radius)
            totals, n_iter = assigner.step(centers), n_iter + 1
            with np.errstate(under="ignore"):
                converged = bool(np.square(centers - before).sum() / len(centers) <= threshold)
        quantization, topographic = _errors(dataset, centers, grid)
        self._store_fit(
            dataset.data,
            cluster_centers_=centers.astype(dataset.data.dtype, copy=False),
            inertia_=dataset.inertia(assigner.cost()),
            labels_=dataset.labels(centers, assigner.labels(), out),
            quantization_error_=quantization,
            topographic_error_=topographic,
            n_iter_=n_iter,
            converged_=converged,
            _shape_=grid.shape,
            _is_hexagonal_=grid.is_hexagonal,
        )
        return self

    @guards_files
    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """Return the mean distance from these rows to their nearest units."""
        return self._errors_of(X, sample_weight)[0]

    @guards_files
    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """Return the share of these rows whose two nearest units are not adjacent."""
        return self._errors_of(X, sample_weight)[1]

    def _errors_of(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        dataset, centers = self._query(X, sample_weight)
        dataset = dataset.persist(len(centers))
        dataset.reserve(len(centers))
        return _errors(dataset, centers, self._grid())

    def _grid(self) -> Grid:
        return Grid(self._shape_, self._is_hexagonal_)

    def _open(self, X: Any, sample_weight: Any, n_units: int, out: Any) -> Dataset:
        """Return the checked rows, which may be fewer than the units."""
        limits = Limits.of(self.n_threads, self.memory_limit)
        dataset = open_dataset(X, sample_weight, self.metric, limits).persist(n_units)
        n_rows, n_columns = dataset.data.shape
        n_bytes = 100 * n_units * (n_columns + 1) + 128 * int(max(self.shape)) ** 2
        require_memory(n_bytes, f"A map of shape={self.shape} in {n_columns:,} columns")
        dataset.reserve_labels(n_units, out)
        size = min(n_rows, max(_ROWS_PER_UNIT * n_units, _PLANE_ROWS))
        dataset.reserve_rows(size, f"a sample of {size:,} rows")
        dataset.scan()
        check_values(dataset)
        return dataset


def _ordered_centers(dataset: Dataset, grid: Grid, params: Any) -> Floats:
    """Return the centers after the ordering phase, which runs on a sample."""
    n_units, seed = len(grid.rows), as_seed(params.random_state)

    def draw(count: int, number: int, chances: Any) -> Array:
        rng_key = derive_key(seed, Purpose.MAP_SAMPLE, number)
        found = draw_sample(dataset, rng_key, min(count, dataset.data.shape[0]), chances)
        return np.sort(found.rows[np.isfinite(found.priorities)])

    if isinstance(params.init, str):
        check_choice("init", params.init, ["pca"])
        centers = on_principal_plane(dataset.take(draw(_PLANE_ROWS, 0, by_weight)), grid)
    else:
        centers = dataset.check_centers(params.init, "init")
        if len(centers) != n_units:
            raise ValueError(
                f"init has {len(centers)} rows, but shape={grid.shape} has {n_units} units."
            )
    centers = dataset.as_centers(centers.copy(), centers)
    start = max(grid.shape) / 4 if params.initial_radius == "auto" else params.initial_radius
    if start > params.radius:
        sample = dataset.subset(draw(max(_ROWS_PER_UNIT * n_units, _PLANE_ROWS), 1, evenly))
        assigner = sample.assigner("auto", _ORDERING_STEPS)
        for step in range(_ORDERING_STEPS):
            # The radius falls as a parabola, since small radii have the most detail to settle.
            left = 1 - step / _ORDERING_STEPS
            radius = params.radius + (start - params.radius) * left * left
            centers = smoothed_means(assigner.step(centers), centers, grid, radius)
    return centers


def _errors(dataset: Dataset, centers: Array, grid: Grid) -> tuple[float, float]:
    """Return the quantization error and the topographic error."""
    distance, apart, weight = dataset.map_reduce(_error_sums, add, centers, grid)
    return distance / weight, apart / weight


def _error_sums(chunk: Chunk, centers: Array, grid: Grid) -> tuple[int, int, int]:
    rows = chunk.read()
    units, sq_distances = rows.nearest(centers, min(2, len(centers)))
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    is_apart = ~grid.are_adjacent(units[:, 0], units[:, -1])
    with np.errstate(under="ignore"):
        distances = weights * np.sqrt(sq_distances[:, 0])
    return exact_sum(distances), exact_sum(weights * is_apart), exact_sum(weights)
