"""Bin packing with conflicts: finds labels that meet the hard cannot-links and the size bounds.

The bins are the clusters, and the items are the nodes, which are rows that must stay together. Any
feasible labels will do, since distances play no part. Counting arguments prove the simple cases
infeasible. Otherwise local search and backtracking from src/constrained/bin_packing.pyx take
turns, with growing budgets. `Problem` in `_feasibility` uses this module.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmcore._arrays import Indices, Int32s
from kmcore._native.bin_packing import BinPacker
from kmcore.constraints._graph import Edges, Graph, leader_pins

if TYPE_CHECKING:
    from kmcore.constraints._knowledge import Knowledge
    from kmcore.constraints._sizes import Sizes

# The first round of searches does not count against the budget. Each may take _FIRST_STEPS steps,
# plus _FIRST_PASSES for each pair of a node and a cluster and for each end of an edge.
_FIRST_PASSES = 4
_FIRST_STEPS = 20_000

NO_PLACEMENT = "Every way to place the rows breaks a bound on the sizes or another constraint."


def refute_largest(known: Knowledge, sizes: Sizes, leaders: Indices) -> None:
    """Raise if a row, or rows that must stay together, fit into no cluster."""
    demands = sizes.sums(leaders, known.n_rows)
    if demands.max() > sizes.upper.max():
        rows = known.named(np.flatnonzero(leaders == demands.argmax()))
        what = f"{len(rows)} rows that must stay together with row" if len(rows) > 1 else "Row"
        sizes.refute(
            f"{what} {rows.tolist()[0]!r}: a size of {sizes.text(demands.max())}, but no cluster "
            f"holds more than {sizes.asked[1].max():.12g}.",
            rows,
        )


def refute_groups(known: Knowledge, sizes: Sizes, leaders: Indices) -> None:
    """Raise if arithmetic shows that rows which must stay together cannot fit."""
    refute_largest(known, sizes, leaders)
    pins = leader_pins(known, leaders)[leaders]
    pinned = sizes.sums(pins, known.n_clusters)
    if (over := pinned > sizes.upper).any():
        cluster = over.argmax()
        sizes.refute(
            f"Labels give cluster {cluster} a size of {sizes.text(pinned[cluster])}, but it holds "
            f"at most {sizes.text(sizes.upper[cluster])}.",
            known.named(np.flatnonzero(pins == cluster)),
        )
    lacking, left = (sizes.lower - pinned).clip(0).sum(), sizes.total - pinned.sum()
    if lacking > left:
        sizes.refute(
            f"Beyond the labelled rows, the lower bounds on the sizes ask for "
            f"{sizes.text(lacking)}, but only {sizes.text(left)} is left.",
            known.named(np.flatnonzero(pins >= 0)),
        )
    step = int(np.gcd.reduce(sizes.sums(leaders, known.n_rows)))
    fewest, most = -(-sizes.lower // step) * step, sizes.upper // step * step
    if (fewest > most).any() or not fewest.sum() <= sizes.total <= most.sum():
        sizes.refute(
            f"Rows that must stay together make every size a multiple of {sizes.text(step)}, and "
            f"no such sizes within the bounds add up to {sizes.text(sizes.total)}."
        )


def fill_counts(pins: Int32s, sizes: Sizes) -> Int32s:
    """Give clusters to the rows marked -1, where sizes count rows and arithmetic allows it."""
    pinned = sizes.sums(pins, len(sizes.lower))
    counts = np.maximum(sizes.lower, pinned)
    room = np.minimum(np.cumsum(sizes.upper - counts), sizes.total - counts.sum())
    labels = pins.copy()
    labels[pins < 0] = np.repeat(np.arange(len(counts)), counts + np.diff(room, prepend=0) - pinned)
    return labels


def pack(
    graph: Graph, hard: Edges, sizes: Sizes, colors: Int32s, restart: int, budget: int
) -> Int32s | None:
    """Return labels that fit, or None if the budget runs out. Every row must have a node.

    `colors` are labels from graph coloring, which break no hard cannot-link but ignore the sizes.
    The search starts from them, and `restart` varies its choices.
    """
    demands, degrees = sizes.sums(graph.node_of, len(colors)), np.diff(hard.starts)
    labels = colors.copy()
    packer = BinPacker(
        hard.starts, hard.neighbors, graph.pins, demands, sizes.lower, sizes.upper, labels, restart
    )
    order = np.lexsort((-degrees[: graph.n_movable], -demands[: graph.n_movable])).astype(np.int32)
    size = len(colors) * len(sizes.lower) + len(hard.neighbors)
    effort = _FIRST_STEPS + _FIRST_PASSES * size
    while True:
        labels[:] = colors
        if packer.local_search(effort):
            return labels
        labels[:] = colors
        packer.place_greedily(order[degrees[order] == 0])
        if packer.local_search(effort) or (fits := packer.backtrack(order, effort)):
            return labels
        if fits is not None:
            sizes.refute(NO_PLACEMENT)
        if budget <= 0:
            return None
        effort = min(3 * effort, 1 + budget // 3)
        budget -= 3 * effort
