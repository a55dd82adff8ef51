"""The one exact search for rows near rows, under any metric."""

from kmcore._neighbors._cache import kept_index
from kmcore._neighbors._index import NeighborIndex, SpanningTree, read_rows

__all__ = ["NeighborIndex", "SpanningTree", "kept_index", "read_rows"]
