"""Systems in a graph's Laplacian, solved in memory linear in the graph.

A factorization would fill in, and could not be interrupted. Conjugate gradients need neither,
and coarser graphs keep their steps few. No sum here goes through BLAS.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._native import engine
from kmcore.graph._multilevel import contracted

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Jacobi steps damp every error if this is below 1.
_DAMPING = 0.8
# A correction that is constant on groups has too much energy, and so comes out too short.
_STRETCH = 1.5
# Of the error's energy norm; well below the eigensolver's own tolerance.
_TOLERANCE = 1e-4
# Several times what graphs of a million nodes take.
_MOST_STEPS = 300


class _Level(NamedTuple):
    edges: Any  # The graph without its loops.
    diagonal: NDArray[np.float64]
    groups: NDArray[np.intp]  # Each node's node on the next level.

    def times(self, vector: NDArray[Any]) -> NDArray[Any]:
        product: NDArray[Any] = self.diagonal * vector - self.edges @ vector
        return product


class Multigrid:
    """Solves (D - W + diag(shifts)) x = b for a connected graph W of two nodes or more."""

    def __init__(self, graph: Any, shifts: NDArray[Any]) -> None:
        from scipy import sparse

        self._levels: list[_Level] = []
        self._total_shift = shifts.sum()
        while (n := graph.shape[0]) > 1:
            if (loops := graph.diagonal()).any():
                graph = graph - sparse.diags_array(loops, format="csr")
            groups = engine.Graph(graph).group_nodes()
            self._levels.append(_Level(graph, graph @ np.ones(n) + shifts, groups.astype(np.intp)))
            graph = contracted(graph, groups)
            shifts = np.bincount(groups, shifts)

    def solve(self, right: NDArray[Any]) -> NDArray[Any]:
        """Return x, by preconditioned conjugate gradients."""
        solution, residual = np.zeros_like(right), right.copy()
        direction = self._cycle(residual, 0)
        energy = first_energy = (residual * direction).sum()
        for _ in range(_MOST_STEPS):
            if energy <= _TOLERANCE**2 * first_energy:
                break
            image = self._levels[0].times(direction)
            step = energy / (direction * image).sum()
            solution += step * direction
            residual -= step * image
            guess = self._cycle(residual, 0)
            energy, last_energy = (residual * guess).sum(), energy
            direction = guess + energy / last_energy * direction
        return solution

    def _cycle(self, right: NDArray[Any], depth: int) -> NDArray[Any]:
        if depth == len(self._levels):
            return np.asarray(right / self._total_shift)
        level = self._levels[depth]
        guess: NDArray[Any] = _DAMPING * right / level.diagonal
        coarse = np.bincount(level.groups, right - level.times(guess))
        guess += (_STRETCH * self._cycle(coarse, depth + 1))[level.groups]
        guess += _DAMPING * (right - level.times(guess)) / level.diagonal
        return guess
