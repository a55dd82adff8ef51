from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.int32]
_Ints: TypeAlias = NDArray[np.int64]

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def openmp_threads() -> int: ...
def openmp_version() -> int: ...
def openmp_runtime() -> str: ...
def peak_threads() -> int: ...

class Rows:
    def __init__(self, values: NDArray[Any] | tuple[Any, Any, Any, Any]) -> None: ...
    def take(self, numbers: _Ints) -> _Floats: ...

def extent(values: NDArray[Any], n_threads: int) -> tuple[float, float]: ...
def project(rows: Rows, origin: _Floats, direction: _Floats, n_threads: int) -> _Floats: ...
def unit_rows(
    rows: Rows, as_double: bool, n_threads: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]: ...
def distances_to(
    rows: Rows, centers: _Floats, labels: _Labels | None, n_threads: int
) -> _Floats: ...
def total_distance(
    rows: Rows, centers: _Floats, labels: _Labels | None, weights: _Floats | None, n_threads: int
) -> int: ...
def distance_matrix(
    rows: Rows, centers: _Floats, take_root: bool, as_double: bool, n_threads: int
) -> NDArray[Any]: ...
def nearest(
    rows: Rows, centers: _Floats, wanted: int, n_threads: int
) -> tuple[_Labels, _Floats]: ...

class Space:
    def __init__(
        self, rows: Rows, metric: str, is_zero: NDArray[np.bool_] | None, n_threads: int
    ) -> None: ...
    def distances(self, others: Space, points: _Ints) -> _Floats: ...
    def nearest(self, others: Space, points: _Ints) -> tuple[_Labels, _Floats]: ...
    @property
    def cycles(self) -> float: ...

def mean_distances(space: Space, labels: _Labels) -> _Floats: ...

class Swaps:
    strip_width: int
    medoids: _Ints
    clients: NDArray[np.void]
    offers: NDArray[np.void]
    def __init__(
        self,
        source: Space | Callable[[_Ints], _Floats],
        weights: _Floats,
        eligible: NDArray[np.bool_],
        n_slots: int,
        stores: bool,
        n_threads: int,
    ) -> None: ...
    def price(self, strips: _Ints) -> None: ...
    def place(self, slot: int, row: int) -> None: ...
    def swap_best(self) -> bool: ...
    def sweep(self) -> bool: ...

class Labeller:
    def __init__(self, rows: Rows, algorithm: str, passes: int, n_threads: int) -> None: ...
    def assign(self, centers: _Floats) -> None: ...
    def adopt(self, centers: _Floats, labels: _Labels, squares: _Floats) -> None: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def work(self) -> dict[str, int]: ...

class Chart:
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
    def fill(self, centers: _Floats, prices: _Floats | None = None) -> None: ...
    def bracket(self, node: int, center: int) -> tuple[float, float, float]: ...
    @property
    def nearest(self) -> _Labels: ...

class Transport:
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
        self, centers: _Floats, lower: _Ints, upper: _Ints, prices: _Floats, keeps_ties: bool
    ) -> int: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def loads(self) -> _Ints: ...
    @property
    def margins(self) -> _Floats: ...
    @property
    def work(self) -> dict[str, int]: ...

class Layout:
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
    @property
    def size(self) -> int: ...
    @property
    def count_at(self) -> int: ...

class Fork:
    def __init__(
        self,
        rows: Rows,
        layout: Layout,
        weights: _Floats | None,
        members: _Labels,
        anchor: _Floats,
        squares: _Floats,
        typical: float,
        most: float,
        algorithm: str,
        n_threads: int,
    ) -> None: ...
    def step(self, centers: _Floats, whole: _Ints) -> _Ints: ...
    @property
    def sides(self) -> _Labels: ...
    @property
    def looked(self) -> int: ...

def part_rows(
    rows: Rows,
    weights: _Floats | None,
    members: _Labels,
    sides: _Labels,
    points: _Floats,
    n_threads: int,
) -> list[tuple[_Labels, _Floats, float, float]]: ...
def descend(rows: Rows, centers: _Floats, children: _Labels, n_threads: int) -> _Labels: ...
def favor(labels: _Labels, n_clusters: int, weights: _Floats | None, squares: _Floats) -> None: ...
def lottery(
    ends: _Floats | None, n_rows: int, stream: int, count: int
) -> tuple[_Ints, _Floats]: ...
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
def substream(stream: int, index: int) -> int: ...
def integers(stream: int, count: int) -> NDArray[np.uint64]: ...
def race(stream: int, n_rows: int, weights: _Floats | None, n_threads: int) -> _Floats: ...

class Seeds:
    def __init__(
        self, rows: Rows, weights: _Floats | None, capacity: int, n_threads: int
    ) -> None: ...
    def draw(self, stream: int, count: int) -> _Ints: ...
    def add(self, point: _Floats) -> None: ...
    def add_best(self, candidates: _Ints) -> int: ...
    @property
    def exhausted(self) -> bool: ...
    @property
    def labels(self) -> _Labels: ...
    @property
    def squares(self) -> _Floats: ...

class Mixture:
    def __init__(
        self,
        count: int,
        spread: str | None,
        offsets: _Floats | None,
        means: _Floats | None,
        factors: _Floats | None,
        stream: int = 0,
    ) -> None: ...
    def moments(
        self,
        rows: Rows,
        weights: _Floats | None,
        known: _Labels | None,
        pivots: _Floats,
        spread: str | None,
        n_threads: int,
    ) -> tuple[float, _Floats, _Floats, _Floats]: ...
    def evaluate(
        self,
        rows: Rows,
        weights: _Floats | None,
        known: _Labels | None,
        wanted: str | None,
        as_double: bool,
        n_threads: int,
    ) -> tuple[float, NDArray[Any]]: ...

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
    def memberships(self, centers: _Floats, as_double: bool) -> NDArray[Any]: ...

def logarithms(values: _Floats) -> _Floats: ...
def normals(stream: int, count: int, n_threads: int) -> _Floats: ...
def cholesky(matrices: _Floats, n_threads: int) -> tuple[_Floats, NDArray[np.bool_]]: ...
def invert_upper(matrices: _Floats, n_threads: int) -> _Floats: ...
def multiply(left: _Floats, right: _Floats, n_threads: int) -> _Floats: ...
def class_sweep(
    numbers: _Floats,
    codes: _Labels,
    starts: _Ints,
    weights: _Floats | None,
    offsets: _Floats,
    gaussians: _Floats,
    costs: _Floats,
    wanted: str | None,
    n_threads: int,
) -> tuple[float, float, _Floats, NDArray[Any]]: ...

class ValueRows:
    def __init__(
        self, cells: _Labels, column_of: _Labels, weights: _Floats | None, n_threads: int
    ) -> None: ...
    def count_pairs(self) -> _Floats: ...
    def combine(self, basins: _Floats, combiner: str, p: float) -> _Floats: ...
    def sums(self, basins: _Floats) -> _Floats: ...
    def supports(self, starts: NDArray[np.int64], members: _Labels) -> _Floats: ...
    def first_regions(self, starts: NDArray[np.int64], members: _Labels) -> _Labels: ...

def find_regions(
    links: NDArray[np.uint64], column_of: _Labels, min_columns: int, most: int, budget: int
) -> tuple[NDArray[np.int64], _Labels] | None: ...
def diagonalize(matrix: _Floats) -> tuple[_Floats, _Floats]: ...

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
        self, codes: _Labels, numbers: _Floats, sizes: _Ints, gamma: float, n_threads: int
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
