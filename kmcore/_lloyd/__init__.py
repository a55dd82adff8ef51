"""Lloyd's algorithm: the loop, the shards that it drives, and their sources of rows."""

from kmcore._lloyd._loop import Outcome, Run, lloyd, settle
from kmcore._lloyd._shards import Farthest, MemoryShard, MergedShard, Shard, Start, largest_distinct
from kmcore._lloyd._source import METRICS, Source, cost_as_float, group_means, prepare_centers
from kmcore._lloyd._totals import Totals

__all__ = [
    "METRICS",
    "Farthest",
    "MemoryShard",
    "MergedShard",
    "Outcome",
    "Run",
    "Shard",
    "Source",
    "Start",
    "Totals",
    "cost_as_float",
    "group_means",
    "largest_distinct",
    "lloyd",
    "prepare_centers",
    "settle",
]
