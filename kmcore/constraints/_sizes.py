"""Bounds on the clusters' sizes, as whole numbers, and the arithmetic that refutes them.

A row's demand is what it adds to its cluster's size. Demands are held in fixed point, so that any
sum of them is exact. `_capacities` reads each column of demands here.
"""

from __future__ import annotations

import math
import reprlib
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._errors import InfeasibleConstraintsError, ParameterError
from kmcore._parameters import check_flag, check_real

# A bound is widened by this share, since decimal fractions are not exact in binary.
_DECIMAL_ROOM = 2.0**-50

# A cluster's load was summed in float64, so it may be off by about this share.
_LOAD_ROOM = 2.0**-42

# A bound is refused if the rounding of the demands could blur it by more than this share.
_MOST_BLUR = 1e-4


class Sizes(NamedTuple):
    """Each row's demand and each cluster's bounds, as multiples of `unit`.

    Attributes
    ----------
    demands : ndarray of int64, or None
        None if every row has one unit. Any sum of them is exact in float64.
    asked : ndarray, shape (2, n_clusters)
        The bounds in the user's terms.
    title : str
        What errors call this capacity, if it is one of several.
    """

    lower: Int64s
    upper: Int64s
    demands: Int64s | None
    total: int
    unit: float
    asked: Floats
    title: str = ""

    @property
    def opening(self) -> str:
        """The words that begin an error about this capacity."""
        return f"Sizes by {self.title} cannot be met. " if self.title else ""

    def can_bind(self) -> bool:
        """Tell whether any labels would break a bound."""
        return bool(self.lower.any() or (self.upper < self.total).any())

    def sums(self, groups: Array, count: int) -> Int64s:
        """Return the total demand of each group, given each row's group or -1."""
        return np.bincount(groups + 1, self.demands, count + 1)[1:].astype(np.int64)

    def text(self, units: Any) -> str:
        """Return an amount in the user's terms."""
        return f"{int(units) * self.unit:.12g}"

    def refute(self, fact: str, rows: Any = ()) -> NoReturn:
        """Raise, since these bounds cannot be met."""
        advice = "Widen size_min, size_max or balance_tolerance, or change n_clusters."
        raise InfeasibleConstraintsError(f"{self.opening}{fact} {advice}", rows)


def read_sizes(
    n_rows: int,
    n_clusters: int,
    *,
    size_min: Any,
    size_max: Any,
    balanced: object,
    balance_tolerance: object,
    weights: Floats | None,
    loads: Any = None,
) -> Sizes:
    """Check the bounds. `balanced` narrows those of `size_min` and `size_max`.

    If the clusters hold `loads` already, the result has the bounds on what these rows add.
    """
    held = _per_cluster(loads, 0, n_clusters, "loads", weights is None)
    lower = _per_cluster(size_min, 0, n_clusters, "size_min", weights is None)
    upper = _per_cluster(size_max, math.inf, n_clusters, "size_max", weights is None)
    demands, unit, rounding, share = (
        (None, 1.0, 0.0, 0.0) if weights is None else _in_units(weights, n_clusters)
    )
    total = n_rows if demands is None else int(demands.sum())
    tolerance = check_real("balance_tolerance", balance_tolerance, 0)
    if check_flag("balanced", balanced):
        if weights is not None and tolerance == 0:
            raise ParameterError(
                "balanced=True with size_weight needs a balance_tolerance, since sums of weights "
                "can seldom be made equal. 0.05 keeps each within 5% of the mean."
            )
        whole = total * unit + math.fsum(held)
        mean = whole / n_clusters
        low, high = mean * (1 - tolerance), mean * (1 + tolerance)
        if weights is None:
            low = min(math.floor(mean), math.ceil(max(low, 0) * (1 - _DECIMAL_ROOM)))
            high = max(math.ceil(mean), math.floor(min(high, whole) * (1 + _DECIMAL_ROOM)))
        lower, upper = np.maximum(lower, low), np.minimum(upper, high)
    elif tolerance:
        raise ParameterError("balance_tolerance loosens balanced=True. Set that too.")
    asked = np.stack((lower, upper))
    if held.any():
        asked = _less_loads(asked, held, _LOAD_ROOM if (held % 1).any() or rounding else 0.0)
    with np.errstate(over="ignore"):
        bounds = np.minimum(asked / unit, 2 * (total + rounding + 1))
    blur = np.minimum(rounding, share * bounds)
    if (is_blurred := blur > _MOST_BLUR * bounds).any():
        raise ValueError(
            f"A bound of {asked[is_blurred].min():.12g} is too small beside size_weight's total of "
            f"{total * unit:.12g} for float64 sums. Cap the largest weights, or set the negligible "
            "ones to zero."
        )
    fewest = np.ceil(bounds[0] * (1 - _DECIMAL_ROOM) - blur[0]).clip(0, total + 1)
    most = np.floor(bounds[1] * (1 + _DECIMAL_ROOM) + blur[1]).clip(0, total)
    return Sizes(fewest.astype(np.int64), most.astype(np.int64), demands, total, unit, asked)


def refute_bounds(sizes: Sizes) -> None:
    """Raise if the bounds contradict each other or the total."""
    (lowest, highest), total = sizes.asked, sizes.text(sizes.total)
    rows = (
        f"the {total} rows" if sizes.unit == 1 and sizes.demands is None else f"a total of {total}"
    )
    steps = "" if sizes.unit == 1 else f" Sizes are multiples of {sizes.unit:.12g}."
    if (crossed := (lowest > highest) | (sizes.lower > np.maximum(sizes.upper, 0))).any() and (
        lowest[cluster := crossed.argmax()] > highest[cluster]
        or sizes.lower[cluster] <= sizes.total
    ):
        sizes.refute(
            f"Cluster {cluster} must have a size of at least {lowest[cluster]:.12g} and at most "
            f"{highest[cluster]:.12g}.{steps * bool(lowest[cluster] <= highest[cluster])}"
        )
    if sizes.lower.sum() > sizes.total:
        steps *= bool(lowest.sum() <= sizes.total * sizes.unit)
        sizes.refute(
            f"The lower bounds on the sizes ask for {_sum(lowest)}, more than {rows}.{steps}"
        )
    if sizes.upper.sum() < sizes.total:
        steps *= bool(highest.sum() >= sizes.total * sizes.unit)
        sizes.refute(
            f"The upper bounds on the sizes hold {_sum(highest)}, too little for {rows}.{steps}"
        )


def _less_loads(bounds: Floats, loads: Floats, room: float) -> Floats:
    lower, upper = bounds[0] - loads * (1 + room), bounds[1] - loads * (1 - room)
    if upper[cluster := upper.argmin()] < 0:
        raise InfeasibleConstraintsError(
            f"Cluster {cluster} already has a size of {loads[cluster]:.12g}, but holds at most "
            f"{bounds[1, cluster]:.12g}. Widen size_max or balance_tolerance."
        )
    # The rounding that is all a full cluster has left would be refused as too small a bound.
    bounds = np.stack((lower, upper))
    return np.where(bounds > 2 * room * loads, bounds, 0)


def _sum(bounds: Floats) -> str:
    if (bounds == bounds[0]).all():
        return f"{len(bounds)} x {bounds[0]:.12g} = {bounds.sum():.12g}"
    return f"{bounds.sum():.12g} in all"


def _per_cluster(
    bound: Any, default: float, n_clusters: int, name: str, counts_rows: bool
) -> Floats:
    values = np.asarray(default if bound is None else bound)
    is_valid = values.dtype.kind in "iuf" and values.shape in ((), (n_clusters,))
    if not is_valid or not (values >= 0).all() or (default == 0 and np.isinf(values).any()):
        raise ParameterError(
            f"{name} must be a number of at least 0, or one for each of the {n_clusters} clusters; "
            f"got {reprlib.repr(bound)}."
        )
    if counts_rows and (values != np.floor(values)).any():
        raise ParameterError(
            f"{name} counts rows, so it must be whole; got {reprlib.repr(bound)}. To bound a sum "
            "instead, pass size_weight."
        )
    return np.broadcast_to(values.astype(np.float64), n_clusters)


def _in_units(weights: Floats, n_clusters: int) -> tuple[Int64s | None, float, float, float]:
    """Return whole demands, their unit, and how far a sum may be off: in units, and as a share."""
    if not weights.any():
        return np.zeros(len(weights), np.int64), 1.0, 0.0, 0.0
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    if not 1e-280 < total < 1e280:
        raise ValueError(f"size_weight adds up to {total:.3g}. Rescale it to lie nearer to 1.")
    bits = min(52, 61 - n_clusters.bit_length())
    unit = math.ldexp(1, math.frexp(total)[1] - bits)
    exact = weights / unit
    demands = np.maximum(np.rint(exact), weights > 0).astype(np.int64)
    errors, divisor = np.abs(demands - exact), int(np.gcd.reduce(demands))
    rounding = float(np.count_nonzero(errors) + np.count_nonzero(errors > 0.5)) / 2 / divisor
    share = float((errors / np.maximum(exact, 0.5)).max())
    demands //= divisor
    return None if (demands == 1).all() else demands, unit * divisor, rounding, share
