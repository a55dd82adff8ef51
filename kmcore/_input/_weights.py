"""Check ``sample_weight``, and scale it by a power of two (exactly), so that no sum overflows.

Every estimator and function that takes weights reads them here.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._input._alignment import check_index
from kmcore._input._lazy_arrays import is_lazy_array, refuse_collection
from kmcore._input._rules import FILL_ADVICE, REAL_KINDS, from_objects, not_real
from kmcore._input._tensors import in_numpy_type

_SHAPE_ADVICE = "Pass one weight for each of the {} rows, or a single number."


def as_weights(
    sample_weight: Any,
    n_rows: int,
    name: str = "sample_weight",
    index: Any = None,
    signed: bool = False,
) -> Array | None:
    """Return one finite, non-negative float64 weight a row, not all zero, or None for None.

    A single number is every row's weight. The result is contiguous and may be the user's own
    memory: never write to it. `index` is that of the rows, if they are a pandas frame. With
    `signed`, weights may be negative too.
    """
    if sample_weight is None:
        return None
    refuse_collection(sample_weight, name)
    if is_lazy_array(sample_weight) and (shape := tuple(sample_weight.shape)):
        if len(shape) > 1:
            raise _wrong_shape(name, shape, n_rows)
        sample_weight = sample_weight[:]
    weights = chunk_of_weights(sample_weight, n_rows, name, 0, signed)
    check_index(sample_weight, name, index)
    check_some_weight(np.abs(weights).max() if signed else weights.max(), name)
    return weights


def check_some_weight(heaviest: float, name: str = "sample_weight") -> None:
    """Refuse weights whose largest is zero."""
    if heaviest == 0:
        raise ValueError(f"{name} is zero for every row. Give at least one a positive weight.")


def chunk_of_weights(
    sample_weight: Any, n_rows: int, name: str, first_row: int, signed: bool = False
) -> Array:
    """Do what `as_weights` does for the rows from `first_row` on, which may all be weightless."""
    weights = _one_per_row(sample_weight, n_rows, name, first_row)
    if weights.dtype.kind == "O":
        weights = from_objects(weights[:, None], name)[:, 0]
    elif weights.dtype.kind not in REAL_KINDS:
        raise not_real(weights.dtype.kind, name, f"dtype {weights.dtype}")
    weights = np.require(weights, np.float64, ["C", "A"])

    least = -np.finfo(float).max if signed else 0
    if not (weights.min() >= least and weights.max() < math.inf):
        row = int(np.argmin(np.isfinite(weights) & (weights >= least)))
        weight = weights[row]
        fault = "NaN" if math.isnan(weight) else "infinite" if weight > 0 else "negative"
        raise ValueError(
            f"{name} is {fault} at row {first_row + row} ({weight}). Give every row a finite "
            "weight of zero or more."
        )
    return weights


def _one_per_row(sample_weight: Any, n_rows: int, name: str, first_row: int) -> Array:
    try:
        weights = np.asarray(in_numpy_type(sample_weight, name))
    except ValueError as error:
        raise ValueError(f"{name} is ragged. {_SHAPE_ADVICE.format(n_rows)}") from error
    if weights.shape not in ((), (n_rows,)):
        raise _wrong_shape(name, weights.shape, n_rows)
    if isinstance(sample_weight, np.ndarray) and np.any(getattr(sample_weight, "mask", False)):
        row = first_row + np.ma.getmaskarray(sample_weight).argmax()
        raise ValueError(f"{name} has a masked entry at row {row}. {FILL_ADVICE}")
    return weights if weights.ndim else np.broadcast_to(weights, n_rows)


def _wrong_shape(name: str, shape: tuple[int, ...], n_rows: int) -> ValueError:
    return ValueError(f"{name} has shape {shape}. {_SHAPE_ADVICE.format(n_rows)}")


def scale_weights(weights: Array | None, n_rows: int) -> tuple[Array, int]:
    """Return the weights divided by a power of two, so that none exceeds 1, and its exponent."""
    if weights is None:
        return np.ones(n_rows), 0
    exponent = math.frexp(weights.max())[1]
    with np.errstate(under="ignore"):
        return np.ldexp(weights, -exponent), exponent


def as_scaled_weights(sample_weight: Any, n_rows: int, index: Any) -> tuple[Array, int]:
    """Do `as_weights` and then `scale_weights`."""
    return scale_weights(as_weights(sample_weight, n_rows, index=index), n_rows)


def in_users_weights(total: float, exponent: int) -> float:
    """Undo `scale_weights` in a weighted sum."""
    with np.errstate(over="ignore", under="ignore"):
        return float(np.ldexp(total, exponent))
