"""The one exact search for rows near rows, under any metric."""

from kmcore._neighbors._cache import kept_index
from kmcore._neighbors._duplicates import first_duplicates
from kmcore._neighbors._index import NeighborIndex, SpanningTree, read_rows

__all__ = ["NeighborIndex", "SpanningTree", "first_duplicates", "kept_index", "read_rows"]
