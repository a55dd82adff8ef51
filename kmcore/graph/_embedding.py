"""The spectral embedding of a graph's nodes, after any hard pairs, for `SpectralClustering`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._errors import warn_convergence
from kmcore._native import engine
from kmcore.graph._eigenvectors import least_eigenvectors

if TYPE_CHECKING:
    from kmcore.constraints._hard import HardConstraints
    from kmcore.graph._nodes import GivenNodes, VectorNodes


def embed(graph: engine.Graph, count: int, tolerance: float, n_threads: int) -> Floats:
    """Return the least `count` eigenvectors as columns, or one for each connected part if more."""
    n_parts, parts = graph.connected_parts()
    found = np.empty((graph.n_nodes, 0))
    if n_parts < count:
        found, converged = least_eigenvectors(graph, count - n_parts, n_threads, tolerance)
        if not converged:
            warn_convergence(
                f"The eigenvectors did not reach eigen_tol={tolerance:g}, so the clusters may be "
                "imprecise. Raise eigen_tol."
            )
    volumes = graph.sides(parts, n_parts)[1]
    heights = 1 / np.sqrt(np.where(volumes > 0, volumes, 1))
    return np.column_stack([np.diag(heights)[parts], found])


def with_pairs(nodes: GivenNodes | VectorNodes, hard: HardConstraints) -> Any:
    """Return the graph with an edge for each must-link, and none for a cannot-link.

    This follows Kamvar, Klein and Manning (2003). An edge weighs as much as all the others of its
    lighter end, so that it counts the same in dense and in sparse regions.
    """
    from scipy import sparse

    graph, known = nodes.graph, hard.known
    labelled = np.flatnonzero(known.pins >= 0)
    labelled = labelled[np.argsort(known.pins[labelled], kind="stable")]
    # A chain through each class takes as few edges as a star, and favors no row.
    chains = np.column_stack([labelled[:-1], labelled[1:]])[np.diff(known.pins[labelled]) == 0]

    def ends(rows: Any) -> Any:
        pairs = nodes.of_row[rows]
        pairs = pairs[(pairs.min(axis=1) >= 0) & (pairs[:, 0] != pairs[:, 1])]
        return tuple(np.concatenate([pairs, pairs[:, ::-1]]).T)

    together = ends(np.concatenate([known.must_link.rows, chains]))
    apart = ends(known.cannot_link.rows)
    degrees = graph @ np.ones(graph.shape[0])
    added = np.minimum(degrees[together[0]], degrees[together[1]])
    is_cut = sparse.csr_array((np.ones(len(apart[0]), bool), apart), graph.shape)
    return graph - graph.multiply(is_cut) + sparse.csr_array((added, together), graph.shape)
