"""How ``memory_limit`` is parsed, and divided among the chunk in hand, the centers and the caches.

`Limits` holds the user's settings, and estimators pass it to `open_dataset`. `Budget` does the
arithmetic for `ChunkedDataset` and its partitions. No result depends on any of it.
"""

from __future__ import annotations

import re
import reprlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._errors import ParameterError
from kmcore._input._narrow import narrow_storage
from kmcore._input._rules import float_types
from kmcore._memory import at_most_a_quarter, format_bytes, require_memory
from kmcore._parameters import is_int
from kmcore._threads import thread_limit

if TYPE_CHECKING:
    from kmcore._input._rules import DType

# The default has room for a few bounds a row, and lets a file of some 100 MB run as an array.
_DEFAULT_BYTES, _DEFAULT_BYTES_A_ROW = 400_000_000, 32

# A chunk is long enough to hide the cost of a call, and short enough for the allocator to reuse its
# memory. With the reader's buffers and the engine's it takes several times its own size.
_CHUNK_BYTES = 2**24
_CHUNKS_IN_LIMIT, _CHUNK_COPIES = 16, 4

# What a task may hold for each row of its chunk.
_SCRATCH_BYTES = 64

# A row's label, the place of its center and its upper bound; and what any other cache may take.
_LABEL_BYTES, _CACHE_BYTES = 12, 16

# For each column of each center: its forms in the engine, and a few sets of totals.
_CENTER_BYTES = 100

# A size is printed to a tenth of its unit, and a need must not be rounded down.
_DISPLAY_MARGIN = 1.05

_PREFIXES = "kmgt"


def _bytes(memory_limit: object) -> int:
    size: Any = memory_limit
    if isinstance(size, str) and (
        match := re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", size.lower())
    ):
        number, prefix, binary = match.groups()
        power = _PREFIXES.index(prefix) + 1 if prefix else 0
        size = float(number) * (1024 if binary else 1000) ** power
    if (is_int(size) or isinstance(size, float)) and 1 <= size < 2**63:
        return int(size)
    raise ParameterError(
        "memory_limit must be a positive number of bytes, a size such as '500MB' or '2GiB', or "
        f"None; got {reprlib.repr(memory_limit)}."
    )


def center_bytes(n_clusters: int, n_columns: int) -> int:
    """Return what so many centers take during a pass."""
    return _CENTER_BYTES * n_clusters * (n_columns + 8)


class Limits(NamedTuple):
    """The threads of the caller and of each of Dask's tasks, and the bytes or None."""

    n_threads: int
    task_threads: int
    memory: int | None

    @classmethod
    def of(cls, n_threads: int | None, memory_limit: object) -> Limits:
        """Check the user's settings. Dask runs a task for each core, so each takes one thread."""
        threads = thread_limit(n_threads)
        task_threads = 1 if n_threads is None or n_threads == -1 else threads
        return cls(threads, task_threads, None if memory_limit is None else _bytes(memory_limit))


class CachePlan(NamedTuple):
    """How many rows get a cache, with how many lower bounds each, and how many stay in memory."""

    cached_rows: float
    groups: int
    resident_rows: float


class Budget(NamedTuple):
    """The memory for some rows, which are stored as `dtype`.

    A limit that the user set covers everything. The default covers only what can be done without,
    so that it refuses no job that the machine can hold. `reader_bytes` of it are not kmcore's to
    use, since whatever reads the rows holds them.
    """

    limit: int
    is_default: bool
    n_rows: int
    n_columns: int
    dtype: DType
    metric: str
    reader_bytes: int = 0

    @classmethod
    def of(cls, limit: int | None, X: Any, metric: str) -> Budget:
        """Return the budget for all rows of `X`."""
        shape = int(X.shape[0]), int(X.shape[1])
        default = at_most_a_quarter(_DEFAULT_BYTES + _DEFAULT_BYTES_A_ROW * shape[0])
        return cls(limit or default, limit is None, *shape, np.dtype(X.dtype), metric)

    def beside_reader(self, held: int) -> Budget:
        """Return this budget less what the reader holds, or less a quarter if that is smaller."""
        return self._replace(reader_bytes=min(held, self.limit // 4))

    def with_results(self, n_bytes: int) -> Budget:
        """Return this budget for rows that each have a result of so many bytes beside them."""
        return self._replace(n_columns=self.n_columns + n_bytes // self.dtype.itemsize)

    @property
    def row_bytes(self) -> int:
        """The size of a row in the type that the engine computes in, as a `subset` holds it."""
        storage, model = float_types(self.dtype)
        return self.n_columns * (model if self.metric == "cosine" else storage).itemsize

    @property
    def is_converted(self) -> bool:
        """Whether the engine reads a copy of each chunk."""
        if narrow_storage(self.dtype) is not None:
            return not self.dtype.isnative
        return self.metric == "cosine" or self.dtype != float_types(self.dtype)[0]

    @property
    def _reading_bytes(self) -> int:
        return self.row_bytes * (1 + self.is_converted) + _SCRATCH_BYTES

    def chunk_rows(self, storage_rows: int = 1) -> int:
        """Return the rows in a chunk: a multiple of `storage_rows`, if there is room for that."""
        rows = max(1, min(_CHUNK_BYTES, self.limit // _CHUNKS_IN_LIMIT) // self._reading_bytes)
        if storage_rows <= rows:
            return rows - rows % storage_rows
        fits = 2 * _CHUNK_COPIES * storage_rows * self._reading_bytes <= self.limit
        return storage_rows if fits else rows

    def center_bytes(self, n_clusters: int) -> int:
        """Return what the centers and their totals take."""
        return center_bytes(n_clusters, self.n_columns)

    def array_bytes(self, n_rows: int) -> int:
        """Return what a fit takes on so many rows in memory, with quantized copies and bounds."""
        return n_rows * (self._reading_bytes + max(self.row_bytes, 256) + 20)

    def room(self, chunk_rows: int, needed: int) -> int:
        """Return what is left beside a chunk in hand and `needed` bytes. It may be negative."""
        in_hand = _CHUNK_COPIES * min(chunk_rows, self.n_rows) * self._reading_bytes
        return self.limit - self.reader_bytes - in_hand - needed

    def require(self, chunk_rows: int, needed: int, what: str, advice: str) -> None:
        """Raise unless there is room for `needed` bytes of `what`."""
        if not self.is_default and self.room(chunk_rows, needed) < 0:
            enough = format_bytes(_DISPLAY_MARGIN * self._enough(chunk_rows, needed))
            raise MemoryError(
                f"{what} and one chunk of rows need {enough}, but "
                f"memory_limit allows {format_bytes(self.limit)}. Raise it{advice}."
            )
        require_memory(needed, f"Holding {what[:1].lower()}{what[1:]}")

    def _enough(self, chunk_rows: int, needed: int) -> int:
        """Return a limit with room for `needed` bytes, though chunks and reader grow with it."""
        budget = self
        while (room := budget.room(max(chunk_rows, budget.chunk_rows()), needed)) < 0:
            budget = budget._replace(limit=budget.limit - room)
            budget = budget.beside_reader(budget.limit if self.reader_bytes else 0)
        return budget.limit

    def cache_plan(self, chunk_rows: int, needed: int, n_clusters: int) -> CachePlan:
        """Give the room to bounds first, since they save the most, and the rest to rows."""
        room = max(0, self.room(chunk_rows, needed))
        wanted = _CACHE_BYTES + min(n_clusters // 4, max(self.row_bytes, 256))
        # Bounds come in whole blocks of the engine's, which adds up to an eighth.
        each = min(max(room * 8 // (9 * self.n_rows), _CACHE_BYTES), wanted)
        cache_bytes = each * 9 / 8
        left = max(0, room - cache_bytes * self.n_rows)
        quantized_bytes = min(self.row_bytes, 2 * self.n_columns + 32) + 12
        is_narrow = narrow_storage(self.dtype) is not None
        held_bytes = self.n_columns * self.dtype.itemsize + 8 if is_narrow else self.row_bytes
        resident_rows = left / (held_bytes + quantized_bytes + 16)
        return CachePlan(room / cache_bytes, (each - _LABEL_BYTES) // 4, resident_rows)
