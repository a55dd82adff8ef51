"""The least eigenvectors of (D - W) q = lambda D q, for affinities W and their row sums D.

`_bisection` orders the nodes by one, and `SpectralClustering` embeds them by several.
src/methods/graph/lobpcg.h has the solver.
"""

from __future__ import annotations

from kmcore._arrays import Floats
from kmcore._memory import require_memory
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key, uniform

# Clusters depend on the broad shape of the vectors, which is settled long before their digits.
TOLERANCE = 1e-2
# Rounding may keep the error from falling further.
_LEAST_TOLERANCE = 1e-7
# Many times what graphs of a million nodes take.
_MOST_STEPS = 500
# The solver's blocks on all levels, for each node and vector; and its sums, for each two vectors.
_BYTES_A_VALUE, _BYTES_A_PAIR = 104, 2600


def least_eigenvectors(
    graph: engine.Graph, count: int, n_threads: int, tolerance: float = TOLERANCE
) -> tuple[Floats, bool]:
    """Return the vectors as columns, and whether they converged.

    Those that are constant on each connected part are left out. The initial vectors are fixed.
    """
    # The last vector converges slowly if the next eigenvalue is close, so a few more go along.
    n, width = graph.n_nodes, count if count < 3 else -(-(count + count // 8) // 4) * 4
    require_memory(
        width * (_BYTES_A_VALUE * n + _BYTES_A_PAIR * width),
        f"Finding {count:,} eigenvectors of {n:,} rows",
    )
    block = uniform(derive_key(0, Purpose.INITIAL_EIGENVECTOR), n * width).reshape(n, width)
    tolerance = max(tolerance, _LEAST_TOLERANCE)
    converged = graph.least_eigenvectors(block, count, tolerance, _MOST_STEPS, n_threads)
    return block[:, :count], converged
