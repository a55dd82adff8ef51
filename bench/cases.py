"""What a row of the breadth benchmark is made of: a call as users type it, and its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.workloads import Workload, distinct_rows

# In place of a peer's code: the same as kmcore's.
SAME = ""
SKLEARN = {"scikit-learn": SAME}
SKLEARN_AND_INTELEX = SKLEARN | {"intelex": SAME}


@dataclass(frozen=True)
class Input:
    """Generated rows in ``k`` groups. A subclass says how a group's rows are drawn."""

    n_rows: int
    d: int
    k: int
    dtype: str = "float32"

    def __call__(self) -> Workload:
        rng = np.random.default_rng(0)
        groups = rng.permutation(self.n_rows) % self.k
        X = self._draw(rng, groups).astype(self.dtype, copy=False)
        return Workload(str(self), X, self.k, distinct_rows(X, self.k), groups=groups)

    def __str__(self) -> str:
        kind = type(self).__name__.lower()
        return f"{kind} {self.n_rows:,} x {self.d:,} {self.dtype}, k = {self.k:,}"

    def _draw(self, rng: np.random.Generator, groups: NDArray[Any]) -> Any:
        raise NotImplementedError


class Blobs(Input):
    """Normal groups of unit variance, which overlap a little in any number of columns."""

    def _draw(self, rng: np.random.Generator, groups: NDArray[Any]) -> Any:
        spread = 4 * self.k ** (1 / self.d) / self.d**0.4
        means = spread * rng.standard_normal((self.k, self.d), np.float32)
        return means[groups] + rng.standard_normal((self.n_rows, self.d), np.float32)


class Text(Input):
    """Sparse rows of unit length. Each has 60 words by Zipf's law, half from its group's list."""

    def _draw(self, rng: np.random.Generator, groups: NDArray[Any]) -> Any:
        from scipy.sparse import csr_matrix

        words = (self.d ** rng.random((self.n_rows, 60))).astype(np.int32) - 1
        words[:, ::2] = (words[:, ::2] + (groups[:, None] + 1) * (self.d // self.k)) % self.d
        starts = np.arange(0, words.size + 1, 60, dtype=np.int32)
        X = csr_matrix((np.ones(words.size), words.ravel(), starts), (self.n_rows, self.d))
        X.sum_duplicates()
        X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
        return X


@dataclass(frozen=True)
class Codes(Input):
    """Categories from 0 to 5. A cell has its group's value, or three times in ten a random one."""

    dtype: str = "int64"

    def _draw(self, rng: np.random.Generator, groups: NDArray[Any]) -> Any:
        shape = self.n_rows, self.d
        modes = rng.integers(6, size=(self.k, self.d))
        return np.where(rng.random(shape) < 0.3, rng.integers(6, size=shape), modes[groups])


@dataclass(frozen=True)
class Case:
    """One feature through one interface.

    `code` is kmcore's, and `peers` has that of each other library of `bench.libraries.LIBRARIES`.
    Only its last expression is timed. The statements before that, and `setup`, which all libraries
    share, prepare for it. `bench.libraries.snippets` lists the names that the code can use.
    The smallest input comes first, since it also serves to warm up.
    """

    name: str
    code: str
    inputs: Sequence[Input]
    peers: dict[str, str] = field(default_factory=dict)
    setup: str = ""

    def snippets(self) -> dict[str, str]:
        """Return the whole code of each library."""
        codes = {"kmcore": SAME} | self.peers
        return {library: f"{self.setup}\n{code or self.code}" for library, code in codes.items()}
