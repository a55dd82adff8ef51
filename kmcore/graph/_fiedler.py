"""The second eigenvector of (D - W) q = lambda D q."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key
from kmcore.graph._multigrid import Multigrid

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Up to here a dense solver is the faster.
_MOST_DENSE_NODES = 200
# A symmetric graph has equal eigenvalues and equal entries, among which rounding would choose.
# Degrees that are off by about this share choose instead, the same way every time.
_JITTER = 1e-6
# Makes the Laplacian definite, far above rounding and below the eigenvalues that matter.
_SHIFT = 1e-10
# Only the order of the entries is used, and the moves mend it near the cut.
_TOLERANCE = 1e-3
_LANCZOS_VECTORS = 6
# The entry of a node with less than this share of the largest degree is mostly error.
_FAINT = 1e-8


def fiedler_vector(graph: Any) -> NDArray[np.float64]:
    """Return the vector for a connected graph of two nodes or more."""
    n = graph.shape[0]
    noise = engine.sampling_priorities(derive_key(0, Purpose.EIGENVECTOR_START), n, None, 1)
    degrees = graph @ np.ones(n)
    masses = degrees * (1 + _JITTER * noise)
    roots = np.sqrt(masses)
    # Both solvers find roots * q, of a symmetric problem whose first eigenvector is this.
    first = roots / np.sqrt(masses.sum())
    if n <= _MOST_DENSE_NODES:
        scaled = _solve_dense(graph, degrees, roots, first)
    else:
        scaled = _solve_sparse(graph, roots, first, noise)
    vector: NDArray[np.float64] = scaled / roots
    is_faint = degrees < _FAINT * degrees.max()
    if is_faint.any():
        vector[is_faint] = 0
        vector[is_faint] = (graph @ vector / degrees)[is_faint]
    return vector if (scaled * noise).sum() > 0 else -vector


def _solve_dense(graph: Any, degrees: Any, roots: Any, first: Any) -> Any:
    from scipy.linalg import eigh

    laplacian = (np.diag(degrees) - graph.toarray()) / np.outer(roots, roots)
    # No eigenvalue exceeds 2, so this puts the first one last.
    return eigh(laplacian + 3 * np.outer(first, first), subset_by_index=(0, 0))[1][:, 0]


def _solve_sparse(graph: Any, roots: Any, first: Any, noise: Any) -> Any:
    from scipy.sparse.linalg import LinearOperator, eigsh

    solver = Multigrid(graph, _SHIFT * roots**2)

    def deflated(vector: Any) -> Any:
        return vector - first * (first * vector).sum()

    def inverse(vector: Any) -> Any:
        return deflated(roots * solver.solve(roots * deflated(vector.ravel())))

    # The smallest eigenvalues crowd together, but their inverses stand well apart.
    operator = LinearOperator(graph.shape, inverse, dtype=float)
    start = deflated(roots * noise)
    return eigsh(operator, 1, which="LA", v0=start, ncv=_LANCZOS_VECTORS, tol=_TOLERANCE)[1][:, 0]
