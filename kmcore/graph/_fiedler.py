"""The Fiedler vector, by which `_bisection` orders the nodes of a graph.

It is the second eigenvector of (D - W) q = lambda D q, for affinities W and degrees D. A small
graph gets a dense solver, and a large one shift-invert Lanczos iteration. Its linear systems are
solved by conjugate gradients with an aggregation multigrid preconditioner, whose sums do not go
through BLAS. A factorization would fill in, and could not be interrupted.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Indices
from kmcore._native import engine
from kmcore._sampling import Purpose, derive_key
from kmcore.graph._multilevel import contracted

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

# Jacobi steps damp every error if this is below 1.
_DAMPING = 0.8
# A correction that is constant on groups has too much energy, and so comes out too short.
_STRETCH = 1.5
# Of the error's energy norm; well below the eigensolver's own tolerance.
_CG_TOLERANCE = 1e-4
# Several times what graphs of a million nodes take.
_MOST_STEPS = 300


def fiedler_vector(graph: Any) -> Floats:
    """Return the vector for a connected graph of two nodes or more."""
    n = graph.shape[0]
    noise = engine.sampling_priorities(derive_key(0, Purpose.INITIAL_EIGENVECTOR), n, None, 1)
    degrees = graph @ np.ones(n)
    jittered = degrees * (1 + _JITTER * noise)
    roots = np.sqrt(jittered)
    # Both solvers find roots * q, of a symmetric problem whose first eigenvector is this.
    first = roots / np.sqrt(jittered.sum())
    if n <= _MOST_DENSE_NODES:
        scaled = _solve_dense(graph, degrees, roots, first)
    else:
        scaled = _solve_sparse(graph, roots, first, noise)
    vector: Floats = scaled / roots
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

    solver = _Multigrid(graph, _SHIFT * roots**2)

    def deflated(vector: Any) -> Any:
        return vector - first * (first * vector).sum()

    def inverse(vector: Any) -> Any:
        return deflated(roots * solver.solve(roots * deflated(vector.ravel())))

    # The smallest eigenvalues crowd together, but their inverses stand well apart.
    operator = LinearOperator(graph.shape, inverse, dtype=float)
    initial = deflated(roots * noise)
    return eigsh(operator, 1, which="LA", v0=initial, ncv=_LANCZOS_VECTORS, tol=_TOLERANCE)[1][:, 0]


class _Level(NamedTuple):
    edges: Any  # The graph without its loops.
    diagonal: Floats
    groups: Indices  # Each node's node on the next level.

    def times(self, vector: Array) -> Array:
        product: Array = self.diagonal * vector - self.edges @ vector
        return product


class _Multigrid:
    """Solves (D - W + diag(shifts)) x = b for a connected graph W of two nodes or more."""

    def __init__(self, graph: Any, shifts: Array) -> None:
        from scipy import sparse

        self._levels: list[_Level] = []
        self._total_shift = shifts.sum()
        while (n := graph.shape[0]) > 1:
            if (loops := graph.diagonal()).any():
                graph = graph - sparse.diags_array(loops, format="csr")
            groups = engine.Graph(graph).aggregate_nodes()
            self._levels.append(_Level(graph, graph @ np.ones(n) + shifts, groups.astype(np.intp)))
            graph = contracted(graph, groups)
            shifts = np.bincount(groups, shifts)

    def solve(self, right: Array) -> Array:
        """Return x, by preconditioned conjugate gradients."""
        solution, residual = np.zeros_like(right), right.copy()
        direction = self._cycle(residual, 0)
        energy = first_energy = (residual * direction).sum()
        for _ in range(_MOST_STEPS):
            if energy <= _CG_TOLERANCE**2 * first_energy:
                break
            image = self._levels[0].times(direction)
            step = energy / (direction * image).sum()
            solution += step * direction
            residual -= step * image
            guess = self._cycle(residual, 0)
            energy, last_energy = (residual * guess).sum(), energy
            direction = guess + energy / last_energy * direction
        return solution

    def _cycle(self, right: Array, depth: int) -> Array:
        if depth == len(self._levels):
            return np.asarray(right / self._total_shift)
        level = self._levels[depth]
        guess: Array = _DAMPING * right / level.diagonal
        coarse = np.bincount(level.groups, right - level.times(guess))
        guess += (_STRETCH * self._cycle(coarse, depth + 1))[level.groups]
        guess += _DAMPING * (right - level.times(guess)) / level.diagonal
        return guess
