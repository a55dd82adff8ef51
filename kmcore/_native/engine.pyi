from collections.abc import Callable
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.int32]
_Ints: TypeAlias = NDArray[np.int64]

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def openmp_threads() -> int: ...
def bound_cpus() -> int: ...
def openmp_version() -> int: ...
def openmp_runtime() -> str: ...
def peak_threads() -> int: ...

class MappingGuard:
    def __init__(self, mapping: object) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    @property
    def has_failed(self) -> bool: ...

def subkey(rng_key: int, index: int) -> int: ...
def skip(rng_key: int, count: int) -> int: ...
def integers(rng_key: int, count: int) -> NDArray[np.uint64]: ...
def sampling_priorities(
    rng_key: int, n_rows: int, weights: _Floats | None, n_threads: int
) -> _Floats: ...
def normals(rng_key: int, count: int, n_threads: int) -> _Floats: ...
def logarithms(values: _Floats) -> _Floats: ...
def exponentials(values: _Floats) -> _Floats: ...
def cholesky(matrices: _Floats, n_threads: int) -> tuple[_Floats, NDArray[np.bool_]]: ...
def invert_upper(matrices: _Floats, n_threads: int) -> _Floats: ...
def multiply(left: _Floats, right: _Floats, n_threads: int) -> _Floats: ...
def diagonalize(matrix: _Floats) -> tuple[_Floats, _Floats]: ...

class _Narrow(Protocol):
    stored: NDArray[Any]
    scales: NDArray[Any] | None

class Rows:
    def __init__(self, values: NDArray[Any] | _Narrow | tuple[Any, Any, Any, Any]) -> None: ...
    def take(self, numbers: _Ints) -> _Floats: ...

def extent(values: NDArray[Any] | _Narrow, n_threads: int) -> tuple[float, float]: ...
def project(rows: Rows, origin: _Floats, direction: _Floats, n_threads: int) -> _Floats: ...
def unit_rows(
    rows: Rows, dtype: DTypeLike, n_threads: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]: ...
def unit_scales(rows: Rows, n_threads: int) -> tuple[_Floats, NDArray[np.bool_]]: ...
def distances_to(
    rows: Rows, centers: _Floats, labels: _Labels | None, n_threads: int
) -> _Floats: ...
def total_distance(
    rows: Rows, centers: _Floats, labels: _Labels | None, weights: _Floats | None, n_threads: int
) -> int: ...
def distance_matrix(
    rows: Rows, centers: _Floats, take_root: bool, dtype: DTypeLike, n_threads: int
) -> NDArray[Any]: ...
def nearest(
    rows: Rows, centers: _Floats, wanted: int, n_threads: int
) -> tuple[_Labels, _Floats]: ...

class Space:
    def __init__(
        self,
        rows: Rows,
        metric: str,
        is_zero: NDArray[np.bool_] | None,
        n_threads: int,
        ceiling: float = ...,
    ) -> None: ...
    def distances(self, others: Space, points: _Ints) -> _Floats: ...
    def nearest(self, others: Space, points: _Ints) -> tuple[_Labels, _Floats]: ...
    @property
    def cycles(self) -> float: ...

def mean_distances(space: Space, labels: _Labels) -> _Floats: ...
def best_matching(rows: _Ints, columns: _Ints, weights: _Floats) -> _Ints: ...

class Pam:
    strip_width: int
    medoids: _Ints
    clients: NDArray[np.void]
    best_swaps: NDArray[np.void]
    def __init__(
        self,
        source: Space | Callable[[_Ints], _Floats],
        weights: _Floats,
        eligible: NDArray[np.bool_],
        n_slots: int,
        stores: bool,
        n_threads: int,
    ) -> None: ...
    def evaluate(self, strips: _Ints) -> None: ...
    def place(self, slot: int, row: int) -> None: ...
    def pam_pass(self) -> bool: ...
    def fasterpam_pass(self) -> bool: ...

class Assigner:
    def __init__(
        self,
        rows: Rows,
        algorithm: str,
        passes: int,
        n_threads: int,
        chunk_rows: int = 0,
        most_groups: int = 0,
    ) -> None: ...
    def assign(self, centers: _Floats) -> None: ...
    def adopt(self, centers: _Floats, labels: _Labels, sq_distances: _Floats) -> None: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def work(self) -> dict[str, int]: ...
    def move(self, centers: _Floats) -> None: ...
    def new_bounds(self, n_rows: int) -> NDArray[np.float32]: ...
    def label(
        self,
        rows: Rows,
        labels: _Labels,
        bounds: NDArray[np.float32] | None,
        is_known: bool,
        lasting: bool,
    ) -> None: ...
    def label_unread(self, labels: _Labels, bounds: NDArray[np.float32]) -> bool: ...

class CostTable:
    def __init__(
        self,
        singles: Rows,
        rows: _Labels,
        means: Rows | None,
        n_centers: int,
        width: int,
        n_threads: int,
        factors: _Floats | None = None,
    ) -> None: ...
    def fill(self, centers: _Floats, potentials: _Floats | None = None) -> None: ...
    def interval(self, node: int, center: int) -> tuple[float, float, float]: ...
    @property
    def nearest(self) -> _Labels: ...

class MinCostFlow:
    def __init__(
        self,
        rows: Rows,
        listed: _Labels,
        rates: _Floats | None,
        supplies: _Ints | None,
        n_clusters: int,
        n_threads: int,
    ) -> None: ...
    def solve(
        self, centers: _Floats, lower: _Ints, upper: _Ints, potentials: _Floats, keeps_ties: bool
    ) -> int: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def loads(self) -> _Ints: ...
    @property
    def margins(self) -> _Floats: ...
    @property
    def work(self) -> dict[str, int]: ...

class AccumulatorFormat:
    def __init__(
        self, n_rows: int, n_columns: int, low: int, high: int, weight_low: int
    ) -> None: ...
    def update(
        self,
        records: _Ints,
        rows: Rows,
        weights: _Floats | None,
        labels: _Labels,
        counted: _Labels,
        n_threads: int,
    ) -> None: ...
    def weight(self, record: _Ints) -> float: ...
    def means(
        self,
        records: _Ints,
        previous: _Floats,
        round_to_float: bool,
        unit_length: bool,
        n_threads: int,
    ) -> tuple[_Floats, float, bool]: ...
    def momentum_step(
        self,
        records: _Ints,
        centers: _Floats,
        origin: _Floats,
        velocity: _Floats,
        relaxation: float,
        momentum: float,
        round_to_float: bool,
        unit_length: bool,
        n_threads: int,
    ) -> tuple[_Floats, float, float, float, float]: ...
    @property
    def size(self) -> int: ...
    @property
    def count_at(self) -> int: ...

class TwoMeans:
    def __init__(
        self,
        rows: Rows,
        sum_format: AccumulatorFormat,
        weights: _Floats | None,
        members: _Labels,
        anchor: _Floats,
        sq_dists: _Floats,
        mean_sq_dist: float,
        max_sq_dist: float,
        algorithm: str,
        n_threads: int,
    ) -> None: ...
    def step(self, centers: _Floats, whole: _Ints) -> _Ints: ...
    @property
    def sides(self) -> _Labels: ...
    @property
    def rows_read(self) -> int: ...

def split_rows(
    rows: Rows,
    weights: _Floats | None,
    members: _Labels,
    sides: _Labels,
    points: _Floats,
    n_threads: int,
) -> list[tuple[_Labels, _Floats, float, float]]: ...
def descend(rows: Rows, centers: _Floats, children: _Labels, n_threads: int) -> _Labels: ...
def repair(
    rows: Rows,
    weights: _Floats | None,
    sum_format: tuple[AccumulatorFormat, int, bool, bool, int, int],
    centers: _Floats,
    n_kept: int,
    passes: int,
    algorithm: str,
    rng_key: int,
) -> None: ...
def stratified_points(rng_key: int, length: float, count: int) -> _Floats: ...
def importance_ends(
    labels: _Labels,
    sq_distances: _Floats,
    weights: _Floats | None,
    cluster_rates: _Floats,
    total_weight: float,
    rate: float,
) -> _Floats: ...
def inverse_cdf(ends: _Floats, points: _Floats) -> _Ints: ...
def add_to_means(
    rows: Rows,
    weights: _Floats | None,
    labels: _Labels,
    centers: _Floats,
    totals: _Floats,
    lengths: _Floats | None,
    round_to_float: bool,
    n_threads: int,
) -> tuple[_Floats, float, float]: ...

D2_WEIGHT_FALL: int

def d2_exponent(n_rows: int, largest: float) -> int: ...
def d2_pick_parts(sums: NDArray[np.uint64], rng_key: int, count: int) -> list[tuple[int, int]]: ...
def d2_sum(sq_dists: _Floats, weights: _Floats | None, exponent: int) -> int: ...
def d2_pick_row(sq_dists: _Floats, weights: _Floats | None, exponent: int, offset: int) -> int: ...

class ChunkSeeds:
    def __init__(
        self, rows: Rows, count: int, capacity: int, lasting: bool, n_threads: int
    ) -> None: ...
    def step(
        self,
        rows: Rows,
        weights: _Floats | None,
        points: _Floats,
        winner: int,
        exponent: int,
        candidates: _Floats,
    ) -> NDArray[np.uint64]: ...
    @property
    def count(self) -> int: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def sq_dists(self) -> _Floats: ...

class Seeds(ChunkSeeds):
    def __init__(
        self, rows: Rows, weights: _Floats | None, capacity: int, n_threads: int
    ) -> None: ...
    def draw(self, rng_key: int, count: int) -> _Ints: ...
    def add(self, point: _Floats) -> None: ...
    def add_best(self, candidates: _Ints) -> int: ...
    @property
    def exhausted(self) -> bool: ...
    def result(self, chosen: _Ints) -> tuple[_Floats, tuple[_Labels, _Floats]]: ...

def train_large_k(
    rows: Rows,
    weights: _Floats | None,
    on_sphere: bool,
    n_clusters: int,
    n_passes: int,
    is_even: bool,
    rng_key: int,
    n_threads: int,
) -> _Labels | None: ...

class Mixture:
    def __init__(
        self,
        count: int,
        covariance_type: str | None,
        offsets: _Floats | None,
        means: _Floats | None,
        factors: _Floats | None,
        rng_key: int = 0,
    ) -> None: ...
    def moments(
        self,
        rows: Rows,
        weights: _Floats | None,
        known: _Labels | None,
        pivots: _Floats,
        covariance_type: str | None,
        n_threads: int,
    ) -> tuple[float, _Floats, _Floats, _Floats]: ...
    def evaluate(
        self,
        rows: Rows,
        weights: _Floats | None,
        known: _Labels | None,
        wanted: str | None,
        dtype: DTypeLike,
        n_threads: int,
    ) -> tuple[float, NDArray[Any]]: ...

def distinct_values(
    values: _Floats, weights: _Floats | None, n_threads: int
) -> tuple[_Floats, _Floats]: ...
def optimal_centers(values: _Floats, weights: _Floats, n_clusters: int) -> _Floats: ...

class Fuzzy:
    def __init__(
        self,
        rows: Rows,
        weights: _Floats | None,
        known: _Labels | None,
        m: float,
        label_weight: float,
        n_threads: int,
    ) -> None: ...
    def sums(
        self, centers: _Floats, shifts: _Floats | None = None
    ) -> tuple[float, float, _Floats, _Floats]: ...
    def peaks(self, centers: _Floats) -> _Floats: ...
    def objective(self, centers: _Floats) -> float: ...
    def memberships(self, centers: _Floats, dtype: DTypeLike) -> NDArray[Any]: ...

def autoclass_e_step(
    numbers: _Floats,
    codes: _Labels,
    starts: _Ints,
    weights: _Floats | None,
    offsets: _Floats,
    gaussians: _Floats,
    costs: _Floats,
    factors: _Floats | None,
    inverses: _Floats | None,
    whitened_means: _Floats | None,
    wanted: str | None,
    n_threads: int,
) -> tuple[float, float, list[_Floats], NDArray[Any]]: ...
def log_gammas(values: _Floats) -> _Floats: ...
def propagate_beliefs(
    starts: _Ints,
    ends: _Ints,
    is_must: NDArray[np.uint8],
    error_rate: float,
    evidence: _Floats,
    sweeps: int,
    cavities: _Floats,
) -> _Floats: ...

class ValueRows:
    def __init__(
        self, cells: _Labels, column_of: _Labels, weights: _Floats | None, n_threads: int
    ) -> None: ...
    def count_pairs(self) -> _Floats: ...
    def combine(self, basins: _Floats, combiner: str, p: float) -> _Floats: ...
    def sums(self, basins: _Floats) -> _Floats: ...
    def supports(self, starts: NDArray[np.int64], members: _Labels) -> _Floats: ...
    def first_regions(self, starts: NDArray[np.int64], members: _Labels) -> _Labels: ...
    def nearest_regions(self, scores: _Floats) -> _Labels: ...

def find_regions(
    links: NDArray[np.uint64], column_of: _Labels, min_columns: int, most: int, budget: int
) -> tuple[NDArray[np.int64], _Labels] | None: ...

COMMON_ITEMS: int

class BasketIndex:
    def __init__(
        self,
        sets: tuple[NDArray[Any], ...],
        holder_starts: NDArray[np.int64],
        holders: NDArray[np.int32],
        theta: float,
        n_threads: int,
    ) -> None: ...
    def search(self, chosen: _Labels, starts: NDArray[np.int64] | None = None) -> NDArray[Any]: ...
    def label(self, sets: tuple[NDArray[Any], ...], labels: _Labels, norms: _Floats) -> _Labels: ...

def merge_by_links(
    starts: NDArray[np.int64],
    neighbors: NDArray[np.int32],
    exponent: float,
    max_pairs: int,
    max_partners: int,
    n_threads: int,
) -> NDArray[np.int32] | str: ...
def integer_powers(count: int, exponent: float) -> _Floats: ...

class MixedRows:
    def __init__(
        self,
        codes: _Labels,
        numbers: _Floats,
        sizes: _Ints,
        factors: _Floats,
        gamma: float,
        margin: float,
        n_threads: int,
    ) -> None: ...
    def assign(self, modes: _Labels, means: _Floats) -> tuple[_Labels, _Floats]: ...
    def update(
        self,
        modes: _Labels,
        means: _Floats,
        labels: _Labels,
        weights: _Floats,
        is_stale: NDArray[np.uint8],
    ) -> None: ...

class CondensedMatrix:
    def __init__(self, space: Space, weights: _Floats | None) -> None: ...
    def nearest(self, live: _Ints, slots: _Ints) -> tuple[_Ints, _Floats]: ...
    def merge(self, live: _Ints, slots: _Ints, partners: _Ints, shares: _Floats | None) -> None: ...

def nearest_outside(
    space: Space, rows: _Ints, groups: _Ints, scales: _Floats, squared: bool
) -> tuple[_Ints, _Floats]: ...
def merge_sparse_means(
    rows: Rows, kept: _Ints, partners: _Ints, shares: _Floats
) -> tuple[_Floats, _Labels, _Ints]: ...
def diana(matrix: _Floats, n_threads: int) -> tuple[_Ints, _Floats]: ...
def disjoint_pairs(pairs: _Ints, n_rows: int) -> NDArray[np.bool_]: ...
def union_groups(groups: _Ints, pairs: _Ints) -> NDArray[np.bool_]: ...
def linkage_from_pairs(pairs: _Ints) -> _Floats: ...

class KdTree:
    def __init__(self, source: Space | Rows, n_threads: int) -> None: ...
    def kth_neighbor_distances(self, rank: int) -> _Floats: ...

def dbscan(
    tree: KdTree, radius: float, min_weight: float, weights: _Floats | None
) -> tuple[_Labels, NDArray[np.bool_]]: ...

FARTHEST_PLACE: int

def widen_ranges(rows: Rows, ranges: _Floats) -> None: ...
def locate(
    rows: Rows, columns: _Ints, bounds: _Floats, intervals: int, n_threads: int
) -> _Ints: ...

class CellTable:
    capacity: int
    def __init__(self, axes: int, capacity: int) -> None: ...
    def places(self) -> _Ints: ...
    def add(self, places: _Ints) -> _Labels: ...
    def find(self, places: _Ints, n_threads: int) -> _Labels: ...
    def connect(self, steps: _Ints) -> _Labels: ...

def merge_peaks(
    density: _Floats, order: _Labels, offsets: _Ints, n_near: int, ratio: float, noise: float
) -> _Labels: ...
def summarize_rows(
    rows: Rows, weights: _Floats | None, cells: _Labels, summaries: _Floats
) -> None: ...
def merge_summaries(parts: _Floats, cells: _Labels, summaries: _Floats) -> None: ...
def weigh_units(
    rows: _Labels,
    units: _Labels,
    codes: NDArray[np.uint16],
    intervals: int,
    weights: _Floats | None,
    chosen: _Ints,
    n_keys: int,
    n_threads: int,
) -> _Floats: ...
def narrow_members(
    rows: _Labels, units: _Labels, codes: NDArray[np.uint16], intervals: int, numbers: _Labels
) -> tuple[_Labels, _Labels]: ...

class Graph:
    def __init__(self, matrix: Any) -> None: ...
    def sweep_cut(self, order: _Labels) -> int: ...
    def move_nodes(self, labels: _Labels, clusters: int, passes: int) -> None: ...
    def heaviest_edges(
        self, labels: NDArray[np.int32] | None
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
    def aggregate_nodes(self) -> _Labels: ...
