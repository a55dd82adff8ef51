"""Lloyd's algorithm: the loop, the shards that it drives, and their sources of rows."""

from kmcore._lloyd._dataset import Dataset, cost_as_float, exact_sum
from kmcore._lloyd._loop import Outcome, Run, Watch, lloyd, settle
from kmcore._lloyd._shards import Farthest, MemoryShard, Shard, Start, largest_distinct, misfits
from kmcore._lloyd._source import Source, group_means, prepare_centers
from kmcore._lloyd._totals import Totals

__all__ = [
    "Dataset",
    "Farthest",
    "MemoryShard",
    "Outcome",
    "Run",
    "Shard",
    "Source",
    "Start",
    "Totals",
    "Watch",
    "cost_as_float",
    "exact_sum",
    "group_means",
    "largest_distinct",
    "lloyd",
    "misfits",
    "prepare_centers",
    "settle",
]
