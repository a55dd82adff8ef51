"""Lloyd's algorithm: the loop, the shards that it drives, and their sources of rows."""

from kmcore._lloyd._loop import Outcome, lloyd, settle
from kmcore._lloyd._shards import MemoryShard, MergedShard, Shard, Start
from kmcore._lloyd._source import METRICS, Source, group_means, prepare_centers

__all__ = [
    "METRICS",
    "MemoryShard",
    "MergedShard",
    "Outcome",
    "Shard",
    "Source",
    "Start",
    "group_means",
    "lloyd",
    "prepare_centers",
    "settle",
]
