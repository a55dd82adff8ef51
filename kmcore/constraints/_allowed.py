"""The clusters that each row may join, and the proofs that they are too few.

A mask is held as one row of bits for each row, lowest first. Whether the rows fit into their
allowed clusters is a maximum flow if rows may be split, and a minimum cut names the clusters at
fault (Hall's theorem). Under cannot-links it is a list coloring.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kmcore._arrays import Indices, Int32s, Int64s, Mask
from kmcore._errors import InfeasibleConstraintsError
from kmcore._input import column_labels, column_order
from kmcore._input._sparse import is_sparse
from kmcore._memory import require_memory
from kmcore.constraints._graph import Edges, Graph
from kmcore.constraints._witness import listed, witness_of_rows

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from kmcore.constraints._knowledge import Knowledge
    from kmcore.constraints._sizes import Sizes

Bits: TypeAlias = "NDArray[np.uint8]"

# SciPy's flow counts in 32 bits.
_FLOW_BITS = 30


def read_allowed(
    allowed: Any, n_rows: int, n_clusters: int, namings: Sequence[Any] = ()
) -> Bits | None:
    """Check a dense or sparse mask. Return None if it bars nothing.

    The columns of a frame may name the clusters by one of the `namings`, or by their numbers.
    """
    if allowed is None:
        return None
    names = column_labels(allowed)
    try:
        mask: Any = allowed.tocoo() if is_sparse(allowed) else np.asarray(allowed)
    except ValueError as error:
        raise ValueError("allowed is ragged. Pass a column for each cluster.") from error
    if mask.shape != (n_rows, n_clusters):
        raise ValueError(
            f"allowed has shape {mask.shape}, but it needs a row for each of the {n_rows} rows and "
            f"a column for each of the {n_clusters} clusters."
        )
    if mask.dtype == object and all(isinstance(each, int | np.bool_) for each in mask.flat):
        mask = mask.astype(np.float64)  # As from the nullable or mixed columns of a frame.
    values = mask.data if is_sparse(mask) else mask
    if values.dtype != bool and (values.dtype.kind not in "iuf" or (values != (values > 0)).any()):
        raise ValueError("allowed must hold only True and False, or 1 and 0.")
    if is_sparse(mask):
        require_memory(n_rows * (n_clusters // 8 + 1), "The mask of allowed clusters")
        bits = np.zeros((n_rows, (n_clusters + 7) // 8), np.uint8)
        shifted = (values != 0).astype(np.uint8) << (mask.col % 8).astype(np.uint8)
        np.bitwise_or.at(bits, (mask.row, mask.col // 8), shifted)
    else:
        for wanted in (list(each) for each in (*namings, range(n_clusters)) if each is not None):
            if names is not None and _are_related(names, wanted):
                mask = mask[:, column_order(names, "allowed", wanted, "the model") or slice(None)]
                break
        bits = packed(mask.astype(bool, copy=False))
    return None if (bits == packed(np.ones((1, n_clusters), bool))).all() else bits


def _are_related(names: list[Any], wanted: list[Any]) -> bool:
    """Tell whether columns have the clusters' names, or some of them in other places."""
    if sorted(map(str, names)) == sorted(map(str, wanted)):
        return True
    places = {name: at for at, name in enumerate(names) if isinstance(name, str)}
    return len(names) == len(wanted) and any(
        places.get(name, at) != at for at, name in enumerate(wanted)
    )


def packed(mask: Mask) -> Bits:
    """Return a mask of rows by clusters as bits."""
    return np.ascontiguousarray(np.packbits(mask, axis=1, bitorder="little"))


def unpacked(bits: Bits, n_clusters: int) -> Mask:
    """Undo `packed`."""
    return np.unpackbits(bits, axis=1, count=n_clusters, bitorder="little").view(bool)


def barred_rows(bits: Bits, labels: Int32s) -> Indices:
    """Return the rows that are in a cluster which they may not join."""
    rows = np.flatnonzero(labels >= 0)
    return rows.compress((bits[rows, labels[rows] // 8] >> labels[rows] % 8) & 1 == 0)


def allowed_for_nodes(known: Knowledge, leaders: Indices, graph: Graph) -> Bits:
    """Return the clusters that all rows of each node may join. Raise if a node has none."""
    assert known.allowed is not None
    if len(rows := np.flatnonzero(~known.allowed.any(axis=1))):
        named = known.named(rows)
        _refute(f"These rows may join no cluster: {listed(named)}.", named)
    if len(rows := barred_rows(known.allowed, known.pins)):
        named = known.named(rows)
        _refute(f"These rows may not join the clusters of their labels: {listed(named)}.", named)
    order = np.argsort(graph.node_of, kind="stable")
    firsts = np.searchsorted(graph.node_of[order], np.arange(len(graph.pins)))
    bits = np.bitwise_and.reduceat(known.allowed[order], firsts)
    pinned = graph.pins[graph.n_movable :]
    bits[graph.n_movable :] &= packed(pinned[:, None] == np.arange(known.n_clusters))
    if not (has_cluster := bits.any(axis=1)).all():
        rows = np.flatnonzero(graph.node_of == has_cluster.argmin())
        witness = witness_of_rows(known, leaders, np.empty((0, 2), np.int64), rows)
        fact = f"Rows that must be together have no cluster in common. {witness.description}"
        _refute(fact, witness.rows, witness.must_link)
    return bits


def with_anchors(hard: Edges, bits: Bits, n_clusters: int) -> Edges:
    """Add a node for each cluster, with an edge to each node that has edges and may not join it.

    With each pinned to its cluster, a coloring of this graph is a list coloring of `hard`.
    """
    from scipy.sparse import bmat, csr_matrix

    tied = np.flatnonzero(np.diff(hard.starts))
    places, clusters = np.nonzero(~unpacked(bits[tied], n_clusters))
    bars = csr_matrix((np.ones(len(places)), (tied[places], clusters)), (len(bits), n_clusters))
    whole = bmat([[hard.matrix(), bars], [bars.T, None]], "csr")
    return Edges(whole.indptr.astype(np.int64), whole.indices.astype(np.int32), whole.data)


def flow_labels(known: Knowledge, graph: Graph, bits: Bits, sizes: Sizes) -> Int32s | None:
    """Raise if the nodes cannot meet these bounds in their clusters, even if they may be split.

    If each node counts one, return labels that do.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    k, demands = known.n_clusters, sizes.sums(graph.node_of, len(bits))
    kinds, kind_of = np.unique(bits, axis=0, return_inverse=True)
    mask, kind_of = unpacked(kinds, k), kind_of.ravel()
    shift = max(0, sizes.total.bit_length() - _FLOW_BITS)
    supplies = np.bincount(kind_of, demands).astype(np.int64) >> shift
    lower, upper, total = sizes.lower >> shift, sizes.upper >> shift, int(supplies.sum())
    # The vertices are the clusters, the kinds of node, a spill for all that exceeds the lower
    # bounds, the source and the sink.
    spill, source, sink = range(k + len(kinds), k + len(kinds) + 3)
    kind, cluster = np.nonzero(mask)
    arcs: list[tuple[Any, Any, Any]] = [
        (source, k + np.arange(len(kinds)), supplies),
        (k + kind, cluster, total + 1),
        (np.arange(k), sink, lower),
        (np.arange(k), spill, upper - lower),
        (spill, sink, [max(0, total - lower.sum())]),
    ]
    tails, heads, room = np.hstack([np.broadcast_arrays(*arc) for arc in arcs]).astype(np.int32)
    network = csr_matrix((room, (tails, heads)), (sink + 1, sink + 1))
    result = maximum_flow(network, source, sink)
    if result.flow_value == total:
        if (demands != 1).any():
            return None
        labels = np.empty(len(bits), np.int32)
        amounts = np.asarray(result.flow[k + kind, cluster]).ravel()
        labels[np.argsort(kind_of, kind="stable")] = np.repeat(cluster, amounts)
        return labels
    reached = breadth_first_order((network - result.flow) > 0, source, return_predecessors=False)
    is_full = np.isin(np.arange(k), reached)
    is_confined = (np.count_nonzero(mask & ~is_full, axis=1) == 0)[kind_of]
    _refute_cut(known, graph, sizes, demands, is_full, is_confined)
    return None


def _refute_cut(
    known: Knowledge, graph: Graph, sizes: Sizes, demands: Int64s, is_full: Mask, is_confined: Mask
) -> None:
    """Raise if some nodes overfill the only clusters they may join, or leave others too little."""
    confined, most = demands[is_confined].sum(), sizes.upper[is_full].sum()
    if confined > most:
        rows = known.named(np.flatnonzero(is_confined[graph.node_of]))
        _refute(
            f"{sizes.opening}There is room for {sizes.text(most)} in {_clusters(is_full)}, "
            f"but rows of size {sizes.text(confined)} may join no other: "
            f"{listed(rows)}.",
            rows,
        )
    if (least := sizes.lower[~is_full].sum()) > sizes.total - confined:
        rows = known.named(np.flatnonzero(~is_confined[graph.node_of]))
        few = f"only rows of size {sizes.text(sizes.total - confined)} may go there: {listed(rows)}"
        _refute(
            f"{sizes.opening}The lower bounds ask for {sizes.text(least)} in "
            f"{_clusters(~is_full)}, but {few if len(rows) else 'no row may go there'}.",
            rows,
        )


def _clusters(mask: Mask) -> str:
    return f"cluster{'s' if mask.sum() > 1 else ''} {listed(np.flatnonzero(mask))}"


def _refute(fact: str, *witness: Any) -> None:
    advice = "Widen allowed, max_radius or the bounds on the sizes, whichever is set."
    raise InfeasibleConstraintsError(f"{fact} {advice}", *witness)
