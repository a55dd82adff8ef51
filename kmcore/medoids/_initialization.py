"""The initial medoids, with which `_fasterpam` begins its search.

They are given rows, random rows, k-medoids++ (k-means++ with plain distances), or PAM's greedy
BUILD (Kaufman and Rousseeuw 1990).
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Int64s
from kmcore._errors import ParameterError
from kmcore._native import engine
from kmcore._parameters import check_choice
from kmcore._sampling import draw_distinct

if TYPE_CHECKING:
    from kmcore.medoids._problem import Problem

_NAMES = ("auto", "sampled", "k-medoids++", "build", "random")

# BUILD evaluates at least so many strips at a time, to keep threads busy.
_FIRST_STRIPS = 8


def check_init(init: Any, n_clusters: int, n_rows: int) -> str | Int64s:
    """Return the name of an initialization, or its rows."""
    if isinstance(init, str):
        return check_choice("init", init, _NAMES)
    wrong = ParameterError(
        f"init must be one of {', '.join(map(repr, _NAMES))}, or the integer positions of "
        f"n_clusters={n_clusters} rows; got {reprlib.repr(init)}."
    )
    try:
        rows = np.asarray(init)
    except ValueError:
        raise wrong from None
    if rows.shape != (n_clusters,) or rows.dtype.kind not in "iu":
        raise wrong
    if len(outside := rows[(rows < 0) | (rows >= n_rows)]):
        raise ValueError(f"init names row {outside[0]}, but X has rows 0 to {n_rows - 1}.")
    distinct, counts = np.unique(rows, return_counts=True)
    if counts.max() > 1:
        raise ValueError(f"init names row {distinct[counts.argmax()]} twice. Medoids must differ.")
    return rows.astype(np.int64)


def initialize(problem: Problem, pam: engine.Pam, init: str | Int64s, rng_key: int) -> None:
    """Fill the empty slots of `pam`."""
    if not isinstance(init, str):
        for slot, row in enumerate(init.tolist()):
            pam.place(slot, row)
    elif init == "build":
        _build(problem, pam)
    else:
        _draw(problem, pam, rng_key, by_distance=init == "k-medoids++")


def best_single(problem: Problem, pam: engine.Pam) -> int:
    """Return the row that would be best as the only medoid. The slots must be empty."""
    pam.evaluate(np.arange(-(-problem.n_rows // pam.strip_width), dtype=np.int64))
    return int(np.where(problem.eligible, pam.best_swaps["loss"], np.inf).argmin())


def _draw(problem: Problem, pam: engine.Pam, rng_key: int, by_distance: bool) -> None:
    """Draw rows by weight, or by weight times the distance to the medoids so far."""
    open_weights = problem.weights * problem.eligible
    for slot in range(problem.n_clusters):
        chances = open_weights
        if by_distance and slot:
            with np.errstate(under="ignore"):
                chances = open_weights * pam.clients["nearest"]
        if chances.any():
            turn = engine.subkey(rng_key, slot)
            row = int(draw_distinct(turn, 1, problem.n_rows, chances, problem.n_threads)[0])
        else:
            row = _unused_row(problem, pam)
        pam.place(slot, row)
        open_weights[row] = 0


def _build(problem: Problem, pam: engine.Pam) -> None:
    """Add the row that lowers the loss most, again and again: PAM's BUILD, evaluated lazily.

    A row's gain never rises as medoids are added, and rounding keeps that order. So its last gain
    is a bound, and only the strips with the highest bounds are evaluated again (Minoux 1978).
    """
    width = pam.strip_width
    strip_starts = np.arange(0, problem.n_rows, width)
    every_strip = np.arange(len(strip_starts), dtype=np.int64)
    pam.place(0, best_single(problem, pam))

    for slot in range(1, problem.n_clusters):
        stale = np.ones(len(every_strip), bool)
        count = len(every_strip) if slot == 1 else _FIRST_STRIPS
        gains = np.where(problem.eligible, pam.best_swaps["gain"], 0)
        while stale[(row := int(gains.argmax())) // width]:
            bounds = np.maximum.reduceat(gains, strip_starts)[stale]
            strips = every_strip[stale][np.argsort(-bounds, kind="stable")[:count]]
            pam.evaluate(strips)
            stale[strips], count = False, 2 * count
            gains = np.where(problem.eligible, pam.best_swaps["gain"], 0)
        pam.place(slot, row if gains[row] > 0 else _unused_row(problem, pam))


def _unused_row(problem: Problem, pam: engine.Pam) -> int:
    """Return a row that is not a medoid, an eligible one if possible, when none would help."""
    merits = problem.eligible.astype(np.int8)
    merits[pam.medoids[pam.medoids >= 0]] = -1
    return int(merits.argmax())
